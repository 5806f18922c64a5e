"""An audit's findings about images that repeat one another: copies, contradictions and leaks."""

from collections.abc import Iterator, Sequence

import numpy as np

from livestock_vision.audit.findings import Case, Finding
from livestock_vision.data.copies import RECOMPRESSION
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.kin import Kin, connected, numbered, pairs_by
from livestock_vision.data.leaks import Leaks, causes
from livestock_vision.errors import count, listed
from livestock_vision.media.frames import thumbnails
from livestock_vision.media.likeness import square_difference
from livestock_vision.metrics.matching import MATCH_IOU
from livestock_vision.structures import Array, Boxes, Category, Classes, Poses

_SAME_POINT = 0.2


def copies(kin: Kin) -> Iterator[Finding]:
    files = numbered(item.file for item in kin.items)
    identical = _across(files, pairs_by(numbered(item.image.digest for item in kin.items)))
    exported = _across(files, pairs_by(kin.sources))
    same = connected(len(files), identical)
    alike = _across(same, _across(files, np.vstack([exported, kin.near_copies])))
    for kind, what, advice, pairs in (
        ("duplicates", "identical files", "Keep one of each, or they count more than once.", identical),
        ("near_copies", "copies or near-copies", "They teach little, and fit keeps them on one side.", alike),
    ):
        if sets := [Case.of([kin.items[row] for row in rows]) for rows in _sets(len(files), pairs)]:
            images = sum(len(case.files) for case in sets)
            yield Finding(kind, "warning", f"{images} images are {what}, in {count(len(sets), 'set')}", advice, sets)


def contradictions(kin: Kin, classes: Classes) -> Iterator[Finding]:
    """Only identical files must agree on where things are, as a copy may be flipped."""
    sure: list[Case] = []
    doubtful: list[Case] = []
    for pair in kin.look_alikes.tolist() if len(classes) else ():
        first, second = (kin.items[row] for row in pair)
        identical = first.image.digest == second.image.digest
        if sorted(first.labels.classes) != sorted(second.labels.classes):
            case = Case.of([first, second], " against ".join(_contents(item, classes) for item in (first, second)))
            if identical or (isinstance(first.labels, Category) and _one_picture(first, second)):
                sure.append(case)
            elif len(kin.unless_apart(np.array([pair]))):
                doubtful.append(case)
        elif identical and not _same_places(first, second):
            sure.append(Case.of([first, second], "labelled in different places"))
    advice = "Decide which labels are right, and correct or remove the others."
    if sure:
        yield Finding(
            "conflicts", "fault", f"{count(len(sure), 'pair')} of duplicates with different labels", advice, sure
        )
    if doubtful:
        message = f"{count(len(doubtful), 'pair')} of near-copies with different labels"
        yield Finding("near_conflicts", "warning", message, advice, doubtful)


def leaks_in(dataset: Dataset, leaks: Leaks) -> Iterator[Finding]:
    splits = np.array([item.split for item in dataset.items], object)
    for found, where in (
        (leaks.flattered(splits), "held out are {} from train"),
        (leaks.between(splits == "test", splits == "val"), "in test are {} from val"),
    ):
        if found:
            yield Finding(
                "leaks",
                "fault",
                "the supplied split leaks: "
                + where.format(causes({kind: len(pairs) for kind, pairs in found.items()})),
                "Scores on it flatter any model. fit repairs it unless data.split=supplied; for other tools, "
                "take the splits.csv that fit writes.",
                [
                    Case.of([dataset.items[row] for row in pair], kind)
                    for kind, pairs in found.items()
                    for pair in pairs
                ],
            )


def _across(keys: Array, pairs: Array) -> Array:
    return pairs[keys[pairs[:, 0]] != keys[pairs[:, 1]]]


def _sets(rows: int, pairs: Array) -> Sequence[list[int]]:
    """The largest first."""
    sets: dict[int, list[int]] = {}
    joined = connected(rows, pairs)
    for row in np.unique(pairs).tolist():
        sets.setdefault(joined[row], []).append(row)
    return sorted(sets.values(), key=len, reverse=True)


def _contents(item: Item, classes: Classes) -> str:
    if isinstance(item.labels, Category):
        return item.labels.name(classes)
    kinds, numbers = np.unique(item.labels.classes, return_counts=True)
    return listed([f"{number} {classes.names[kind]}" for kind, number in zip(kinds, numbers, strict=True)]) or "nothing"


def _one_picture(first: Item, second: Item) -> bool:
    return bool(square_difference(thumbnails([first.image]), thumbnails([second.image]))[0, 0] <= RECOMPRESSION)


def _same_places(first: Item, second: Item) -> bool:
    """Two people never draw quite the same, so this is loose."""
    own, other = first.labels, second.labels
    if isinstance(own, Boxes) and isinstance(other, Boxes):
        near = own.iou(other) >= MATCH_IOU
    elif isinstance(own, Poses) and isinstance(other, Poses):
        apart = np.nan_to_num(np.linalg.norm(own.xy[:, None] - other.xy, axis=3)).max(axis=2, initial=0)
        near = apart <= _SAME_POINT * np.c_[own.lengths]
    else:
        return True
    near &= np.equal.outer(own.classes, other.classes)
    return bool(near.any(axis=0).all() and near.any(axis=1).all())
