"""What the alerts' rules share: a week of hourly values, the settings' types, and a verdict."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, model_validator

from livestock_vision.errors import suggest
from livestock_vision.settings import ThermalSettings
from livestock_vision.structures import Array

MINUTE, HOUR, DAY = 60, 3600, 86400
WEEK_HOURS = 7 * 24
_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}
_SPAN = re.compile(r"(\d{1,6}(?:\.\d+)?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)", re.IGNORECASE)


def seconds_in(value: Any) -> float:
    if not (match := _SPAN.fullmatch(str(value).strip())):
        raise ValueError("give a time with its unit, such as 90s, 10m, 6h or 30d")
    return float(match[1]) * _UNITS[match[2][0].lower()]


Span = Annotated[float, BeforeValidator(seconds_in)]
"""Seconds, written with a unit."""


def span_text(seconds: float) -> str:
    for size, unit in ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} seconds"


class Group(BaseModel):
    """Settings in which a key with nothing after it keeps its default."""

    model_config = ThermalSettings.model_config

    @model_validator(mode="before")
    @classmethod
    def _stated(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            raise ValueError(f"give settings under it, from {', '.join(cls.model_fields)}")
        stated = {str(key).lower(): value for key, value in values.items()}
        for key in stated.keys() - cls.model_fields.keys():
            # A slip in the layout can turn a password into a key.
            shown = f" {key}" if re.fullmatch(r"[a-z_ -]{1,20}", key) else ""
            raise ValueError(f"unknown setting{shown}. {suggest(key, cls.model_fields)}")
        return {key: value for key, value in stated.items() if value is not None}


class Subject(NamedTuple):
    pen: str
    animal: str
    """Empty for the pen as a whole."""


class Verdict(NamedTuple):
    """That something is the matter with a subject, or is no longer. In between, a rule gives no verdict."""

    subject: Subject
    message: str | None
    """None for all clear."""
    since: float = 0


@dataclass(frozen=True)
class Hours:
    """One measure, with a row for each subject and a column for each hour. NaN where there is nothing."""

    subjects: Sequence[Subject]
    first: int
    """In hours since 1970, UTC."""
    values: Array
    seconds: Array
    """How long each value was watched for."""

    @property
    def end(self) -> float:
        return self.time_of(self.values.shape[1])

    def time_of(self, column: int) -> float:
        return float((self.first + column) * HOUR)

    def only(self, chosen: Array | Sequence[bool]) -> Self:
        rows = np.flatnonzero(chosen).tolist()
        subjects = [self.subjects[row] for row in rows]
        return replace(self, subjects=subjects, values=self.values[rows], seconds=self.seconds[rows])


def median(values: Array, axis: int, least: int = 1) -> Array:
    """Of what is not NaN, and NaN where that is fewer than `least`. numpy's own is slow on small arrays, and warns."""
    known = np.isfinite(values).sum(axis, keepdims=True)
    if not values.shape[axis]:
        return np.full(known.shape, np.nan).squeeze(axis)
    ordered = np.sort(values, axis)
    low, high = (np.take_along_axis(ordered, place, axis) for place in (np.maximum(known - 1, 0) // 2, known // 2))
    return np.where(known >= least, (low + high) / 2, np.nan).squeeze(axis)
