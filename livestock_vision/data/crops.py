"""Cutting one animal out of a frame. Training and prediction both go through here."""

from dataclasses import dataclass

import numpy as np

from livestock_vision.data.warps import warp
from livestock_vision.media.resize import Canvas, resized
from livestock_vision.structures import Array
from livestock_vision.structures.poses import bounds

_ALIASES_BELOW = 0.7


@dataclass(frozen=True)
class Cropping:
    """How a model finds animals and cuts them out."""

    most: int
    """The most animals that it gives for a frame."""
    margin: float = 0.15
    """Around the box of an animal's points, as a share of that box's longer side."""
    usual: int = 1
    """The most animals that a frame had in training."""


def placement(xyxy: Array, canvas: Canvas) -> tuple[float, Array]:
    """The zoom at which a box just fits the canvas, and the box's centre."""
    zoom = (np.array([canvas.width, canvas.height]) / np.maximum(xyxy[2:] - xyxy[:2], 1)).min()
    return float(zoom), (xyxy[:2] + xyxy[2:]) / 2


def cut(picture: Array, linear: Array, centre: Array, canvas: Canvas) -> Array:
    """The canvas, with the point p of `picture` at `linear @ (p - centre)` from its middle."""
    size = canvas.width, canvas.height
    middle = np.array(size) / 2
    if (zoom := np.sqrt(abs(np.linalg.det(linear)))) < _ALIASES_BELOW:
        # A warp only samples, so the part that is needed is first shrunk by averaging.
        reach = bounds(middle * [(1, 1), (1, -1), (-1, 1), (-1, -1)] @ np.linalg.inv(linear).T + centre)
        low, high = (reach.reshape(2, 2) + np.c_[[-2, 2]] / zoom).clip(0, picture.shape[1::-1]).astype(int)
        if (high > low).all():
            smaller = np.ceil((high - low) * zoom).astype(int)
            picture = resized(picture[low[1] : high[1], low[0] : high[0]], tuple(smaller.tolist()))
            shrink = smaller / (high - low)
            linear, centre = linear / shrink, (centre - low) * shrink
    return warp(picture, linear, middle - linear @ centre, size)


def with_margin(xyxy: Array, margin: float) -> Array:
    return xyxy + margin * (xyxy[2:] - xyxy[:2]).max() * np.array([-1, -1, 1, 1])
