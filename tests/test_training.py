import ast
import json
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
import safetensors.torch
import torch
from filelock import FileLock

import livestock_vision as lv
from livestock_vision.training.keeper import Keeper
from tests.builders import REPOSITORY, TINY, as_words, blob_dataset, command, picture, rows, snapshot, voc, write


def train(root, output, recipe="pig_ear", **more):
    settings = {key.replace("__", "."): value for key, value in more.items()}
    return lv.train(recipe, {**TINY, "data.root": root, "output": output, **settings})


def same_weights(a, b):
    first, second = (safetensors.torch.load_file(run.model / "weights.safetensors") for run in (a, b))
    return all(torch.equal(first[name], second[name]) for name in first)


def interrupt_after(monkeypatch, steps):
    """Press Ctrl-C once, at the end of that training step."""
    original = Keeper.on_train_batch_end

    def interrupting(self, trainer, *arguments):
        original(self, trainer, *arguments)
        if trainer.global_step == steps:
            monkeypatch.undo()
            raise KeyboardInterrupt

    monkeypatch.setattr(Keeper, "on_train_batch_end", interrupting)


def test_the_run_folder(run):
    names = {path.relative_to(run.path).as_posix() for path in run.path.rglob("[!.]*") if path.is_file()}
    assert names == {
        "recipe.yaml",
        "splits.csv",
        "metrics.json",
        "report.html",
        "checkpoint.ckpt",
        "run.json",
        "thumbnails.npy",
    } | {f"model/{name}" for name in ("model.json", "model.onnx", "weights.safetensors")}
    listed = rows(run.path / "splits.csv")
    assert len(listed) == 48 and list(listed[0]) == ["file", "split", "group"]
    for split in ("val", "test"):
        assert run.metrics[split].keys() == {"map50", "map", "precision", "recall"}
        assert all(0 < value <= 1 for value in run.metrics[split].values())
    assert run.metrics["test"]["map50"] > 0.9


def test_the_saved_graph_scores_as_the_best_epoch_did(run):
    training = run.metrics["training"]
    assert training["best"]["scores"]["map"] == max(row["scores"]["map"] for row in training["history"])
    assert run.metrics["val"] == pytest.approx(training["best"]["scores"], abs=2e-3)


def test_a_resumed_run_ends_as_one_that_never_stopped(blobs, tmp_path, monkeypatch):
    whole = train(blobs, tmp_path / "whole", trainer__max_epochs=3)
    handler = signal.getsignal(signal.SIGINT)
    interrupt_after(monkeypatch, whole.metrics["training"]["history"][1]["step"] + 1)
    with pytest.raises(KeyboardInterrupt):
        train(blobs, tmp_path / "stopped", trainer__max_epochs=3)
    assert signal.getsignal(signal.SIGINT) is handler
    with pytest.raises(lv.InputError, match="no model yet"):
        lv.load(tmp_path / "stopped")
    with pytest.raises(lv.InputError, match="unfinished run with another seed"):
        train(blobs, tmp_path / "stopped", trainer__max_epochs=3, seed=1)
    before = torch.load(tmp_path / "stopped/checkpoint.ckpt", weights_only=True)["callbacks"]["Keeper"]["history"]

    resumed = lv.train((tmp_path / "stopped").rename(tmp_path / "moved"))
    assert resumed.path == tmp_path / "moved"
    assert len(before) == 2 and resumed.metrics["training"]["history"][:2] == before
    assert same_weights(whole, resumed)
    assert not same_weights(whole, train(blobs, tmp_path / "other", trainer__max_epochs=3, seed=1))


def test_a_stop_after_the_last_step_trains_no_further(blobs, tmp_path):
    first = train(blobs, tmp_path / "run", trainer__max_epochs=None, trainer__max_steps=7).metrics
    (tmp_path / "run/metrics.json").unlink()
    assert first["training"]["history"][-1]["step"] == 7
    assert lv.train(tmp_path / "run").metrics | {"model": None} == first | {"model": None}


def test_a_killed_run_resumes(blobs, tmp_path):
    settings = {**TINY, "data.root": blobs, "output": tmp_path / "run", "trainer.max_epochs": 8}
    with subprocess.Popen([sys.executable, "-m", "livestock_vision.fit", "pig_ear", *as_words(settings)]) as process:
        while not (tmp_path / "run/checkpoint.ckpt").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "run/metrics.json").exists()
    assert [row["epoch"] for row in lv.train("pig_ear", settings).metrics["training"]["history"]] == list(range(1, 9))


def test_a_run_begun_before_thumbnails_resumes_with_the_splits_it_wrote(tmp_path, monkeypatch):
    root = blob_dataset(tmp_path / "data", 12)
    interrupt_after(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        train(root, tmp_path / "run", trainer__max_epochs=3, data__split_seed=1)
    written = (tmp_path / "run/splits.csv").read_text()
    (tmp_path / "run/thumbnails.npy").unlink()
    # Another seed stands for another release's rules.
    recipe = tmp_path / "run/recipe.yaml"
    recipe.write_text(recipe.read_text().replace("split_seed: 1", "split_seed: 2"))
    monkeypatch.undo()
    assert lv.train(tmp_path / "run").finished and (tmp_path / "run/splits.csv").read_text() == written


def test_changed_labels_do_not_resume(tmp_path, monkeypatch):
    root = blob_dataset(tmp_path / "data", 12)
    interrupt_after(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        train(root, tmp_path / "run", trainer__max_epochs=3)
    voc(root / "0.xml", [("red", (1, 1, 30, 30))], (160, 120))
    with pytest.raises(lv.InputError, match="labels have changed"):
        train(root, tmp_path / "run", trainer__max_epochs=3)


@pytest.mark.parametrize("budget", ["00:00:00:0.001", "00:00:00:03"])
def test_a_time_budget_anneals_and_ends_with_a_model(blobs, tmp_path, budget):
    run = train(blobs, tmp_path / "run", trainer__max_epochs=None, trainer__max_time=budget)
    checkpoint = torch.load(run.checkpoint, weights_only=True)
    assert checkpoint["callbacks"]["Schedule"]["progress"] == 1
    assert checkpoint["optimizer_states"][0]["param_groups"][0]["lr"] < 0.9 * run.recipe.optimizer.lr
    assert len(list(lv.load(run.path).predict(blobs / "0.png"))) == 1


def test_no_folder_of_the_users_is_written_over(run, blobs, tmp_path):
    write(tmp_path / "mine/notes.txt", "keep")
    before = snapshot(run.path), snapshot(blobs), snapshot(tmp_path)
    for output, cause in (
        (run.path, "finished run"),
        (tmp_path / "mine", "other files"),
        (blobs / "r", "inside the dataset"),
    ):
        with pytest.raises(lv.InputError, match=cause):
            train(blobs, output)
    assert (snapshot(run.path), snapshot(blobs), snapshot(tmp_path)) == before


def test_two_processes_do_not_share_a_run(blobs, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(lv.InputError, match="another process"):
        train(blobs, tmp_path)


def test_runs_without_an_output_are_numbered(blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [train(blobs, None).path for _ in range(2)] == [tmp_path / "runs/pig_ear", tmp_path / "runs/pig_ear-2"]


def test_an_awkward_read_only_dataset_trains_and_is_left_untouched(tmp_path):
    root, name = tmp_path / "猪 é [1]", "<script>$x_{$</script>"
    for number in range(9):
        path = picture(root / f"=귀 {number}.JPG", (100, 50) if number % 2 else (50, 100))
        path.write_bytes(path.read_bytes() + b"trailing FLIR bytes")
        write(path.with_suffix(".txt"), "0 .5 .5 .4 .4")
    write(root / "classes.txt", name)
    before = snapshot(root)
    root.chmod(0o555)
    try:
        run = train(root, tmp_path / "run", data__cache_mb=0, optimizer__name="sgd", trainer__accumulate_grad_batches=2)
    finally:
        root.chmod(0o755)
    assert snapshot(root) == before
    page = run.report.read_text("utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page
    assert all(line.startswith("'=") for line in (run.path / "splits.csv").read_text("utf-8").splitlines()[1:])


def test_supplied_train_and_val_alone_give_no_test_score(tmp_path):
    blob_dataset(tmp_path / "data/train", 8), blob_dataset(tmp_path / "data/val", 4, seed=1)
    run = train(tmp_path / "data", tmp_path / "run", data__split="supplied", model__name="yolo11n")
    assert (run.metrics["test"], run.metrics["images"]) == ({}, {"val": 4})


@pytest.mark.parametrize("precision", ["32", "bf16-mixed"])
def test_both_precisions_run_through(blobs, tmp_path, precision):
    run = train(blobs, tmp_path / "run", trainer__precision=precision, trainer__max_steps=2)
    assert 0 < run.metrics["training"]["best"]["loss"] < 10


def test_the_report_is_one_page_with_every_part(run):
    page = run.report.read_text("utf-8")
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    titles = " ".join(re.findall(r"<h2>(.*?)</h2>", page))
    assert all(word in titles for word in ("Scores", "Confusion", "worst", "Typical", "labelled boxes", "Training"))
    assert f"{run.metrics['test']['map']:.3f}" in page and "is generated" not in page


def test_a_users_subclass_gets_everything_and_its_code_is_not_needed_later(blobs, tmp_path, monkeypatch):
    recipe = REPOSITORY / "examples/counting.yaml"
    interrupt_after(monkeypatch, 7)
    with pytest.raises(KeyboardInterrupt):
        train(blobs, tmp_path / "run", recipe, trainer__max_epochs=2)
    run = train(blobs, tmp_path / "run", recipe, trainer__max_epochs=2)
    assert "count_accuracy" in run.metrics["test"] and "count accuracy" in run.report.read_text("utf-8")
    assert lv.evaluate(run.path, overrides={"task": "counting:CountingTask"})["test"] == run.metrics["test"]

    write(run.path / "trap.py", "raise SystemExit")
    write(run.path / "recipe.yaml", (run.path / "recipe.yaml").read_text().replace("counting:", "trap:"))
    monkeypatch.chdir(run.path)
    assert lv.evaluate(run.path)["test"]["map"] == run.metrics["test"]["map"]
    with pytest.raises(lv.InputError, match="code is never run"):
        lv.train(".")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"optimizer__name": "sgd", "optimizer__lr": 1e30}, "diverged"),
        ({"trainer__val_check_interval": 100}, "val_check_interval"),
        ({"trainer__limit_val_batches": 0.01}, "limit_val_batches"),
        ({"augment__extra": {"RandomCrop": {"height": 200, "width": 200}}}, "fails on a training window"),
        ({"augment__extra": {"Normalize": {}}}, "range of pixel values"),
        ({"model__name": "swin_tiny_patch4_window7_224"}, "no feature maps"),
    ],
)
def test_settings_that_cannot_train_are_explained(blobs, tmp_path, settings, cause):
    with pytest.raises(lv.InputError, match=cause):
        train(blobs, tmp_path / "run", **settings)


def test_a_fresh_split_is_evaluated_on_its_own_test_images(tmp_path):
    blob_dataset(tmp_path / "data/train", 30), blob_dataset(tmp_path / "data/test", 10, seed=1)
    run = train(tmp_path / "data", tmp_path / "run", data__split="fresh", data__group_by="file")
    again = lv.evaluate(run.path)
    assert (again["images"]["test"], again["test"]) == (6, run.metrics["test"])


class MeanBox(lv.DetectionTask):
    """No optimiser: it predicts the mean of the boxes that it was shown."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.automatic_optimization = False

    def build_network(self, pretrained):
        network = lv.Detector()
        network.register_buffer("total", torch.zeros(5))
        return network

    def configure_optimizers(self):
        return None

    def training_step(self, batch, batch_idx):
        boxes = batch["boxes"][batch["classes"] >= 0]
        self.network.total += torch.cat([boxes.sum(dim=0), torch.tensor([len(boxes)])])

    def forward(self, images):
        one = images[:, :1, 0, 0] * 0 + 1
        return {
            "boxes": one[..., None] * self.network.total[:4] / self.network.total[4],
            "scores": one,
            "classes": one.long(),
        }


def test_a_task_with_no_optimiser_runs_through(blobs, tmp_path):
    run = train(blobs, tmp_path / "run", task=f"{__name__}:MeanBox")
    (found,) = lv.load(run.path).predict(blobs / "0.png")
    assert found.boxes.centres[0] == pytest.approx([80, 70], abs=25)


def test_the_guide_runs_as_written_and_finds_the_warm_sows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    guide = (REPOSITORY / "docs/ear-temperatures.md").read_text("utf-8")
    for line in re.findall(r"^livestock-vision (.*)", guide, re.M):
        assert command(*line.split())[0] == 0
    exec(re.search(r"```python\n(.*?)```", guide, re.S)[1], {})
    truth = {
        row["animal"]: float(row["ear_base_celsius"]) for row in rows(tmp_path / "ears/generated-sample/metadata.csv")
    }
    warm = {sow: celsius for sow, celsius in truth.items() if celsius > 38.2}
    assert warm and ast.literal_eval(capsys.readouterr().out.splitlines()[-1]) == pytest.approx(warm, abs=0.3)

    run = lv.Run(tmp_path / "ears")
    assert run.metrics["generated"] and "is generated" in run.report.read_text("utf-8")
    assert run.metrics["test"]["map50"] >= 0.9
    scale = json.loads((run.model / "model.json").read_text())["canvas"]["scale"]
    assert scale["depth"] == "float" and 5 < scale["low"] < 20 and 38 < scale["high"] < 50
    sides = {(row["group"], row["split"]) for row in rows(run.path / "splits.csv")}
    assert len(sides) == len({group for group, _ in sides}) == 40
    assert lv.evaluate(shutil.move(run.path, tmp_path / "moved"))["test"]["map50"] >= 0.9
