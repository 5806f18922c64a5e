"""Flips, turns and zooms of a training picture, in one warp."""

import cv2
import numpy as np

from livestock_vision.media.resize import pad_value
from livestock_vision.settings import AugmentSettings
from livestock_vision.structures import Array

_STRETCH = 0.3


def random_linear(settings: AugmentSettings, rng: np.random.Generator, overhead: bool, any_angle: bool) -> Array:
    """A 2 x 2 matrix. From `overhead` it turns the picture every way: by quarter turns, or by `any_angle`."""
    degrees = rng.uniform(-settings.rotate, settings.rotate)
    if overhead:
        degrees += rng.uniform(0, 360) if any_angle else 90 * rng.integers(4)
    zoom = np.exp(settings.zoom * (rng.uniform(-1, 1) + rng.uniform(-_STRETCH, _STRETCH) * np.array([1, -1])))
    mirror = -1 if rng.random() < settings.flip else 1
    return cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2] * zoom * (mirror, 1)


def warp(picture: Array, linear: Array, shift: Array, size: tuple[int, int]) -> Array:
    """The point p of `picture` goes to `linear @ p + shift`."""
    # OpenCV counts from pixel centres, and labels from pixel corners.
    matrix = np.column_stack([linear, shift + linear @ (0.5, 0.5) - 0.5])
    return cv2.warpAffine(picture, matrix, size, borderValue=(pad_value(picture),) * 3)
