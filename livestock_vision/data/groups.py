"""Which images belong together, and so must stay on one side of a split."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.kin import Kin, connected, numbered, pairs_by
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
    """Set each item's group. Also returns what the groups are. With all its cells empty, an item has none."""
    columns = [column_name(name) for name in names]
    by = " + ".join(columns)
    values = zip(*(_values(dataset, column) for column in columns), strict=True)
    groups = ["/".join(cell or _UNKNOWN for cell in cells) * any(cells) for cells in values]
    items = [replace(item, group=group) for item, group in zip(dataset.items, groups, strict=True)]
    blank = groups.count("")
    notes = [
        f"Found no {by} for {count(blank, 'image')}, which may flatter the scores; add it to metadata.csv."
    ] * bool(blank)
    return dataset.with_items(items, *notes), by


def _values(dataset: Dataset, column: str) -> list[str]:
    known = {name for item in dataset.items for name in item.metadata}
    if column in known:
        spelling: dict[str, str] = {}
        cells = (item.metadata.get(column, "") for item in dataset.items)
        return [spelling.setdefault(folded(cell), cell) for cell in cells]
    if column == "file":
        return [item.file for item in dataset.items]
    if column == "folder":
        return [home_of(item.file, dataset.root) or "." for item in dataset.items]
    choices = suggest(column, {*known, "file", "folder"})
    raise InputError(f"data.group_by: {dataset.root} has no metadata.csv column {column!r}. {choices}")


def joined_groups(items: Sequence[Item], kin: Kin, parts: Sequence[Hashable]) -> list[str]:
    """A group for each item: its stated one, or else its file, joined with others by ties within its split.

    What would take over a third of a part (a class, say) is left in pieces, or a fixed camera's frames would be one.
    """
    sides, rows = numbered(item.split for item in items), len(items)
    names = [item.group or item.file for item in items]
    total = np.bincount(part := numbered(parts))[part]
    sure = [pairs_by(numbered(zip(keys, sides.tolist(), strict=True))) for keys in (names, kin.sources.tolist())]
    unstated = np.array([not item.group for item in items])
    recordings = filter(len, (found.part(unstated[found.rows]) for found in kin.recordings))
    chains = [chain for found in recordings for chain in _chains(found, total[found.rows[0]], sides)]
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
            cuts = np.linspace(0, len(run), 2 if whole else -(-len(run) // longest) + 1)[1:-1].astype(int)
            # Never between copies of one frame.
            for piece in np.split(run.rows, np.searchsorted(run.positions, run.positions[cuts])):
                yield np.c_[piece[:-1], piece[1:]]


def in_blocks(groups: Sequence[Sequence[Item]]) -> Array:
    """A block for each group, of about equal sizes. Files that follow one another often show one animal."""
    if len(groups) <= _MOST_BLOCKS:
        return np.arange(len(groups))
    sizes = np.array([len(group) for group in groups])
    return numbered((_MOST_BLOCKS * (sizes.cumsum() - sizes / 2) // sizes.sum()).tolist())
