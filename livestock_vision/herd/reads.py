"""A table of RFID or stall reads: which animal was in view when."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from livestock_vision.errors import FileError
from livestock_vision.formats.tables import identifier, read_table
from livestock_vision.formats.times import dated, parse_times, seconds_between
from livestock_vision.structures import Array

_ANIMAL_COLUMNS = ("animal", "animal_id", "ear_tag", "tag", "rfid", "eid", "sow", "sow_id", "stall", "id")
_TIME_COLUMNS = ("time", "timestamp", "datetime", "date_time", "start")
# A frame this nearly as close to another animal's read could show either.
_CLOSE_CALL_SECONDS = 0.5
_EPOCH = datetime(1970, 1, 1)


def _seconds(time: datetime, zoned: bool) -> float:
    return time.timestamp() if zoned else (time.replace(tzinfo=None) - _EPOCH).total_seconds()


class Reads:
    """Each read is an instant, or with an `end` column a stay."""

    def __init__(self, path: Path, tolerance: float, day_first: bool | None) -> None:
        rows = read_table(path, _ANIMAL_COLUMNS)
        columns = rows[0][1] if rows else {}
        animal = next((name for name in _ANIMAL_COLUMNS if name in columns), "")
        start = next((name for name in (*_TIME_COLUMNS, "date") if name in columns), None)
        rows = [(line, row) for line, row in rows if row[animal]]
        if not rows or start is None:
            raise FileError(path, "needs rows with an animal and a time")

        def times(column: str) -> list[datetime]:
            return parse_times(
                path, [(f"line {line}", dated(row, column) or dated(row, start)) for line, row in rows], day_first
            )

        starts = times(start)
        ends = times("end") if "end" in columns else starts
        # A stay that ends at an earlier hour than it starts has run past midnight.
        ends = [end + timedelta(days=seconds_between(start, end) < 0) for start, end in zip(starts, ends, strict=True)]
        self._in_utc = all(time.utcoffset() == timedelta(0) for time in starts)
        self._zoned = all(time.tzinfo for time in (*starts, *ends))
        self._path = path
        self._tolerance = tolerance
        self._first = min(starts, key=lambda time: _seconds(time, False))
        self._matched = False
        self._first_frame: datetime | None = None
        self._animals = np.array([identifier(row[animal], f"{path}, line {line}") for line, row in rows])
        self._spans = {
            zoned: _Spans(np.array([[_seconds(time, zoned) for time in side] for side in (starts, ends)]))
            for zoned in {False, self._zoned}
        }

    def animal_at(self, time: datetime) -> str | None:
        """The animal read nearest to this time, within the tolerance, unless another is as near."""
        if self._in_utc and time.tzinfo is None:
            raise FileError(
                self._path, "its times are UTC, but the frames' have no zone; write the reads in local time"
            )
        self._first_frame = self._first_frame or time
        zoned = self._zoned and time.tzinfo is not None
        rows, gaps = self._spans[zoned].near(_seconds(time, zoned), self._tolerance + _CLOSE_CALL_SECONDS)
        if not len(rows) or gaps.min() > self._tolerance:
            return None
        self._matched = True
        nearest = set(self._animals[rows[gaps <= gaps.min() + (_CLOSE_CALL_SECONDS if gaps.min() else 0)]])
        return str(nearest.pop()) if len(nearest) == 1 else None

    def check_used(self) -> None:
        """A table that fits no frame is for another day, or its clock is not the camera's."""
        if not self._matched:
            raise FileError(
                self._path,
                f"no frame lies within {self._tolerance:g} s of a read (the first read is at {self._first}, "
                f"and the first frame at {self._first_frame or 'no known time'}); "
                "check that the two clocks agree",
            )


class _Spans:
    def __init__(self, spans: Array) -> None:
        self._order = np.argsort(spans[0])
        self._starts, self._ends = spans[:, self._order]
        self._latest_end = np.maximum.accumulate(self._ends)

    def near(self, at: float, reach: float) -> tuple[Array, Array]:
        """The rows that may lie within `reach` seconds, and how far each is."""
        found = slice(np.searchsorted(self._latest_end, at - reach), np.searchsorted(self._starts, at + reach, "right"))
        return self._order[found], np.maximum(self._starts[found] - at, at - self._ends[found]).clip(0)
