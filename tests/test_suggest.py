import shutil
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
import yaml
from PIL import Image
from pycocotools.coco import COCO

import livestock_vision as lv
from livestock_vision.data import spool
from livestock_vision.data.class_labels import read_categories
from livestock_vision.data.pose_labels import read_poses
from livestock_vision.data.sampling import unsure_rows, varied_rows
from livestock_vision.inference import suggesting
from livestock_vision.inference.doubt import doubt
from livestock_vision.media.images import read_image
from livestock_vision.media.resize import Canvas
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Boxes, Category, Classes, Identity, Poses, Skeleton
from tests.builders import blob_frame, coco, command, read, rows, save, snapshot, video, voc, write
from tests.flir_files import barn, counts_for, fff, radiometric_jpeg

AWKWARD = Classes(("<sow> & co", "no"), (0, 1))
SKELETON = Skeleton(("nose", "=left", "right"), ((0, 1), (0, 2)), (0, 2, 1))
POINTS = np.array([[(20.25, 30, 0.9), (40, 50.5, 0.8), (60, 20, 0.05)], [(90, 70, 0.9), (120, 100, 0.7), (150, 80, 1)]])
CLEAR = np.where(POINTS[..., 2:] > 0.1, POINTS[..., :2], np.nan)


def scene(seed):
    coarse = np.random.default_rng(seed).integers(40, 215, (6, 8, 3), np.uint8)
    return cv2.resize(coarse, (160, 120), interpolation=cv2.INTER_CUBIC)


def stills(folder, seeds):
    return [save(folder / f"{seed}.png", scene(seed)) for seed in seeds]


def chosen(made):
    return [frame.source.name if frame.frame is None else frame.frame for frame in made.frames]


@pytest.fixture
def answering(monkeypatch, tmp_path):
    """A model that answers as it is told, given the number in an image's name."""

    def model(classes, answer):
        first = answer(0)
        card = SimpleNamespace(predicts=first.kind, threshold=0.5, canvas=Canvas(32, 32), generated=False)
        told = SimpleNamespace(card=card, classes=classes, labels_in=lambda frame: answer(int(frame.source.stem)))
        monkeypatch.setattr(suggesting, "load", lambda _: told)
        return tmp_path / "run"

    return model


def test_kmeans_takes_one_frame_of_each_scene_however_rare():
    rng = np.random.default_rng(0)
    scenes = np.repeat(range(5), (900, 60, 30, 2, 1))
    pictures = rng.random((5, 48))[scenes] + rng.normal(0, 0.002, (len(scenes), 48))
    assert sorted(scenes[varied_rows(pictures, 5, rng)]) == [0, 1, 2, 3, 4]
    assert len(set(varied_rows(np.zeros((20, 4)), 7, rng))) == 7


def test_unsure_frames_are_still_varied():
    rng = np.random.default_rng(0)
    scenes = np.repeat(range(4), (6, 3, 3, 50))
    doubts = np.array([0.9, 0.7, 0.6, 0.1])[scenes] - np.arange(len(scenes)) / 1000
    assert sorted(unsure_rows(rng.random((4, 48))[scenes], doubts, 3, rng)) == [0, 6, 9]


@pytest.mark.parametrize(
    ("unsure", "sure"),
    [
        (Boxes.of([(0, 0, 9, 9)], scores=0.45), Boxes.of([(0, 0, 9, 9)] * 2, scores=[0.97, 0.02])),
        (Poses.of(POINTS[:1], scores=0.8), Poses.of(POINTS[1:], scores=0.8)),
        (Category(0, np.array([0.5, 0.45, 0.05])), Category(0, np.array([0.5, 0.25, 0.25]))),
        (Identity(0, np.array([0.52, 0.1])), Identity(0, np.array([0.9, 0.6]))),
    ],
)
def test_doubt_is_higher_for_a_borderline_answer(unsure, sure):
    assert 1 >= doubt(unsure, 0.5) > doubt(sure, 0.5) >= 0


@pytest.mark.parametrize("method", ["kmeans", "random"])
def test_the_seed_decides_and_no_frame_comes_twice(tmp_path, method):
    clip = video(tmp_path / "pen.mp4", [scene(number // 3) for number in range(60)])
    made = [lv.suggest(clip, tmp_path / str(n), 6, method=method, seed=seed) for n, seed in enumerate((0, 0, 1))]
    assert chosen(made[0]) == chosen(made[1]) != chosen(made[2])
    everything = lv.suggest(clip, tmp_path / "all", 40, method=method)
    assert [number // 3 for number in chosen(everything)] == list(range(20))
    for frame in made[0].frames:
        assert frame.file.name == f"pen_{frame.frame:06}.jpg"
        assert np.abs(np.asarray(Image.open(frame.file), float) - scene(frame.frame // 3)).mean() < 5


def test_a_long_recording_is_covered_by_a_bounded_number_of_frames(tmp_path, monkeypatch):
    held, store = [], spool.Spool.store
    monkeypatch.setattr(spool.Spool, "store", lambda s, p: held.append(len(list(s.path.iterdir()))) or store(s, p))
    monkeypatch.setattr(suggesting, "_LEAST_CANDIDATES", 10)
    monkeypatch.setattr(suggesting, "_CANDIDATES_A_FRAME", 1)
    clip = video(tmp_path / "long.avi", [scene(number) for number in range(300)], codec="mjpeg")
    numbers = chosen(lv.suggest(clip, tmp_path / "out", 10))
    assert max(held) <= 20 and np.diff([0, *numbers, 300]).max() < 40


def test_frames_are_upright_and_namesakes_stay_apart(tmp_path):
    for number, pen in enumerate(("pen1", "pen2")):
        (tmp_path / "in" / pen).mkdir(parents=True)
        video(tmp_path / "in" / pen / "cam.mp4", [scene(number)], rotation=90)
    exif = Image.Exif()
    exif[274] = 6
    save(tmp_path / "in/classes.jpg", scene(2), exif=exif)
    files = [frame.file for frame in lv.suggest(tmp_path / "in", tmp_path / "out").frames]
    assert [file.name for file in files] == ["2-classes.jpg", "pen1-cam_000000.jpg", "pen2-cam_000000.jpg"]
    for file, upright in zip(files, (np.rot90(scene(2), -1), np.rot90(scene(0)), np.rot90(scene(1))), strict=True):
        assert np.abs(np.asarray(Image.open(file), float) - upright).mean() < 5 and not Image.open(file).getexif()


def test_deep_values_survive_in_files_that_any_viewer_shows(tmp_path):
    jpeg = radiometric_jpeg(tmp_path / "in/a.jpg", barn(0))
    tifffile.imwrite(tmp_path / "in/b.tif", counts := (barn(1) * 1000).astype(np.uint16))
    (tmp_path / "in/c.seq").write_bytes(fff(counts_for(barn(2))) + fff(counts_for(barn(3))))
    copy, deep, _, last = (frame.file for frame in lv.suggest(tmp_path / "in", tmp_path / "out").frames)
    assert copy.read_bytes() == jpeg.read_bytes()
    assert np.array_equal(read_image(deep), counts) and last.name == "c_000001.png"
    assert np.abs(lv.read_thermal(last).celsius - barn(3)).max() < 0.05
    shown = cv2.imread(str(last), cv2.IMREAD_UNCHANGED)
    assert shown.dtype == np.uint8 and np.corrcoef(shown.ravel(), barn(3).ravel())[0, 1] > 0.99
    voc(last.with_suffix(".xml"), [("ear", (5, 5, 20, 20))], (160, 120))
    assert read(tmp_path / "out").fit_scale().high == pytest.approx(38, abs=0.1)


def test_labelled_frames_and_their_copies_are_skipped(tmp_path):
    stills(tmp_path / "in/images", range(6))
    write(tmp_path / "in/labels/0.txt", "")
    voc(tmp_path / "in/images/1.xml", [])
    coco(tmp_path / "in/annotations/a.json", {"2.png": []}, {1: "pig"})
    save(tmp_path / "in/images/again.jpg", scene(1))
    clip = video(tmp_path / "pen.mp4", [scene(10), scene(11), scene(12)])
    for seed in (3, 11):
        save(tmp_path / f"done/sick/x{seed}.jpg", scene(seed), quality=70)
    made = lv.suggest([tmp_path / "in/images", clip], tmp_path / "out", labelled=tmp_path / "done")
    assert chosen(made) == ["4.png", "5.png", 0, 2]
    assert chosen(lv.suggest(tmp_path / "in", tmp_path / "half", labelled=tmp_path / "in")) == [
        "3.png",
        "4.png",
        "5.png",
    ]
    with pytest.raises(lv.InputError, match="Nothing is left"):
        lv.suggest(clip, tmp_path / "none", labelled=[tmp_path / "done", made.path])


def test_a_round_with_a_run_skips_its_images_and_joins_its_dataset(run, blobs, tmp_path):
    rng, truth = np.random.default_rng(99), {}
    for number in range(6):
        pixels, truth[f"new{number}.png"] = blob_frame(rng)
        save(tmp_path / f"in/new{number}.png", pixels)
        save(tmp_path / f"in/old{number}.jpg", read_image(blobs / f"{number * 8}.png"), quality=95)
    code, output = command("suggest", tmp_path / "in", "-o", tmp_path / "round", "--model", run.path)
    assert code == 0 and "6 of them model-labelled" in output
    assert {row["labels"] for row in rows(tmp_path / "round/suggestions.csv")} == {"model-labelled"}
    shutil.copytree(tmp_path / "round", shutil.copytree(blobs, tmp_path / "data") / "round")
    dataset = read(tmp_path / "data")
    added = {Path(item.file).name: item.labels for item in dataset.items if item.file.startswith("round/")}
    assert len(dataset) == 54 and added.keys() == truth.keys() and not any(item.split for item in dataset.items)
    assert np.median([Boxes.of(truth[name]).iou(added[name]).max(axis=1) for name in truth]) > 0.6
    code, output = command("suggest", tmp_path / "in", "-o", blobs / "round", "--model", run.path)
    assert code == 2 and "never written to" in output


def independent_boxes(folder, name):
    """Class names and xyxy in 0.png."""
    if name == "coco":
        found = COCO(folder / "annotations/instances_default.json")
        assert "model-labelled" in found.dataset["info"]["description"] and 0 not in found.cats
        image = next(key for key, entry in found.imgs.items() if entry["file_name"] == "0.png")
        entries = [(found.cats[each["category_id"]]["name"], *each["bbox"]) for each in found.imgToAnns[image]]
        return [(label, (x, y, x + width, y + height)) for label, x, y, width, height in entries]
    if name == "voc":
        root = ElementTree.parse(folder / "Annotations/0.xml")
        assert "model-labelled" in root.findtext("source/annotation")
        return [
            (each.findtext("name"), [int(side.text) for side in each.find("bndbox")]) for each in root.iter("object")
        ]
    names = yaml.safe_load((folder / "data.yaml").read_text("utf-8"))["names"]
    lines = np.loadtxt(folder / "labels/default/0.txt") * (1, 160, 120, 160, 120)
    return [(names[int(index)], (x - w / 2, y - h / 2, x + w / 2, y + h / 2)) for index, x, y, w, h in lines]


@pytest.mark.parametrize(("name", "slack"), [("coco", 0.01), ("yolo", 0.01), ("voc", 0.5)])
def test_boxes_are_read_back_and_a_blank_frame_is_not_taken_for_empty(tmp_path, answering, name, slack):
    boxes = Boxes.of([(10.25, 20, 50, 60.75), (100, 0, 160, 120), (1, 1, 9, 9)], [1, 0, 0], [0.9, 0.6, 0.2])
    model = answering(AWKWARD, lambda number: boxes if number < 7 else boxes[2:])
    made = lv.suggest(stills(tmp_path / "in", range(8)), tmp_path / "data/round", model=model, format=name)
    names, corners = zip(*independent_boxes(made.path, name), strict=True)
    assert names == AWKWARD.names[::-1] and np.allclose(corners, boxes.xyxy[:2], atol=slack)
    dataset = read(tmp_path / "data")
    assert len(made.frames) == 8 and [Path(item.file).stem for item in dataset.items] == list("0123456")
    for item in dataset.items:
        assert item.split is None and np.allclose(item.labels.xyxy, boxes.xyxy[:2], atol=slack)
        assert tuple(dataset.classes.names[index] for index in item.labels.classes) == names
    if name != "coco":
        own = next(made.path.rglob(f"0.{'xml' if name == 'voc' else 'txt'}"))
        shutil.copy(own, own.with_stem("7"))
        assert read(tmp_path / "data").items[-1].file == "round/unlabelled/7.png"


def test_the_frames_of_most_doubt_are_preferred(tmp_path, answering):
    model = answering(AWKWARD, lambda number: Boxes.of([(5, 5, 50, 50)], scores=0.55 if number % 3 == 0 else 0.99))
    made = lv.suggest(stills(tmp_path / "in", range(30)), tmp_path / "out", 2, model, method="unsure")
    assert [int(frame.source.stem) % 3 for frame in made.frames] == [0, 0]


@pytest.mark.parametrize(("name", "animals"), [("coco", 2), ("yolo", 2), ("deeplabcut", 2), ("deeplabcut", 1)])
def test_poses_are_read_back_without_their_unclear_points(tmp_path, answering, name, animals):
    classes = Classes(("pig",), (0,), skeleton=SKELETON)
    model = answering(classes, lambda number: Poses.of(POINTS[:animals], scores=0.9 if number < 4 else 0.1))
    made = lv.suggest(stills(tmp_path / "in", range(5)), tmp_path / "out", model=model, format=name)
    dataset = read_poses(made.path, DataSettings())
    assert len(dataset) == 4 and dataset.classes.skeleton == SKELETON
    assert all(np.allclose(item.labels.xy, CLEAR[:animals], atol=0.01, equal_nan=True) for item in dataset.items)
    if name == "coco":
        found = COCO(made.path / "annotations/person_keypoints_default.json")
        assert (
            found.anns[1]["keypoints"] == [20.25, 30, 2, 40, 50.5, 2, 0, 0, 0] and found.anns[1]["num_keypoints"] == 2
        )
        assert found.cats[1]["skeleton"] == [[1, 2], [1, 3]]
    if name == "deeplabcut":
        config = yaml.safe_load((made.path / "config.yaml").read_text("utf-8"))
        path = made.path / f"labeled-data/in/CollectedData_{config['scorer']}.csv"
        table = pd.read_csv(path, index_col=[0, 1, 2], header=list(range(3 + config["multianimalproject"])))
        assert all(made.path.joinpath(*row).is_file() for row in table.index) and table.iloc[4].isna().all()
        assert np.allclose(table.iloc[0], CLEAR[:animals].ravel() - 0.5, equal_nan=True)


def test_classes_become_folders_and_an_unknown_is_no_class(tmp_path, answering):
    classes = Classes(("../well", "sick"), (0, 1))
    scores = np.array([(0.9, 0.1), (0.2, 0.8), (0.4, 0.3)])
    model = answering(classes, lambda number: Identity(int(scores[number].argmax()), scores[number]))
    made = lv.suggest(stills(tmp_path / "in", range(3)), tmp_path / "out", model=model)
    assert [frame.file.parent.name for frame in made.frames] == ["_._well", "sick", "unlabelled"]
    assert read_categories(made.path, DataSettings()).classes.names == ("_._well", "sick")
    with pytest.raises(lv.InputError, match="cannot hold"):
        lv.suggest(tmp_path / "in", tmp_path / "other", model=model, format="voc")


def test_a_merged_class_goes_in_its_finer_folder(tmp_path, answering):
    classes = Classes(("down", "up"), (0, 1), fine=(("lying", 0), ("sitting", 0), ("standing", 1)))
    model = answering(classes, lambda _: Category(0, np.array([0.6, 0.4]), np.array([0.25, 0.35, 0.4])))
    assert (
        lv.suggest(stills(tmp_path / "in", [0]), tmp_path / "out", model=model).frames[0].file.parent.name == "sitting"
    )


def test_bad_files_are_named_and_the_rest_written(tmp_path):
    stills(tmp_path / "in", range(2))
    bad = [write(tmp_path / "in" / name, "not this") for name in ("a.jpg", "b.mp4")]
    before = snapshot(tmp_path / "in")
    code, output = command("suggest", tmp_path / "in", "-o", tmp_path / "out")
    assert code == 1 and all(output.count(str(file)) == 1 for file in bad)
    assert len(rows(tmp_path / "out/suggestions.csv")) == 2 and snapshot(tmp_path / "in") == before
    with pytest.raises(lv.InputError, match="no labels"):
        read(tmp_path / "out")
    assert command("suggest", *bad, "-o", tmp_path / "nothing")[0] == 2 and not (tmp_path / "nothing").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o earlier", "may hold corrections"),
        ("-o in/round", "never written to"),
        ("-o earlier/round --labelled earlier", "never written to"),
        ("-o out --labelled absent", "does not exist"),
        ("-o out --count 0", "from 1 to"),
        ("-o out --seed -1", "0 or more"),
        ("-o out --method k-means", "Did you mean kmeans"),
        ("-o out --method unsure", "--model"),
        ("-o out --format yollo", "Did you mean yolo"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    lv.suggest(stills(Path("in"), range(2)), "earlier", 1)
    before = snapshot(tmp_path)
    code, output = command("suggest", "in", *words.split())
    assert code == 2 and message in output and snapshot(tmp_path) == before
