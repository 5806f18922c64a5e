"""What the labelled poses say about how to show frames and animals to the networks."""

from dataclasses import replace

import numpy as np

from livestock_vision.data.box_canvas import canvas_like, pooled_boxes
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.skeletons import all_points, poses_in, skeleton_of
from livestock_vision.media.resize import Canvas
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Boxes, Poses, Skeleton
from livestock_vision.structures.poses import bounds

_CROP_AREA = 160 * 160
_WHOLE_FRAME_SIDE = 256
_SMALL_ANIMAL_PIXELS = 48
_FINDER_SIDES = (160, 1280)
_AROUND = np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(8) * np.pi / 4])
_EDGE_MIDDLES = _AROUND[::2] / 2


def usual_length(train: Dataset) -> float:
    lengths = np.concatenate([poses.lengths[poses.labelled.any(axis=1)] for poses in poses_in(train)])
    return float(np.median(lengths[lengths > 0]))


def framing(poses: Poses, usual: float, margin: float) -> Boxes:
    """Each animal's box with its margin, and an outline that gives the same at any angle.

    Fewer than half of the points say little of an animal's size, so it is then taken to be at least `usual`.
    """
    centres, labelled = poses.centres[:, None], poses.labelled.sum(axis=1)
    of_box = centres + (poses.sizes * (labelled == 0)[:, None])[:, None] * _EDGE_MIDDLES
    spans = np.concatenate([np.where(poses.labelled[..., None], poses.xy, centres), of_box], axis=1)
    sparse = (labelled > 0) & ((labelled < poses.labelled.shape[1] / 2) | (poses.lengths == 0))
    lengths = np.maximum(poses.lengths, usual * sparse)
    reach = margin * lengths + (lengths - poses.lengths) / 2
    outlines = (spans[:, :, None] + reach[:, None, None, None] * _AROUND).reshape(len(poses), 8 * spans.shape[1], 2)
    return replace(Boxes.of(bounds(outlines), poses.classes, crowd=poses.crowd), outlines=outlines.astype(np.float32))


def as_boxes(dataset: Dataset, usual: float, margin: float) -> Dataset:
    """What the finder is to find."""
    boxes = (framing(poses, usual, margin) for poses in poses_in(dataset))
    items = [replace(item, labels=own) for item, own in zip(dataset.items, boxes, strict=True)]
    return replace(dataset, items=items, classes=replace(dataset.classes, skeleton=None))


def canvas_for_poses(train: Dataset, settings: DataSettings, margin: float) -> Canvas:
    """Shaped like the animals' boxes, or like the images where animals are not cropped."""
    size = settings.image_size
    if not settings.crop_animals:
        whole = canvas_like(train, _WHOLE_FRAME_SIDE if isinstance(size, str) else size)
        return replace(whole, width=-(-whole.width // 32) * 32, height=-(-whole.height // 32) * 32)
    boxes = np.concatenate([framing(poses, 0, margin).sizes for poses in poses_in(train)]).clip(1)
    shape = np.ones(2) if poses_from_overhead(train) else np.median(boxes / boxes.max(axis=1, keepdims=True), axis=0)
    sides = shape * (np.sqrt(_CROP_AREA / shape.prod()) if isinstance(size, str) else size / shape.max())
    width, height = np.maximum(np.round(sides / 32) * 32, 64).astype(int).tolist()
    return Canvas(width, height, train.fit_scale())


def canvas_for_finder(boxes: Dataset, size: int | str) -> Canvas:
    """No larger than the smaller animals need, since their points are read from the frame itself."""
    if isinstance(size, str):
        largest = _FINDER_SIDES[1]
        small = np.percentile(pooled_boxes(boxes, Canvas(largest, largest)).sizes.max(axis=1), 10)
        twice = 2 * np.median([max(item.image.size) for item in boxes.items])
        size = round(np.clip(min(largest * _SMALL_ANIMAL_PIXELS / small, twice), *_FINDER_SIDES) / 32) * 32
    return canvas_like(boxes, size)


def poses_from_overhead(train: Dataset) -> bool:
    """Labels from one short clip may all face one way, so either of two signs is enough."""
    places = all_points(train)[:: len(train) // 200 + 1].astype(float) @ (1, 1j)
    steps = places[:, :, None] - places[:, None]
    steps = np.ma.masked_where(~(np.abs(steps) > 0), np.nan_to_num(steps))
    steps[:, steps.count(axis=0) < steps.count(axis=0).max() / 2] = np.ma.masked
    return _lie_every_way(steps.reshape(len(steps), -1)) or _straddle_the_spine(steps, skeleton_of(train))


def _lie_every_way(steps: np.ma.MaskedArray) -> bool:
    """From the side, a hoof is always below the back, and the body is mostly level."""
    directions = steps / np.abs(steps)
    body = directions[:, np.abs(steps).mean(axis=0).argmax()]
    return bool(np.abs(directions.mean(axis=0)).max() < 0.9 and np.abs((body**2).mean()) < 0.6)


def _straddle_the_spine(steps: np.ma.MaskedArray, skeleton: Skeleton) -> bool:
    """From the side, both points of a left and right pair lie on one side of the line from head to tail."""
    middle = np.setdiff1d(range(len(skeleton)), skeleton.pairs).astype(int)
    if not skeleton.pairs or len(middle) < 2:
        return False
    lengths = np.abs(steps).mean(axis=0)[np.ix_(middle, middle)].filled(0)
    tail, head = middle[list(np.unravel_index(lengths.argmax(), lengths.shape))]
    aside = (steps[:, :, tail] * steps[:, head, tail, None].conj()).imag[:, skeleton.pairs]
    return bool(np.ma.filled((aside[..., 0] * aside[..., 1] < 0).mean(), 0) > 0.8)
