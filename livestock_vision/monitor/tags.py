"""Names that come from outside the picture: a file's name, and a table of RFID reads that keeps growing."""

import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from livestock_vision.errors import FileError, InputError
from livestock_vision.herd.context import compile_pattern, fields_in
from livestock_vision.herd.hours import MINUTE
from livestock_vision.herd.reads import Reads
from livestock_vision.monitor.batch import storable
from livestock_vision.monitor.settings import Identify

_LONGEST_WAIT = 5 * MINUTE
_QUIET_SECONDS = 2


class Tags:
    def __init__(self, settings: Identify, zone: ZoneInfo) -> None:
        self.problem: str | None = None
        self._settings, self._zone = settings, zone
        self._pattern = compile_pattern(settings.pattern) if settings.pattern else None
        if self._pattern and "animal" not in self._pattern.groupindex:
            raise InputError("identify.pattern needs {animal}, as in sow_{animal}_*.")
        self._reads: Reads | None = None
        self._written = self._next_look = 0.0
        if settings.reads:
            self._read(settings.reads)

    def _read(self, table: Path) -> None:
        written = table.stat().st_mtime if table.is_file() else -1
        if written != self._written:
            self._reads = Reads(table, self._settings.tolerance, self._settings.day_first)
            self._written = written

    def refresh(self) -> None:
        """Read the table again if it has changed. A large one is looked at less often."""
        if (table := self._settings.reads) and (started := time.monotonic()) >= self._next_look:
            try:
                if not _mid_line(table):
                    self._read(table)
                self.problem = None
            except (FileError, OSError) as error:
                self.problem = str(error)
            self._next_look = time.monotonic() + max(0.5, 20 * (time.monotonic() - started))

    def awaited(self, modified: float, waited: float) -> bool:
        """Whether a file should wait for the table, which may yet get a read that is nearer to it."""
        behind = self._written < modified + self._settings.tolerance and waited < _LONGEST_WAIT
        return bool(self._reads and (behind or self.problem))

    def in_name(self, file: Path | None) -> str | None:
        name = fields_in(file, self._pattern).get("animal") if file and self._pattern else None
        return name and storable(name.strip())

    def read_at(self, at: float) -> str | None:
        name = self._reads.animal_at(datetime.fromtimestamp(at, self._zone)) if self._reads else None
        return name and storable(name)


def _mid_line(table: Path) -> bool:
    """Half a tag is another animal's tag."""
    with table.open("rb") as file:
        file.seek(max(0, table.stat().st_size - 1))
        return file.read(1) != b"\n" and abs(time.time() - table.stat().st_mtime) < _QUIET_SECONDS
