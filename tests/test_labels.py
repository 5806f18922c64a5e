import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from livestock_vision import InputError
from livestock_vision.data.classes import choose_classes
from livestock_vision.formats.coco_writer import write_coco
from tests.builders import coco, picture, read, save, voc, write

BOX = (10, 10, 50, 40)
LINE = "0 0.3 0.5 0.4 0.6"


def yolo(root, text, classes=None):
    picture(root / "a.jpg")
    write(root / "a.txt", text)
    if classes:
        write(root / "classes.txt", classes)
    return root


def boxes(root):
    return read(root).items[0].labels.xyxy


@pytest.mark.parametrize(
    "text",
    [
        LINE,
        f"\ufeff\r\n{LINE}  \r\n\r\n",
        "0\t0.3\t0.5\t0.4\t0.6",
        "0,0.3,0.5,0.4,0.6",
        "0, 0.3, 0.5, 0.4, 0.6",
        "0 0,3 0,5 0,4 0,6",
        "0;0,3;0,5;0,4;0,6",
        "0.0 3e-1 .5 0.4 0.6",
        f"{LINE} 0.93",
        f"{LINE}\n{LINE}",
        "0 0.1 0.2 0.5 0.3 0.4 0.8",
    ],
)
def test_yolo_lines_as_people_save_them(tmp_path, text):
    assert boxes(yolo(tmp_path, text)) == pytest.approx(np.array([BOX]))


def test_polygons_mixed_with_boxes(tmp_path):
    found = boxes(yolo(tmp_path, f"{LINE}\n0 0.6 0.2 0.9 0.3 0.7 0.8 0.65 0.5"))
    assert found == pytest.approx(np.array([BOX, (60, 10, 90, 40)]))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 0.5 0.5 0.2 0.2", "class 1 is not in classes.txt"),
        ("0 1.0 0.5 1.0 0.2", "the box lies well outside"),
        ("0 30 25 40 30", "the box lies well outside"),
        ("0 nan 0.5 0.2 0.2", "the box lies well outside"),
        ("0 0.5 0.5 -0.2 0.2", "the box has a negative size"),
        ("pig 0.5 0.5 0.2 0.2", "expected numbers"),
        ("-1 0.5 0.5 0.2 0.2", "the class must be a whole number"),
        ("0 0.5 0.5 0.2", "3 numbers"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"a.txt, line 2: {cause}"):
        read(yolo(tmp_path, f"{LINE}\n{line}", classes="ear\n"))


def test_slight_overhang_is_clipped_and_zero_size_dropped_and_both_counted(tmp_path):
    dataset = read(yolo(tmp_path, "0 0.903 0.5 0.2 0.2\n0 0.5 0.5 0 0.2\n0 0.4 0.5 0.2 0"))
    assert dataset.items[0].labels.xyxy == pytest.approx(np.array([[80.3, 20, 100, 30]]))
    assert {"Clipped 1 box at the image's edge.", "Dropped 2 boxes of zero size."} <= set(dataset.notes)


def test_edited_labels_are_read_afresh(tmp_path):
    before = boxes(yolo(tmp_path, LINE))
    assert boxes(yolo(tmp_path, LINE.replace("0.3", "0.4"))) == pytest.approx(before + np.array([10, 0, 10, 0]))


@pytest.mark.parametrize(
    ("name", "text"),
    [("data.yaml", "names: [no, yes]"), ("x.yml", "names:\n  1: yes\n  0: no"), ("obj.names", "no\r\nyes\r\n\r\n")],
)
def test_class_lists(tmp_path, name, text):
    write(tmp_path / name, text)
    assert read(yolo(tmp_path, LINE)).classes.names == ("no", "yes")


@pytest.mark.parametrize(
    ("size", "box"), [((0, 0), BOX), ((100, 50), (50, 40, 10, 10)), ((200, 100), (20, 20, 100, 80))]
)
def test_voc_sizes(tmp_path, size, box):
    picture(tmp_path / "a.jpg")
    voc(tmp_path / "a.xml", [("ear", box)], size)
    assert boxes(tmp_path) == pytest.approx(np.array([BOX]))


def test_voc_drawn_on_another_shape_is_refused(tmp_path):
    picture(tmp_path / "a.jpg")
    voc(tmp_path / "a.xml", [("ear", BOX)], (60, 60))
    with pytest.raises(InputError, match=r"a.xml: was drawn on an image of 60 x 60, but the image is 100 x 50"):
        read(tmp_path)


@pytest.mark.parametrize(("size", "box"), [((48, 96), (32, 0, 48, 24)), ((96, 48), (0, 0, 24, 16))])
def test_a_phone_photo_box_covers_its_marker_whichever_way_it_was_labelled(tmp_path, size, box):
    stored, exif = np.zeros((48, 96), np.uint8), Image.Exif()
    stored[:16, :24], exif[274] = 255, 6
    save(tmp_path / "a.jpg", stored, exif=exif)
    voc(tmp_path / "a.xml", [("marker", box)], size)
    dataset = read(tmp_path)
    marker = Image.fromarray(dataset.frame(dataset.items[0]).pixels > 128).getbbox()
    assert dataset.items[0].labels.xyxy[0] == pytest.approx(marker)


@pytest.mark.parametrize("ids", [(1, 3, 90), (0, 1, 2)])
def test_coco_names_and_ids_survive_a_round_trip(tmp_path, ids):
    categories = dict(zip(ids, ("sow", "boar", "piglet"), strict=True))
    picture(tmp_path / "in" / "a.jpg")
    coco(tmp_path / "in" / "all.json", {"a.jpg": [(ids[2], [10, 10, 40, 30]), (ids[0], [1, 2, 3, 4])]}, categories)
    dataset = read(tmp_path / "in")
    write_coco(tmp_path / "out.json", [(i.file, i.image.size, i.labels) for i in dataset.items], dataset.classes)
    again = COCO(tmp_path / "out.json")
    assert {i: category["name"] for i, category in again.cats.items()} == categories
    assert [(a["category_id"], a["bbox"]) for a in again.anns.values()] == [
        (ids[2], [10, 10, 40, 30]),
        (ids[0], [1, 2, 3, 4]),
    ]


def test_coco_crowds_and_polygons(tmp_path):
    picture(tmp_path / "a.jpg")
    path = coco(tmp_path / "a.json", {"a.jpg": [(1, [10, 10, 40, 30])]}, {1: "pig"})
    content = json.loads(path.read_text())
    content["annotations"][0] |= {"iscrowd": 1, "segmentation": [[10, 10, 30, 12, 50, 40, 30, 35, 15, 20]]}
    write(path, json.dumps(content))
    labels = read(tmp_path).items[0].labels
    assert labels.crowd.tolist() == [True]
    assert {(10, 10), (30, 12), (50, 40), (30, 35), (15, 20)} == set(map(tuple, labels.outlines[0].tolist()))


@given(
    st.lists(
        st.tuples(st.integers(0, 59), st.integers(0, 29), st.integers(1, 40), st.integers(1, 20)),
        min_size=1,
        unique=True,
    )
)
def test_the_three_formats_agree(tmp_path_factory, xywh):
    root = tmp_path_factory.mktemp("formats")
    xyxy = [(x, y, x + w, y + h) for x, y, w, h in xywh]
    yolo(root, "\n".join(f"0 {(x + w / 2) / 100} {(y + h / 2) / 50} {w / 100} {h / 50}" for x, y, w, h in xywh))
    voc(root / "a.xml", [("0", box) for box in xyxy])
    coco(root / "a.json", {"a.jpg": [(0, box) for box in xywh]}, {0: "0"})
    for name in ("yolo", "voc", "coco"):
        dataset = read(root, format=name)
        assert name.upper() in dataset.notes[0]
        assert dataset.items[0].labels.xyxy == pytest.approx(np.array(xyxy), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", "<annotation><object>", "cannot be read as Pascal VOC"),
        ("a.xml", "<annotation><object><name>x</name></object></annotation>", "object 1: needs a name and a bndbox"),
        ("a.json", '{"images": [{"id": 1}], "annotations": [], "categories": []}', "lacks 'file_name'"),
        ("a.json", '{"images": [], "annotations": [{"image_id": 4, "category_id": 1}], "categories": []}', "image 4"),
        (
            "a.xml",
            "<annotation><object><name>x</name><bndbox><xmin>.1</xmin><ymin>.1</ymin><xmax>.5</xmax>"
            "<ymax>.5</ymax></bndbox></object></annotation>",
            "not fractions",
        ),
        ("a.json", '{"images": [', "cannot be read as JSON"),
        ("a.json", "[" * 200_000, "nested too deeply"),
        ("data.yaml", "a: &a [1]\nnames: [" + "*a, " * 30 + "]", "aliases"),
        ("a.txt", f"{LINE}\n" * 10_001, "limit of 10,000 boxes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_label_file_is_named(tmp_path, name, text, cause):
    picture(tmp_path / "a.jpg")
    write(tmp_path / name, text)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(tmp_path)


@pytest.fixture
def herd(tmp_path):
    picture(tmp_path / "a.jpg")
    voc(tmp_path / "a.xml", [(name, (n, 1, 50, 40)) for n, name in enumerate(["sow", "Sow ", "boar", "dog"])])
    return read(tmp_path)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (None, ["sow", "sow", "boar", "dog"]),
        ("pig", ["pig"] * 4),
        (["dog", "boar"], ["boar", "dog"]),
        ({"sow": "pig", "BOAR": "pig", "dog": None}, ["pig"] * 3),
        ({"dog": "pet"}, ["sow", "sow", "boar", "pet"]),
    ],
)
def test_classes_merge_rename_and_drop(herd, choice, expected):
    dataset = choose_classes(herd, choice)
    assert [dataset.classes.names[i].lower() for i in dataset.items[0].labels.classes] == expected
    assert len(dataset.classes) == len(set(expected))


def test_a_misspelt_class_is_refused(herd):
    with pytest.raises(InputError, match="Did you mean boar"):
        choose_classes(herd, ["baor"])
