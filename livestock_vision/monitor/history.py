"""The history: one SQLite file. Whatever a file or a minute brings is one transaction."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from livestock_vision.errors import FileError
from livestock_vision.files import check_format, folded
from livestock_vision.herd.hours import HOUR, WEEK_HOURS, Hours, Subject
from livestock_vision.monitor.batch import LEVELS, SIGN, Batch

FORMAT_VERSION = 1
HISTORY_FILE = "history.sqlite"
_HOURS_JUDGED_AGAIN = 48
"""After a late reading. To go through all that follow a file from last year would hold up today's alerts."""


class History:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._database = sqlite3.connect(path, timeout=5, isolation_level=None)
            self._database.row_factory = sqlite3.Row
            self.run("PRAGMA trusted_schema = OFF")
            # A short log is folded into the file while a disk that is filling still has room for that.
            self.run("PRAGMA wal_autocheckpoint = 100")
            if not self.one("SELECT count(*) FROM sqlite_master"):
                # With a write-ahead log, a long export holds up nothing.
                self.run("PRAGMA journal_mode = WAL")
                self._database.executescript(f"BEGIN; {(files(__package__) / 'schema.sql').read_text()} COMMIT;")
            check_format(path, {"format_version": self.one("PRAGMA user_version") or None}, FORMAT_VERSION)
        except sqlite3.Error as error:
            raise FileError(path, f"cannot be used as a history ({error})") from error

    def close(self) -> None:
        self._database.close()

    def run(self, query: str, *values: Any) -> sqlite3.Cursor:
        return self._database.execute(query, values)

    def one(self, query: str, *values: Any) -> Any:
        """The first value of the first row, or None."""
        rows = self.run(query, *values).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def changing(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE")
        with self._database:
            yield

    def add(self, source: str, pen: str, batch: Batch, file: int | None = None) -> range:
        """Within a transaction. Returns the readings' ids."""
        names = {name: self._spelling(name) for name in {reading.animal for reading in batch.readings}}
        first = (self.one("SELECT max(id) FROM readings") or 0) + 1
        self._database.executemany(
            "INSERT INTO readings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(r.time, source, pen, names[r.animal], r.measure, r.value, r.seconds, file) for r in batch.readings],
        )
        self._sum_up([(r.time, pen, names[r.animal], r.measure) for r in batch.readings])
        for (animal, topic, slot), (taken, jpeg) in batch.pictures.items():
            row = pen, self._spelling(animal), topic, slot, source, taken, time.time(), jpeg
            self.run("REPLACE INTO pictures VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        if batch.frames:
            self.run(
                "UPDATE sources SET heard = ?, last_frame = max(ifnull(last_frame, 0), ?), frames = frames + ?, "
                "dropped = dropped + ?, sightings = sightings + ?, unnamed = unnamed + ? WHERE name = ?",
                *(time.time(), batch.end, batch.frames, batch.dropped, batch.sightings, batch.unnamed, source),
            )
        return range(first, first + len(batch.readings))

    def withdraw(self, first: int, last: int) -> None:
        """Take back the readings of a file that has turned out to be unfinished or misnamed."""
        rows = self.run("SELECT time, pen, animal, measure FROM readings WHERE id BETWEEN ? AND ?", first, last)
        touched = list(map(tuple, rows))
        self.run("DELETE FROM readings WHERE id BETWEEN ? AND ?", first, last)
        self._sum_up(touched)

    def _spelling(self, name: str) -> str:
        self.run("INSERT OR IGNORE INTO animals VALUES (?, ?)", folded(name), name)
        return self.one("SELECT name FROM animals WHERE key = ?", folded(name))

    def _sum_up(self, touched: list[tuple[Any, ...]]) -> None:
        """Work out again each hour that these readings fall in."""
        earliest: dict[tuple[str, int, str, str], float] = {}
        for at, pen, animal, measure in sorted(touched, reverse=True):
            earliest[measure, int(at // HOUR), pen, animal] = at
        for key in earliest:
            measure, hour, pen, animal = key
            rows = self.readings(Subject(pen, animal), measure, hour * HOUR, (hour + 1) * HOUR)
            if rows:
                _, values, seconds = zip(*rows, strict=True)
                value = median(values) if measure in LEVELS else sum(values)
                self.run("REPLACE INTO hours VALUES (?, ?, ?, ?, ?, ?)", *key, value, sum(seconds))
            else:
                self.run("DELETE FROM hours WHERE (measure, hour, pen, animal) = (?, ?, ?, ?)", *key)
        self._leave_for_rules(earliest)

    def _leave_for_rules(self, earliest: dict[tuple[str, int, str, str], float]) -> None:
        marks = [(m, pen, animal, since) for (m, _, pen, animal), since in earliest.items() if m.startswith(SIGN)]
        hours: dict[str, set[int]] = {}
        for measure, hour, _, _ in earliest:
            if not measure.startswith(SIGN):
                hours.setdefault(measure, set()).add(hour)
        for measure, own in hours.items():
            query = "SELECT DISTINCT hour FROM hours WHERE measure = ? AND hour > ? AND hour <= ?"
            later = {hour for (hour,) in self.run(query, measure, min(own), max(own) + _HOURS_JUDGED_AGAIN)}
            marks += [(measure, "", "", hour * HOUR) for hour in own | later]
        self._database.executemany("INSERT OR IGNORE INTO unjudged VALUES (?, ?, ?, ?)", marks)

    def readings(self, subject: Subject, measure: str, start: float, end: float) -> list[sqlite3.Row]:
        """Time, value and seconds, from `start` up to `end`."""
        return self.run(
            "SELECT time, value, seconds FROM readings WHERE (pen, animal, measure) = (?, ?, ?) "
            "AND time >= ? AND time < ? ORDER BY time",
            *(*subject, measure, start, end),
        ).fetchall()

    def measures(self) -> Iterator[str]:
        """One look-up each, where DISTINCT would read every hour."""
        measure = ""
        while measure := self.one("SELECT min(measure) FROM hours WHERE measure > ?", measure):
            yield measure

    def week(self, measure: str, last_hour: int, hours: int = WEEK_HOURS) -> Hours:
        first = last_hour + 1 - hours
        query = "SELECT pen, animal, hour, value, seconds FROM hours WHERE measure = ? AND hour BETWEEN ? AND ?"
        places: dict[tuple[str, str], int] = {}
        cells = [
            (places.setdefault((pen, animal), len(places)), hour - first, value, seconds)
            for pen, animal, hour, value, seconds in self.run(query, measure, first, last_hour)
        ]
        table, grids = np.reshape(cells, (-1, 4)), np.full((2, len(places), hours), np.nan)
        grids[:, table[:, 0].astype(int), table[:, 1].astype(int)] = table[:, 2:].T
        return Hours([Subject(*place) for place in places], first, *grids)
