"""Fever in one animal, and a rise across the barn, from hourly surface temperatures."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from livestock_vision.errors import count
from livestock_vision.herd.hours import DAY, HOUR, Group, Hours, Span, Subject, Verdict, median
from livestock_vision.structures import Array

FEWEST_ANIMALS = 4
"""That must be measured in an hour for one to be compared with the others."""
_FEWEST_READINGS, _FEWEST_FOR_BASELINE = 3, 6
_RECENT_HOURS, _LONGEST_REACH = 12, 48
_NOISE_MULTIPLE = 4.5
_HEAT_ALLOWANCE = 0.2
"""Some animals feel the heat more than others: this share of the barn's own rise is let pass."""
_MAD_TO_SD = 1.4826


class FeverRule(Group):
    rise: Annotated[float, Field(gt=0, le=10)] = 0.6
    lasting: Annotated[Span, Field(ge=HOUR, le=DAY)] = 8 * HOUR


class BarnRule(Group):
    rise: Annotated[float, Field(gt=0, le=10)] = 0.8
    lasting: Annotated[Span, Field(ge=HOUR, le=DAY)] = 3 * HOUR


def neighbourhoods(week: Hours) -> dict[str, Hours]:
    """The animals of each pen. Pens with too few are taken together, under an empty name."""
    sizes = Counter(subject.pen for subject in week.subjects)
    homes = np.array([pen if sizes[pen] >= FEWEST_ANIMALS else "" for pen, _ in week.subjects])
    return {str(home): week.only(homes == home) for home in dict.fromkeys(homes)}


def fevers(herd: Hours, rule: FeverRule, known: Iterable[tuple[str, float, float]]) -> Iterator[Verdict]:
    """For the animals measured in the last hour. `known` fevers, as animal, start and end, stay out of baselines."""
    celsius = herd.values
    starts = (herd.first + np.arange(celsius.shape[1])) * HOUR
    past = np.where(starts < herd.end - _RECENT_HOURS * HOUR, celsius, np.nan)
    for animal, start, end in known:
        own = np.array([name == animal for _, name in herd.subjects])
        past[own[:, None] & (starts >= start) & (starts < end)] = np.nan
    # Median polish: a reading is the animal's own level, plus what the hour does to all, plus her excess.
    level = median(past, 1, _FEWEST_FOR_BASELINE)[:, None]
    level = median(past - median(past - level, 0), 1, _FEWEST_FOR_BASELINE)[:, None]
    barn = median(celsius - level, 0, FEWEST_ANIMALS)
    excess = celsius - level - barn
    noise = _MAD_TO_SD * median(np.abs(past - level - barn).ravel(), 0)
    barn_rise = np.nan_to_num(barn - _usual(barn[None], _RECENT_HOURS)[0])

    recent = _latest(excess, rule.lasting)
    readings = recent.sum(axis=1)
    # A mean is steadier than a median, once no reading can lie far from that median.
    middle = median(np.where(recent, excess, np.nan), 1, _FEWEST_READINGS)[:, None]
    above_others = np.where(recent, excess.clip(middle - 1.5 * noise, middle + 1.5 * noise), 0).sum(1) / readings.clip(
        1
    )
    above_own = median(np.where(recent, excess + barn_rise, np.nan), 1)
    heat = median(np.where(recent, barn_rise, np.nan), 1).clip(0)
    chance = noise * np.sqrt(1 / readings.clip(1) + 1 / np.isfinite(past).sum(axis=1).clip(1))
    needed = np.maximum(rule.rise, _NOISE_MULTIPLE * chance) + _HEAT_ALLOWANCE * heat
    settled = median(np.where(_latest(excess, 2 * rule.lasting), excess, np.nan), 1, _FEWEST_READINGS)
    for row in np.flatnonzero(np.isfinite(excess[:, -1])).tolist():
        warm = recent[row] & (excess[row] >= rule.rise / 2)
        if above_others[row] >= needed[row] and above_own[row] >= rule.rise / 2 and warm[-1] and warm.sum() >= 3:
            message = (
                f"{above_own[row]:.1f} °C above its own usual temperature over its last {readings[row]} rounds, "
                f"and up by {above_others[row]:.1f} °C against its neighbours."
            )
            yield Verdict(herd.subjects[row], message, herd.time_of(int(warm.argmax())))
        elif max(settled[row], above_others[row]) < rule.rise / 3:
            yield Verdict(herd.subjects[row], None)


def barn_rises(name: str, herd: Hours, rule: BarnRule, since: float | None) -> Iterator[Verdict]:
    """The middle animal against her own usual for the time of day. `since` is the start of a rise that is known."""
    ago = _RECENT_HOURS if since is None else max(_RECENT_HOURS, round((herd.end - since) / HOUR))
    rises = herd.values - _usual(herd.values, ago)
    barn = median(rises, 0, min(FEWEST_ANIMALS, len(herd.subjects)))
    recent = _latest(barn[None], rule.lasting)[0]
    if np.isnan(barn[-1]) or recent.sum() < _FEWEST_READINGS:
        return
    rise, animals = median(barn[recent], 0), len(herd.subjects)
    if rise >= rule.rise and barn[recent].min() >= rule.rise / 2:
        message = f"The {count(animals, 'animal')} read {rise:.1f} °C above usual for the time of day. " + (
            "Check the heat, the ventilation and the camera, and look for an outbreak."
            if animals >= FEWEST_ANIMALS
            else "They are too few to tell a fever from a hot day."
        )
        yield Verdict(Subject(name, ""), message, herd.time_of(int(recent.argmax())))
    # A hot spell is one episode, though its nights are cool.
    elif not (barn[-24:] >= rule.rise / 2).any():
        yield Verdict(Subject(name, ""), None)


def _usual(values: Array, hours_ago: int) -> Array:
    """For each hour, each row's median at that time of day, give or take an hour, leaving out the latest hours."""
    rows, hours = values.shape
    days = np.full((rows, -(-hours // 24) * 24), np.nan)
    kept = max(0, hours - hours_ago)
    days[:, :kept] = values[:, :kept]
    days = days.reshape(rows, -1, 24)
    near = np.concatenate([np.roll(days, shift, axis=2) for shift in (-1, 0, 1)], axis=1)
    return median(near, 1, 2)[:, np.arange(hours) % 24]


def _latest(values: Array, seconds: float) -> Array:
    """Marks each row's readings in the last `seconds`, and a few earlier ones where rounds are rare."""
    age = np.arange(values.shape[1])[::-1]
    known = np.isfinite(values) & (age < _LONGEST_REACH)
    newer = np.cumsum(known[:, ::-1], axis=1)[:, ::-1]
    return known & ((age * HOUR < seconds) | (newer <= _FEWEST_READINGS))
