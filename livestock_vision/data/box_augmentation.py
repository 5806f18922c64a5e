"""Training samples for a detector."""

import albumentations
import cv2
import numpy as np

from livestock_vision.data.box_canvas import pooled_boxes, seen_from_overhead
from livestock_vision.data.colour_augmentation import check_extra, colour_transforms, reseed
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.warps import random_linear, warp
from livestock_vision.media.resize import Canvas, as_rgb, as_unit_rgb
from livestock_vision.settings import AugmentSettings
from livestock_vision.structures import Array, Boxes

_MIN_VISIBLE = 0.35
_ON_AN_OBJECT = 0.8
_SMALLEST_WINDOW = 160
_TURNS = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_ELLIPSE = np.stack([np.cos(_TURNS), np.sin(_TURNS)], axis=1) / 2


class BoxAugmentation:
    """Flip, turn, zoom and crop in one warp of the cached picture, then albumentations on the small result.

    A network learns as much from a window around an object as from the whole frame, in a third of the time.
    """

    def __init__(self, settings: AugmentSettings, canvas: Canvas, train: Dataset, stride: int) -> None:
        self.settings = settings
        self.canvas = canvas
        boxes = pooled_boxes(train, canvas)
        self.overhead = seen_from_overhead(boxes) if settings.overhead == "auto" else settings.overhead
        self.window = _window(settings.crop, canvas, boxes, stride)
        transforms = colour_transforms(settings)
        self._moves_boxes = any(isinstance(step, albumentations.DualTransform) for step in transforms)
        box_format = albumentations.BboxParams("pascal_voc", min_visibility=_MIN_VISIBLE, clip=True)
        self._pipeline = albumentations.Compose(transforms, box_format if self._moves_boxes else None)
        if settings.extra:
            check_extra(self, train, canvas, self.window)

    @property
    def summary(self) -> str:
        turned = ", turned every way, as for a camera that looks down (augment.overhead)" if self.overhead else ""
        return "Training on windows of {} x {} pixels{}.".format(*self.window, turned)

    def __call__(self, picture: Array, item: Item, rng: np.random.Generator) -> dict[str, Array]:
        assert isinstance(item.labels, Boxes)
        boxes = item.labels[~item.labels.crowd]
        outlines = _outlines(boxes) * self.canvas.zoom(item.image.size)
        # A plain box stays tight only through quarter turns and slight tilts; a polygon through any angle.
        linear = random_linear(self.settings, rng, self.overhead, any_angle=boxes.outlines is not None)
        shift = np.array(self.window) / 2 - linear @ self._centre(picture, outlines, linear, rng)
        picture = warp(picture, linear, shift, self.window)
        moved = outlines @ linear.T + shift
        whole = Boxes.of(np.hstack([moved.min(axis=1), moved.max(axis=1)]), boxes.classes)
        seen = Boxes.of(whole.xyxy.clip(0, np.tile(self.window, 2)), boxes.classes)
        picture, seen = self._transform(picture, seen[seen.sizes.prod(1) > _MIN_VISIBLE * whole.sizes.prod(1)], rng)
        return {"images": as_unit_rgb(picture), "boxes": seen.xyxy, "classes": seen.classes}

    def _centre(self, picture: Array, outlines: Array, linear: Array, rng: np.random.Generator) -> Array:
        """The point of the picture that the window is centred on: mostly near an object, and never far outside."""
        middle, window = np.array(picture.shape[1::-1]) / 2, np.array(self.window)
        play = np.maximum(middle - window / 2 / np.sqrt(abs(np.linalg.det(linear))), 0) + window / 10
        cropping = self.window != (self.canvas.width, self.canvas.height)
        if cropping and len(outlines) and rng.random() < _ON_AN_OBJECT:
            near = outlines[rng.integers(len(outlines))].mean(axis=0) + rng.uniform(-0.3, 0.3, 2) * window
            return near.clip(middle - play, middle + play)
        return middle + rng.uniform(-1, 1, 2) * play

    def _transform(self, picture: Array, boxes: Boxes, rng: np.random.Generator) -> tuple[Array, Boxes]:
        reseed(self._pipeline, rng)
        picture = as_rgb(picture) if self.settings.extra or self.settings.grey else picture
        if not self._moves_boxes:
            return self._pipeline(image=picture)["image"], boxes
        result = self._pipeline(image=picture, bboxes=np.column_stack([boxes.xyxy, boxes.classes]))
        picture, rows = result["image"], np.asarray(result["bboxes"]).reshape(-1, 5)
        zoom = np.tile(np.divide(self.window, picture.shape[1::-1]), 2)
        return cv2.resize(picture, self.window), Boxes.of(rows[:, :4] * zoom, rows[:, 4])


def _outlines(boxes: Boxes) -> Array:
    """The labelled polygons, or else each box's inscribed ellipse, which swells less than its corners when tilted."""
    if boxes.outlines is not None:
        return boxes.outlines
    return boxes.centres[:, None] + boxes.sizes[:, None] * _ELLIPSE


def _window(crop: float | str, canvas: Canvas, boxes: Boxes, stride: int) -> tuple[int, int]:
    """`auto` is a square with room around the larger objects, and at least 30% of the canvas."""
    full = np.array([canvas.width, canvas.height])
    if isinstance(crop, str):
        large = np.percentile(boxes.sizes.max(axis=1), 90) if len(boxes) else full.max()
        sides = np.full(2, max(_SMALLEST_WINDOW, 1.6 * large, 0.55 * np.sqrt(full.prod())))
    else:
        sides = np.maximum(full * crop, 2 * stride)
    width, height = np.minimum(np.round(sides / stride) * stride, full).astype(int).tolist()
    return width, height
