"""The loop that serves the sources, the rules, the webhook and the page, all from one thread."""

import math
import sqlite3
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from livestock_vision.errors import Faults, FileError
from livestock_vision.herd.hours import HOUR, Subject, Verdict, span_text
from livestock_vision.monitor.batch import CELSIUS, storable
from livestock_vision.monitor.episodes import NOT_SAVING, SILENT_CAMERA, Alert, title_of
from livestock_vision.monitor.exports import PAGE_FILE, publish
from livestock_vision.monitor.history import History
from livestock_vision.monitor.judge import Judge
from livestock_vision.monitor.settings import Config
from livestock_vision.monitor.sources import FileWatcher, LiveWatcher, Watcher
from livestock_vision.monitor.timezones import spoken
from livestock_vision.monitor.webhook import Outbox, Poster

PAGE_SECONDS, RETRY_SECONDS, CHECK_SECONDS = 60.0, 5.0, 1.0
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


class Service:
    def __init__(
        self,
        config: Config,
        history: History,
        watchers: Sequence[Watcher],
        poster: Poster | None,
        generated: bool,
        say: Callable[[str], None],
    ) -> None:
        self._config, self._history, self._watchers = config, history, watchers
        self._generated, self._tell = generated, say
        self._live = [watcher for watcher in watchers if isinstance(watcher, LiveWatcher)]
        self._files = [watcher for watcher in watchers if isinstance(watcher, FileWatcher)]
        self._judge = Judge(history, config)
        self._outbox = Outbox(poster, history, config, self._say) if poster else None
        self._result = Watched(config.output / PAGE_FILE)
        self._last_alert = history.one("SELECT ifnull(max(id), 0) FROM alerts")
        self._problems: dict[object, str | None] = {}
        self._refusal: str | None = None
        self._refused = self._next_check = self._next_page = self._page_rest = -math.inf
        self._unjudged = self._stale = False
        with history.changing():
            for name in config.sources:
                history.run("INSERT OR IGNORE INTO sources (name, heard) VALUES (?, ?)", name, time.time())
            self._judge.episodes.end_unwatched()

    def run(self, stop: threading.Event) -> Watched:
        if self._generated:
            self._say("A model was trained on generated data; do not rely on it for real animals.")
        self._say(f"Watching {', '.join(watcher.name for watcher in self._watchers)}. The page is {self._result.page}")
        finite = not self._live and all(watcher.once for watcher in self._files)
        try:
            for watcher in self._live:
                watcher.feed.start()
            while not stop.is_set():
                busy = [watcher.step() for watcher in self._watchers]
                all_read = finite and all(watcher.horizon() == math.inf for watcher in self._files)
                self._unjudged |= all_read
                if not self._refusal or time.monotonic() > self._refused + RETRY_SECONDS:
                    self._save()
                self._publish()
                sending = self._outbox and self._outbox.step() and not self._outbox.failure
                if (finite and self._refusal) or (all_read and not self._unjudged and not sending):
                    break
                if not any(busy) and (self._refusal or not self._unjudged):
                    stop.wait(_IDLE_SECONDS)
        finally:
            for watcher in self._live:
                watcher.feed.stop()
                watcher.close_minute()
        return self._finish()

    def _finish(self) -> Watched:
        if self._outbox:
            self._outbox.wait()
        # A feed that is waiting for a dead camera is left behind.
        limit = time.monotonic() + 2
        for watcher in self._live:
            watcher.feed.join(max(0, limit - time.monotonic()))
        self._next_check = self._next_page = -math.inf
        self._save()
        self._publish()
        if refusal := self._refusal or self._problems[self]:
            raise FileError(self._config.output, f"cannot be written ({refusal})")
        result = self._result
        result.frames.update({watcher.name: watcher.frames for watcher in self._watchers})
        result.dropped.update({watcher.name: watcher.feed.dropped for watcher in self._live})
        result.unread = sum(len(watcher.inbox) for watcher in self._files)
        if self._outbox:
            result.unsent = self._history.one("SELECT count(*) FROM alerts WHERE delivery = 'waiting'")
        return result

    def _save(self) -> None:
        """All that changes the history. If the disk refuses, the sources keep what they have for the next try."""
        try:
            self._stale |= bool(self._outbox and self._outbox.save())
            for watcher in self._watchers:
                self._unjudged |= watcher.save(self._fail)
            if due := time.monotonic() >= self._next_check:
                self._check_sources()
                self._next_check = time.monotonic() + CHECK_SECONDS
            if self._unjudged or due:
                self._unjudged = self._judge.step(self._horizon)
            self._refusal = None
        except sqlite3.OperationalError as error:
            # A disk that is nearly full comes and goes, and that is one episode.
            if time.monotonic() > self._refused + HOUR:
                self._warn_of_disk(str(error))
            self._refusal, self._refused = str(error), time.monotonic()
        self._is_news(self._history, "The history", self._refusal)
        for alert in self._history.run("SELECT * FROM alerts WHERE id > ? ORDER BY id", self._last_alert).fetchall():
            self._announce(alert)
            self._last_alert, self._stale = alert["id"], True

    def _publish(self) -> None:
        """Each minute, and sooner after news; but never for more than a twentieth of the time."""
        now, problem = time.monotonic(), None
        if now >= self._next_page or (self._stale and now >= self._page_rest):
            try:
                with suppress(sqlite3.OperationalError), self._history.changing():
                    self._judge.episodes.tidy_pictures()
                publish(self._history, self._config, self._generated)
            except (OSError, sqlite3.OperationalError) as error:
                problem = getattr(error, "strerror", None) or str(error)
            self._is_news(self, "The page", problem)
            self._page_rest = now + max(2, 20 * (time.monotonic() - now))
            self._stale, self._next_page = False, max(now + PAGE_SECONDS, self._page_rest)

    def _horizon(self, measure: str) -> float:
        feeding = (watcher for watcher in self._files if measure != CELSIUS or watcher.source.temperature)
        return min([time.time(), *(watcher.horizon() for watcher in feeding)])

    def _check_sources(self) -> None:
        now = time.time()
        with self._history.changing():
            for watcher in self._watchers:
                problem, patience, silence = watcher.problem(), watcher.source.patience, watcher.silence()
                problem = problem and storable(problem)
                query = "UPDATE sources SET problem = ?1 WHERE name = ?2 AND problem IS NOT ?1"
                self._history.run(query, problem, watcher.name)
                self._stale |= self._is_news(watcher, watcher.name, problem)
                if patience and silence is not None and (silence >= patience or watcher.frames):
                    message = f"No picture for {span_text(silence)}{f' ({problem})' if problem else ''}."
                    verdict = Verdict(Subject(watcher.pen, ""), message if silence >= patience else None, now - silence)
                    self._judge.episodes.settle(SILENT_CAMERA, [verdict], now, watcher.name)

    def _is_news(self, owner: object, name: str, problem: str | None) -> bool:
        """A problem is told when it starts and when it ends."""
        if news := problem != self._problems.get(owner):
            self._say(f"{name}: {problem or 'works again'}")
        self._problems[owner] = problem
        return news

    def _warn_of_disk(self, cause: str) -> None:
        message = f"Nothing can be saved ({cause}), and until it can, no other alert is raised."
        alert = {"kind": NOT_SAVING, "key": str(uuid.uuid4()), "message": message, "animal": "", "pen": "", "topic": ""}
        self._announce(dated := {**alert, "time": time.time(), "since": time.time()})
        if self._outbox:
            self._outbox.urgent = dated

    def _announce(self, alert: Alert) -> None:
        self._say(f"ALERT {spoken(alert['time'], self._config.timezone)}  {title_of(alert)}. {alert['message']}")
        self._result.alerts += 1

    def _fail(self, fault: FileError) -> None:
        self._say(f"Failed: {fault}")
        if len(self._result.faults) < _FAULTS_KEPT:
            self._result.faults.append(fault)

    def _say(self, text: str) -> None:
        # The log may be on the disk that is full.
        with suppress(OSError):
            self._tell(storable(text))
