"""Where a radiometric JPEG's picture lies on its sensor grid.

The picture may be larger than the grid, zoomed, panned or turned, and its metadata does not always say so.
Whatever the palette, colour follows temperature, so the right placing is the one under which the
temperatures explain the picture's colours.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from livestock_vision.errors import FileError
from livestock_vision.media.images import preview_image
from livestock_vision.media.orientation import swaps_sides, undoing, upright_boxes, upright_pixels
from livestock_vision.structures import Array

_SIDE = 80
_LEVELS = 24
_ZOOMS = np.geomspace(1, 4, 15).tolist()
# The share of the picture's variation that logos, text and overlaid edges may account for. A search over
# many placings finds a fair fit by chance, so what it finds has to be closer than what the file states.
_UNEXPLAINED_IF_STATED = 0.3
_UNEXPLAINED_IF_FOUND = 0.1
_STARTS = 6
# A placing that the metadata does not state must leave clearly less unexplained.
_CLEARLY = 0.7
_FLAT_CELSIUS = 0.5
CANNOT_ALIGN = (
    "its picture cannot be aligned with its temperatures (is it a photograph, a blend or an inset?), "
    "so a box on one cannot be placed on the other"
)


@dataclass(frozen=True)
class Alignment:
    """The picture shows the grid turned by `orientation`, enlarged by `zoom` about a point `shift` off centre."""

    picture: tuple[int, int]
    grid: tuple[int, int]
    orientation: int = 1
    zoom: float = 1.0
    shift: tuple[float, float] = (0.0, 0.0)
    exif: int = 1
    """The orientation that the JPEG states for its own pixels."""

    @property
    def _turned(self) -> Array:
        return np.array(self.grid[::-1] if swaps_sides(self.orientation) else self.grid)

    @property
    def _view(self) -> tuple[Array, Array]:
        """The picture's corner and sides, as shares of the turned grid. Pixels are square in both."""
        shape = np.divide(self.picture, self._turned)
        sides = shape / shape.max() / self.zoom
        return 0.5 + np.array(self.shift) - sides / 2, sides

    def to_grid(self, xyxy: Array) -> Array:
        """Boxes on the picture, in the grid's pixels."""
        corner, sides = self._view
        shares = xyxy / np.tile(self.picture, 2) * np.tile(sides, 2) + np.tile(corner, 2)
        return upright_boxes(shares, undoing(self.orientation)) * np.tile(self.grid, 2)

    def as_picture(self, values: Array, size: tuple[int, int] | None = None) -> Array:
        """Values that cover the grid, laid out as the picture is."""
        size = size or self.picture
        turned = upright_pixels(values, self.orientation)
        corner, sides = (part * turned.shape[::-1] for part in self._view)
        step = sides / size
        matrix = np.column_stack([np.diag(step), corner + step / 2 - 0.5])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(turned, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def align(path: Path, celsius: Array) -> Alignment:
    """Raises `FileError` where no placing fits, as for a photograph with a thermal inset."""
    preview = preview_image(path, _SIDE)
    stated = Alignment(preview.size, celsius.shape[::-1], preview.orientation, preview.zoom, exif=preview.orientation)
    fit = _Fit(preview.pixels, celsius)
    across, down = np.divide(stated.picture, stated._turned)
    same_shape = np.isclose(across, down, rtol=0.02)
    if fit.flat and same_shape:
        return stated
    best = fit.refine(stated)
    turned = [replace(stated, orientation=turn, zoom=zoom) for turn in range(1, 9) for zoom in {1.0, stated.zoom}]
    if (
        best == stated
        and same_shape
        and fit(best) <= _UNEXPLAINED_IF_FOUND
        and min(map(fit, turned)) > fit(best) * _CLEARLY
    ):
        return stated
    starts = {
        *turned,
        *(replace(stated, orientation=t, zoom=z) for t in {stated.orientation, 1, 3, 6, 8} for z in _ZOOMS),
    }
    best, *rivals = sorted([best, *map(fit.refine, sorted(starts, key=fit)[:_STARTS])], key=fit)
    if same_shape and fit(stated) <= _UNEXPLAINED_IF_STATED and fit(best) >= _CLEARLY * fit(stated):
        return stated
    corner, sides = best._view
    on_the_grid = corner.min() > -0.03 and (corner + sides).max() < 1.03
    contested = any(fit(rival) < 2 * fit(best) and _differ(best, rival) for rival in rivals)
    # Both a turn and a zoom that nothing states are more often chance than either alone.
    surprises = int(best.orientation != stated.orientation) + (abs(np.log(best.zoom / stated.zoom)) > 0.05)
    if fit(best) > _UNEXPLAINED_IF_FOUND / (4 if surprises > 1 else 1) or contested or not on_the_grid:
        raise FileError(path, CANNOT_ALIGN)
    return best


def _differ(first: Alignment, second: Alignment) -> bool:
    """Whether two placings put a box near the picture's corner in clearly different places."""
    box = np.array([[0.15, 0.2, 0.3, 0.3]]) * np.tile(first.picture, 2)
    return bool(np.abs(first.to_grid(box) - second.to_grid(box)).max() > 0.03 * max(first.grid))


class _Fit:
    """The share of the picture's colour variance that a placing leaves unexplained."""

    def __init__(self, picture: Array, celsius: Array) -> None:
        ratio = _SIDE / max(picture.shape[:2])
        self._size = max(8, round(picture.shape[1] * ratio)), max(8, round(picture.shape[0] * ratio))
        small = cv2.resize(picture, self._size, interpolation=cv2.INTER_AREA)
        # Cameras draw their scales, logos and readings along the edges.
        self._inner = tuple(slice(side // 8, side - side // 8) for side in self._size[::-1])
        colours = np.atleast_3d(small)[self._inner].astype(float).reshape(-1, np.atleast_3d(small).shape[2])
        self._colours = np.ascontiguousarray((colours - colours.mean(axis=0)).T)
        self._variance = float(np.square(self._colours).sum())
        shrink = min(1.0, 2 * _SIDE / max(celsius.shape))
        grid = cv2.resize(celsius, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        known = np.sort(grid[np.isfinite(grid)])
        low, high = (known[len(known) // 500], known[-1 - len(known) // 500]) if len(known) else (0, 0)
        self._grid = np.nan_to_num(grid, nan=low).clip(low, high)
        self.flat = high - low < _FLAT_CELSIUS or self._variance < self._colours.size
        self._known: dict[Alignment, float] = {}

    def __call__(self, placing: Alignment) -> float:
        if placing not in self._known:
            seen = placing.as_picture(self._grid, self._size)[self._inner].ravel()
            # Palettes are spread by temperature or by rank, so the levels are half of each.
            ranked = np.sort(seen)
            edges = np.concatenate([ranked[:: len(seen) // _LEVELS + 1], np.linspace(ranked[0], ranked[-1], _LEVELS)])
            level = np.searchsorted(np.sort(edges), seen)
            members = np.maximum(np.bincount(level), 1)
            explained = sum((np.bincount(level, channel) ** 2 / members).sum() for channel in self._colours)
            self._known[placing] = 1 - explained / self._variance if self._variance else 1.0
        return self._known[placing]

    def refine(self, start: Alignment) -> Alignment:
        """Walk downhill in zoom and shift, but keep `start` unless the end is clearly better."""
        best = start
        for step in (0.04, 0.015, 0.005):
            for _ in range(12):
                nearby = min(_neighbours(best, step), key=self)
                if self(nearby) >= self(best):
                    break
                best = nearby
            if best == start and step < 0.02:
                break
        return best if self(best) < _CLEARLY * self(start) else start


def _neighbours(placing: Alignment, step: float) -> Iterator[Alignment]:
    (x, y), move = placing.shift, step / placing.zoom
    for sign in (-1, 1):
        yield replace(placing, zoom=placing.zoom * (1 + 2 * step) ** sign)
        yield replace(placing, shift=(x + sign * move, y))
        yield replace(placing, shift=(x, y + sign * move))
