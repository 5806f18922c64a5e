"""Alerts as episodes: each is raised once, stays open while it lasts, and then ends."""

import sqlite3
import time
import uuid
from collections.abc import Iterable
from typing import Any

from livestock_vision.files import folded
from livestock_vision.herd.hours import DAY, HOUR, MINUTE, Verdict
from livestock_vision.monitor.batch import CELSIUS, SIGN, VIEW
from livestock_vision.monitor.history import History
from livestock_vision.monitor.settings import Config

FEVER, BARN_RISE, ABNORMAL, LOW_ACTIVITY, NOT_SEEN = "fever", "barn_rise", "abnormal", "low_activity", "not_seen"
SILENT_CAMERA, NOT_SAVING = "silent_camera", "not_saving"
Alert = sqlite3.Row | dict[str, Any]
LAPSE = 3 * DAY
"""An episode ends anyway once its rule has not confirmed it for this long."""
_TITLES = {BARN_RISE: "all are warm", LOW_ACTIVITY: "less active", SILENT_CAMERA: "silent camera"}
# An animal's episode goes with it from pen to pen.
_SAME = "(kind, animal, topic) = (?, ?, ?) AND (animal != '' OR pen = ?)"


def title_of(alert: Alert) -> str:
    kind, topic = alert["kind"], alert["topic"]
    who = topic if kind == SILENT_CAMERA else alert["animal"] or alert["pen"] or "Barn"
    return f"{who}: {topic if kind == ABNORMAL else _TITLES.get(kind, kind.replace('_', ' '))}"


class Episodes:
    """Use it within the transaction that marks the readings as judged, so that no alert is lost or repeated."""

    def __init__(self, history: History, config: Config) -> None:
        self._history, self._config = history, config
        self._gone = set(map(folded, config.gone))

    def open(self, kind: str) -> list[sqlite3.Row]:
        return self._history.run("SELECT * FROM alerts WHERE kind = ? AND ended IS NULL", kind).fetchall()

    def settle(self, kind: str, verdicts: Iterable[Verdict], at: float, topic: str = "") -> None:
        """Where one pen's camera clears an animal and another's does not, it is not clear."""
        history, latest = self._history, dict[object, Verdict]()
        for verdict in sorted(verdicts, key=lambda verdict: verdict.message is not None):
            latest[verdict.subject.animal or verdict.subject] = verdict
        for (pen, animal), message, since in latest.values():
            same = kind, animal, topic, pen
            last = history.run(f"SELECT * FROM alerts WHERE {_SAME} ORDER BY id DESC LIMIT 1", *same).fetchone()
            if last and last["ended"] is None:
                # A silent camera is confirmed every second, which would wear out a memory card.
                if message and at >= last["confirmed"] + MINUTE:
                    history.run("UPDATE alerts SET confirmed = ? WHERE id = ?", at, last["id"])
                elif not message and at > last["confirmed"]:
                    self.end(last, at, "cleared")
            elif message and not (last and at <= last["ended"]) and folded(animal) not in self._gone:
                alert = history.run(
                    "INSERT INTO alerts (kind, animal, topic, pen, key, message, since, time, confirmed, raised, "
                    "delivery) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    *(*same, str(uuid.uuid4()), message, since, at, at, time.time()),
                    "waiting" if self._config.webhook else None,
                )
                self._attach(alert.lastrowid, *same, at)
        history.run(
            "UPDATE alerts SET (ended, ending) = (?, 'lapsed') WHERE (kind, topic) = (?, ?) AND ended IS NULL "
            "AND confirmed < ?",
            *(at, kind, topic, at - LAPSE),
        )

    def end(self, alert: sqlite3.Row, at: float, how: str) -> None:
        self._history.run("UPDATE alerts SET (ended, ending) = (?, ?) WHERE id = ?", at, how, alert["id"])

    def end_unwatched(self) -> None:
        """Those of animals that have gone, and of sources and rules that the settings no longer have."""
        config = self._config
        for alert in self._history.run("SELECT * FROM alerts WHERE ended IS NULL").fetchall():
            source = config.sources.get(alert["topic"])
            watched = (
                source and source.patience if alert["kind"] == SILENT_CAMERA else getattr(config.alerts, alert["kind"])
            )
            if not watched or folded(alert["animal"]) in self._gone:
                self.end(alert, max(time.time(), alert["time"]), "no longer watched")

    def _attach(self, alert: int | None, kind: str, animal: str, topic: str, pen: str, at: float) -> None:
        """The latest picture of the subject, of the right kind if there is one."""
        wanted = SIGN + topic if kind == ABNORMAL else CELSIUS if kind in (FEVER, BARN_RISE) else None
        if kind == SILENT_CAMERA:
            where, values = "source = ? AND animal = '' AND topic = ?", [topic, VIEW]
        elif kind == BARN_RISE:
            where, values = "? IN (pen, '')", [pen]
        else:
            where, values = "animal = ? AND pen = ?", [animal, pen]
        self._history.run(
            f"INSERT INTO evidence SELECT ?, time, ?, jpeg FROM pictures WHERE rowid = (SELECT rowid FROM pictures "
            f"WHERE {where} AND time <= ? ORDER BY topic IS ? DESC, time DESC LIMIT 1)",
            *(alert, time.time(), *values, at, wanted),
        )

    def tidy_pictures(self) -> None:
        """Keep what a reading that is still to be judged may need, and nothing past the stated retention."""
        history = self._history
        unjudged = history.one("SELECT min(since) FROM unjudged") or float("inf")
        history.run(
            "DELETE FROM pictures AS old WHERE EXISTS (SELECT 1 FROM pictures WHERE (animal, pen, topic) = "
            "(old.animal, old.pen, old.topic) AND slot > old.slot AND slot <= ?)",
            unjudged - HOUR,
        )
        for table in ("pictures", "evidence"):
            history.run(f"DELETE FROM {table} WHERE stored < ?", time.time() - self._config.keep_pictures)
