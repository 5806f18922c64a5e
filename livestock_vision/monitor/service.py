"""`monitor`: the loop that serves the sources, the rules, the webhook and the page."""

import math
import sqlite3
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from livestock_vision.console import console
from livestock_vision.errors import Faults, FileError, InputError
from livestock_vision.files import claim_folder
from livestock_vision.herd.hours import Subject, Verdict, span_text
from livestock_vision.monitor.batch import CELSIUS, storable
from livestock_vision.monitor.chain import Chain
from livestock_vision.monitor.config import read_config
from livestock_vision.monitor.episodes import NOT_SAVING, SILENT_CAMERA, title_of
from livestock_vision.monitor.exports import PAGE_FILE, publish
from livestock_vision.monitor.history import HISTORY_FILE, History
from livestock_vision.monitor.judge import Judge
from livestock_vision.monitor.models import Models, signs_of
from livestock_vision.monitor.settings import Config
from livestock_vision.monitor.sources import FileWatcher, LiveWatcher, Watcher, address_of
from livestock_vision.monitor.timezones import spoken
from livestock_vision.monitor.webhook import Outbox, Poster

PAGE_SECONDS, RETRY_SECONDS = 60.0, 5.0
_IDLE_SECONDS = 0.02
_FAULTS_KEPT = 1000


@dataclass
class Watched:
    """What one start of the monitor did."""

    page: Path
    frames: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    """Both by source."""
    alerts: int = 0
    unsent: int = 0
    """Alerts that wait for the webhook."""
    unread: int = 0
    """Files that are left for the next start."""
    faults: Faults = field(default_factory=Faults)


def watch(
    config: str | Path,
    once: bool = False,
    stop: threading.Event | None = None,
    say: Callable[[str], None] = console.print,
) -> Watched:
    """Watch the sources in a YAML file until `stop` is set.

    With `once`, or where all sources are video files, it reads the files that are there and returns.
    """
    settings, models = read_config(config), Models()
    chains = {}
    for name, source in settings.sources.items():
        for place in [source.folder] if source.folder else source.video or ():
            if not (place.is_dir() if source.folder else place.exists()):
                raise FileError(place, f"no such {'folder' if source.folder else 'file'}, for sources.{name}")
        if source.stream and not once:
            address_of(name, source)
        if not (once and source.live):
            try:
                chains[name] = Chain(source, models, source.timezone or settings.timezone)
            except InputError as error:
                raise InputError(f"sources.{name}: {error}") from None
    if not chains:
        raise InputError("A single pass reads files, and all of these sources are live.")
    signs = signs_of(
        {name: chain.classifiers for name, chain in chains.items()}, settings, len(chains) == len(settings.sources)
    )
    poster = Poster(settings.webhook) if settings.webhook else None
    claim_folder(settings.output, "monitor")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(settings.output / ".lock", timeout=0))
        except Timeout:
            raise FileError(settings.output, "another monitor is writing here") from None
        history = stack.enter_context(closing(History(settings.output / HISTORY_FILE)))
        watchers = [
            LiveWatcher(name, settings, chain, signs[name], history)
            if chain.source.live
            else FileWatcher(name, settings, chain, signs[name], history, once)
            for name, chain in chains.items()
        ]
        try:
            return Service(settings, history, watchers, poster, models.generated, say).run(stop or threading.Event())
        except sqlite3.DatabaseError as error:
            raise FileError(history.path, f"cannot be used as a history ({error})") from error


class Service:
    def __init__(
        self,
        config: Config,
        history: History,
        watchers: list[Watcher],
        poster: Poster | None,
        generated: bool,
        say: Callable[[str], None],
    ) -> None:
        self._config, self._history, self._watchers, self._generated, self._tell = (
            config,
            history,
            watchers,
            generated,
            say,
        )
        self._live = [watcher for watcher in watchers if isinstance(watcher, LiveWatcher)]
        self._files = [watcher for watcher in watchers if isinstance(watcher, FileWatcher)]
        self._finite = not self._live and all(watcher.once for watcher in self._files)
        self._judge = Judge(history, config)
        self._outbox = Outbox(poster, history, config, self._say) if poster else None
        self._result = Watched(config.output / PAGE_FILE)
        self._last_alert = history.one("SELECT ifnull(max(id), 0) FROM alerts")
        self._problems: dict[str, str | None] = {}
        self._refusal: str | None = None
        self._retry = self._next_check = self._next_page = self._page_rest = 0.0
        self._started = self._unjudged = self._stale = False

    def run(self, stop: threading.Event) -> Watched:
        if self._generated:
            self._say("A model was trained on generated data; do not rely on it for real animals.")
        self._say(f"Watching {', '.join(watcher.name for watcher in self._watchers)}. The page is {self._result.page}")
        try:
            for watcher in self._live:
                watcher.feed.start()
            self._write()
            while not stop.is_set():
                busy = [watcher.step() for watcher in self._watchers]
                self._write()
                sending = self._outbox and self._outbox.step()
                if self._finite and (self._refusal or (self._all_read() and not (sending and not self._failing()))):
                    break
                if not any(busy) and not (self._unjudged and not self._refusal):
                    stop.wait(_IDLE_SECONDS)
        finally:
            for watcher in self._live:
                watcher.feed.stop()
                watcher.close_minute()
        return self._finish()

    def _all_read(self) -> bool:
        return not self._unjudged and all(watcher.horizon() == math.inf for watcher in self._files)

    def _failing(self) -> bool:
        return bool(self._outbox and self._outbox.failure)

    def _finish(self) -> Watched:
        self._retry = self._next_check = self._next_page = 0
        self._write()
        if self._refusal:
            raise FileError(self._config.output, f"cannot be written ({self._refusal})")
        result = self._result
        result.frames.update({watcher.name: watcher.frames for watcher in self._watchers})
        result.dropped.update({watcher.name: watcher.feed.dropped for watcher in self._live})
        result.unread = sum(len(watcher.inbox) for watcher in self._files)
        result.unsent = self._history.one("SELECT count(*) FROM alerts WHERE delivery = 'waiting'")
        return result

    def _write(self) -> None:
        """All that touches the disk. If that refuses, the sources keep what they have and it is tried again."""
        if time.monotonic() < self._retry:
            return
        try:
            self._save()
            if self._refusal:
                self._refusal = None
                self._say("The disk works again, and what was held back is saved.")
        except (sqlite3.OperationalError, OSError) as error:
            self._retry = time.monotonic() + RETRY_SECONDS
            if not self._refusal:
                self._warn_of_disk(getattr(error, "strerror", None) or str(error))

    def _save(self) -> None:
        history, faults = self._history, Faults()
        if not self._started:
            with history.changing():
                for name in self._config.sources:
                    history.run("INSERT OR IGNORE INTO sources (name, heard) VALUES (?, ?)", name, time.time())
                self._judge.episodes.end_unwatched()
            self._started = True
        self._stale |= bool(self._outbox and self._outbox.save())
        for watcher in self._watchers:
            self._unjudged |= watcher.save(faults)
            while faults:
                self._say(f"Failed: {faults[0]}")
                self._result.faults.extend([faults.pop()][: _FAULTS_KEPT - len(self._result.faults)])
        if due := time.monotonic() >= self._next_check:
            self._check_sources()
            self._next_check = time.monotonic() + 1
        if self._unjudged or due:
            self._unjudged = self._judge.step(self._horizon)
            self._announce()
        now = time.monotonic()
        if now >= self._next_page or self._refusal or (self._stale and now >= self._page_rest):
            with history.changing():
                self._judge.episodes.tidy_pictures()
            publish(history, self._config, self._generated)
            self._stale, self._next_page = False, now + PAGE_SECONDS
            self._page_rest = now + max(2, 20 * (time.monotonic() - now))

    def _horizon(self, measure: str) -> float:
        feeding = (w for w in self._files if measure != CELSIUS or w.source.temperature)
        return min([time.time(), *(watcher.horizon() for watcher in feeding)])

    def _check_sources(self) -> None:
        now = time.time()
        with self._history.changing():
            for watcher in self._watchers:
                problem, patience = watcher.problem(), watcher.source.patience
                self._history.run(
                    "UPDATE sources SET problem = ?1 WHERE name = ?2 AND problem IS NOT ?1",
                    *(problem and storable(problem), watcher.name),
                )
                if problem != self._problems.get(watcher.name):
                    self._say(f"{watcher.name}: {problem or 'works again'}")
                    self._problems[watcher.name], self._stale = problem, True
                silence, subject = watcher.silence(), Subject(watcher.pen, "")
                if patience and (silence >= patience or watcher.frames):
                    message = f"No picture for {span_text(silence)}{f' ({storable(problem)})' if problem else ''}."
                    verdict = Verdict(subject, message if silence >= patience else None, now - silence)
                    self._judge.episodes.settle(SILENT_CAMERA, [verdict], now, watcher.name)

    def _announce(self) -> None:
        for alert in self._history.run("SELECT * FROM alerts WHERE id > ? ORDER BY id", self._last_alert).fetchall():
            self._say(f"ALERT {spoken(alert['time'], self._config.timezone)}  {title_of(alert)}. {alert['message']}")
            self._last_alert, self._stale = alert["id"], True
            self._result.alerts += 1

    def _warn_of_disk(self, cause: str) -> None:
        self._refusal, now = cause, time.time()
        message = f"Nothing can be saved ({cause}), and so no animal's alert can be raised. Free some space."
        alert = dict.fromkeys(("animal", "pen", "topic"), "") | {"kind": NOT_SAVING, "message": message}
        self._say(f"ALERT {spoken(now, self._config.timezone)}  {title_of(alert)}. {message}")
        if self._outbox:
            self._outbox.urgent = alert | {"key": str(uuid.uuid4()), "time": now, "since": now}

    def _say(self, text: str) -> None:
        # The log may be on the disk that is full.
        with suppress(OSError):
            self._tell(storable(text))
