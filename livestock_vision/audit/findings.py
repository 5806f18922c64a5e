"""What an audit finds in files and labels, each with what to do about it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.folder import DatasetFolder
from livestock_vision.errors import count, listed
from livestock_vision.structures import Boxes
from livestock_vision.structures.base import Instances

_IMBALANCE = 10
_MOSTLY_EMPTY = 1 / 3
_TINY_PIXELS, _TINY_SHARE = 4, 1 / 200


@dataclass(frozen=True)
class Case:
    """One file at fault, or several that are at fault together."""

    files: Sequence[str]
    detail: str = ""
    items: Sequence[Item] = ()
    """What can be shown of it."""

    @classmethod
    def of(cls, items: Sequence[Item], detail: str = "") -> "Case":
        return cls([item.name for item in items], detail, items)

    def __str__(self) -> str:
        return ": ".join(filter(None, [listed(self.files, most=3), self.detail]))


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Literal["fault", "warning"]
    """A fault would spoil a result."""
    message: str
    advice: str
    cases: Sequence[Case] = ()

    @property
    def title(self) -> str:
        return f"{self.severity.capitalize()}: {self.message}"


def reading_faults(folder: DatasetFolder) -> list[Finding]:
    unreadable = set(map(str, folder.unreadable))
    images: list[Case] = []
    labels: list[Case] = []
    for fault in folder.faults:
        place = fault.place.removeprefix(f"{folder.root}{os.sep}").replace(os.sep, "/")
        (images if fault.place in unreadable else labels).append(Case([place], fault.cause))
    found = [
        Finding(
            "unreadable",
            "fault",
            f"{count(len(images), 'file')} cannot be read",
            "Copy them again from the source, or remove them with their labels. fit refuses them.",
            images,
        ),
        Finding(
            "broken_labels",
            "fault",
            f"{count(len(labels), 'error')} in the labels",
            "Correct them; fit refuses them.",
            labels,
        ),
    ]
    return [finding for finding in found if finding.cases]


def label_warnings(dataset: Dataset) -> Iterator[Finding]:
    names, counts = dataset.classes.names, dataset.class_counts()
    if rare := np.flatnonzero((counts > 0) & (counts * _IMBALANCE < counts.max(initial=0))).tolist():
        yield Finding(
            "imbalance",
            "warning",
            f"{names[counts.argmax()]} has over {_IMBALANCE} times the labels of {listed([names[i] for i in rare], 5)}",
            "Label more of the rare classes, or merge them with data.classes; their scores rest on few examples.",
            [Case.of([item for item in dataset.items if i in item.labels.classes], names[i]) for i in rare],
        )
    empty = [item for item in dataset.items if isinstance(item.labels, Instances) and not len(item.labels)]
    if _MOSTLY_EMPTY * len(dataset) < len(empty) < len(dataset):
        yield Finding(
            "empty",
            "warning",
            f"{len(empty)} of the {len(dataset)} images are labelled as showing nothing",
            "Look at them: an animal that is not labelled is learnt as background. check --model RUN ranks them.",
            [Case.of([item]) for item in empty],
        )
    if tiny := [Case.of([item], f"{side:.1f} pixels") for item in dataset.items if (side := _tiny_side(item))]:
        yield Finding(
            "tiny_boxes",
            "warning",
            f"{count(len(tiny), 'image')} with a box too thin to learn",
            "Delete those that are slips of the mouse. If they are meant, raise data.image_size.",
            tiny,
        )
    if blank := [Case.of([item]) for item in dataset.items if not any(item.image.thumbnail)]:
        yield Finding("blank", "warning", f"{count(len(blank), 'image')} of one flat colour", "Remove them.", blank)


def _tiny_side(item: Item) -> float:
    """The shortest side of any box, if it is too short."""
    if not isinstance(item.labels, Boxes) or not len(item.labels):
        return 0
    side = float(item.labels.sizes.min())
    return side if side < max(_TINY_PIXELS, _TINY_SHARE * max(item.image.size)) else 0
