"""From a frame to a network's input. Training and prediction both go through here."""

from dataclasses import dataclass

import cv2
import numpy as np

from livestock_vision.media.scale import Scale, render
from livestock_vision.structures import Array, Frame

PAD_GREY = 114


def pad_value(picture: Array) -> float:
    return PAD_GREY if picture.dtype == np.uint8 else PAD_GREY / 255


def as_rgb(picture: Array) -> Array:
    return picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)


def as_unit_rgb(picture: Array) -> Array:
    """Float32 RGB from 0 to 1."""
    picture = as_rgb(picture)
    return picture * np.float32(1 / 255) if picture.dtype == np.uint8 else picture


def resized(picture: Array, size: tuple[int, int]) -> Array:
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_LINEAR)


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
        return self.resize(render(frame, self.scale))

    def resize(self, picture: Array) -> Array:
        return resized(picture, self.fitted_size((picture.shape[1], picture.shape[0])))

    def pad(self, fitted: Array) -> Array:
        """The network's input: a fitted picture at the top left of a grey canvas."""
        canvas = np.full((self.height, self.width, 3), PAD_GREY / 255, np.float32)
        canvas[: fitted.shape[0], : fitted.shape[1]] = as_unit_rgb(fitted)
        return canvas
