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
from livestock_vision.monitor.inbox import Stamp, stamp_of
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
        self._stamp: Stamp | None = None
        self._written = self._next_look = 0.0
        self._cut = False
        if settings.reads:
            self._read(settings.reads, 0)

    def _read(self, table: Path, quiet: float) -> None:
        """Half a tag is another animal's tag, so a last line with no end must have rested for `quiet` seconds."""
        try:
            if (stamp := stamp_of(table)) is None:
                raise FileError(table, "no such file")
            if stamp != self._stamp:
                written, cut = stamp[1] / 1e9, _ends_mid_line(table)
                if cut and abs(time.time() - written) < quiet:
                    return
                self._reads = Reads(table, self._settings.tolerance, self._settings.day_first)
                self._stamp, self._written, self._cut = stamp, written, cut
            self.problem = None
        except (FileError, OSError) as error:
            self.problem = str(error)

    def refresh(self) -> None:
        """Read the table again if it has changed. A large one is looked at less often."""
        if (table := self._settings.reads) and (started := time.monotonic()) >= self._next_look:
            self._read(table, _QUIET_SECONDS)
            self._next_look = time.monotonic() + max(0.5, 20 * (time.monotonic() - started))

    def awaited(self, modified: float, waited: float) -> bool:
        """Whether a file should wait for the table, which may yet get a read that is nearer to it."""
        # A logger that writes in blocks leaves half a line for as long as the next block takes.
        unfinished = self._cut and time.time() < self._written + _LONGEST_WAIT
        behind = unfinished or self._written < modified + self._settings.tolerance
        return bool(self._settings.reads and (self.problem or (behind and waited < _LONGEST_WAIT)))

    def in_name(self, file: Path | None) -> str | None:
        name = fields_in(file, self._pattern).get("animal") if file and self._pattern else None
        return name and storable(name.strip())

    def read_at(self, at: float) -> str | None:
        """None in the hour that comes twice, where a read by the wall's clock may be from the other one."""
        local = datetime.fromtimestamp(at, self._zone)
        twice = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
        name = self._reads.animal_at(local) if self._reads and not twice else None
        return name and storable(name)


def _ends_mid_line(table: Path) -> bool:
    with table.open("rb") as file:
        file.seek(max(0, table.stat().st_size - 1))
        return file.read(1) not in b"\r\n"
