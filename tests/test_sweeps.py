import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import livestock_vision as lv
from livestock_vision.metrics.resampling import resamples
from livestock_vision.report.page import Table
from livestock_vision.report.typeset import as_latex, as_markdown
from livestock_vision.sweeps.halving import halve, rungs_for
from livestock_vision.sweeps.plan import plan_sweep
from livestock_vision.sweeps.results import Comparison
from livestock_vision.sweeps.running import Runner
from livestock_vision.sweeps.trials import trials_of
from livestock_vision.sweeps.work import Job, Outcome, work
from livestock_vision.training.recipes import find_recipe
from livestock_vision.training.schedule import Stint
from tests.builders import PAINTS, REPOSITORY, TINY, as_words, blob_dataset, class_folders, command, read, rows, voc
from tests.sweep_tasks import DIES, RAISES
from tests.test_intervals import answering


def planned(recipe, *words):
    path = find_recipe(recipe)
    own, variants = plan_sweep(path, words)
    return trials_of(variants, own, path.parent)


def test_a_grid_over_a_list_with_seeds():
    trials = planned("pig_ear_sweep", "model.name=ResNet18,yolo11n,resnet50", "optimizer.lr=[0.1,0.2]", "sweep.seeds=2")
    found = [(t.recipe.model.name, t.recipe.model.pretrained, t.recipe.optimizer.lr, t.recipe.seed) for t in trials]
    models = [("resnet18", True), ("yolo11n", False), ("resnet50", True)]
    assert found == [(*model, rate, seed) for model in models for rate in (0.1, 0.2) for seed in (0, 1)]
    assert trials[0].name == trials[1].name == "resnet18, lr=0.1"


def test_one_value_holds_for_every_trial_and_a_list_of_classes_is_no_grid():
    trials = planned("papers/disubnet", "optimizer.lr=0.5", "data.classes=a,b", "trainer.max_epochs=2")
    assert len(trials) == 8 and trials[0].name == "lenet5"
    assert {(t.recipe.optimizer.lr, t.recipe.trainer.max_epochs, *t.recipe.data.classes) for t in trials} == {
        (0.5, 2, "a", "b")
    }


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("data.split_seed=0,1", "cannot differ in data.split_seed"),
        ("sweep.max_tim=3", "Did you mean max_time"),
        ("sweep.seeds=99999999999", "from 1 to 2,000"),
        ("sweep.grid.optimizer.rate=1,2", "Unknown key optimizer.rate"),
        ("optimizer.lr=0.1,fast", "optimizer.lr=fast"),
        ("task=detection,keypoints", "cannot be scored on one split"),
        ("data.folds=3", "one split"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_is_trained(word, cause):
    with pytest.raises(lv.InputError, match=cause):
        planned("pig_ear", word)


def test_a_trial_is_the_recipe_that_it_is_named_after():
    trials = planned("papers/pca_svm", "recipe=papers/knn,papers/pca_random_forest", "model.pretrained=true")
    assert [(t.name, t.recipe.model.name, t.recipe.model.components) for t in trials] == [
        ("knn", "knn", 0),
        ("pca_random_forest", "random_forest", 300),
    ]
    with pytest.raises(lv.InputError, match="name their own models"):
        planned("papers/disubnet", "model.name=alexnet")
    assert [t.recipe.model.pretrained for t in planned("pig_ear", "model.pretrained=true,false")] == [True, False]


def test_pauses_in_mid_epoch_cost_no_steps(tmp_path):
    root = blob_dataset(tmp_path / "data", 12)
    (trial,) = planned("pig_ear", *as_words(TINY | {"data.batch_size": 2, "trainer.max_epochs": 2}))
    trial, dataset = trial.placed(tmp_path, root, None), trial.task.split(read(root), trial.recipe)
    for stint in (Stint(0.9, 1e-6), Stint(0.9, 1e-6), Stint()):
        assert not trial.run.finished and not work(Job(trial, stint), dataset).cause
    last = trial.run.metrics["training"]["history"][-1]
    assert (last["step"], last["epoch"]) == (2 * -(-len(dataset.subset("train")) // 2), 2)


def test_a_failed_finalist_gives_way_to_the_next_best(tmp_path):
    trials = [trial.placed(tmp_path, tmp_path, None) for trial in planned("pig_ear", "optimizer.lr=0.1,0.3,0.2")]
    ended = []

    def run(job):
        job.trial.run.path.mkdir(exist_ok=True)
        rate = job.trial.recipe.optimizer.lr
        ended.extend([rate] * (job.stint.until == 1))
        return Outcome({"map": rate}, cause="broke" * (rate == 0.3 and job.stint.until == 1))

    Runner([[trial] for trial in trials], SimpleNamespace(slots=1, run=run), "map").within(60)
    assert ended == [0.3, 0.2]


def test_fit_refuses_a_sweep():
    with pytest.raises(lv.InputError, match="livestock-vision sweep"):
        lv.train("pig_ear_sweep")


@settings(max_examples=15)
@given(st.integers(1, 40), st.integers(0, 99))
def test_halving_sends_the_best_third_on_and_never_a_failure_before_them(count, seed):
    merit, reached = np.random.default_rng(seed).permutation(count), {}
    halve(count, lambda n, rung: reached.update({n: rung}) or (merit[n] or np.nan), threads=1 + seed % 2)
    for rung, (size, _) in enumerate(rungs_for(count)):
        assert {n for n, last in reached.items() if last >= rung} == set(np.argsort(-merit)[:size])
    assert rungs_for(11) == [(11, 1 / 9), (4, 1 / 3), (2, 1)]


def test_a_paired_test_sees_a_small_steady_gap_between_overlapping_intervals():
    rng, animals = np.random.default_rng(0), np.arange(12).repeat(20)
    best = rng.random(240) < rng.uniform(0.4, 1, 12)[animals]

    def result(name, right, val, latency):
        values = resamples(answering(right), animals)["accuracy"]
        metrics = [{"images": {"test": 240}, "groups": {"test": 12}, "intervals": {"test": {}}}]
        return SimpleNamespace(
            name=name,
            status="done",
            metrics=metrics,
            latency_ms=latency,
            value=lambda *_: val,
            resampled=lambda _: values,
        )

    shuffled = rng.permuted(best.reshape(12, 20), axis=1).ravel() ^ (np.arange(240) == 0)
    results = [
        result("steady", best & (np.arange(240) % 20 > 0), 0.7, 2),
        result("best", best, 0.9, 9),
        result("twin", shuffled, 0.8, 4),
    ]
    comparison = Comparison(results, "accuracy", max_latency_ms=5)
    assert [comparison.standing(each) for each in results] == ["worse", "winner", "tied"]
    assert comparison.recommended.name == "twin"


def test_names_stay_text_in_a_papers_tables():
    table = Table(["model", "95%"], [["[a]_b|\\input{x} & <i>", 0.5]])
    assert as_markdown(table).splitlines()[2] == r"| \[a\]\_b\|\\input{x} \& \<i\> | 0.500 |"
    assert r"{[}a]\_b\textbar{}\textbackslash{}input\{x\} \& \textless{}i\textgreater{} & 0.500 \\" in as_latex(table)


def test_failures_a_kill_and_changed_labels(tmp_path, monkeypatch):
    monkeypatch.setenv("SWEEP_NOTES", str(tmp_path)), monkeypatch.chdir(REPOSITORY)
    root, log = blob_dataset(tmp_path / "data", 12), tmp_path / "epochs"
    common = TINY | {
        "task": "tests.sweep_tasks:Moody",
        "data.root": root,
        "output": tmp_path / "out",
        "trainer.max_epochs": 4,
    }
    words = ["sweep", "pig_ear", *as_words(common), f"optimizer.lr=0.001,0.002,{RAISES},{DIES}"]
    with subprocess.Popen([sys.executable, "-m", "livestock_vision", *words]) as process:
        while process.poll() is None and not (log.exists() and "0.002 2" in log.read_text()):
            time.sleep(0.02)
        process.kill()
    code, output = command(*words)
    found = {float(row["optimizer.lr"]): row for row in rows(tmp_path / "out/results.csv")}
    assert code == 1 and "1 of the 4 trials are finished" in output
    assert [found[rate]["status"] for rate in (0.001, 0.002, RAISES, DIES)] == ["done", "done", "failed", "failed"]
    assert found[RAISES]["cause"] == "MemoryError: no room" and "SIGKILL" in found[DIES]["cause"]
    assert log.read_text().count("0.001 0") == log.read_text().count("0.002 0") == 1
    trial = tmp_path / "out" / found[0.001]["run"]
    assert lv.evaluate(trial, overrides=["task=detection"])["test"]["map"] == float(found[0.001]["test_map"])

    voc(root / "0.xml", [("red", (1, 1, 30, 30))], (160, 120))
    again = lv.sweep("pig_ear", common | {"optimizer.lr": [0.001]})
    assert again.winner.path != trial and log.read_text().count("0.001 0") == 2


def test_a_budget_stops_the_weak_and_the_winner_ends_as_if_never_paused(run, blobs, tmp_path):
    common = TINY | {"data.root": blobs, "trainer.max_epochs": 3, "model.pretrained": run.path, "optimizer.ema": False}
    rates = {"optimizer.lr": [0.2, 0.0001, 0.3], "sweep.max_time": "0:1:0:0", "sweep.max_latency_ms": 1e-6}
    done = lv.sweep("pig_ear", common | rates | {"output": tmp_path / "out"})
    assert [(row["status"], row["epochs"]) for row in done.rows] == [("done", 3), ("stopped", 1), ("stopped", 1)]
    assert done.rows[0]["optimizer.lr"] == 0.0001 and done.recommended is None and "No model answers" in done.notes[-1]
    assert [row["against_winner"] for row in done.rows] == ["winner", "worse", "worse"]
    alone = lv.train("pig_ear", common | {"optimizer.lr": 0.0001, "output": tmp_path / "alone"})
    assert done.winner.metrics["test"] == pytest.approx(alone.metrics["test"], abs=0.02)
    assert all(
        words in done.report.read_text("utf-8") for words in ("by object size", "against latency", "Predictions: ")
    )


def test_a_budget_that_is_too_short_still_ends_with_a_model(blobs, tmp_path):
    words = {
        "trainer.max_epochs": 500,
        "optimizer.lr": [0.001, 0.002, 0.003],
        "sweep.max_time": "0:0:0:2",
        "data.workers": 1,
    }
    done = lv.sweep("pig_ear", TINY | words | {"data.root": blobs, "output": tmp_path / "out"})
    assert [row["status"] for row in done.rows] == ["done", "stopped", "stopped"] and done.rows[0]["epochs"] < 100


def test_the_forest_papers_comparison_with_seeds(tmp_path):
    root = class_folders(tmp_path / "data", dict.fromkeys(PAINTS, 12))
    words = [f"data.root={root}", "data.image_size=32", "recipe=papers/knn,papers/random_forest", "sweep.seeds=2"]
    code, _ = command("sweep", "papers/pig_face_forest", *words, f"output={tmp_path / 'out'}")
    found = rows(tmp_path / "out/results.csv")
    assert code == 0 and sorted((row["model.name"], row["seed"]) for row in found) == [
        (n, s) for n in ("knn", "random_forest") for s in "01"
    ]
    forest = np.mean([float(row["val_accuracy"]) for row in found if row["model.name"] == "random_forest"])
    assert f"| random\\_forest | done | {forest:.3f} |" in (tmp_path / "out/results.md").read_text()
    assert len({(tmp_path / "out" / row["run"] / "splits.csv").read_text() for row in found}) == 1
