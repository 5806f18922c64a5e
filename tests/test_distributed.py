"""DDP, loggers, and a sweep on a Ray cluster."""

import ast
import os
import shutil

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import livestock_vision as lv
from livestock_vision.training.distributed import Rank
from livestock_vision.training.loaders import EpochOrder
from tests.builders import REPOSITORY, TINY, as_words, blob_dataset, python, rows
from tests.sweep_tasks import DIES_ONCE

# Both nodes are on loopback. Ray's dashboard process is not started, as it calls out even with usage reporting off.
ON_A_CLUSTER = """
import os, sys
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_REPORT_URL="")
from ray._private.node import Node
from ray.cluster_utils import Cluster
from livestock_vision.cli.app import app
Node.start_api_server = lambda *_, **__: None
cluster = Cluster()
try:
    for name in ("head", "other"):
        os.environ["NODE"] = name
        cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", object_store_memory=200 * 2**20, no_monitor=True)
    app([*sys.argv[1:], f"sweep.address={cluster.address}"])
finally:
    cluster.shutdown()
"""


def test_processes_share_an_epoch_between_them():
    parts = [list(EpochOrder(24, 4, 0, lambda: 1, None, Rank(number, 3))) for number in range(3)]
    assert sorted(draw for part in parts for draw in part) == sorted(EpochOrder(24, 4, 0, lambda: 1, None))
    assert len({len(list(EpochOrder(13, 4, 0, lambda: 0, None, Rank(number, 3)))) for number in range(3)}) == 1


def test_two_processes_score_as_one_does_on_the_same_weights(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SWEEP_NOTES", str(tmp_path)), monkeypatch.chdir(REPOSITORY)
    settings = {
        "task": "tests.sweep_tasks:Witness",
        "model.pretrained": run.path,
        "trainer.devices": 2,
        "data.val_share": 0.25,
    }
    length = {
        "trainer.max_epochs": 2,
        "trainer.max_time": "0:1:0:0",
        "data.root": blob_dataset(tmp_path / "data", 20, 3),
    }
    both = lv.train("pig_ear", TINY | settings | length | {"output": tmp_path / "run", "trainer.logger": "csv"})
    (first, scores, weights), (second, *others) = (
        ast.literal_eval((tmp_path / f"rank-{n}").read_text()) for n in (0, 1)
    )
    assert (first, second) == ([0, 2, 4], [0, 1, 3]) and others == [scores, weights]
    # The final scores are from the saved graph, in one process.
    assert both.metrics["training"]["best"]["scores"] == pytest.approx(both.metrics["val"], abs=1e-3)
    assert both.metrics["val"]["map50"] > 0.5 and both.metrics["training"]["history"][-1]["step"] == 2
    assert [path.name for path in (both.path / "csv").iterdir()] == ["version_0"]


def test_tensorboard_and_mlflow_get_the_scores(blobs, tmp_path):
    run = lv.train(
        "pig_ear", TINY | {"data.root": blobs, "output": tmp_path / "run", "trainer.logger": "TensorBoard,mlflow"}
    )
    loss = run.metrics["training"]["history"][0]["loss"]
    events = EventAccumulator(str(run.path / "tensorboard")).Reload()
    assert events.Scalars("train_loss")[0].value == pytest.approx(loss)
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{run.path / 'mlflow.db'}")
    (logged,) = client.search_runs([client.get_experiment_by_name("livestock_vision").experiment_id])
    assert logged.data.metrics["train_loss"] == pytest.approx(loss) and logged.data.params["data.image_size"] == "96"
    assert {"val_map", "final_test_map"} <= logged.data.metrics.keys() & set(events.Tags()["scalars"])


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("trainer.logger=os.system", "no logger"),
        ("trainer.logger={csv: {nam: a}}", "Did you mean name"),
        ("trainer.num_nodes=2", "one machine"),
    ],
)
def test_what_cannot_be_done_is_refused(word, cause):
    with pytest.raises(lv.InputError, match=cause):
        lv.train("pig_ear", [word])


def test_a_sweep_on_two_nodes_outlives_a_killed_worker(tmp_path):
    copy = shutil.copytree(blob_dataset(tmp_path / "data", 12), tmp_path / "mounted")
    settings = {"task": "tests.sweep_tasks:Moody", "data.root": tmp_path / "data", "sweep.workers_root": copy}
    more = {"trainer.max_epochs": 3, "optimizer.lr": f"{DIES_ONCE},0.001", "output": tmp_path / "out"}
    environment = os.environ | {"SWEEP_NOTES": str(tmp_path), "PYTHONPATH": str(REPOSITORY)}
    result = python("-c", ON_A_CLUSTER, "sweep", "pig_ear", *as_words(TINY | settings | more), env=environment)
    assert result.returncode == 0, result.stderr
    found, epochs = rows(tmp_path / "out/results.csv"), (tmp_path / "epochs").read_text()
    assert [(row["status"], row["epochs"]) for row in found] == [("done", "3")] * 2
    assert (
        (tmp_path / "died").exists() and epochs.count(f"{DIES_ONCE} 0") == 2 and "head" in epochs and "other" in epochs
    )
    trial = lv.Run(tmp_path / "out" / found[0]["run"])
    assert trial.recipe.output == trial.path and lv.load(trial.path).classes.names == ("blue", "red")
