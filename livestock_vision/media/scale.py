"""The fixed scale that renders 16-bit and float images for a network."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np

from livestock_vision.errors import FileError
from livestock_vision.structures import Array, Frame

Depth = Literal["integer", "float"]


class Spread(NamedTuple):
    """The values in one image: its extremes, and the range of all but its outermost 0.1% at each end."""

    depth: Depth
    minimum: float
    low: float
    high: float
    maximum: float


def _depth_of(pixels: Array) -> Depth:
    return "float" if pixels.dtype.kind == "f" else "integer"


def spread_of(pixels: Array) -> Spread | None:
    """None for an 8-bit image, which is a picture already."""
    if pixels.dtype == np.uint8:
        return None
    values = np.sort(pixels[np.isfinite(pixels)])
    outer = len(values) // 1000
    return Spread(_depth_of(pixels), *map(float, values[[0, outer, -1 - outer, -1]]))


@dataclass(frozen=True)
class Scale:
    """`low` is rendered black and `high` white, in every frame, so that one value always looks the same."""

    depth: Depth
    low: float
    high: float

    @classmethod
    def fit(cls, spreads: Sequence[Spread]) -> Self:
        """Span all the values, but for dead pixels and odd frames far outside the rest."""
        minimum, low, high, maximum = np.array([spread[1:] for spread in spreads]).T
        usual_low, usual_high = np.percentile(low, 5), np.percentile(high, 95)
        margin = (usual_high - usual_low) / 4 or np.inf
        bottom = float(max(minimum.min(), usual_low - margin))
        top = float(min(maximum.max(), usual_high + margin))
        return cls(spreads[0].depth, bottom, top if top > bottom else bottom + 1)

    def covers(self, pixels: Array) -> bool:
        """Whether these values are of the scale's own type and unit."""
        return self.depth == _depth_of(pixels) and self.reaches(np.nanmin(pixels), np.nanmax(pixels))

    def reaches(self, minimum: float, maximum: float) -> bool:
        span = self.high - self.low
        return minimum <= self.high + span and maximum >= self.low - span


def check_fit(source: Path, scale: Scale | None, depth: Depth, minimum: float, maximum: float) -> Scale:
    """Refuse an image in other units than the scale's, which would render blank and seem to show nothing."""
    if scale is None or scale.depth != depth:
        known = "8-bit pictures" if scale is None else f"{scale.depth} values"
        raise FileError(source, f"holds {depth} values, but the model's training images hold {known}")
    if not scale.reaches(minimum, maximum):
        span = f"{scale.low:g} to {scale.high:g}"
        raise FileError(source, f"all its values lie far outside the model's scale, {span}; check the unit")
    return scale


def render(frame: Frame, scale: Scale | None) -> Array:
    """The frame as a picture: 8-bit pixels as they are, deeper ones as float32 from 0 to 1."""
    pixels = frame.pixels
    if pixels.dtype == np.uint8:
        return pixels
    if np.isnan(pixels.flat[0]) and np.isnan(pixels).all():
        raise FileError(frame.source, "every pixel is NaN")
    scale = check_fit(frame.source, scale, _depth_of(pixels), np.nanmin(pixels), np.nanmax(pixels))
    picture = (pixels.astype(np.float32) - scale.low) / (scale.high - scale.low)
    return np.nan_to_num(picture, copy=False).clip(0, 1)
