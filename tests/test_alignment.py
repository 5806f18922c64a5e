import numpy as np
import pytest
from PIL import Image, ImageDraw

import livestock_vision as lv
from livestock_vision.media.thermal.alignment import align
from livestock_vision.media.thermal.fff import read_header, read_index
from tests.builders import TINY, picture, read, voc, write
from tests.flir_files import EAR, barn, false_colour, radiometric_jpeg


def shown(image, view, turn, size):
    """A camera's picture of part of its grid."""
    image = image.resize(size, Image.Resampling.BILINEAR, box=view)
    return image if turn is None else image.transpose(turn)


@pytest.mark.parametrize("palette", ["inferno", "gray_r", "turbo"])
@pytest.mark.parametrize(
    ("view", "turn", "tags"),
    [
        ((0, 0, 160, 120), None, {}),
        ((0, 0, 160, 120), Image.Transpose.ROTATE_90, {}),
        ((0, 0, 160, 120), Image.Transpose.ROTATE_180, {}),
        ((0, 0, 160, 120), Image.Transpose.FLIP_LEFT_RIGHT, {}),
        ((0, 0, 160, 120), None, {"orientation": 6}),
        ((30, 22.5, 130, 97.5), None, {"zoom": 1.6}),
        ((40, 30, 120, 90), Image.Transpose.ROTATE_270, {}),
        ((8, 6, 152, 114), None, {}),
        ((34, 18, 134, 93), None, {"zoom": 1.6}),
    ],
)
def test_a_box_on_the_picture_lands_on_the_right_sensor_pixels(tmp_path, palette, view, turn, tags):
    scene, exif = barn(1, EAR), Image.Exif()
    exif[274], exif.get_ifd(0x8769)[41988] = tags.get("orientation", 1), tags.get("zoom", 1.0)
    image = shown(false_colour(scene, palette), view, turn, (640, 480))
    ImageDraw.Draw(image).rectangle((4, 4, 110, 34), fill="white")
    mask = shown(Image.fromarray((scene == 38) * np.uint8(255)), view, turn, (640, 480)).point(lambda v: v > 127)
    mask = mask.transpose(Image.Transpose.ROTATE_270) if "orientation" in tags else mask
    path = radiometric_jpeg(tmp_path / "a.jpg", scene, image, exif)
    voc(tmp_path / "a.xml", [("ear", mask.getbbox())], mask.size)
    (row,) = lv.measure_temperatures(path, boxes=tmp_path)
    assert [row[f"sensor_{side}"] for side in ("x1", "y1", "x2", "y2")] == pytest.approx(EAR, abs=1)
    assert row["celsius"] == pytest.approx(38, abs=0.01)
    dataset = read(tmp_path)
    assert Image.fromarray(dataset.frame(dataset.items[0]).pixels > 32).getbbox() == pytest.approx(
        mask.getbbox(), abs=6
    )


@pytest.mark.parametrize("seed", range(2, 6))
def test_a_picture_of_something_else_is_not_measured(tmp_path, seed):
    other = false_colour(barn(seed, ear=(0, 0, 0, 0)), size=(640, 480))
    path = radiometric_jpeg(tmp_path / "a.jpg", barn(1), other)
    write(tmp_path / "a.txt", "0 .5 .5 .2 .2")
    with pytest.raises(lv.InputError, match="cannot be aligned"):
        list(lv.measure_temperatures(path, boxes=tmp_path))
    with pytest.raises(lv.InputError, match=r"data\.radiometric=false"):
        read(tmp_path)


def test_every_real_picture_is_aligned(shared):
    special = {"t640.jpg": (1, 1.6), "commons_afci.jpg": (8, 1)}
    paths = [p for p in (shared / "thermal").glob("*/*.jpg") if p.stem not in ("dji_xts", "nonradiometric_baboons")]
    assert len(paths) == 31
    for path in paths:
        found = align(path, lv.read_thermal(path).celsius)
        assert (found.orientation, found.zoom) == pytest.approx(special.get(path.name, (1, 1)), abs=0.005)
        assert np.abs(found.shift).max() < 0.01


def test_the_cameras_own_photographs_are_not_taken_for_their_thermal_pictures(shared, tmp_path):
    for path in (shared / "thermal/piglets").glob("*.jpg"):
        block = b"".join(data[8:] for _, data in Image.open(path).applist if data.startswith(b"FLIR"))
        header = read_header(block)
        start, end = next(
            span for kind, *span in read_index(header, block[header.index_start : header.index_end]) if kind == 14
        )
        (tmp_path / "photo.jpg").write_bytes(block[start + 32 : end])
        with pytest.raises(lv.InputError, match="cannot be aligned"):
            align(tmp_path / "photo.jpg", lv.read_thermal(path).celsius)


def herd(root, palettes, count=40, seed=0):
    """Pictures at twice the sensor's size, with each ear's place on the sensor."""
    rng, ears = np.random.default_rng(seed), []
    for number in range(count):
        x, y = rng.integers((5, 5), (115, 80))
        ears.append((x, y, x + rng.integers(28, 40), y + rng.integers(24, 34)))
        scene = barn(seed * 100 + number, ears[-1])
        radiometric_jpeg(root / f"{number}.jpg", scene, false_colour(scene, rng.choice(palettes), (320, 240)))
        voc(root / f"{number}.xml", [("ear", np.multiply(ears[-1], 2))], (320, 240))
    return ears


@pytest.mark.parametrize("radiometric", [True, False])
def test_models_of_temperatures_and_of_pictures_both_measure_the_right_pixels(tmp_path, radiometric):
    herd(tmp_path / "data", ["inferno"])
    settings = {"data.root": tmp_path / "data", "data.radiometric": radiometric, "trainer.max_epochs": 25}
    run = lv.train("pig_ear", {**TINY, **settings, "output": tmp_path / "run"})
    assert lv.evaluate(run.path)["test"] == run.metrics["test"]
    model = lv.load(run.path)
    assert model.card.canvas.radiometric == radiometric

    ears = herd(tmp_path / "new", ["inferno"], 4, seed=1)
    rows = list(lv.measure_temperatures(tmp_path / "new", model=run.path))
    boxes = lv.Boxes.of([[row[f"sensor_{side}"] for side in ("x1", "y1", "x2", "y2")] for row in rows])
    assert lv.Boxes.of(ears).iou(boxes).max(axis=1).min() > 0.6
    assert [row["celsius"] for row in rows] == pytest.approx([38] * len(rows), abs=0.01)

    np.save(tmp_path / "grid.npy", barn(3, ears[0]))
    if not radiometric:
        with pytest.raises(lv.InputError, match="trained on pictures"):
            list(lv.measure_temperatures(tmp_path / "grid.npy", model=run.path))
        return
    herd(tmp_path / "recoloured", ["gray_r"], 4, seed=1)
    for first, second in zip(model.predict(tmp_path / "new"), model.predict(tmp_path / "recoloured"), strict=True):
        assert np.array_equal(first.boxes.xyxy, second.boxes.xyxy)
    assert lv.Boxes.of(ears[0]).iou(next(model.predict(tmp_path / "grid.npy")).boxes).max() > 0.6
    photo = radiometric_jpeg(
        tmp_path / "photo.jpg", barn(3, ears[0]), Image.open(picture(tmp_path / "p.png", (320, 240)))
    )
    assert {(row["box_on"], round(row["celsius"])) for row in lv.measure_temperatures(photo, model=run.path)} == {
        ("sensor", 38)
    }
