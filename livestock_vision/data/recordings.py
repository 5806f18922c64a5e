"""Finding the images that are frames of one recording, from numbers or times in their names."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from livestock_vision.data.dataset import Item
from livestock_vision.data.layout import home_of
from livestock_vision.data.names import Name, parse_name
from livestock_vision.media.frames import thumbnails
from livestock_vision.media.likeness import correlation, in_chunks
from livestock_vision.structures import Array

_LEAST_REACH, _MOST_REACH = 2, 10
_BURST_SECONDS, _CLOSE_FRAMES = 10, 30
_FEW, _LONG_SERIES = 4, 20
_CHANCE_PAIRS = 100
_SURE_Z, _CLEAR_RANK, _LIKELY_RANK = 3.5, 0.68, 0.6


@dataclass(frozen=True)
class Recording:
    """Rows of a dataset, in order of their frame numbers or times."""

    rows: Array
    positions: Array
    reach: float
    """How far apart two positions may be for their frames to be neighbours."""

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, which: Array) -> "Recording":
        return Recording(self.rows[which], self.positions[which], self.reach)

    def runs(self) -> list["Recording"]:
        """The stretches in which each frame is a neighbour of the last."""
        breaks = np.flatnonzero(np.diff(self.positions) > self.reach) + 1
        return [self.part(which) for which in np.split(np.arange(len(self)), breaks)]

    def neighbours(self) -> Iterator[Array]:
        """Pairs of rows. Several rows may share a position, as crops of one frame do."""
        for lag in range(1, 4 * _MOST_REACH):
            near = np.flatnonzero(self.positions[lag:] - self.positions[:-lag] <= self.reach)
            if not len(near):
                return
            yield np.c_[self.rows[near], self.rows[near + lag]]


def find_recordings(items: Sequence[Item], root: Path) -> list[Recording]:
    """Cameras number unrelated photographs too, so a series counts only if its neighbours look alike.

    That is not asked of close numbers after the word `frame`, or of times a few seconds apart.
    """
    folders: dict[str, list[int]] = {}
    for row, item in enumerate(items):
        if not item.sampled:
            folders.setdefault(home_of(item.file, root), []).append(row)
    small = thumbnails([item.image for item in items])
    return [found for rows in folders.values() for found in _in_folder(items, rows, small)]


def _in_folder(items: Sequence[Item], rows: list[int], small: Array) -> Iterator[Recording]:
    def alike(first: Array, second: Array) -> Array:
        return in_chunks(lambda a, b: correlation(small[a], small[b]), first, second)

    def by_chance(among: Array) -> Array:
        first, second = np.random.default_rng(0).choice(among, (2, _CHANCE_PAIRS))
        return np.sort(alike(first[first != second], second[first != second]))

    in_folder = cache(lambda: by_chance(np.array(rows)))
    tested: list[tuple[Recording, list[tuple[Recording, Array]], bool]] = []
    for series, is_frame, is_time in _series(items, rows):
        steps = np.diff(series.positions)
        if is_frame and np.median(steps) <= _CLOSE_FRAMES:
            yield series
            continue
        chance = by_chance(series.rows) if len(series) >= _LONG_SERIES else in_folder()
        # How each frame and the next rank among pairs taken at random, from 0 to 1.
        ranks = np.searchsorted(chance, alike(series.rows[:-1], series.rows[1:])) / len(chance)
        by_run = np.split(np.where(steps > 0, ranks, np.nan), np.flatnonzero(steps > series.reach) + 1)
        runs = series.runs()
        pairs = [(run, own[: len(run) - 1]) for run, own in zip(runs, by_run, strict=True)]
        tested.append((series, [(run, own[~np.isnan(own)]) for run, own in pairs], is_time))
    usual = _clear(np.concatenate([[], *(ranks for _, runs, _ in tested for _, ranks in runs)]))
    for series, judged, is_time in tested:
        real = [run for run, ranks in judged if _clear(ranks) or (usual and ranks.sum() > _LIKELY_RANK * len(ranks))]
        if 2 * sum(map(len, real)) > len(series) and len(tested) > 1:
            yield series
            continue
        yield from real
        if is_time:
            yield from (run for run in Recording(series.rows, series.positions, _BURST_SECONDS).runs() if len(run) > 1)


def _clear(ranks: Array) -> bool:
    """Whether neighbours are much more alike than chance, beyond doubt. Chance ranks have a variance of 1/12."""
    return len(ranks) > 0 and ranks.mean() >= max(_CLEAR_RANK, 0.5 + _SURE_Z / np.sqrt(12 * len(ranks)))


def _series(items: Sequence[Item], rows: list[int]) -> Iterator[tuple[Recording, bool, bool]]:
    """Names that differ in one number, with whether that is said to be a frame's, and whether it is a time."""
    patterns: dict[Hashable, dict[int, Name]] = {}
    for row in rows:
        name = parse_name(items[row].file)
        patterns.setdefault((name.words, name.moments), {})[row] = name
    for names in patterns.values():
        # Where train and val are each numbered from the start, the same name is not the same frame.
        places = {row: items[row].file.rpartition("/")[0] for row in names}
        spread = Counter(place for _, place in {(name.numbers, places[row]) for row, name in names.items()})
        repeated = spread.total() - len({name.numbers for name in names.values()})
        if 2 * repeated <= spread.total() - max(spread.values()):
            places = dict.fromkeys(places, "")
        first = next(iter(names.values()))
        framed = [word.rstrip("-_ .").endswith("frame") for word in first.words]
        options = {counter: _members(names, places, counter) for counter in range(len(first.numbers))}
        # How many values each number takes while the others stand still.
        runs = {
            counter: sum(len({names[row].numbers[counter] for row in own}) for own in members) / len(members)
            for counter, members in options.items()
        }
        if counters := [counter for counter in options if runs[counter] >= 2]:
            counter = max(counters, key=lambda counter: (framed[counter], runs[counter] > _FEW, counter))
            for own in (own for own in options[counter] if len(own) > 1):
                numbers = [names[row].numbers[counter] for row in own]
                yield _ordered(own, numbers), framed[counter], first.moments[counter]


def _members(names: dict[int, Name], places: dict[int, str], counter: int) -> list[list[int]]:
    """The series, if this number is the counter. A later one with few values is a camera's, and not a second clock."""
    later = list(zip(*(name.numbers for name in names.values()), strict=True))[counter + 1 :]
    fixed = [
        *range(counter),
        *(counter + 1 + n for n, values in enumerate(later) if len(set(values)) <= len(names) / 10),
    ]
    members: dict[Hashable, list[int]] = {}
    for row, name in names.items():
        members.setdefault((places[row], *(name.numbers[n] for n in fixed)), []).append(row)
    return list(members.values())


def _ordered(rows: list[int], numbers: list[int]) -> Recording:
    order = np.argsort(numbers, kind="stable")
    positions = np.array(numbers)[order]
    steps = np.diff(np.unique(positions))
    step = float(np.median(steps)) if len(steps) else 1.0
    # A longer recording can spare a wider gap.
    return Recording(np.array(rows)[order], positions, step * min(max(len(steps) // 100, _LEAST_REACH), _MOST_REACH))
