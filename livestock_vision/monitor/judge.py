"""Takes the rules through the history in the order of the readings' own times, however late those arrive."""

from collections.abc import Callable, Iterator

import numpy as np

from livestock_vision.herd import fever, signs
from livestock_vision.herd.hours import HOUR, Subject, Verdict
from livestock_vision.monitor.batch import CELSIUS, FRAMES, METRES, PIXELS, SEEN, SIGN
from livestock_vision.monitor.episodes import ABNORMAL, BARN_RISE, FEVER, LOW_ACTIVITY, NOT_SEEN, Episodes
from livestock_vision.monitor.history import History
from livestock_vision.monitor.settings import Config
from livestock_vision.structures import Array

_MARK = "(measure, pen, animal) = (?, ?, ?)"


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
        for measure, pen, animal, since in history.run("SELECT * FROM unjudged").fetchall():
            hour = None
            if measure in self._hourly:
                hour = history.one(
                    "SELECT min(hour) FROM hours WHERE measure = ? AND hour >= ?", measure, since // HOUR
                )
                if hour is not None and (hour + 1) * HOUR > horizon(measure):
                    continue
            with history.changing():
                if hour is not None:
                    self._hourly[measure](measure, hour)
                    history.run(f"UPDATE unjudged SET since = ? WHERE {_MARK}", (hour + 1) * HOUR, measure, pen, animal)
                    self.episodes.tidy_pictures()
                else:
                    if measure.startswith(SIGN):
                        self._sign(Subject(pen, animal), measure, since)
                    history.run(f"DELETE FROM unjudged WHERE {_MARK}", measure, pen, animal)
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

    def _sign(self, subject: Subject, measure: str, since: float) -> None:
        name = measure.removeprefix(SIGN)
        for at, verdict in self._sign_verdicts(subject, measure, since):
            self.episodes.settle(ABNORMAL, [verdict], at, name)

    def _sign_verdicts(self, subject: Subject, measure: str, since: float) -> Iterator[tuple[float, Verdict]]:
        if rule := self._rules.abnormal:
            reach = signs.CALM_WINDOWS * rule.lasting
            readings: Array = np.array(self._history.readings(subject, measure, since - reach, np.inf)).reshape(-1, 3)
            times = readings[:, 0]
            for row in np.flatnonzero(times >= since):
                window = readings[np.searchsorted(times, times[row] - reach) : row + 1]
                if verdict := signs.abnormal(subject, measure.removeprefix(SIGN), window, rule):
                    yield times[row] + min(readings[row, 2], 60), verdict
