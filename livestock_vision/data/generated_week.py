"""A generated week in a sow barn: hourly thermal rounds with a daily rhythm, a hot spell, gaps and a few fevers."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from livestock_vision.data.generated_sows import Sow, sow_frame, write_frame
from livestock_vision.structures import Array

ZONE = ZoneInfo("Europe/Copenhagen")
START = datetime(2025, 3, 26, tzinfo=ZONE).timestamp()
"""The clocks go forward on the fifth day."""
HOURS = 7 * 24
_FEVER_CLIMB_HOURS = 3


@dataclass(frozen=True)
class Week:
    seed: int
    names: list[str]
    celsius: Array
    """Sows x hours: the true temperature at the base of the ears. NaN where the robot missed her."""
    onsets: dict[str, int]
    """The hour at which each fever starts to climb."""

    @classmethod
    def generate(cls, seed: int, sows: int = 20, fevers: int = 3, rise: float = 1.0) -> Self:
        rng, hour = np.random.default_rng(seed), np.arange(HOURS)

        def each(mean: float, spread: float) -> Array:
            return rng.normal(mean, spread, (sows, 1))

        rhythm = each(0.35, 0.08) * np.cos((hour - each(16, 1)) * 2 * np.pi / 24)
        hottest = 24 * rng.integers(2, 6) + 15
        spell = sum(rng.uniform(1.2, 1.8) * np.exp(-(((hour - hottest - day) / 5) ** 2)) for day in (0, 24))
        camera_drift = _wander(rng, 1, 0.15)
        celsius = each(37, 0.4) + rhythm + each(1, 0.15) * spell + _wander(rng, sows, 0.12) + camera_drift
        names, onsets = [f"sow-{number:02}" for number in range(1, sows + 1)], {}
        for row in rng.choice(sows, fevers, replace=False):
            onsets[names[row]] = onset = int(rng.integers(48, HOURS - 14))
            end = onset + rng.uniform(24, 60)
            celsius[row] += rise * np.interp(hour, (onset, onset + _FEVER_CLIMB_HOURS, end, end + 8), (0, 1, 1, 0))
        celsius[rng.random(celsius.shape) < 0.05] = np.nan
        celsius[:, rng.random(HOURS) < 0.03] = np.nan
        return cls(seed, names, celsius, onsets)

    def visits(self) -> Iterator[tuple[int, datetime, float]]:
        """Each sow that the robot stops at, in order: her row, the farm's time, and her true temperature."""
        for hour, row in zip(*np.nonzero(np.isfinite(self.celsius.T)), strict=True):
            time = time_of(int(hour)) + timedelta(seconds=10 * int(row))
            yield int(row), time, float(self.celsius[row, hour])

    def write(self, folder: Path) -> Iterator[Path]:
        """A frame for each visit, named like `2025-03-26/sow-07_2025-03-26-08-01-00.tiff`."""
        rng = np.random.default_rng([self.seed, 1])
        sows = [Sow.random(rng) for _ in self.names]
        for row, time, celsius in self.visits():
            path = folder / f"{time:%Y-%m-%d}" / f"{self.names[row]}_{time:%Y-%m-%d-%H-%M-%S}.tiff"
            path.parent.mkdir(parents=True, exist_ok=True)
            write_frame(path, sow_frame(sows[row].at(celsius), rng)[0])
            yield path


def time_of(hour: int) -> datetime:
    return datetime.fromtimestamp(START + 3600 * hour, ZONE)


def _wander(rng: np.random.Generator, rows: int, spread: float) -> Array:
    """Noise that takes about five hours to forget itself."""
    steps = rng.normal(0, spread * 0.6, (rows, HOURS))
    for hour in range(1, HOURS):
        steps[:, hour] += 0.8 * steps[:, hour - 1]
    return steps
