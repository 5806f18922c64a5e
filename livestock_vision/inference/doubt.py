"""How unsure a model is of a frame, and which of its answers are worth correcting."""

from dataclasses import replace
from functools import singledispatch

import numpy as np

from livestock_vision.structures import Array, Boxes, Category, Identity, Labels, Poses

_WORST = 5
"""How many of a frame's animals count, so that a crowd of faint ones does not outweigh all else."""
_SURE_POINT = 0.2


@singledispatch
def doubt(found: object, threshold: float) -> float:
    """From 0 to 1, given all that was found, however unsure, and the confidence that an answer needs."""
    raise TypeError(f"cannot judge {type(found).__name__}")


@doubt.register
def _of_boxes(found: Boxes, threshold: float) -> float:
    return _of_worst(_borderline(found.scores, threshold))


@doubt.register
def _of_poses(found: Poses, threshold: float) -> float:
    """An animal may be borderline, or be there for sure and have unclear points."""
    unclear = (found.scores >= threshold) * (1 - found.confidence.mean(axis=1))
    return _of_worst((_borderline(found.scores, threshold) + unclear) / 2)


@doubt.register
def _of_category(found: Category, threshold: float) -> float:
    return 1 - _lead(found.scores)


@doubt.register
def _of_identity(found: Identity, threshold: float) -> float:
    """It may be either of two animals, or lie between the nearest and a stranger."""
    return 1 - min(_lead(found.scores), abs(found.confidence - threshold))


def _borderline(scores: Array, threshold: float) -> Array:
    """1 at the threshold, falling to 0 at scores of 0 and 1."""
    return np.interp(scores, (0, threshold, 1), (0, 1, 0))


def _of_worst(doubts: Array) -> float:
    return float(np.sort(doubts)[-_WORST:].sum() / _WORST)


def _lead(scores: Array) -> float:
    second, first = np.sort(np.append(scores, 0))[-2:]
    return float(first - second)


@singledispatch
def pre_labels(found: Labels, threshold: float) -> Labels:
    return found.above(threshold)


@pre_labels.register
def _clear_points(found: Poses, threshold: float) -> Labels:
    """An unclear point is most often hidden, and is left unlabelled. The box is still that of all the points."""
    poses = found.above(threshold)
    clear = poses.confidence >= _SURE_POINT
    return replace(poses, points=np.where(clear[..., None], poses.points, np.nan))[clear.sum(axis=1) > 0]
