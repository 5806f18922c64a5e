"""Signs other than temperature: an abnormal class that lasts, a drop in activity, and an animal not seen."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from livestock_vision.herd.hours import DAY, HOUR, MINUTE, Group, Hours, Span, Subject, Verdict, median, span_text
from livestock_vision.settings import Names
from livestock_vision.structures import Array

_FEWEST_READINGS = _FEWEST_DAYS = _FEWEST_ROUNDS = 3
_LEAST_WATCHED = 0.25
CALM_WINDOWS = 3
"""A class must stay away for this many times its rule's length, so that the pauses in a colic do not end it."""


class AbnormalRule(Group):
    classes: Names | None = None
    """By default, each classifier's positive class."""
    lasting: Annotated[Span, Field(ge=3 * MINUTE, le=DAY)] = 10 * MINUTE
    share: Annotated[float, Field(gt=0, le=1)] = 0.7


class ActivityRule(Group):
    drop: Annotated[float, Field(gt=0, lt=1)] = 0.5
    lasting: Annotated[Span, Field(ge=HOUR, le=DAY)] = 6 * HOUR


class UnseenRule(Group):
    after: Annotated[Span, Field(ge=HOUR, le=5 * DAY)] = DAY


def abnormal(subject: Subject, name: str, readings: Array, rule: AbnormalRule) -> Verdict | None:
    """From rows of time, seconds in the class and seconds watched, in order, at the time of the last."""
    times, shown, watched = readings.T
    recent = times > times[-1] - rule.lasting + watched[-1] / 2
    # Two cameras may watch one animal, so a share of the clock's time is not enough.
    share = shown[recent].sum() / max(rule.lasting, watched[recent].sum())
    if share >= rule.share and shown[-1] and (showing := recent & (shown > 0)).sum() >= _FEWEST_READINGS:
        who = "Showed" if subject.animal else "An animal showed"
        message = f"{who} {name} for {share:.0%} of the last {span_text(rule.lasting)}."
        return Verdict(subject, message, times[showing][0])
    calm = times > times[-1] - CALM_WINDOWS * rule.lasting
    if watched[calm].sum() >= rule.lasting and shown[calm].sum() < rule.share / 4 * watched[calm].sum():
        return Verdict(subject, None)
    return None


def activity_drops(week: Hours, rule: ActivityRule) -> Iterator[Verdict]:
    """Distance for the time in view, against the same hours of earlier days."""
    length = round(rule.lasting / HOUR)

    def speeds(hours_ago: Sequence[int], hours: int) -> Array:
        end = week.values.shape[1]
        windows = [slice(max(0, end - ago - hours), max(0, end - ago)) for ago in hours_ago]
        moved, watched = (
            np.stack([np.nansum(grid[:, window], axis=1) for window in windows], axis=1)
            for grid in (week.values, week.seconds)
        )
        return np.where(watched >= _LEAST_WATCHED * hours * HOUR, moved / watched.clip(1), np.nan)

    def usual(hours: int) -> Array:
        """The least of the hour before, the same and the hour after, since feeding moves when the clocks change."""
        days = [speeds([24 * day + shift for day in range(1, 7)], hours) for shift in (-1, 0, 1)]
        return np.min([median(own, 1, _FEWEST_DAYS) for own in days], axis=0)

    now, before, today, most_days = speeds([0], length)[:, 0], usual(length), speeds([0], 24)[:, 0], usual(24)
    for row in np.flatnonzero(np.isfinite(week.values[:, -1])).tolist():
        # In the hours that an animal usually sleeps through, there is too little movement to drop.
        if before[row] > most_days[row] / 2 and now[row] < (1 - rule.drop) * before[row]:
            message = f"Moved {1 - now[row] / before[row]:.0%} less than usual in the last {span_text(length * HOUR)}."
            yield Verdict(week.subjects[row], message, week.end - length * HOUR)
        elif now[row] >= (1 - rule.drop / 2) * before[row] and today[row] >= (1 - rule.drop / 2) * most_days[row]:
            yield Verdict(week.subjects[row], None)


def unseen(seen: Hours, frames: Hours, rule: UnseenRule) -> Iterator[Verdict]:
    """Only while the pen where an animal was last seen is watched, since a dead camera has an alert of its own."""
    watched = {pen: np.isfinite(row) for (pen, _), row in zip(frames.subjects, frames.values, strict=True)}
    last_columns = seen.values.shape[1] - 1 - np.isfinite(seen.values)[:, ::-1].argmax(axis=1)
    last_seen = {seen.subjects[row].animal: row for row in np.argsort(last_columns)}
    for animal, row in last_seen.items():
        subject, column = seen.subjects[row], int(last_columns[row])
        since = seen.time_of(column + 1)
        if animal and since == seen.end:
            yield Verdict(subject, None)
        elif animal and seen.end - since >= rule.after and watched[subject.pen][column + 1 :].sum() >= _FEWEST_ROUNDS:
            yield Verdict(subject, f"Not seen for {span_text(seen.end - since)}, though the camera works.", since)
