"""Which files a source has read, so that none counts twice."""

import hashlib
import os
import time
from dataclasses import dataclass
from pathlib import Path

from livestock_vision.files import MB, folded
from livestock_vision.formats.times import time_in_name
from livestock_vision.monitor.batch import Batch, storable
from livestock_vision.monitor.history import History
from livestock_vision.monitor.inbox import Stamp, stamp_of


@dataclass
class Outcome:
    path: Path
    stamp: Stamp
    digest: bytes | None = None
    opening: bytes | None = None
    """The digest of its first frame."""
    batch: Batch | None = None
    """None for a file that was read before, under this name or another."""
    fault: str | None = None


def digest_of_ends(path: Path) -> bytes:
    """Of the size and the first and last megabyte, so that a long video holds up no camera."""
    with path.open("rb") as file:
        start, size = file.read(MB), file.seek(0, os.SEEK_END)
        file.seek(max(len(start), size - MB))
        return hashlib.sha1(b"%d %b%b" % (size, start, file.read(MB))).digest()


class Ledger:
    """Paths are kept from `root` down, so that the whole folder can move."""

    def __init__(self, history: History, source: str, pen: str, root: Path) -> None:
        self._history, self._source, self._pen, self._root = history, source, pen, root
        self._started = time.time()

    def _key(self, path: Path) -> str:
        return storable((path.relative_to(self._root) if path.is_relative_to(self._root) else path).as_posix())

    def is_read(self, path: Path, stamp: Stamp) -> bool:
        """A file that gave nothing is tried again after each start, since the settings may have been put right."""
        query = (
            "SELECT 1 FROM files WHERE (source, path, size, modified) = (?, ?, ?, ?) "
            "AND (fault IS NULL OR start IS NOT NULL OR read_at >= ?)"
        )
        return bool(self._history.one(query, self._source, self._key(path), *stamp, self._started))

    def is_repeat(self, path: Path, digest: bytes) -> bool:
        """Whether it was only touched, moved, or copied with the time in its name."""
        query = "SELECT path FROM files WHERE digest = ? AND +source = ? AND start IS NOT NULL"
        key = self._key(path)
        return any(
            Path(other).name == Path(key).name
            and (other == key or time_in_name(path.name) or not (self._root / other).exists())
            for (other,) in self._history.run(query, digest, self._source).fetchall()
        )

    def record(self, outcome: Outcome) -> bool:
        """Within a transaction. Returns whether its fault, if it has one, is news."""
        history, batch, key = self._history, outcome.batch, self._key(outcome.path)
        earlier = history.run("SELECT * FROM files WHERE (source, path) = (?, ?)", self._source, key).fetchone()
        history.run(
            "INSERT INTO files (source, path, size, modified, read_at) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET size = excluded.size, modified = excluded.modified, read_at = excluded.read_at, "
            "fault = CASE WHEN size = excluded.size THEN fault END",
            *(self._source, key, *outcome.stamp, time.time()),
        )
        if batch is None:
            return False
        file = history.one("SELECT id FROM files WHERE (source, path) = (?, ?)", self._source, key)
        history.run("UPDATE files SET fault = ? WHERE id = ?", outcome.fault, file)
        if batch.frames:
            # More or less of the same recording. Anything else under an old name is a new picture.
            if earlier and (earlier["opening"] == outcome.opening or earlier["start"] == batch.start):
                history.withdraw(earlier["first_reading"], earlier["last_reading"])
            is_new = self._supersedes_twins(outcome, batch)
            ids = history.add(self._source, self._pen, batch, file) if is_new else range(0)
            history.run(
                "UPDATE files SET (digest, opening, start, first_reading, last_reading) = (?, ?, ?, ?, ?) WHERE id = ?",
                *(outcome.digest, outcome.opening, batch.start, ids.start, ids.stop - 1, file),
            )
        return not earlier or earlier["fault"] != outcome.fault

    def _supersedes_twins(self, outcome: Outcome, batch: Batch) -> bool:
        """False if it was read under another name. If it was renamed for another animal, that reading is withdrawn."""
        history, animals = self._history, {folded(reading.animal) for reading in batch.readings}
        query = "SELECT * FROM files WHERE digest = ? AND +source = ? AND start = ? AND path != ?"
        for twin in history.run(query, outcome.digest, self._source, batch.start, self._key(outcome.path)).fetchall():
            ids = twin["first_reading"], twin["last_reading"]
            moved = stamp_of(self._root / twin["path"]) != (twin["size"], twin["modified"])
            named = {
                folded(name) for (name,) in history.run("SELECT animal FROM readings WHERE id BETWEEN ? AND ?", *ids)
            }
            if animals <= named and (moved or time_in_name(outcome.path.name)):
                return False
            if moved:
                history.withdraw(*ids)
                history.run(
                    "UPDATE files SET size = -1, digest = NULL, opening = NULL, start = NULL, first_reading = NULL, "
                    "last_reading = NULL WHERE id = ?",
                    twin["id"],
                )
        return True
