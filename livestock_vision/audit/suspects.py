"""The labels that a trained model most disagrees with."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from livestock_vision.data.dataset import Item
from livestock_vision.metrics.matching import MATCH_IOU
from livestock_vision.structures import Boxes, Category, Classes, Labels, Poses

Doubts = Iterator[tuple[float, str]]
"""Each from 0 to 1, with its reason."""
_LEAST_DOUBT = 0.2
_ELSEWHERE = 0.2
_UNSEEN = 0.5
_FAR_OFF = 0.25
"""A point this share of the animal's length from its label is wholly in doubt."""


@dataclass(frozen=True)
class Suspect:
    item: Item
    doubt: float
    reason: str
    found: Labels
    classes: Classes


def suspect_in(item: Item, found: Labels, classes: Classes, threshold: float) -> Suspect | None:
    """An image is in as much doubt as its worst label."""
    doubt, reason = max(_doubts(item.labels, found, classes), default=(0, ""))
    least = _LEAST_DOUBT if isinstance(found, Category) else np.clip(threshold, _LEAST_DOUBT, _UNSEEN * 0.9)
    return Suspect(item, float(doubt), reason, found.above(min(threshold, doubt)), classes) if doubt >= least else None


@singledispatch
def _doubts(truth: object, found: Any, classes: Classes) -> Doubts:
    raise TypeError(f"cannot judge {type(truth).__name__}")


@_doubts.register
def _of_category(truth: Category, found: Any, classes: Classes) -> Doubts:
    if truth.best >= 0 and found.best != truth.best:
        lead = found.confidence - found.scores[truth.best]
        yield (
            _LEAST_DOUBT + (1 - _LEAST_DOUBT) * lead,
            f"labelled {truth.name(classes)}, but looks like {classes.names[found.best]}",
        )


@_doubts.register
def _of_boxes(truth: Boxes, found: Any, classes: Classes) -> Doubts:
    """A model's silence is weaker evidence than its confidence, so a box that it does not see counts half."""
    overlap, same = found.iou(truth), np.equal.outer(found.classes, truth.classes)
    support = (found.scores[:, None] * (same & (overlap >= MATCH_IOU))).max(axis=0, initial=0)
    for row in np.flatnonzero(~(same & (overlap >= MATCH_IOU)).any(axis=1) & (found.scores >= _LEAST_DOUBT)):
        name, own = classes.names[found.classes[row]], overlap[row] * same[row]
        if overlap[row].max(initial=0) >= MATCH_IOU:
            label = overlap[row].argmax()
            yield (
                found.scores[row] - support[label],
                f"labelled {classes.names[truth.classes[label]]}, but looks like {name}",
            )
        elif own.max(initial=0) >= _ELSEWHERE:
            yield found.scores[row] - support[own.argmax()], f"the box of {name} may be out of place"
        else:
            yield found.scores[row], f"{name} may be missing from the labels"
    for label in np.flatnonzero(~truth.crowd):
        yield (
            (1 - support[label]) ** 4 * _UNSEEN,
            f"no {classes.names[truth.classes[label]]} is seen where one is labelled",
        )


@_doubts.register
def _of_poses(truth: Poses, found: Any, classes: Classes) -> Doubts:
    assert classes.skeleton
    overlap = Boxes.of(found.xyxy).iou(Boxes.of(truth.xyxy, crowd=truth.crowd))
    for row in np.flatnonzero(overlap.max(axis=1, initial=0) < _ELSEWHERE / 2):
        yield found.scores[row], "an animal may be missing from the labels"
    for label in np.flatnonzero(truth.labelled.any(axis=1) & (truth.lengths > 0)) if len(found) else ():
        apart = np.nan_to_num(np.linalg.norm(found.xy - truth.xy[label], axis=2)) / truth.lengths[label]
        row = apart.mean(axis=1).argmin()
        doubts = (apart[row] / _FAR_OFF).clip(max=1) * np.nan_to_num(found.confidence[row])
        yield doubts.max(), f"{classes.skeleton.names[doubts.argmax()]} may be out of place"
