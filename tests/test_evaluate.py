import json
import shutil

import pytest

import livestock_vision as lv
from tests.builders import blob_dataset, snapshot, voc


def test_a_run_scores_its_own_test_images_again_and_is_not_changed(run):
    before = snapshot(run.path)
    assert lv.evaluate(run.path)["test"] == run.metrics["test"]
    assert snapshot(run.path) == before


def test_images_that_the_run_has_seen_are_left_out(run, blobs, tmp_path):
    metrics = lv.evaluate(run.path, shutil.copytree(blobs, tmp_path / "copy"))
    assert metrics["test"] == run.metrics["test"]
    assert "trained or validated on" in metrics["notes"][-1]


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
