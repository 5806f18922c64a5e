"""Alerts to a webhook. The history is the outbox, so what is unsent outlives a restart."""

import base64
import json
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import Any
from urllib.parse import unquote

import urllib3

from livestock_vision.errors import InputError
from livestock_vision.herd.hours import DAY, MINUTE
from livestock_vision.monitor.config import revealed
from livestock_vision.monitor.episodes import Alert, title_of
from livestock_vision.monitor.history import History
from livestock_vision.monitor.settings import Config, Webhook
from livestock_vision.monitor.timezones import iso

FIRST_PAUSE, LONGEST_PAUSE, GIVE_UP = 2.0, 5 * MINUTE, 7 * DAY


class Poster:
    """The address and the token stay in here: a failure is told by its kind alone."""

    def __init__(self, settings: Webhook) -> None:
        self._timeout, self._headers = settings.timeout, {"Content-Type": "application/json"}
        text, token = revealed(settings.url, "webhook.url"), revealed(settings.token, "webhook.token")
        try:
            url = urllib3.util.parse_url(text)
        except ValueError:
            url = urllib3.util.Url()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("webhook.url must be an address that starts with http:// or https://.")
        if not (token.isascii() and token.isprintable()):
            raise InputError("webhook.token must be one line of plain ASCII.")
        self._url = url._replace(auth=None).url
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        elif url.auth:
            self._headers |= urllib3.make_headers(basic_auth=unquote(url.auth), basic_auth_encoding="utf-8")

    def post(self, content: Mapping[str, Any]) -> Future[str | None]:
        """In the background. The result is None, or why it failed."""
        future = Future[str | None]()
        threading.Thread(target=lambda: future.set_result(self._post(content)), daemon=True).start()
        return future

    def _post(self, content: Mapping[str, Any]) -> str | None:
        try:
            with urllib3.PoolManager(retries=False, timeout=urllib3.Timeout(total=self._timeout)) as pool:
                headers = self._headers | {"Idempotency-Key": content["id"]}
                # A redirect is not followed, since it would take the alert to an address that nobody chose.
                reply = pool.request(
                    "POST", self._url, json.dumps(content), headers=headers, redirect=False, preload_content=False
                )
                reply.close()
        except urllib3.exceptions.NewConnectionError:
            return "no connection"
        except urllib3.exceptions.TimeoutError:
            return "no answer in time"
        except Exception as error:
            return type(error).__name__
        return None if 200 <= reply.status < 300 else f"answered {reply.status}"


def payload(alert: Alert, config: Config, jpeg: bytes | None = None) -> dict[str, Any]:
    return {
        "id": alert["key"],
        "barn": config.name,
        **{name: alert[name] or None for name in ("kind", "animal", "pen", "topic", "message")},
        **{name: iso(alert[name], config.timezone) for name in ("time", "since")},
        "text": f"{title_of(alert)}. {alert['message']}",
        "picture": jpeg and base64.b64encode(jpeg).decode(),
    }


class Outbox:
    """One alert at a time. After a failure, only new alerts are sent until a growing pause is over."""

    def __init__(self, poster: Poster, history: History, config: Config, say: Callable[[str], None]) -> None:
        self.failure: str | None = None
        self.urgent: dict[str, Any] | None = None
        """An alert that the history cannot hold, because it is about the history."""
        self._poster, self._history, self._config, self._say = poster, history, config, say
        self._sending: tuple[int | None, Future[str | None], float] | None = None
        self._unrecorded: dict[int, str | None] = {}
        self._pause, self._resume = FIRST_PAUSE, 0.0

    def step(self) -> bool:
        """Whether an alert is on its way. It writes nothing, so it works on a full disk."""
        assert self._config.webhook
        if self._sending and (self._sending[1].done() or time.monotonic() >= self._sending[2]):
            self.wait()
        if not self._sending and (alert := self._next()):
            number = None if alert is self.urgent else alert["id"]
            jpeg = self._history.one("SELECT jpeg FROM evidence WHERE alert = ?", number)
            future = self._poster.post(payload(alert, self._config, jpeg if self._config.webhook.pictures else None))
            # The time-out is for each read, so a server that answers drop by drop needs this limit too.
            self._sending = number, future, time.monotonic() + 2 * self._config.webhook.timeout
        return self._sending is not None

    def _next(self) -> Alert | None:
        rested = time.monotonic() >= self._resume
        if self.urgent and rested:
            return self.urgent
        query = "SELECT * FROM alerts WHERE delivery = 'waiting' AND (? OR NOT attempts) ORDER BY attempts, id LIMIT ?"
        for alert in self._history.run(query, rested, len(self._unrecorded) + 1).fetchall():
            if alert["id"] not in self._unrecorded or (rested and self._unrecorded[alert["id"]]):
                return alert
        return None

    def wait(self) -> None:
        """For the answer to the alert that is on its way."""
        if not self._sending:
            return
        (number, future, limit), self._sending = self._sending, None
        failure = future.result() if wait([future], max(0, limit - time.monotonic())).done else "no answer in time"
        if number is not None:
            self._unrecorded[number] = failure
        elif not failure:
            self.urgent = None
        if failure and failure != self.failure:
            self._say(f"The webhook failed ({failure}). Alerts are kept, and sent when it works.")
        self.failure = failure
        self._resume = time.monotonic() + self._pause * bool(failure)
        self._pause = min(2 * self._pause, LONGEST_PAUSE) if failure else FIRST_PAUSE

    def save(self) -> bool:
        if not self._unrecorded:
            return False
        with self._history.changing():
            for number, failure in self._unrecorded.items():
                self._history.run(
                    "UPDATE alerts SET attempts = attempts + 1, failure = ?1, delivery = CASE WHEN ?1 IS NULL THEN "
                    "'sent' WHEN raised < ?2 THEN 'given up' ELSE 'waiting' END WHERE id = ?3",
                    *(failure, time.time() - GIVE_UP, number),
                )
        self._unrecorded.clear()
        return True
