"""Augmentation, the picture cache and the loaders."""

import multiprocessing
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

import livestock_vision as lv
from livestock_vision import Boxes, InputError
from livestock_vision.data.box_augmentation import BoxAugmentation
from livestock_vision.data.box_canvas import canvas_for_boxes, pooled_boxes, seen_from_overhead
from livestock_vision.data.cache import PictureCache, PictureStore
from livestock_vision.data.classes import choose_classes
from livestock_vision.data.splits import Splitter
from livestock_vision.media.resize import Canvas
from livestock_vision.settings import AugmentSettings, DataSettings, Recipe
from livestock_vision.training.loaders import build_loaders
from tests.builders import read, write

CANVAS = Canvas(320, 256)


def shape_dataset(root, polygon):
    """A white shape on black, small enough that no window cuts it."""
    points = (
        [(170, 130), (220, 150), (230, 170), (190, 160)]
        if polygon
        else [(180, 130), (230, 130), (230, 160), (180, 160)]
    )
    image = Image.new("L", (400, 300))
    ImageDraw.Draw(image).polygon(points, fill=255)
    image.save(root / "a.png")
    corners = " ".join(f"{(x + 0.5) / 400} {(y + 0.5) / 300}" for x, y in points)
    write(root / "a.txt", f"0 {corners}" if polygon else f"0 {205.5 / 400} {145.5 / 300} {51 / 400} {31 / 300}")
    return read(root)


@pytest.mark.parametrize(
    ("polygon", "settings"),
    [
        (True, {"overhead": True}),
        (False, {"overhead": True, "rotate": 0}),
        (False, {"rotate": 0, "extra": {"VerticalFlip": {"p": 1}, "Resize": {"height": 400, "width": 500}}}),
    ],
)
@given(seed=st.integers(0, 999))
def test_boxes_follow_their_pixels(tmp_path_factory, polygon, settings, seed):
    dataset = shape_dataset(tmp_path_factory.mktemp("shape"), polygon)
    augment = BoxAugmentation(AugmentSettings(brightness=0, crop=1, **settings), CANVAS, dataset, 32)
    item = dataset.items[0]
    sample = augment(CANVAS.fit(dataset.frame(item)), item, np.random.default_rng(seed))
    assert sample["images"].shape == (256, 320, 3)
    assert sample["boxes"][0] == pytest.approx(Image.fromarray(sample["images"][..., 0] > 0.5).getbbox(), abs=2.5)


@pytest.mark.parametrize(
    ("extra", "cause"), [({"Blurr": {}}, "Did you mean Blur"), ({"Blur": {"size": 3}}, "not valid")]
)
def test_a_bad_extra_transform_is_explained(blobs, extra, cause):
    with pytest.raises(InputError, match=cause):
        BoxAugmentation(AugmentSettings(extra=extra), CANVAS, read(blobs), 32)


def test_the_cache_keeps_to_its_limit_and_gives_the_same_pictures(blobs):
    dataset = read(blobs)
    each = 320 * 240 * 3
    cache = PictureCache(dataset, CANVAS, PictureStore(int(3.5 * each)))
    first, second = ([cache[item] for item in dataset.items] for _ in range(2))
    assert sum(a is b for a, b in zip(first, second, strict=True)) == 3
    assert np.array_equal(first, second)


def test_spawned_workers_give_the_same_batches_and_epochs_differ(blobs):
    dataset = Splitter(DataSettings())(read(blobs))
    # With one picture throughout, any two samples differ only by their augmentation.
    dataset = dataset.with_items(replace(dataset.items[0], split=item.split) for item in dataset.items)
    canvas, recipe = Canvas(96, 96), Recipe()
    augment = BoxAugmentation(AugmentSettings(extra={"GaussNoise": {"p": 1}}), canvas, dataset, 32)
    task = lv.DetectionTask(recipe, dataset.classes, canvas)
    task.train_data, task.val_data, task.augmentation = (
        dataset.subset("train"),
        dataset.subset("val"),
        lambda _: augment,
    )

    def two_epochs(workers):
        epochs = []
        loader, _ = build_loaders(task, workers, lambda: len(epochs))
        if workers:
            loader.multiprocessing_context = multiprocessing.get_context("spawn")
        for _ in range(2):
            epochs.append(torch.cat([batch["images"] for batch in loader]))
        return torch.cat(epochs)

    images = two_epochs(2)
    assert torch.equal(images, two_epochs(0))
    assert len(images.flatten(1).unique(dim=0)) == len(images)


def test_small_boxes_get_a_larger_canvas_of_the_images_shape(blobs):
    dataset = read(blobs)

    def canvas(box):
        items = [replace(i, image=replace(i.image, size=(1920, 1080)), labels=Boxes.of(box)) for i in dataset.items]
        return canvas_for_boxes(dataset.with_items(items), "auto")

    assert canvas([0, 0, 400, 400]) == Canvas(320, 180)
    assert canvas([0, 0, 30, 30]).width > 640
    assert canvas([0, 0, 4, 4]).width == 1280


@pytest.mark.parametrize(
    ("name", "overhead"),
    [("pig-pen/train", True), ("thermal-cattle/train", False), ("cattle-pose/C", False), ("pig-voc", False)],
)
def test_an_overhead_camera_is_told_from_the_boxes(shared, name, overhead):
    dataset = read(shared / name)
    for choice in (None, "animal"):
        assert seen_from_overhead(pooled_boxes(choose_classes(dataset, choice), CANVAS)) == overhead
