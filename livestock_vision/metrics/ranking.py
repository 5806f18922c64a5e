"""COCO's average precision for many weightings of the images at once, which resampling needs and no library gives."""

from collections.abc import Iterable, Sequence

import numpy as np

from livestock_vision.metrics.matching import IGNORED, match_by
from livestock_vision.metrics.scorer import ratios
from livestock_vision.structures import Array
from livestock_vision.structures.base import Instances

OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
_CELLS = 2_000_000


class Ranking:
    """Every detection, best first, with what it matched at each of `OVERLAPS`.

    Per image, `overlaps` has a row for each detection and a column for each truth, and `crowds` marks the truths
    that count neither for nor against.
    """

    def __init__(
        self,
        truths: Sequence[Instances],
        found: Sequence[Instances],
        overlaps: Iterable[Array],
        crowds: Sequence[Array],
    ) -> None:
        pairs = [
            np.array([match_by(overlap, own.scores, crowd, least) for least in OVERLAPS])
            for overlap, own, crowd in zip(overlaps, found, crowds, strict=True)
        ]
        order = np.argsort(-np.concatenate([own.scores for own in found]), kind="stable")
        self._pairs = np.hstack(pairs)[:, order]
        self._images = np.repeat(np.arange(len(found)), list(map(len, found)))[order]
        self._classes = np.concatenate([own.classes for own in found])[order]
        counted = [truth.classes[~crowd] for truth, crowd in zip(truths, crowds, strict=True)]
        kinds = 1 + max(own.max(initial=0) for own in counted)
        self._labelled = np.array([np.bincount(own, minlength=kinds) for own in counted])

    def average_precision(self, weights: Array) -> Array:
        """Rows of `weights` x `OVERLAPS`: the mean over the classes that a row has, or NaN where it has none."""
        labelled = weights @ self._labelled
        total = np.zeros((len(weights), len(OVERLAPS)))
        for index in np.flatnonzero(labelled.any(axis=0)):
            own = np.flatnonzero(self._classes == index)
            own = own[: np.flatnonzero((self._pairs[:, own] >= 0).any(axis=0)).max(initial=-1) + 1]
            for rows in np.array_split(np.arange(len(weights)), 1 + len(weights) * len(own) // _CELLS):
                total[rows] += _areas(weights[rows][:, self._images[own]], self._pairs[:, own], labelled[rows, index])
        return ratios(total, np.c_[(labelled > 0).sum(axis=1)])


def _areas(weights: Array, pairs: Array, labelled: Array) -> Array:
    """One class's precision, averaged over `RECALLS`. `weights` has a column for each detection."""
    areas, made = [], weights.cumsum(axis=1)
    for matched in pairs:
        hit, ignored = matched >= 0, matched == IGNORED
        hits = weights[:, hit].cumsum(axis=1)
        passed_over = np.c_[np.zeros(len(weights)), weights[:, ignored].cumsum(axis=1)][:, ignored.cumsum()[hit]]
        precision = hits / (made[:, hit] - passed_over).clip(1)
        best_ahead = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        reached = np.searchsorted(RECALLS, hits / np.c_[labelled].clip(1), side="right")
        areas.append((best_ahead * np.diff(reached, prepend=0)).sum(axis=1) / len(RECALLS))
    return np.transpose(areas)
