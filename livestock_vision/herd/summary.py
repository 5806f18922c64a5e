"""One value per animal per round."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from natsort import natsorted

from livestock_vision.files import folded
from livestock_vision.formats.times import seconds_between
from livestock_vision.herd.calibration import Estimate
from livestock_vision.herd.context import Context

COLUMNS = ("animal", "round", "class", "start", "end", "celsius", "spread", "count", "left_out", "emissivity")
ROUND_GAP_SECONDS = 3600
# The median absolute deviation times this is the standard deviation, for normal data.
_MAD_TO_SD = 1.4826


@dataclass(frozen=True, slots=True)
class Entry:
    """An ear, or a frame in which the animal showed none."""

    time: datetime | None
    name: str | None = None
    celsius: float | None = None
    """None for an ear that is left out."""
    emissivity: float | None = None
    estimate: Estimate | None = None


class Summary:
    def __init__(self) -> None:
        self._entries: dict[tuple[str, str, bool], list[Entry]] = {}
        self._spelling: dict[str, str] = {}
        self.unassigned = 0
        """Ears with no animal. They are never pooled, since they may be anyone's."""

    def add(self, context: Context, entry: Entry) -> None:
        if context.animal is None:
            self.unassigned += entry.name is not None
        else:
            animal = self._spelling.setdefault(folded(context.animal), context.animal)
            self._entries.setdefault((animal, context.round or context.folder, bool(context.round)), []).append(entry)

    def rows(self) -> Iterator[dict[str, Any]]:
        """An animal with no usable ear still has its row, with a count of 0."""
        for (animal, round_name, stated), entries in natsorted(self._entries.items(), key=lambda item: item[0][:2]):
            for visit in [entries] if stated else _visits(entries):
                times = sorted((entry.time for entry in visit if entry.time), key=_on_the_wall)
                start, end = (times[0], times[-1]) if times else (None, None)
                for name in dict.fromkeys(entry.name for entry in visit if entry.name) or [None]:
                    ears = [entry for entry in visit if entry.name and entry.name == name]
                    yield {"animal": animal, "round": round_name, "class": name, "start": start, "end": end} | _pooled(
                        ears
                    )


def _on_the_wall(time: datetime) -> datetime:
    return time.replace(tzinfo=None)


def _visits(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Where no round is stated, an animal seen again after an hour or more is in a new one."""
    if untimed := [entry for entry in entries if entry.time is None]:
        yield untimed
    timed = sorted(((entry.time, entry) for entry in entries if entry.time), key=lambda pair: _on_the_wall(pair[0]))
    visit: list[Entry] = []
    for position, (time, entry) in enumerate(timed):
        if visit and seconds_between(timed[position - 1][0], time) >= ROUND_GAP_SECONDS:
            yield visit
            visit = []
        visit.append(entry)
    if visit:
        yield visit


def _pooled(ears: list[Entry]) -> dict[str, Any]:
    usable = [ear for ear in ears if ear.celsius is not None]
    row: dict[str, Any] = {"count": len(usable), "left_out": len(ears) - len(usable)}
    if usable:
        values = np.array([ear.celsius for ear in usable])
        row["celsius"] = middle = float(np.median(values))
        row["spread"] = _MAD_TO_SD * float(np.median(np.abs(values - middle))) if len(values) > 1 else None
        used = {ear.emissivity for ear in usable}
        row["emissivity"] = used.pop() if len(used) == 1 else "mixed"
    if estimates := [ear.estimate for ear in usable if ear.estimate]:
        outside = 2 * sum(estimate.outside for estimate in estimates) >= len(estimates)
        middle_estimate = Estimate(float(np.median([e.celsius for e in estimates])), estimates[0].error, outside)
        row |= middle_estimate.cells()
    return row
