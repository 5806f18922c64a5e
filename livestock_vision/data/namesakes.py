"""Copies that their names give away, however heavily they were edited."""

import numpy as np

from livestock_vision.data.copies import NO_PAIRS
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.layout import home_of
from livestock_vision.data.names import source_of
from livestock_vision.media.frames import thumbnails
from livestock_vision.media.likeness import best_turn
from livestock_vision.structures import Array

_MOST_COPIES = 50
_FEWEST_TO_JUDGE, _JUDGED = 8, 200
_ALIKE_RANK = 0.65


def named_copies(dataset: Dataset) -> Array:
    """Pairs of rows, such as `cow.jpg` and `cow_flipped.jpg`, or Roboflow's exports of one name."""
    families: dict[tuple[str, str], dict[str, list[int]]] = {}
    named = [source_of(item.file) for item in dataset.items]
    edited = {source for source, is_copy in named if is_copy}
    for row, (item, (source, _)) in enumerate(zip(dataset.items, named, strict=True)):
        if source in edited and not item.sampled:
            folders = families.setdefault((home_of(item.file, dataset.root), source), {})
            folders.setdefault(item.file.rpartition("/")[0], []).append(row)
    within: list[tuple[int, int]] = []
    across: list[tuple[int, int]] = []
    for folders in families.values():
        # `cam_crop_0001` to `cam_crop_9999` are a series, not copies of `cam`.
        if sum(map(len, folders.values())) <= min(_MOST_COPIES, max(len(dataset) // 3, 2)):
            within += [(rows[0], row) for rows in folders.values() for row in rows[1:]]
            # Where train and val are each numbered from the start, two originals share a name.
            if sum(not named[row][1] for rows in folders.values() for row in rows) <= 1:
                first, *rest = (rows[0] for rows in folders.values())
                across += [(first, row) for row in rest]
    return np.vstack([NO_PAIRS, *(pairs for pairs in map(np.array, (within, across)) if _mostly_alike(dataset, pairs))])


def _mostly_alike(dataset: Dataset, pairs: Array) -> bool:
    """Frames of several videos may all be numbered from 0. Then namesakes are no more alike than any two images."""
    if len(pairs) < _FEWEST_TO_JUDGE:
        return len(pairs) > 0
    rng = np.random.default_rng(0)

    def fits(chosen: Array) -> Array:
        return best_turn(*(thumbnails([dataset.items[row].image for row in side]) for side in chosen.T))[:, 0]

    chance = np.sort(fits(rng.integers(len(dataset), size=(_JUDGED, 2))))
    return bool(np.searchsorted(chance, fits(rng.permutation(pairs)[:_JUDGED])).mean() >= _ALIKE_RANK * _JUDGED)
