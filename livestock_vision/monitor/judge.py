"""Takes the rules through the history in the order of the readings' own times, however late those arrive."""

from collections.abc import Callable

import numpy as np

from livestock_vision.herd import fever, signs
from livestock_vision.herd.hours import HOUR, MINUTE, Subject
from livestock_vision.monitor.batch import CELSIUS, FRAMES, METRES, PIXELS, SEEN, SIGN
from livestock_vision.monitor.episodes import ABNORMAL, BARN_RISE, FEVER, LOW_ACTIVITY, NOT_SEEN, Episodes
from livestock_vision.monitor.history import History
from livestock_vision.monitor.settings import Config
from livestock_vision.structures import Array


class Judge:
    def __init__(self, history: History, config: Config) -> None:
        self.episodes = Episodes(history, config)
        self._history, self._rules = history, config.alerts
        self._hourly: dict[str, Callable[[str, int], None]] = {
            CELSIUS: self._temperatures,
            PIXELS: self._activity,
            METRES: self._activity,
            FRAMES: self._sightings,
        }

    def step(self, horizon: Callable[[str], float]) -> bool:
        """Judge an hour of each measure, if it ends before that measure's `horizon`. False if none was due."""
        history, worked = self._history, False
        query = "SELECT measure, pen, animal, min(since) FROM unjudged GROUP BY measure, pen, animal"
        for measure, pen, animal, since in history.run(query).fetchall():
            hour, is_sign, rules = int(since // HOUR), measure.startswith(SIGN), self._hourly.get(measure)
            end = (hour + 1) * HOUR if rules or is_sign else np.inf
            if rules and end > horizon(measure):
                continue
            with history.changing():
                history.run(
                    "DELETE FROM unjudged WHERE (measure, pen, animal) = (?, ?, ?) AND since < ?",
                    *(measure, pen, animal, end),
                )
                if rules:
                    rules(measure, hour)
                    self.episodes.tidy_pictures()
                elif is_sign:
                    self._sign(Subject(pen, animal), measure, since, end)
            worked = True
        return worked

    def _temperatures(self, measure: str, hour: int) -> None:
        week, rules, episodes = self._history.week(measure, hour), self._rules, self.episodes
        herds = fever.neighbourhoods(week.only([bool(subject.animal) for subject in week.subjects]))
        if rules.fever:
            query = "SELECT animal, since, ifnull(ended, ?) AS until FROM alerts WHERE kind = ? AND until > ?"
            ill = self._history.run(query, week.end, FEVER, week.time_of(0)).fetchall()
            episodes.settle(
                FEVER, [v for herd in herds.values() for v in fever.fevers(herd, rules.fever, ill)], week.end
            )
        if rules.barn_rise:
            warm = {alert["pen"]: alert["since"] for alert in episodes.open(BARN_RISE)}
            rises = [fever.barn_rises(name, herd, rules.barn_rise, warm.get(name)) for name, herd in herds.items()]
            episodes.settle(BARN_RISE, [verdict for own in rises for verdict in own], week.end)

    def _activity(self, measure: str, hour: int) -> None:
        if rule := self._rules.low_activity:
            week = self._history.week(measure, hour)
            self.episodes.settle(LOW_ACTIVITY, signs.activity_drops(week, rule), week.end)

    def _sightings(self, measure: str, hour: int) -> None:
        if rule := self._rules.not_seen:
            seen = self._history.week(SEEN, hour)
            self.episodes.settle(NOT_SEEN, signs.unseen(seen, self._history.week(measure, hour), rule), seen.end)

    def _sign(self, subject: Subject, measure: str, since: float, end: float) -> None:
        """At each reading from `since` to `end`, and at the later ones whose windows reach back to those."""
        if rule := self._rules.abnormal:
            name, reach = measure.removeprefix(SIGN), signs.CALM_WINDOWS * rule.lasting
            rows = self._history.readings(subject, measure, since - reach, end + reach)
            readings: Array = np.array(rows).reshape(-1, 3)
            times = readings[:, 0]
            for row in np.flatnonzero(times >= since):
                window = readings[np.searchsorted(times, times[row] - reach) : row + 1]
                if verdict := signs.abnormal(subject, name, window, rule):
                    self.episodes.settle(ABNORMAL, [verdict], times[row] + min(readings[row, 2], MINUTE), name)
