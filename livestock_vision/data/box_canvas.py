"""What the labelled boxes say about how to show images to a network."""

import numpy as np

from livestock_vision.data.dataset import Dataset
from livestock_vision.media.resize import Canvas
from livestock_vision.structures import Boxes

_USUAL_SIDE = 320
_LARGEST_SIDE = 1280
_SMALL_BOX_PIXELS = 14
_FEWEST_BOXES = 30


def pooled_boxes(dataset: Dataset, canvas: Canvas) -> Boxes:
    """Every box but crowds, in canvas pixels."""
    parts = [
        (item.labels[~item.labels.crowd], np.tile(canvas.zoom(item.image.size), 2))
        for item in dataset.items
        if isinstance(item.labels, Boxes)
    ]
    return Boxes.of(
        np.concatenate([boxes.xyxy * zoom for boxes, zoom in parts]), np.concatenate([b.classes for b, _ in parts])
    )


def canvas_for_boxes(train: Dataset, image_size: int | str) -> Canvas:
    """A canvas shaped like the images. Its long side is `image_size`, or what the smaller boxes need."""
    sizes = np.array([item.image.size for item in train.items])
    if isinstance(image_size, str):
        boxes = pooled_boxes(train, Canvas(_LARGEST_SIDE, _LARGEST_SIDE))
        small = np.percentile(np.sqrt(boxes.sizes.prod(axis=1)), 10) if len(boxes) else _LARGEST_SIDE
        needed = _LARGEST_SIDE * _SMALL_BOX_PIXELS / small
        # Enlarging an image more than twice adds time and no detail.
        side = min(max(needed, _USUAL_SIDE), _LARGEST_SIDE, 2 * np.median(sizes.max(axis=1)))
        image_size = max(96, round(side / 32) * 32)
    return canvas_like(train, image_size)


def canvas_like(train: Dataset, long_side: int) -> Canvas:
    """Shaped like the images."""
    sizes = np.array([item.image.size for item in train.items])
    shape = np.percentile(sizes / sizes.max(axis=1, keepdims=True), 90, axis=0, method="higher")
    width, height = np.maximum(np.round(shape * long_side), 64).astype(int).tolist()
    return Canvas(width, height, train.fit_scale())


def seen_from_overhead(boxes: Boxes) -> bool:
    """Long bodies under a camera that looks down lie every way, all at one distance.

    So each class has both tall and wide boxes, of much the same length. From the side, boxes keep one
    shape or vary in size with distance.
    """
    verdicts = []
    for index in np.flatnonzero(np.bincount(boxes.classes) >= _FEWEST_BOXES):
        width, height = boxes.sizes[boxes.classes == index].T
        short, long = np.percentile(np.hypot(width, height), [10, 90])
        both_ways = min((width > 1.5 * height).mean(), (height > 1.5 * width).mean()) >= 0.1
        verdicts.append(both_ways and long < 2 * short)
    return bool(verdicts) and bool(np.mean(verdicts) > 0.5)
