"""How pictures of one class each are shown to a network: the canvas, the balance of classes, and training samples."""

from dataclasses import replace

import albumentations
import cv2
import numpy as np

from livestock_vision.data.box_canvas import seen_from_overhead
from livestock_vision.data.class_labels import LABEL
from livestock_vision.data.colour_augmentation import check_extra, colour_transforms, reseed
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.warps import random_linear, warp
from livestock_vision.files import folded
from livestock_vision.media.resize import Canvas, as_rgb, as_unit_rgb
from livestock_vision.settings import AugmentSettings, DataSettings
from livestock_vision.structures import Array, Boxes, Classes

_STEP = 32
_SHIFT = 0.3
"""The largest shift, as a share of the canvas, for each unit of `augment.zoom`."""
_FEWEST_SHAPES = 20
_HEADROOM = 0.25
"""Of the thermal scale, so that an animal warmer than any in train still looks warmer."""


def canvas_for_classes(train: Dataset, settings: DataSettings, area: int) -> Canvas:
    """Shaped like the usual image, or square. An `auto` size has about `area` pixels, and at most twice its sides."""
    sizes = _sizes(train)
    square = crops_from_overhead(train) if settings.square == "auto" else settings.square
    shape = np.ones(2) if square else np.median(sizes / sizes.max(axis=1, keepdims=True), axis=0)
    shape /= shape.max()
    if isinstance(settings.image_size, str):
        side = min(np.sqrt(area / shape.prod()), 2 * np.median(sizes.max(axis=1)))
        sides = np.maximum(np.round(shape * side / _STEP), 2) * _STEP
    else:
        sides = np.maximum(np.round(shape * settings.image_size), _STEP)
    width, height = sides.astype(int).tolist()
    if scale := train.fit_scale():
        scale = replace(scale, high=scale.high + _HEADROOM * (scale.high - scale.low))
    return Canvas(width, height, scale, stretch=True)


def _sizes(dataset: Dataset) -> Array:
    return np.array([item.image.size for item in dataset.items])


def crops_from_overhead(train: Dataset) -> bool:
    """Whether the images are crops, of many shapes, around animals that lie every way."""
    sizes = _sizes(train)
    shapes = np.unique(np.round(sizes[:, 0] / sizes[:, 1], 2))
    return len(shapes) >= _FEWEST_SHAPES and seen_from_overhead(Boxes.of(np.hstack([0 * sizes, sizes])))


def draw_weights(dataset: Dataset, balance: float) -> Array:
    """How much more often than its share each class is drawn: at a `balance` of 1, all equally often."""
    return np.maximum(dataset.class_counts(), 1) ** -balance


def fine_positions(classes: Classes) -> dict[str, int]:
    return {folded(name): position for position, (name, _) in enumerate(classes.fine)}


class ClassAugmentation:
    """Flip, turn, zoom and shift in one warp of the cached picture, then albumentations."""

    def __init__(self, settings: AugmentSettings, canvas: Canvas, train: Dataset, overhead: bool) -> None:
        self.settings = settings
        self.size = (canvas.width, canvas.height)
        self.overhead = overhead
        self._classes = len(train.classes)
        self._fine = fine_positions(train.classes)
        self._pipeline = albumentations.Compose(colour_transforms(settings))
        if settings.extra:
            check_extra(self, train, canvas, self.size)

    @property
    def summary(self) -> str:
        return "Turning pictures every way, as for a camera that looks down (augment.overhead)." * self.overhead

    def __call__(self, picture: Array, item: Item, rng: np.random.Generator) -> dict[str, Array]:
        linear = random_linear(self.settings, rng, self.overhead, any_angle=False)
        centre = np.array(self.size) * (0.5 + _SHIFT * self.settings.zoom * rng.uniform(-1, 1, 2))
        picture = warp(picture, linear, centre - linear @ picture.shape[1::-1] / 2, self.size)
        reseed(self._pipeline, rng)
        picture = cv2.resize(self._pipeline(image=as_rgb(picture))["image"], self.size)
        return {"images": as_unit_rgb(picture), "classes": np.array(self.target(item, linear), np.int64)}

    def target(self, item: Item, linear: Array) -> int:
        return self._fine[folded(item.metadata[LABEL])] if self._fine else item.labels.classes[0]


class MirrorAugmentation(ClassAugmentation):
    """A mirror image has a class of its own, after all the others."""

    def target(self, item: Item, linear: Array) -> int:
        return super().target(item, linear) + self._classes * (np.linalg.det(linear) < 0)
