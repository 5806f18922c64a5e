"""The ties between a dataset's images: a model that has seen one has as good as seen the other."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from livestock_vision.data.columns import usual_columns
from livestock_vision.data.copies import CANDIDATES, NO_PAIRS, copy_limit, find_copies
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.names import day_in
from livestock_vision.data.namesakes import named_copies
from livestock_vision.data.recordings import Recording, find_recordings
from livestock_vision.files import folded
from livestock_vision.formats.tables import column_name
from livestock_vision.structures import Array

COPY, LOOK_ALIKE, NEIGHBOUR = "copy", "near-copy", "neighbouring frame"


def numbered(values: Iterable[Hashable]) -> Array:
    """A number for each distinct value, from 0 in the order in which they first occur."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int64)


def pairs_by(keys: Array) -> Array:
    """Each row with the first that has its key."""
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    pairs = np.c_[first[which], np.arange(len(keys))]
    return pairs[pairs[:, 0] != pairs[:, 1]]


def connected(rows: int, pairs: Array) -> Array:
    """A number for each row, the same for those that a chain of pairs joins."""
    return np.asarray(connected_components(coo_array((np.ones(len(pairs)), pairs.T), (rows, rows)), directed=False)[1])


def partners(keys: Array, others: Array) -> Array:
    """For each row, a row in the mask `others` that has its key, or -1."""
    found = np.full(keys.max(initial=0) + 1, -1)
    found[keys[others]] = np.flatnonzero(others)
    return found[keys]


class Kin:
    """Rows are positions in `dataset.items`. Grouping by `file` asks for no search, and leaves only `sources`."""

    def __init__(self, dataset: Dataset, group_by: Sequence[str] = ()) -> None:
        self.items = dataset.items
        self._dataset = dataset
        self._columns = list(map(column_name, group_by))
        self._search = self._columns != ["file"]

    @cached_property
    def sources(self) -> Array:
        """The same number for identical files, the frames of a clip, and files that are named as copies of one."""
        return connected(len(self.items), np.vstack([self._identical, self.unless_apart(named_copies(self._dataset))]))

    @cached_property
    def _identical(self) -> Array:
        return pairs_by(numbered(item.image.digest for item in self.items))

    @cached_property
    def look_alikes(self) -> Array:
        """Pairs of copies and near-copies, the closest first, whatever their metadata says."""
        return find_copies([item.image for item in self.items], limit=self._limit) if self._search else self._identical

    @cached_property
    def near_copies(self) -> Array:
        return self.unless_apart(self.look_alikes)

    @cached_property
    def recordings(self) -> list[Recording]:
        return find_recordings(self.items, self._dataset.root) if self._search else []

    @cached_property
    def neighbours(self) -> Array:
        return self.unless_apart(np.vstack([NO_PAIRS, *(p for each in self.recordings for p in each.neighbours())]))

    def unless_apart(self, pairs: Array) -> Array:
        """Less the pairs that are stated to be of other animals, pens or days. An empty pen looks the same each day."""
        for stated in self._stated:
            first, second = stated[pairs.T]
            pairs = pairs[(first == second) | (first == 0) | (second == 0)]
        return pairs

    def ties(self, rows: Array, others: Array) -> dict[str, Array]:
        """For each kind of tie, pairs of one of the mask `rows` and one of the mask `others`. A row comes once."""
        source = partners(self.sources, others)
        found = dict.fromkeys((COPY, LOOK_ALIKE, NEIGHBOUR), NO_PAIRS)
        free = rows.copy()

        def add(kind: str, pairs: Array) -> None:
            pairs = np.vstack([each[free[each[:, 0]] & others[each[:, 1]]] for each in (pairs, pairs[:, ::-1])])
            found[kind] = np.vstack([found[kind], pairs[np.unique(pairs[:, 0], return_index=True)[1]]])
            free[pairs[:, 0]] = False

        add(COPY, np.c_[np.arange(len(source)), source][source >= 0])
        add(LOOK_ALIKE, self.near_copies)
        add(NEIGHBOUR, self.neighbours)
        add(LOOK_ALIKE, self.unless_apart(self._crowded_out(free, others)))
        return found

    def _crowded_out(self, rows: Array, others: Array) -> Array:
        """An image with many near-copies knows only the nearest, so those are sought again across the divide."""
        crowded = np.bincount(self.look_alikes.ravel(), minlength=len(rows)) >= CANDIDATES
        own, rest = np.flatnonzero(crowded & rows), np.flatnonzero(crowded & others)
        if not (self._search and len(own) and len(rest)):
            return NO_PAIRS
        pairs = find_copies(
            [self.items[n].image for n in own], [self.items[n].image for n in rest], self._limit, align=False
        )
        return np.c_[own[pairs[:, 0]], rest[pairs[:, 1]]]

    @cached_property
    def _limit(self) -> float:
        return copy_limit([item.image for item in self.items])

    @cached_property
    def _stated(self) -> list[Array]:
        """For each usual column, and the date in the path, a number per row; 0 where none is given."""
        names = {*usual_columns(self.items), *self._columns}
        columns = [[folded(item.metadata.get(name, "")) for item in self.items] for name in names]
        return [numbered(["", *cells])[1:] for cells in (*columns, [day_in(i.file) for i in self.items]) if any(cells)]
