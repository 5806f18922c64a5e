"""Copies and neighbouring frames, and the splits that must not part them."""

from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

from livestock_vision.data.copies import find_copies
from livestock_vision.data.kin import Kin
from livestock_vision.data.names import parse_name
from livestock_vision.media.frames import describe
from tests.builders import labelled_scenes, read, scene, write
from tests.test_splits import sides, split

EDITS = {
    **{turn.name: lambda image, turn=turn: image.transpose(turn) for turn in Image.Transpose},
    "larger": lambda image: image.resize((200, 150)),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    "gamma": lambda image: image.point(lambda value: round(255 * (value / 255) ** 0.6)),
    "grey": ImageOps.grayscale,
    "inverted": ImageOps.invert,
    "tilted": lambda image: image.rotate(12, Image.BILINEAR),
    "cropped": lambda image: ImageOps.crop(image, (3, 2, 1, 2)),
    "temperatures": lambda image: np.float32(ImageOps.grayscale(image)) / 20 + 25,
}


def info(image):
    pixels = np.asarray(image)
    return describe(pixels, pixels.shape[1::-1], 1, pixels.tobytes()[:999])


def pan(frames, seed=0, step=5):
    """A camera that moves along a wall, too fast for two frames to be near-copies."""
    wall = scene(seed, (96 + step * frames, 72)).resize((2 * (96 + step * frames), 144))
    return [wall.crop((2 * step * n, 0, 2 * step * n + 192, 144)).reduce(2) for n in range(frames)]


def fixed_camera(number):
    pixels, (x, y) = np.array(scene(0)), np.random.default_rng(number).integers(0, (84, 60))
    pixels[y : y + 12, x : x + 12] = 255
    return pixels


@given(st.integers(100, 10_000), st.sampled_from(sorted(EDITS)))
def test_an_edited_copy_is_found_and_nothing_else(seed, edit):
    images = [info(scene(seed + n)) for n in range(12)]
    copy = info(EDITS[edit](scene(seed + 3)))
    assert find_copies([*images, copy]).tolist() == [[3, 12]]
    assert find_copies([copy], images).tolist() == [[0, 3]]


def test_flat_pictures_are_copies_only_if_identical():
    assert find_copies([info(np.full((9, 9), shade, np.uint8)) for shade in (0, 7, 200, 7)]).tolist() == [[1, 3]]


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("a/Frame_0012_png.rf.3c4dd38d.jpg", (12,)),
        ("cam2 1970-01-01.png", (2, 1970, 1, 1)),
        ("2025-04-01_23.59.59.jpg", (1743551999,)),
        ("IMG_20250401235959123.jpg", (1743551999,)),
        ("1743551999123.jpg", (1743551999,)),
        ("20250231_120000.jpg", (20250231120000,)),
    ],
)
def test_numbers_and_times_in_names(name, numbers):
    assert parse_name(name).numbers == numbers


def test_copies_in_train_are_dropped_and_test_is_kept(tmp_path):
    images = {f"{part}/{n * 7 % 31}{part}.png": n for n, part in enumerate(["train"] * 20 + ["val", "test"] * 5)}
    images |= {"train/flipped.jpg": ImageOps.mirror(scene(21)), "val/grey.jpg": ImageOps.grayscale(scene(23))}
    images |= {"train/sow_jpg.rf.1a.jpg": 50, "test/sow_jpg.rf.2b.jpg": 51}
    dataset = read(labelled_scenes(tmp_path, images))
    repaired = split(dataset)
    assert images.keys() - {item.file for item in repaired.items} == {
        "train/flipped.jpg",
        "val/grey.jpg",
        "train/sow_jpg.rf.1a.jpg",
    }
    assert all(item.file.startswith(item.split) and not item.leaked for item in repaired.items)
    kept = split(dataset, split="supplied")
    assert len(kept) == len(dataset)
    assert {item.file for item in kept.items if item.leaked} == {"test/23test.png", "test/sow_jpg.rf.2b.jpg"}


@pytest.mark.parametrize("tests", [0, 6])
def test_a_val_that_copies_train_is_made_again(tmp_path, tests):
    images = {f"{part}/{n}.png": n for part in ("train", "valid") for n in range(30)}
    result = split(read(labelled_scenes(tmp_path, images | {f"test/t{n}.png": 99 + n for n in range(tests)})))
    assert sides(result, lambda item: item.image.digest) == {1} and len(result) == 60 + tests
    assert len({item.split for item in result.items}) == 3
    assert not tests or {item.file[:4] for item in result.subset("test").items} == {"test"}


START = datetime(2025, 4, 1, 9, 59, 30)
NAMINGS = {
    "numbers": lambda n: f"DSC{n + 980:04}",
    "steps": lambda n: f"pen 3 ({25 * n}) b",
    "times": lambda n: f"{START + timedelta(seconds=2 * n):%Y-%m-%d_%H-%M-%S}",
    "roboflow": lambda n: f"frame_{n}_png.rf.{n * 7919 % 997:x}",
    "label studio": lambda n: f"a{n * 7919 % 99_991:07x}-shot{n}",
}


@pytest.mark.parametrize("naming", NAMINGS.values(), ids=NAMINGS)
def test_one_recording_split_at_random_is_cut_into_blocks_with_gaps(tmp_path, naming):
    parts = np.random.default_rng(0).choice(["train", "train", "train", "val", "test"], 100)
    files = [f"{part}/{naming(n)}.png" for n, part in enumerate(parts)]
    result = split(read(labelled_scenes(tmp_path, dict(zip(files, pan(100, step=3), strict=True)))))
    side = {files.index(item.file): item.split for item in result.items}
    assert all(side.get(n + apart, own) == own for n, own in side.items() for apart in (1, 2))
    assert len(side) > 80 and len(set(side.values())) == 3 and "split afresh" in result.notes[1]


def test_each_of_several_clips_stays_whole(tmp_path):
    images = {f"pen_{clip}_{n}.png": frame for clip in range(6) for n, frame in enumerate(pan(8, clip, step=3))}
    result = split(read(labelled_scenes(tmp_path, images)))
    assert len(result) == 48 and sides(result, lambda item: item.file[4]) == {1}
    assert sorted(Counter(item.group for item in result.items).values()) == [8] * 6


@pytest.mark.parametrize("picture", [scene, fixed_camera])
def test_numbered_photographs_are_no_recording_even_under_a_fixed_camera(tmp_path, picture):
    parts = ["train", "train", "val", "train", "test"] * 8
    images = {f"{part}/IMG_{n:04}.png": picture(n + 1) for n, part in enumerate(parts)}
    result = split(read(labelled_scenes(tmp_path, images)))
    assert len({item.group for item in result.items}) >= 39 and all(i.file.startswith(i.split) for i in result.items)


@pytest.mark.parametrize("ending", ["", "_jpg.rf.1a"])
def test_frames_numbered_afresh_in_each_split_are_not_tied(tmp_path, ending):
    sizes = {"train": 90, "val": 5 if ending else 2, "test": 5 if ending else 2}
    images = {f"{part}/frame_{n}{ending}.png": 100 * len(part) + n for part, size in sizes.items() for n in range(size)}
    assert Counter(item.split for item in split(read(labelled_scenes(tmp_path, images))).items) == sizes


def test_frames_of_two_cameras_with_the_counter_first(tmp_path):
    parts = np.random.default_rng(0).choice(["train", "train", "val", "test"], (2, 30))
    images = {f"{parts[cam, n]}/{n}_cam{cam}.png": frame for cam in (0, 1) for n, frame in enumerate(pan(30, cam, 3))}
    found = Kin(read(labelled_scenes(tmp_path, images))).recordings
    assert [each.positions.tolist() for each in found] == [list(range(30))] * 2


def test_a_heavy_edit_is_known_by_its_name(tmp_path):
    images = {f"train/cow{chr(97 + n)}.png": n for n in range(20)} | {"val/v.png": 30}
    images |= {f"test/cow{letter}_aug_zoom2.jpg": scene(n).crop((20, 10, 60, 50)) for n, letter in enumerate("ab")}
    kept = {item.file for item in split(read(labelled_scenes(tmp_path, images))).items}
    assert images.keys() - kept == {"train/cowa.png", "train/cowb.png"}


def test_metadata_overrules_a_likeness_but_not_an_identical_file(tmp_path):
    images = {f"{n}.png": n for n in range(9)} | {"alike.png": ImageOps.mirror(scene(8)), "same.png": 7}
    parts = ["train"] * 5 + ["val"] * 2 + ["test"] * 2 + ["train"] * 2
    lines = [f"{file},day {n},{part}" for n, (file, part) in enumerate(zip(images, parts, strict=True))]
    write(labelled_scenes(tmp_path, images) / "metadata.csv", "\n".join(["file,day,split", *lines]))
    assert images.keys() - {item.file for item in split(read(tmp_path)).items} == {"same.png"}


def test_many_copies_of_one_picture_all_leave_train(tmp_path):
    """More than a search returns for any one of them."""
    shades = {
        f"train/{letter}.png": ImageEnhance.Brightness(scene(0)).enhance(ord(letter) / 128) for letter in "abcdefghijkl"
    }
    others = {f"{part}/{n}{part}.png": n + 1 for n, part in enumerate(["train"] * 30 + ["val"] * 3)}
    result = split(read(labelled_scenes(tmp_path, shades | others | {"test/t.png": scene(0).reduce(2)})))
    assert {item.file for item in result.items} == {*others, "test/t.png"}


def test_the_real_sets(shared):
    cattle = split(read(shared / "thermal-cattle"))
    side = {int(item.file.split("frame_")[1][:4]): item.split for item in cattle.items if "-1-" not in item.file}
    assert len(cattle) > 800 and all(side.get(n + apart, own) == own for n, own in side.items() for apart in (1, 2, 5))
    pen = read(shared / "pig-pen")
    assert [(item.file, item.split) for item in split(pen).items] == [(item.file, item.split) for item in pen.items]
