import json
import shutil

import pytest
from PIL import Image, ImageOps

import livestock_vision as lv
from tests.builders import blob_dataset, rows, snapshot, voc, write


def test_a_run_scores_its_own_test_images_again_and_is_not_changed(run):
    before = snapshot(run.path)
    assert lv.evaluate(run.path)["test"] == run.metrics["test"]
    assert snapshot(run.path) == before


def test_images_that_the_run_has_seen_are_left_out(run, blobs, tmp_path):
    metrics = lv.evaluate(run.path, shutil.copytree(blobs, tmp_path / "copy"))
    assert metrics["test"] == run.metrics["test"]
    assert "trained or validated on" in metrics["notes"][-1]


def test_edited_copies_of_seen_images_are_left_out_under_any_name(run, blobs, tmp_path):
    root = blob_dataset(tmp_path / "new", 4, seed=5)
    trained = [row["file"] for row in rows(run.path / "splits.csv") if row["split"] == "train"]
    for letter, file in zip("abc", trained, strict=False):
        ImageOps.mirror(Image.open(blobs / file)).save(root / f"{letter}.jpg", quality=90)
        voc(root / f"{letter}.xml", [], (160, 120))
    metrics = lv.evaluate(run.path, root)
    assert metrics["images"] == {"test": 4} and "Left out 3 images" in metrics["notes"][-1]


def test_a_run_with_no_thumbnails_still_knows_its_own_files(run, blobs, tmp_path):
    old = shutil.copytree(run.path, tmp_path / "old", ignore=shutil.ignore_patterns("thumbnails.npy"))
    assert lv.evaluate(old, blobs)["test"] == run.metrics["test"]


def test_animals_that_the_run_learnt_are_left_out_and_the_rest_are_ranked(run, blobs, tmp_path):
    root = blob_dataset(tmp_path / "new", 8, seed=5)
    trained = next(row["file"] for row in rows(run.path / "splits.csv") if row["split"] == "train")
    shutil.copy(blobs / trained, root / "seen.png"), voc(root / "seen.xml", [], (160, 120))
    voc(root / "7.xml", [("red", (150, 110, 159, 119))], (160, 120))
    write(root / "metadata.csv", "file,animal\nseen.png,a\n" + "".join(f"{n}.png,{'aabbcdef'[n]}\n" for n in range(8)))
    metrics = lv.evaluate(run.path, root, output=tmp_path / "out")
    by_animal = metrics["by_column"]["test"]["animal"]
    assert "2 of the same animal" in metrics["notes"][-1] and sorted(by_animal) == list("bcdef")
    assert next(iter(by_animal.items())) == ("f", {"map50": 0, "map": 0, "precision": 0, "recall": 0, "images": 1})
    low, high = metrics["intervals"]["test"]["recall"]
    assert low < metrics["test"]["recall"] <= high and metrics["groups"] == {"test": 5}
    assert "Scores by animal" in (tmp_path / "out/report.html").read_text("utf-8")


def test_other_data_is_matched_by_class_name(run, tmp_path):
    root = blob_dataset(tmp_path / "new", 10, seed=5)
    for path in root.glob("*.xml"):
        path.write_text(path.read_text().replace("red", "a-sow").replace("blue", "BLUE"))
    with pytest.raises(lv.InputError, match="has the class 'a-sow', but the model knows only blue, red"):
        lv.evaluate(run.path, root)
    metrics = lv.evaluate(run.path, root, ["data.classes={a-sow: red}"], tmp_path / "out")
    assert metrics["test"]["map50"] > 0.8 and metrics["images"] == {"test": 10}
    assert json.loads((tmp_path / "out/metrics.json").read_text()) == metrics
    assert "Typical predictions" in (tmp_path / "out/report.html").read_text("utf-8")


def test_data_with_nothing_labelled_counts_false_boxes(run, tmp_path):
    root = blob_dataset(tmp_path / "new", 3, seed=5)
    for path in root.glob("*.xml"):
        voc(path, [], (160, 120))
    scores = lv.evaluate(run.path, root, output=tmp_path / "out")["test"]
    assert scores == {"map50": None, "map": None, "precision": 0, "recall": None}


def test_settings_that_would_change_nothing_are_refused(run):
    with pytest.raises(lv.InputError, match=r"cannot change data\.image_size"):
        lv.evaluate(run.path, overrides=["data.image_size=640"])
