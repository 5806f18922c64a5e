"""The files that a source has yet to read: found, left to settle, and handed out oldest first."""

import heapq
import math
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from zoneinfo import ZoneInfo

from livestock_vision.errors import Faults
from livestock_vision.files import folded, walk
from livestock_vision.formats.times import time_in_name
from livestock_vision.herd.hours import MINUTE
from livestock_vision.media.frames import is_recording, is_still
from livestock_vision.monitor.settings import Source
from livestock_vision.monitor.timezones import instant

Stamp = tuple[int, int]
"""A file's size, and its time of change in nanoseconds."""
_FILES_A_STEP = 200
_LOOKING_SHARE = 0.05
_GROWING = 30
"""Seconds after which a file that keeps changing no longer holds up the alerts, or the end of a single pass."""
_CROWDED = 10 * MINUTE
"""Nor do files that come without a pause for this long: there would always be one that has yet to settle."""


def stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    # A Windows share gives the year 1601 for a date that it lacks, which SQLite's integers cannot hold.
    return (status.st_size, min(max(status.st_mtime_ns, 0), 2**63 - 1)) if stat.S_ISREG(status.st_mode) else None


@dataclass(order=True)
class Waiting:
    taken: float
    """As far as its name and date tell."""
    path: Path
    stamp: Stamp = field(compare=False)
    found: float = field(compare=False, default_factory=time.monotonic)
    changed: float = field(compare=False, default_factory=time.monotonic)
    put_off: float = field(compare=False, default=0)


class Inbox:
    def __init__(self, source: Source, zone: ZoneInfo, is_read: Callable[[Path, Stamp], bool]) -> None:
        self.problem: str | None = None
        self.looks = 0
        self._source, self._zone, self._is_read = source, zone, is_read
        self._known: dict[Path, Waiting] = {}
        self._settling: list[Waiting] = []
        self._ready: list[Waiting] = []
        self._looking: Iterator[None] | None = None
        self._next_look = self._next_check = self._spent = self._calm = 0.0

    def look(self, again: bool) -> bool:
        """Go a little further through the folders, a twentieth of the time at most. False if there was no need."""
        started = time.monotonic()
        if self._looking is None:
            if started < self._next_look or (self.looks and not again):
                return False
            self._looking, self._spent = self._look(), 0
        finished = next(self._looking, True)
        self._spent += time.monotonic() - started
        if finished:
            self._looking, self.looks = None, self.looks + 1
            self._next_look = time.monotonic() + max(0.5, self._spent / _LOOKING_SHARE)
        return True

    def _look(self) -> Iterator[None]:
        faults = Faults()
        for number, path in enumerate(self._files(faults), start=1):
            stamp = None if path in self._known else stamp_of(path)
            if stamp and not self._is_read(path, stamp) and (path in self._source.places or _is_media(path)):
                named = time_in_name(path.name) if self._source.clock == "auto" else None
                taken = instant(named, self._zone, stamp[1] / 1e9) if named else stamp[1] / 1e9
                self._known[path] = Waiting(taken, path, stamp)
                self._settling.append(self._known[path])
            if not number % _FILES_A_STEP:
                yield
        self.problem = str(faults[0]) if faults else None

    def _files(self, faults: Faults) -> Iterator[Path]:
        source, fitted = self._source, set[bool]()
        for place in source.places:
            for _, files in walk(place, sorted, faults) if source.folder or place.is_dir() else [(place, [place])]:
                for file in files:
                    fitted.add(fits := any(fnmatchcase(folded(file.name), folded(name)) for name in source.files))
                    if fits:
                        yield file
        if fitted == {False}:
            faults.add("files", "no file's name fits it; give patterns such as *.tiff")

    def next(self, awaited: Callable[[float, float], bool]) -> Waiting | None:
        """The oldest file that has stopped changing. `awaited` holds one back, given its date and its wait so far."""
        now = time.monotonic()
        if self._looking is not None:
            return None
        if now >= self._next_check:
            settling, self._settling = self._settling, []
            for file in settling:
                if self.unchanged(file):
                    settled = now >= max(file.changed + self._source.settle, file.put_off)
                    if settled and not awaited(file.stamp[1] / 1e9, now - file.changed):
                        heapq.heappush(self._ready, file)
                    else:
                        self._settling.append(file)
            self._next_check = now + max(0.1, (time.monotonic() - now) / _LOOKING_SHARE)
        # Files that were found together settle within moments of each other, and must not overtake one another.
        if self._ready and self._ready[0].taken <= self._earliest_settling():
            return heapq.heappop(self._ready)
        return None

    def unchanged(self, file: Waiting) -> bool:
        """If it has changed, it goes back to settle. If it has gone, it is forgotten."""
        stamp = stamp_of(file.path)
        if stamp is None:
            self.done(file)
        elif stamp != file.stamp:
            file.stamp, file.changed, file.put_off = stamp, time.monotonic(), 0
            self._settling.append(file)
        else:
            return True
        return False

    def put_off(self, file: Waiting, until: float) -> None:
        file.put_off = until
        self._settling.append(file)

    def done(self, file: Waiting) -> None:
        del self._known[file.path]

    def _earliest_settling(self) -> float:
        now = time.monotonic()
        steady = (file for file in self._settling if file.changed - file.found < _GROWING and not file.put_off)
        return min(
            (file.taken for file in steady if now - file.found < _GROWING + self._source.settle), default=math.inf
        )

    def horizon(self) -> float:
        """No file that is about to be read is older than this."""
        now, settling = time.monotonic(), self._earliest_settling()
        if not self.looks or not self._calm or settling == math.inf:
            self._calm = now
        if not self.looks:
            return -math.inf
        crowded = now > self._calm + _CROWDED + self._source.settle
        return min(self._ready[0].taken if self._ready else math.inf, math.inf if crowded else settling)

    def __len__(self) -> int:
        return len(self._known)


def _is_media(path: Path) -> bool:
    return is_recording(path) or is_still(path)
