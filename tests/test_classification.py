"""Training, scoring and predicting with a classifier, from files to files."""

import numpy as np
import pytest
import safetensors.torch
import tifffile
import torch

import livestock_vision as lv
from livestock_vision.models.catalogue import build_classifier
from livestock_vision.settings import ModelSettings
from tests.builders import PAINTS, SMALL, as_words, class_folders, colour_picture, command, rows, video, write
from tests.test_training import interrupt_after, same_weights

MERGE = "{red: warm, pink: warm, blue: cool, green: cool}"


def train(root, output, recipe="horse_colic", **more):
    settings = {key.replace("__", "."): value for key, value in more.items()}
    return lv.train(recipe, as_words({**SMALL, "augment.grey": 0, "data.root": root, "output": output, **settings}))


@pytest.fixture(scope="module")
def paints(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("paints"), {"red": 60, "pink": 20, "blue": 20, "green": 20})


@pytest.fixture(scope="module")
def merged(paints, tmp_path_factory):
    more = {"data__classes": MERGE, "predict__sensitivity": 0.9, "predict__positive": "Cool"}
    return train(paints, tmp_path_factory.mktemp("runs") / "merged", trainer__max_epochs=25, **more)


def test_both_levels_are_learnt_scored_and_reported(merged):
    metrics = merged.metrics
    assert all(0 <= value <= 1 for split in ("val", "test") for value in metrics[split].values())
    assert metrics["test"]["macro_f1"] > 0.9 and metrics["test"]["fine_macro_f1"] > 0.8
    assert metrics["per_class"]["test"].keys() == {"warm", "cool"}
    assert metrics["per_fine_class"]["test"].keys() == PAINTS.keys()
    assert metrics["sensitivity"]["class"] == "cool" and metrics["val"]["sensitivity"] >= 0.9
    assert metrics["model"]["size_mb"] == pytest.approx(4 * metrics["model"]["parameters"] / 2**20, rel=0.05)
    report = merged.report.read_text("utf-8")
    assert all(title in report for title in ("fine classes", "confident mistakes", "Where the model looked"))


def test_evaluate_repeats_the_scores_and_takes_data_labelled_at_either_level(merged, tmp_path):
    assert lv.evaluate(merged.path)["test"] == merged.metrics["test"]
    root = class_folders(tmp_path / "new", {"RED": 0, "red": 4, "blue": 4}, seed=9)
    assert lv.evaluate(merged.path, root)["test"]["fine_accuracy"] > 0.8
    (root / "red").rename(root / "warm")
    scores = lv.evaluate(merged.path, root, output=tmp_path / "out")["test"]
    assert scores["accuracy"] > 0.8 and "fine_accuracy" not in scores


def test_the_answer_follows_the_threshold_that_was_reported(merged, tmp_path):
    rng, model = np.random.default_rng(1), lv.load(merged.path)
    threshold, answers = merged.metrics["sensitivity"]["threshold"], []
    for part in np.linspace(0, 1, 80):
        pixels = colour_picture(None, part * np.array(PAINTS["blue"]) + (1 - part) * np.array(PAINTS["red"]), rng)
        found = model.predict_frame(lv.Frame(pixels, tmp_path))
        answers.append(found.name)
        assert (found.name == "cool") == (found.category.scores[model.classes.names.index("cool")] > threshold)
    assert set(answers) == {"warm", "cool"}


def test_a_video_gives_frames_and_bouts(merged, tmp_path):
    rng = np.random.default_rng(2)
    colours = ["red"] * 40 + ["blue"] * 3 + ["red"] * 17 + ["blue"] * 45
    clip = video(tmp_path / "clip.mp4", [colour_picture(None, PAINTS[name], rng) for name in colours])
    words = ["predict", merged.path, clip, "--output", tmp_path / "o.csv"]
    assert command(*words)[0] == 0
    frames = rows(tmp_path / "o.csv")
    assert [row["class"] for row in frames[39:44]] == ["warm", "cool", "cool", "cool", "warm"]
    assert frames[0]["fine_class"] == "red" and float(frames[0]["p_warm"]) + float(
        frames[0]["p_cool"]
    ) == pytest.approx(1, abs=2e-4)
    bouts = [(row["start"], row["end"], row["class"]) for row in rows(tmp_path / "o-bouts.csv")]
    assert bouts == [("0.0", "2.0", "warm"), ("2.0", "3.5", "cool")]

    assert command(*words, "--confidence", 1, "--pictures", tmp_path / "drawn")[0] == 0
    assert [row["class"] for row in rows(tmp_path / "o-bouts.csv")] == ["unknown"]
    assert len(list((tmp_path / "drawn").rglob("*.jpg"))) == len(colours)
    mine = write(tmp_path / "o-bouts.csv", "my,notes\n")
    assert (
        command(*words)[0] == 2 and mine.read_text() == "my,notes\n" and len(rows(tmp_path / "o.csv")) == len(colours)
    )


def test_a_stop_keeps_the_bouts_so_far(merged, tmp_path):
    def stop(frames):
        if frames == 6:
            raise KeyboardInterrupt

    clip = video(tmp_path / "a.mp4", [np.zeros((48, 48, 3), np.uint8)] * 20)
    with pytest.raises(KeyboardInterrupt):
        lv.write_predictions(lv.load(merged.path), clip, tmp_path / "o.csv", on_progress=stop, every=2)
    (bout,) = rows(tmp_path / "o-bouts.csv")
    assert (bout["first_frame"], bout["last_frame"], bout["agreement"]) == ("0", "8", "1.0")


def test_a_classifier_is_refused_where_boxes_or_a_gallery_are_needed(merged, paints, tmp_path):
    code, output = command("temperature", paints, "--model", merged.path, "--output", tmp_path / "t.csv")
    assert code == 2 and "needs a detector" in output
    code, output = command("gallery", "list", merged.path)
    assert code == 2 and "has no gallery" in output


def test_class_names_stay_text_in_tables_and_pages(tmp_path):
    root = class_folders(
        tmp_path / "data", {"=1+1": 6, "<b>é,$x$": 6} if tmp_path.anchor == "/" else {"=1+1": 6, "é": 6}
    )
    run = train(root, tmp_path / "run", model__name="lenet5")
    for _ in range(2):
        assert command("predict", run.path, root, "--output", tmp_path / "o.csv")[0] == 0
    assert "<b>" not in run.report.read_text("utf-8") and "p_=1+1" in rows(tmp_path / "o.csv")[0]
    assert not any(row["class"].startswith("=") for row in rows(tmp_path / "o.csv"))


def test_a_degree_of_warmth_is_learnt_from_temperatures(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(60):
        celsius = rng.normal(25, 0.3, (48, 48)).astype(np.float32)
        celsius[10:38, 10:38] += 12 + 2 * (number % 2)
        (folder := tmp_path / "data" / ("fever" if number % 2 else "normal")).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / f"{number}.tiff", celsius)
    run = train(tmp_path / "data", tmp_path / "run", "pig_treatment", trainer__max_epochs=20)
    assert run.metrics["test"]["roc_auc"] > 0.9 and lv.load(run.path).card.canvas.radiometric


def test_stages_thaw_layers_in_turn_and_resume_alike(paints, tmp_path, monkeypatch):
    settings = {"model__freeze": "1,0.5", "trainer__max_epochs": 2, "optimizer__ema": False}
    whole = train(paints, tmp_path / "whole", **settings)
    interrupt_after(monkeypatch, whole.metrics["training"]["history"][0]["step"] + 1)
    with pytest.raises(KeyboardInterrupt):
        train(paints, tmp_path / "stopped", **settings)
    published = build_classifier(ModelSettings().name, 4, (48, 48))
    published.load_pretrained(None)

    def changed(run):
        weights = torch.load(run / "checkpoint.ckpt", weights_only=True)["state_dict"]
        layers = published.body.state_dict().items()
        return np.array([not torch.equal(value, weights[f"network.body.{name}"]) for name, value in layers])

    assert not changed(tmp_path / "stopped").any()
    assert same_weights(whole, lv.train(tmp_path / "stopped"))
    first, _, last = np.array_split(changed(whole.path), 3)
    assert not first.any() and last.mean() > 0.9


def test_adam_trains_in_mixed_precision_from_a_run_with_other_classes(paints, tmp_path):
    settings = {"model__name": "lenet5", "trainer__max_steps": 2}
    first = train(paints, tmp_path / "first", data__classes="red,blue", **settings)
    more = {"optimizer__name": "adam", "trainer__precision": "bf16-mixed", "model__pretrained": first.path}
    runs = first, train(paints, tmp_path / "second", **settings, **more)
    old, new = (safetensors.torch.load_file(run.model / "weights.safetensors")["body.0.0.weight"] for run in runs)
    assert 0 < (old - new).abs().max() < 0.01


def test_a_network_that_onnx_cannot_hold_is_refused_before_training(paints, tmp_path, monkeypatch):
    layers = torch.nn.AdaptiveAvgPool2d(7), torch.nn.Flatten(), torch.nn.Linear(147, 4)
    monkeypatch.setattr(lv.ClassificationTask, "build_network", lambda *_: torch.nn.Sequential(*layers))
    with pytest.raises(lv.InputError, match="cannot be saved as ONNX"):
        train(paints, tmp_path / "run", model__name="mine")
    assert not (tmp_path / "run").exists()


def test_a_subclass_changes_the_loss_and_gets_its_tasks_defaults(paints, tmp_path):
    source = "import livestock_vision as lv\nclass Idle(lv.ClassificationTask):\n"
    write(tmp_path / "idle_task.py", f"{source}    def loss(self, outputs, batch): return 0 * outputs.sum()\n")
    run = train(paints, tmp_path / "run", write(tmp_path / "mine.yaml", "task: idle_task:Idle"))
    assert not safetensors.torch.load_file(run.model / "weights.safetensors")["head.weight"].any()
    assert run.recipe.optimizer.lr == lv.ClassificationTask.defaults["optimizer.lr"]


@pytest.mark.parametrize(("recipe", "score"), [("pig_treatment", "clip_macro_f1"), ("horse_colic", "macro_f1")])
def test_the_recipes_learn_their_generated_samples(recipe, score, tmp_path):
    run = lv.train(recipe, {**SMALL, "data.image_size": 96, "trainer.max_epochs": 7, "output": tmp_path})
    assert run.metrics["generated"] and run.metrics["test"][score] > 0.55
    files = [row["file"] for row in rows(tmp_path / "splits.csv")]
    assert len(set(files)) == len(files) and all((run.sample / file).is_file() for file in files)
