import json
import shutil
from collections import Counter

import pytest

from livestock_vision import InputError
from tests.builders import coco, picture, read, voc, write

SPLITS = ("train", "val", "test")


def line(left):
    return f"0 {(left + 10) / 100} 0.5 0.2 0.6"


def lefts(root):
    """Each test box starts at a different x, which tells whose label an image got."""
    return {round(float(item.labels.xyxy[0, 0])): item.split for item in read(root).items}


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("{}/images/a.jpg", "{}/labels/a.txt"),
        ("images/{}/a.jpg", "labels/{}/a.txt"),
        ("Images/{}2017/A.JPG", "Labels/{}2017/a.txt"),
        ("{}/a.jpg", "{}/a.jpg.txt"),
        ("pig_{}/a.jpg", "pig_{}/a.txt"),
        ("export/{}_set/photos/a.png", "export/{}_set/boxes/a.txt"),
    ],
)
def test_yolo_layouts_with_one_name_in_every_split(tmp_path, image, label):
    for left, split in enumerate(SPLITS):
        picture(tmp_path / image.format(split))
        write(tmp_path / label.format(split), line(left))
    assert lefts(tmp_path) == dict(enumerate(SPLITS))


@pytest.mark.parametrize(
    "described",
    [
        "train: ../mon/images\nval: ../tue/images\ntest: ../wed/images",
        "path: /content/old\ntrain: mon/images\nval: [tue/images]\ntest: wed",
        "train: C:\\Users\\me\\set\\mon\\images\nvalid: ./tue/images/\ntest: /data/set/wed/images",
        "train: Mon/Images\nval: TUE/images\ntest: Wed",
        "train: first.txt\nval: tue/images\ntest: wed/images\ndownload: raise SystemExit",
    ],
)
def test_a_data_yaml_names_the_splits(tmp_path, described):
    for left, day in enumerate(("mon", "tue", "wed")):
        picture(tmp_path / day / "images" / "a.jpg")
        write(tmp_path / day / "labels" / "a.txt", line(left))
    write(tmp_path / "first.txt", "./mon/images/a.jpg\n")
    write(tmp_path / "data.yaml", f"{described}\nnames: [pig]")
    assert lefts(tmp_path) == dict(enumerate(SPLITS))


def test_val_that_is_train_again_is_not_held_out(tmp_path):
    picture(tmp_path / "images" / "a.jpg")
    write(tmp_path / "labels" / "a.txt", line(0))
    write(tmp_path / "data.yaml", "train: images\nval: images\nnames: [pig]")
    assert lefts(tmp_path) == {0: "train"}


def test_voc_devkit(tmp_path):
    for left, split in enumerate(SPLITS):
        picture(tmp_path / "VOC2007/JPEGImages" / f"00.{left}.jpg")
        voc(tmp_path / "VOC2007/Annotations" / f"00.{left}.xml", [("pig", (left, 1, 50, 40))])
        write(tmp_path / "VOC2007/ImageSets/Main" / f"{split}.txt", f"00.{left}\n")
    write(tmp_path / "VOC2007/ImageSets/Main/trainval.txt", "00.0\n00.1\n")
    assert lefts(tmp_path) == dict(enumerate(SPLITS))


@pytest.mark.parametrize(
    ("image", "label", "stated"),
    [
        ("{}2017/a.jpg", "annotations/instances_{}2017.json", "a.jpg"),
        ("{}/a.jpg", "{}/_annotations.coco.json", "a.jpg"),
        ("images/{}-a.jpg", "annotations/{}.json", "D:\\pigs\\{}-a.jpg"),
    ],
)
def test_coco_layouts(tmp_path, image, label, stated):
    for left, split in enumerate(SPLITS):
        picture(tmp_path / image.format(split))
        coco(tmp_path / label.format(split), {stated.format(split): [(1, [left, 1, 20, 20])]}, {1: "pig"})
    assert lefts(tmp_path) == dict(enumerate(SPLITS))


@pytest.mark.parametrize(
    ("images", "folders"),
    [
        ([""], ("", "", "")),
        (["images"], ("xml", "json", "txt")),
        (["JPEGImages"], ("Pascal VOC", "COCO", "YOLO")),
        (["VOC/JPEGImages", "COCO/images", "YOLO/images"], ("VOC/Annotations", "COCO/annotations", "YOLO/labels")),
    ],
)
def test_tirpigear_reads_each_image_once_in_every_format(tmp_path, images, folders):
    for number in range(1, 10):
        for second, split in enumerate(("train-2344", "val-293", "test-294")):
            folder, name = tmp_path / f"{number:02}-2931" / split, f"2023-05-2{number}-08-54-1{second}_FFF"
            first = picture(folder / images[0] / f"{name}.jpg")
            for other in images[1:]:
                (folder / other).mkdir(parents=True)
                shutil.copy(first, folder / other)
            voc(folder / folders[0] / f"{name}.xml", [("ear", (number, 10, number + 20, 40))])
            coco(folder / folders[1] / f"{name}.json", {f"{name}.jpg": [(1, [number, 10, 20, 30])]}, {1: "ear"})
            write(folder / folders[2] / f"{name}.txt", line(number))
    for name in ("auto", "voc", "coco", "yolo"):
        dataset = read(tmp_path, format=name)
        assert Counter(item.split for item in dataset.items) == dict.fromkeys(SPLITS, 9)
        assert all(round(float(item.labels.xyxy[0, 0])) == int(item.file[:2]) for item in dataset.items)
        assert dataset.classes.names == (("0",) if name == "yolo" else ("ear",))


def test_system_clutter_and_other_files_are_ignored(tmp_path):
    picture(tmp_path / "a.jpg")
    write(tmp_path / "a.txt", line(0))
    for name in (".DS_Store", "._a.jpg", "._a.txt", "Thumbs.db", "__MACOSX/b.jpg", "README.txt"):
        write(tmp_path / name, "2023 was the year of these pictures")
    write(tmp_path / "log.json", "{}\n{}")
    write(tmp_path / "notes.json", json.dumps({"info": 1}))
    assert lefts(tmp_path) == {0: None}


def test_all_faults_come_in_one_message(tmp_path):
    for name in ("good", "wild"):
        picture(tmp_path / "train/images" / f"{name}.jpg")
    write(tmp_path / "train/images/broken.jpg", "not a picture")
    for name, text in {"good": line(0), "broken": line(0), "orphan": line(0), "wild": "0 2 2 1 1"}.items():
        write(tmp_path / "train/labels" / f"{name}.txt", text)
    (tmp_path / "valid/images").mkdir(parents=True)
    with pytest.raises(InputError) as error:
        read(tmp_path)
    for part in (
        "4 faults",
        "broken.jpg: not a",
        "orphan.txt: a label with no image",
        "wild.txt, line 1",
        "valid: holds no",
    ):
        assert part in str(error.value)


def test_a_label_does_not_take_a_namesake_from_another_round(tmp_path):
    for name in ("one/images/a.jpg", "two/images/a.jpg", "two/images/b.jpg"):
        picture(tmp_path / name)
    for name in ("one/labels/a.txt", "one/labels/b.txt", "two/labels/a.txt"):
        write(tmp_path / name, line(0))
    with pytest.raises(InputError, match=r"b.txt: a label with no image"):
        read(tmp_path)


def test_a_label_does_not_take_a_namesake_from_another_pen_or_camera(tmp_path):
    picture(tmp_path / "yolo/pen1/images/1.jpg"), write(tmp_path / "yolo/pen2/labels/1.txt", line(0))
    picture(tmp_path / "coco/images/cam1/1.jpg"), coco(tmp_path / "coco/a.json", {"cam2/1.jpg": []}, {1: "pig"})
    for name in ("yolo", "coco"):
        with pytest.raises(InputError, match="a label with no image"):
            read(tmp_path / name)


def test_numbered_folders_pair_up(tmp_path):
    for number in (1, 2):
        picture(tmp_path / f"images{number}/a.jpg"), write(tmp_path / f"labels{number}/a.txt", line(number))
    assert [round(float(item.labels.xyxy[0, 0])) for item in read(tmp_path).items] == [1, 2]


def test_what_is_supplied_but_not_used_is_said(tmp_path):
    picture(tmp_path / "a.jpg"), voc(tmp_path / "a.xml", []), write(tmp_path / "a.txt", line(0))
    write(tmp_path / "data.yaml", "train: .\nval: gone/images"), write(tmp_path / "test.txt", "b.jpg")
    notes = " ".join(read(tmp_path).notes)
    assert all(part in notes for part in (".txt files were not used", "gone/images for val", "such as b.jpg"))


def test_two_images_for_one_label_are_refused(tmp_path):
    picture(tmp_path / "a.jpg"), picture(tmp_path / "a.png"), write(tmp_path / "a.txt", line(0))
    with pytest.raises(InputError, match=r"could mean a.jpg or a.png"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("labelled", "choice", "used"), [(7, "auto", 8), (3, "auto", 3), (3, "background", 8), (7, "skip", 7)]
)
def test_a_few_images_without_labels_are_empty_and_many_are_unfinished(tmp_path, labelled, choice, used):
    for number in range(8):
        picture(tmp_path / f"{number}.jpg")
    for number in range(labelled):
        write(tmp_path / f"{number}.txt", line(0))
    dataset = read(tmp_path, unlabelled=choice)
    assert len(dataset) == used
    assert "with no label file" in dataset.notes[-1]


def test_missing_empty_and_unlabelled_folders(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read(tmp_path / "nowhere")
    with pytest.raises(InputError, match="holds no images"):
        read(tmp_path)
    picture(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="no labels"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "splits", "pattern"),
    [
        ("thermal-cattle", {"train": 638, "val": 181, "test": 91}, "*/labels/*.txt"),
        ("pig-pen", {"train": 510, "val": 108, "test": 190}, "*/labels/*.txt"),
        ("pig-voc", {None: 368}, "*.xml"),
    ],
)
def test_real_sets_read_as_they_lie(shared, name, splits, pattern):
    dataset = read(shared / name)
    assert Counter(item.split for item in dataset.items) == splits
    texts = [path.read_text() for path in (shared / name).glob(pattern)]
    stated = sum(text.count("<object>") if "xml" in pattern else len(text.strip().splitlines()) for text in texts)
    dropped = sum(int(note.split()[1]) for note in dataset.notes if note.startswith("Dropped"))
    assert dataset.class_counts().sum() + dropped == stated
