"""A source at work. Each step does a frame's worth at most, so that one thread can serve them all in turn."""

import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import quote

from livestock_vision.errors import FileError, InputError
from livestock_vision.herd.hours import MINUTE
from livestock_vision.media.frames import is_recording
from livestock_vision.media.live import STREAM_SCHEMES, Feed, camera_frames, stream_frames
from livestock_vision.monitor.batch import Batch, storable
from livestock_vision.monitor.chain import Chain
from livestock_vision.monitor.config import revealed
from livestock_vision.monitor.history import History
from livestock_vision.monitor.inbox import Inbox, Waiting
from livestock_vision.monitor.ledger import Ledger, Outcome, digest_of_ends
from livestock_vision.monitor.settings import Config, Source
from livestock_vision.monitor.shots import Shot, read_shots
from livestock_vision.monitor.tally import Tally
from livestock_vision.structures import Frame

FAILING_SECONDS = 60
"""How long a file that cannot be read is taken to be half copied."""
MINUTES_HELD = 12 * 60


class Watcher(ABC):
    def __init__(self, name: str, config: Config, chain: Chain, signs: list[str], history: History) -> None:
        self.name, self.source, self.pen = name, chain.source, config.pen_of(name)
        self.frames = 0
        self._chain, self._history = chain, history
        self._tally = Tally(self.source, signs, config.keep_pictures > 0)
        self._last: float | None = None

    def _see(self, shot: Shot, moving: bool, longest_gap: float) -> None:
        """A frame stands for the time since the one before. After a gap, tracks start afresh."""
        gap = math.inf if self._last is None else shot.time - self._last
        if not 0 < gap <= max(longest_gap, 2 / self.source.fps):
            gap = 1 / self.source.fps if moving else 1
            self._chain.restart(moving)
            self._tally.restart()
        self._last = shot.time
        self._tally.add(self._chain.look(shot), gap)
        self.frames += 1

    @abstractmethod
    def step(self) -> bool:
        """False if there was nothing to do."""

    @abstractmethod
    def save(self, fail: Callable[[FileError], None]) -> bool:
        """Write what is finished to the history, if anything is. What the disk refuses is kept for the next try."""

    @abstractmethod
    def problem(self) -> str | None: ...

    @abstractmethod
    def silence(self) -> float | None:
        """Seconds since the last good frame came. None while files wait, which may be good."""

    def horizon(self) -> float:
        """Nothing older than this is still to come."""
        return math.inf


class FileWatcher(Watcher):
    def __init__(self, name: str, config: Config, chain: Chain, signs: list[str], history: History, once: bool) -> None:
        super().__init__(name, config, chain, signs, history)
        self.once = once or not self.source.folder
        self._zone = self.source.timezone or config.timezone
        self._ledger = Ledger(history, name, self.pen, self.source.folder or config.output.parent)
        self.inbox = Inbox(self.source, self._zone, self._ledger.is_read)
        self._file: Waiting | None = None
        self._reading: Iterator[Outcome | None] = iter(())
        self._outcome: Outcome | None = None
        self._misfit: str | None = None
        self._last = history.one("SELECT last_frame FROM sources WHERE name = ?", name)
        self._chain.restart(False)

    def step(self) -> bool:
        looked = self.inbox.look(again=not self.once)
        if self._outcome:
            return looked
        if not self._file:
            self._chain.tags.refresh()
            self._file = self.inbox.next(lambda *times: not self.once and self._chain.tags.awaited(*times))
            if not self._file:
                return looked
            self._reading = self._read(self._file)
        if outcome := next(self._reading):
            file = self._file
            if not self.inbox.unchanged(file):
                self._file = None
            elif outcome.fault and not self.once and time.monotonic() < file.changed + FAILING_SECONDS:
                self.inbox.put_off(file, file.changed + FAILING_SECONDS)
                self._file = None
            else:
                self._outcome = outcome
        return True

    def _read(self, file: Waiting) -> Iterator[Outcome | None]:
        path, outcome, moving = file.path, Outcome(file.path, file.stamp), is_recording(file.path)
        ways = {predictor.card.canvas.radiometric for predictor in self._chain.predictors}
        try:
            outcome.digest = digest_of_ends(path)
            if self._ledger.is_repeat(path, outcome.digest):
                yield outcome
            self._last = None if moving else self._last
            for shot in read_shots(path, self.source, self._zone, ways):
                outcome.opening = outcome.opening or shot.digest()
                self._see(shot, moving, 5 * MINUTE)
                if moving:
                    yield None
            fits = not self.source.identify.pattern or self._chain.tags.in_name(path)
            self._misfit = None if fits else "identify.pattern does not fit the newest file's name"
        # Whatever one file does to a decoder or a model, it costs that file alone.
        except Exception as error:
            outcome.fault = _cause(error)
        self._last = None if moving else self._last
        outcome.batch = self._tally.take()
        yield outcome

    def save(self, fail: Callable[[FileError], None]) -> bool:
        if not (self._outcome and self._file):
            return False
        with self._history.changing():
            is_news = self._ledger.record(self._outcome)
        if is_news and self._outcome.fault:
            fail(FileError(self._file.path, self._outcome.fault))
        self.inbox.done(self._file)
        self._outcome = self._file = None
        return True

    def problem(self) -> str | None:
        return self.inbox.problem or self._chain.tags.problem or self._misfit

    def silence(self) -> float | None:
        if self.horizon() < math.inf:
            return None
        return time.time() - self._history.one("SELECT heard FROM sources WHERE name = ?", self.name)

    def horizon(self) -> float:
        return min(self._file.taken if self._file else math.inf, self.inbox.horizon())


class LiveWatcher(Watcher):
    def __init__(self, name: str, config: Config, chain: Chain, signs: list[str], history: History) -> None:
        super().__init__(name, config, chain, signs, history)
        device = self.source.camera or ""
        connect = partial(camera_frames, int(device) if device.isdecimal() else device)
        self.feed = Feed(connect if device else partial(stream_frames, address_of(name, self.source)), self.source.fps)
        self._unsaved: deque[Batch] = deque(maxlen=MINUTES_HELD)
        self._heard = time.monotonic()
        self._dropped = 0
        self._fault: str | None = None

    def step(self) -> bool:
        newest = self.feed.take()
        if self._tally.minute_over(newest[0] if newest else time.time()):
            self.close_minute()
        if newest:
            self._chain.tags.refresh()
            try:
                self._see(Shot(newest[0], (Frame(newest[1], Path(self.name)),)), True, 10)
                self._heard, self._fault = time.monotonic(), None
            except Exception as error:
                self._fault = f"the picture {_cause(error)}"
        return newest is not None

    def close_minute(self) -> None:
        if self._unsaved:
            self._unsaved[-1].pictures.clear()
        batch, dropped = self._tally.take(), self.feed.dropped
        if batch.frames:
            batch.dropped, self._dropped = dropped - self._dropped, dropped
            self._unsaved.append(batch)

    def save(self, fail: Callable[[FileError], None]) -> bool:
        waiting = bool(self._unsaved)
        while self._unsaved:
            with self._history.changing():
                self._history.add(self.name, self.pen, self._unsaved[0])
            self._unsaved.popleft()
        return waiting

    def problem(self) -> str | None:
        return self.feed.problem or self._fault or self._chain.tags.problem

    def silence(self) -> float | None:
        return time.monotonic() - self._heard


def _cause(error: Exception) -> str:
    return storable(error.cause if isinstance(error, FileError) else f"cannot be read ({error})")


def address_of(name: str, source: Source) -> str:
    key = f"sources.{name}"
    scheme, _, rest = revealed(source.stream, f"{key}.stream").partition("://")
    if scheme.lower() not in STREAM_SCHEMES or not rest:
        raise InputError(f"{key}.stream must be an address that starts with one of {', '.join(STREAM_SCHEMES)}.")
    user, password = (quote(revealed(getattr(source, part), f"{key}.{part}"), safe="") for part in ("user", "password"))
    return f"{scheme.lower()}://{f'{user}:{password}@' if user or password else ''}{rest}"
