"""Which images belong together, and so must stay on one side of a split."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.kin import USUAL_COLUMNS, Kin, connected, numbered, pairs_by
from livestock_vision.data.layout import home_of
from livestock_vision.data.recordings import Recording
from livestock_vision.errors import InputError, count, suggest
from livestock_vision.files import folded
from livestock_vision.formats.tables import column_name
from livestock_vision.structures import Array

_MOST_BLOCKS = 20
_PIECES, _SHORTEST_PIECE = 40, 10
_UNKNOWN = "unknown"


def group_by_columns(dataset: Dataset, names: Sequence[str]) -> tuple[Dataset, str]:
    """Set each item's group. Also returns what the groups are."""
    columns = [column_name(name) for name in names]
    by = " + ".join(columns)
    values = zip(*(_values(dataset, column) for column in columns), strict=True)
    items = [replace(item, group="/".join(value)) for item, value in zip(dataset.items, values, strict=True)]
    blank = sum(_UNKNOWN in item.group.split("/") for item in items)
    notes = [f"Grouped {count(blank, 'image')} with no {by} as {_UNKNOWN!r}."] if blank else []
    return dataset.with_items(items, *notes), by


def default_column(items: Sequence[Item], columns: Sequence[str] = USUAL_COLUMNS) -> list[str]:
    """The first usual column with enough values for three splits, or else with any two.

    Where no animals are named, a supplied split by day is as good as one by pen.
    """

    def is_parted(column: str) -> bool:
        sides = {(folded(item.metadata.get(column, "")), item.split) for item in items if item.metadata.get(column)}
        return len(sides) > len({value for value, _ in sides})

    for fewest in (3, 2):
        found = [c for c in columns if len({folded(item.metadata.get(c, "")) for item in items} - {""}) >= fewest]
        if found:
            return found[:1] if found[0] in USUAL_COLUMNS[:2] else [min(found, key=is_parted)]
    return []


def _values(dataset: Dataset, column: str) -> list[str]:
    known = {name for item in dataset.items for name in item.metadata}
    if column in known:
        spelling: dict[str, str] = {}
        cells = (item.metadata.get(column) or _UNKNOWN for item in dataset.items)
        return [spelling.setdefault(folded(cell), cell) for cell in cells]
    if column == "file":
        return [item.file for item in dataset.items]
    if column == "folder":
        return [home_of(item.file, dataset.root) or "." for item in dataset.items]
    choices = suggest(column, {*known, "file", "folder"})
    raise InputError(f"data.group_by: {dataset.root} has no metadata.csv column {column!r}. {choices}")


def joined_groups(items: Sequence[Item], kin: Kin, stated: bool, parts: Sequence[Hashable]) -> list[str]:
    """A group for each item: its `stated` one, or else its file, joined with others by ties within its split.

    What would take over a third of a part (a class, say) is left in pieces, or a fixed camera's frames would be one.
    """
    sides, rows = numbered(item.split for item in items), len(items)
    names = [item.group if stated else item.file for item in items]
    total = np.bincount(part := numbered(parts))[part]
    sure = [pairs_by(numbered(zip(keys, sides.tolist(), strict=True))) for keys in (names, kin.sources.tolist())]
    chains = [] if stated else [c for found in kin.recordings for c in _chains(found, total[found.rows[0]], sides)]
    firm = np.vstack([*sure, *map(kin.unless_apart, chains)])
    loose = kin.near_copies[sides[kin.near_copies[:, 0]] == sides[kin.near_copies[:, 1]]]
    whole, piece = connected(rows, np.vstack([firm, loose])), connected(rows, firm)
    too_large = np.isin(whole, whole[np.bincount(whole)[whole] > total // 3])
    piece = _joined_up_to(
        np.minimum(total // 3, np.maximum(total // _PIECES, _SHORTEST_PIECE)), piece, loose[too_large[loose[:, 0]]]
    )
    first_name: dict[int, str] = {}
    groups = np.where(too_large, rows + piece, whole).tolist()
    return [first_name.setdefault(group, name) for group, name in zip(groups, names, strict=True)]


def _joined_up_to(most: Array, group: Array, pairs: Array) -> Array:
    """Join each pair's groups in turn, unless that makes one larger than its rows' `most`."""
    size, leader = np.bincount(group).tolist(), list(range(group.max() + 1))

    def find(number: int) -> int:
        while leader[number] != number:
            number = leader[number]
        return number

    for pair, limit in zip(group[pairs].tolist(), most[pairs].min(axis=1).tolist(), strict=True):
        small, large = sorted(map(find, pair), key=size.__getitem__)
        if small != large and size[small] + size[large] <= limit:
            leader[small] = large
            size[large] += size[small]
    return np.array(list(map(find, group.tolist())))


def _chains(recording: Recording, total: int, sides: Array) -> Iterator[Array]:
    """Pairs that hold a recording together: whole if it is short enough, or else each run, or else in pieces."""
    longest = min(max(len(recording) // _PIECES, _SHORTEST_PIECE), total // 6 + 1)
    for side in np.unique(sides[recording.rows]):
        own = recording.part(sides[recording.rows] == side)
        for run in [own] if len(recording) <= total // 3 else own.runs():
            whole = len(recording) <= total // 3 or len(run) <= total // _MOST_BLOCKS
            for piece in np.array_split(run.rows, 1 if whole else -(-len(run) // longest)):
                yield np.c_[piece[:-1], piece[1:]]


def in_blocks(groups: Sequence[Sequence[Item]]) -> Array:
    """A block for each group, of about equal sizes. Files that follow one another often show one animal."""
    if len(groups) <= _MOST_BLOCKS:
        return np.arange(len(groups))
    sizes = np.array([len(group) for group in groups])
    return numbered((_MOST_BLOCKS * (sizes.cumsum() - sizes / 2) // sizes.sum()).tolist())
