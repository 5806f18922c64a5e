"""Which images belong together, and so must stay on one side of a split."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from livestock_vision.data.dataset import Dataset, Item, items_by
from livestock_vision.data.layout import set_name
from livestock_vision.errors import InputError, count, suggest
from livestock_vision.files import folded
from livestock_vision.formats.tables import column_name
from livestock_vision.media.frames import thumbnails

USUAL_COLUMNS = ("group", "animal", "pen", "day")
_MOST_BLOCKS = 20
_SMALLEST_BLOCK = 5
_UNKNOWN = "unknown"


def group_items(dataset: Dataset, group_by: Sequence[str]) -> tuple[Dataset, str | None]:
    """Set each item's group. Also returns what the groups are, or None where they are only blocks of files."""
    columns = [column_name(name) for name in group_by] or default_column(dataset.items)
    if not columns:
        return dataset.with_items(in_blocks(dataset.items, lambda item: item.split)), None
    by = " + ".join(columns)
    values = zip(*(_values(dataset, column) for column in columns), strict=True)
    items = [replace(item, group="/".join(value)) for item, value in zip(dataset.items, values, strict=True)]
    blank = sum(_UNKNOWN in item.group.split("/") for item in items)
    notes = [f"Grouped {count(blank, 'image')} with no {by} as {_UNKNOWN!r}."] if blank else []
    return dataset.with_items(items, *notes), by


def join_copies(items: Sequence[Item]) -> list[Item]:
    """Merge groups that hold identical files."""
    groups = DisjointSet(item.group for item in items)
    first: dict[bytes, str] = {}
    for item in items:
        groups.merge(first.setdefault(item.image.digest, item.group), item.group)
    return [replace(item, group=groups[item.group]) for item in items]


def default_column(items: Sequence[Item], columns: Sequence[str] = USUAL_COLUMNS) -> list[str]:
    """The first usual column with enough values for three splits, or else with any two."""
    for fewest in (3, 2):
        for column in columns:
            if len({folded(item.metadata.get(column, "")) for item in items} - {""}) >= fewest:
                return [column]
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
        return [set_name((dataset.root / item.file).parent, dataset.root) or "." for item in dataset.items]
    choices = suggest(column, {*known, "file", "folder"})
    raise InputError(f"data.group_by: {dataset.root} has no metadata.csv column {column!r}. {choices}")


def in_blocks(items: Sequence[Item], part_of: Callable[[Item], Hashable]) -> list[Item]:
    """Runs of consecutive files within each part, since neighbours by name are usually neighbours in time."""
    block: dict[str, str] = {}
    runs = (run for part in items_by(part_of, items).values() for run in _runs(part))
    for number, run in enumerate(runs, start=1):
        block |= dict.fromkeys((item.file for item in run), f"block-{number:02}")
    return [replace(item, group=block[item.file]) for item in items]


def _runs(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Cut into runs of about equal length, each cut moved to where the picture changes most."""
    total = len(items)
    runs = min(_MOST_BLOCKS, max(total // _SMALLEST_BLOCK, min(total, 3)))
    small = thumbnails([item.image for item in items])
    change = np.array([cv2.norm(*pair, cv2.NORM_L1) for pair in pairwise(small)])
    edges = np.linspace(0, total, runs + 1)
    windows = np.ceil((edges[:-1] + edges[1:]) / 2).astype(int)
    cuts = [low + int(change[low - 1 : high - 1].argmax()) for low, high in pairwise(windows)]
    # A cut between near-copies is dropped, unless that would leave most of the images in one run.
    if len(cuts) > 2:
        scene_change = sorted(change[cut - 1] for cut in cuts)[-2]
        real = [cut for cut in cuts if change[cut - 1] >= scene_change / 10]
        cuts = real if np.diff([0, *real, total]).max() <= total / 2 else cuts
    return (items[start:stop] for start, stop in pairwise([0, *cuts, total]))
