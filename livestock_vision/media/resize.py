"""From a frame to a network's input. Training and prediction both go through here."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from livestock_vision.media.scale import Scale, render
from livestock_vision.structures import Array, Frame

PAD_GREY = 114
SMALL_PIXELS = 256 * 256
"""A picture of no more is decoded and shrunk exactly, since a short cut would gain little."""
_SAMPLED_UP_TO = 1.5
"""Shrinking by no more than this, interpolation is close to averaging."""


def pad_value(picture: Array) -> float:
    return PAD_GREY if picture.dtype == np.uint8 else PAD_GREY / 255


def as_rgb(picture: Array) -> Array:
    return picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)


def as_unit_rgb(picture: Array) -> Array:
    """Float32 RGB from 0 to 1."""
    picture = as_rgb(picture)
    return picture * np.float32(1 / 255) if picture.dtype == np.uint8 else picture.astype(np.float32, copy=False)


def resized(picture: Array, size: tuple[int, int]) -> Array:
    """Averaged where it shrinks. OpenCV is quick only by halves, so a large one first goes to a size that halves."""
    if picture.shape[0] * picture.shape[1] <= SMALL_PIXELS:
        method = cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_LINEAR
        return cv2.resize(picture, size, interpolation=method)
    ratios = picture.shape[1] / size[0], picture.shape[0] / size[1]
    across, down = (max(0, math.ceil(math.log2(ratio / _SAMPLED_UP_TO))) for ratio in ratios)
    picture = cv2.resize(picture, (size[0] << across, size[1] << down))
    while across or down:
        across, down = max(across - 1, 0), max(down - 1, 0)
        picture = cv2.resize(picture, (size[0] << across, size[1] << down), interpolation=cv2.INTER_AREA)
    return picture


@dataclass(frozen=True)
class Canvas:
    """A network's input: its size, and the scale that renders deep images onto it."""

    width: int
    height: int
    scale: Scale | None = None
    stretch: bool = False
    """Whether a picture is stretched over the whole canvas, instead of keeping its shape."""

    @property
    def radiometric(self) -> bool:
        """Whether the network learnt on temperatures, and so is shown those instead of a JPEG's own picture."""
        return self.scale is not None and self.scale.depth == "float"

    def fitted_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """The largest size within the canvas that keeps an image's shape, unless it is to be stretched."""
        if self.stretch:
            return self.width, self.height
        ratio = min(self.width / size[0], self.height / size[1])
        return max(1, round(size[0] * ratio)), max(1, round(size[1] * ratio))

    def zoom(self, size: tuple[int, int]) -> tuple[float, float]:
        """Canvas pixels per pixel of an image of this size, across and down."""
        width, height = self.fitted_size(size)
        return width / size[0], height / size[1]

    def fit(self, frame: Frame) -> Array:
        """The frame rendered and resized to lie within the canvas."""
        size = self.fitted_size(frame.size)
        return resized(render(Frame(frame.at_least(size), frame.source), self.scale), size)

    def resize(self, picture: Array) -> Array:
        return resized(picture, self.fitted_size((picture.shape[1], picture.shape[0])))

    def pad(self, fitted: Array) -> Array:
        """The network's input: a fitted picture at the top left of a grey canvas."""
        below, right = self.height - fitted.shape[0], self.width - fitted.shape[1]
        grey = (pad_value(fitted),) * 3
        return as_unit_rgb(cv2.copyMakeBorder(fitted, 0, below, 0, right, cv2.BORDER_CONSTANT, value=grey))
