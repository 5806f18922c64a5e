import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageOps

import livestock_vision as lv
from livestock_vision.audit.suspects import suspect_in
from tests import test_pose_scores
from tests.builders import (
    blob_dataset,
    blob_frame,
    class_folders,
    command,
    labelled_scenes,
    save,
    scene,
    snapshot,
    voc,
    write,
)


def checked(*words):
    code, output = command("check", *words, "--json")
    content = json.loads(output)
    assert content["ok"] == (code == 0)
    return code, content, {found["kind"]: [case["files"] for case in found["cases"]] for found in content["findings"]}


def test_a_sound_dataset_is_counted_and_left_as_it_was(tmp_path, monkeypatch):
    root = labelled_scenes(tmp_path / "data", {f"{n}.png": n for n in range(9)}, "0 .5 .5 .25 .75\n1 .2 .2 .125 .125")
    write(root / "classes.txt", "sow\n<b>ear</b>\nboar")
    before = snapshot(root)
    code, content, found = checked(root)
    assert (code, found, content["task"], content["formats"]) == (0, {}, "detection", ["YOLO"])
    assert (
        content["labels"] == {"all": {"sow": 9, "<b>ear</b>": 9, "boar": 0}}
        and content["box_sizes"]["sow"]["median"] == 36
    )
    monkeypatch.chdir(root)
    code, output = command("check", ".")
    page = Path(output.rpartition("Report: ")[2].strip())
    assert code == 0 and "&lt;b&gt;ear" in page.read_text("utf-8") and snapshot(root) == before
    shutil.rmtree(page.parent)
    assert command("check", root, "--output", root / "page")[0] == command("check", root / "absent")[0] == 2


def test_every_fault_is_named_in_one_pass(tmp_path):
    root = labelled_scenes(
        tmp_path / "data", {f"train/{n}.png": n for n in range(12)} | {"test/a.png": 50, "test/b.png": 51}
    )
    labelled_scenes(
        root,
        {"test/leak.jpg": ImageOps.flip(scene(1)), "train/twin.png": 2, "train/flat.png": np.ones((9, 9), np.uint8)},
    )
    labelled_scenes(root, {"train/moved.png": 3}, "0 .1 .1 .2 .2")
    (
        write(root / "train/4.txt", "0 .5 .5 .5"),
        write(root / "train/5.txt", "0 .5 .5 .01 .5"),
        write(root / "train/6.png", "cut"),
    )
    code, _, found = checked(root, "--output", tmp_path / "page")
    assert code == 1 and found == {
        "unreadable": [["train/6.png"]],
        "broken_labels": [["train/4.txt, line 1"]],
        "conflicts": [["train/3.png", "train/moved.png"]],
        "leaks": [["test/leak.jpg", "train/1.png"]],
        "duplicates": [["train/2.png", "train/twin.png"], ["train/3.png", "train/moved.png"]],
        "near_copies": [["test/leak.jpg", "train/1.png"]],
        "tiny_boxes": [["train/5.png"]],
        "blank": [["train/flat.png"]],
    }
    assert (tmp_path / "page/report.html").read_text("utf-8").count("<img") >= 12


def test_a_copy_under_another_class_and_a_class_too_small_to_split(tmp_path):
    for name, image in (
        {f"well/{n}.png": scene(n) for n in range(25)} | {"sick/a.jpg": scene(3), "sick/b.png": scene(40)}
    ).items():
        save(tmp_path / name, np.asarray(image), quality=95)
    code, content, found = checked(tmp_path)
    assert (code, content["task"], found["conflicts"]) == (1, "classification", [["sick/a.jpg", "well/3.png"]])
    assert "refused" in found and found["imbalance"] == [["sick/a.jpg", "sick/b.png"]]


def test_images_with_no_labels_are_still_compared(tmp_path):
    for number in range(5):
        save(tmp_path / f"{number}.png", np.asarray(scene(number % 4)))
    code, content, found = checked(tmp_path)
    assert (code, content["images"], found["duplicates"]) == (1, {"all": 5}, [["0.png", "4.png"]])


@pytest.mark.parametrize(
    ("name", "task", "formats"),
    [
        ("mouse-openfield", "keypoints", ["DeepLabCut"]),
        ("pig-voc", "detection", ["VOC"]),
        ("pose-formats/yolo", "keypoints", ["YOLO"]),
    ],
)
def test_the_kind_of_real_sets(shared, name, task, formats):
    content = checked(shared / name)[1]
    assert (content["task"], content["formats"]) == (task, formats)


def test_a_run_ranks_missing_and_wrong_labels_first(run, tmp_path):
    root = blob_dataset(tmp_path / "data", 12, seed=7)
    rng = np.random.default_rng(7)
    first, second = (blob_frame(rng)[1] for _ in range(2))
    voc(root / "0.xml", [("red", first[0])], (160, 120))
    voc(root / "1.xml", [("red", second[0]), ("red", second[1])], (160, 120))
    suspects = lv.check(root, model=run.path, output=tmp_path / "page").as_json()["suspects"]
    assert {each["file"]: each["reason"] for each in suspects[:2]} == {
        "0.png": "blue may be missing from the labels",
        "1.png": "labelled red, but looks like blue",
    }


def test_a_run_that_cannot_judge_these_labels_is_refused(run, blobs, tmp_path):
    with pytest.raises(lv.InputError, match=r"run is for detection, but .* classification"):
        lv.check(class_folders(tmp_path / "data", {"red": 3, "blue": 3}), model=run.path)
    card = shutil.copytree(run.model, tmp_path / "model") / "model.json"
    card.write_text(card.read_text().replace('"detection"', '"some_module:Task"'))
    with pytest.raises(lv.InputError, match="code is never run"):
        lv.check(blobs, ["task=detection"], model=card.parent)


def test_doubts_about_a_class_and_about_a_point():
    def doubt(truth, found, classes=test_pose_scores.CLASSES):
        suspect = suspect_in(type("Item", (), {"labels": truth}), found, classes, 0.3)
        return suspect and suspect.reason

    pig, two = test_pose_scores.PIG, type(test_pose_scores.CLASSES).of(["lying", "standing"])
    assert doubt(lv.Poses.of([pig]), lv.Poses.of([pig + 1])) is None
    assert (
        doubt(lv.Poses.of([pig + np.array([(0, 0), (0, 30), (0, 0)])]), lv.Poses.of([pig])) == "b may be out of place"
    )
    assert doubt(lv.Poses.of([pig]), lv.Poses.of([pig, pig + 300])) == "an animal may be missing from the labels"
    answer = lv.Category(1, np.array([0.1, 0.9]))
    assert [doubt(lv.Category(label), answer, two) for label in (0, 1)] == [
        "labelled lying, but looks like standing",
        None,
    ]
