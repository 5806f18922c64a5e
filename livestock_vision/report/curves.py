"""A week's curves as SVG paths. A thousand take a moment, where a plotting library would take minutes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Protocol, Self

import numpy as np

from livestock_vision.structures import Array

LEFT, WIDTH, HEIGHT = 34, 336, 96
_HOUR = 3600
_LONGEST_GAP = 13
"""Hours across which a line is still drawn."""


class Week(Protocol):
    @property
    def first(self) -> int:
        """In hours since 1970."""

    @property
    def values(self) -> Array:
        """A row for each animal and a column for each hour, with NaN for a gap."""


@dataclass(frozen=True, eq=False)
class Chart:
    """The axes and the herd's band, which all its animals' curves share."""

    label: str
    first: int
    hours: int
    low: float
    high: float
    middle: Array
    band: tuple[Array, Array] | None
    zone: tzinfo

    @classmethod
    def of(cls, label: str, week: Week, zone: tzinfo, from_zero: bool) -> Self:
        values = week.values
        known = np.isfinite(values)
        low, high = np.percentile(values[known], [0.5, 99.9 if len(values) < 100 else 100])
        spread = np.full((3, values.shape[1]), np.nan)
        spread[:, known.any(axis=0)] = np.nanpercentile(values[:, known.any(axis=0)], [10, 50, 90], axis=0)
        band = (spread[0], spread[2]) if len(values) > 1 else None
        low = 0 if from_zero else math.floor(low)
        return cls(label, week.first, values.shape[1], low, max(math.ceil(high), low + 1), spread[1], band, zone)

    def _x(self, hours: Array) -> Array:
        return np.rint(LEFT + (hours + 0.5) * (WIDTH - 4) / self.hours).astype(int)

    def _y(self, values: Array) -> Array:
        return np.rint(4 + HEIGHT * (1 - ((values - self.low) / (self.high - self.low)).clip(0, 1))).astype(int)

    def path(self, values: Array) -> str:
        """A lone reading is a dash."""
        hours = np.flatnonzero(np.isfinite(values))
        points = zip(
            np.diff(hours, prepend=-self.hours).tolist(),
            self._x(hours).tolist(),
            self._y(values[hours]).tolist(),
            strict=True,
        )
        return "".join(f"M{x - 2} {y}h2" if gap > _LONGEST_GAP else f"L{x} {y}" for gap, x, y in points)

    def band_path(self) -> str:
        hours = np.flatnonzero(np.isfinite(self.middle))
        outlines = []
        for run in np.split(hours, np.flatnonzero(np.diff(hours) > _LONGEST_GAP) + 1) if self.band else ():
            assert self.band
            x, y = self._x(np.r_[run, run[::-1]]), self._y(np.r_[self.band[0][run], self.band[1][run[::-1]]])
            outlines.append("M" + "L".join(f"{a} {b}" for a, b in zip(x, y, strict=True)) + "z")
        return "".join(outlines)

    def levels(self) -> Sequence[tuple[int, str]]:
        values = np.linspace(self.low, self.high, 3)
        return [
            (y, f"{v / 1000:.0f}k" if v >= 10_000 else f"{v:g}") for y, v in zip(self._y(values), values, strict=True)
        ]

    def days(self) -> Sequence[tuple[int, str]]:
        """Where each of the farm's days starts, and its name if there is room."""
        times = [datetime.fromtimestamp((self.first + hour) * _HOUR, self.zone) for hour in range(self.hours)]
        starts = [hour for hour in range(self.hours) if not hour or times[hour].day != times[hour - 1].day]
        return [
            (int(self._x(np.array(start - 0.5))), f"{times[start]:%a}" * (end - start > 13))
            for start, end in zip(starts, [*starts[1:], self.hours], strict=True)
        ]

    def curve(self, values: Array) -> "Curve":
        latest = values[np.isfinite(values)][-1]
        return Curve(self, self.path(values), f"{latest:.1f}" if latest < 100 else f"{latest:.0f}")

    def place(self, time: float) -> int | None:
        hour = time / _HOUR - self.first
        return int(self._x(np.array(hour - 0.5))) if 0 <= hour <= self.hours else None


@dataclass(frozen=True)
class Curve:
    chart: Chart
    path: str
    latest: str
    mark: int | None = None

    def marked(self, time: float) -> Self:
        return replace(self, mark=self.chart.place(time))
