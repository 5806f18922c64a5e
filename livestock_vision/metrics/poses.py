"""Scores for poses, end to end: no true box is given, and the points of an animal that is missed count as wrong."""

from functools import cached_property
from typing import Any

import numpy as np

from livestock_vision.data.skeletons import skeleton_of
from livestock_vision.metrics.matching import FALSE, best_f1_threshold, match_by
from livestock_vision.metrics.oks import OKS_SIGMA, oks_precision, similarity
from livestock_vision.metrics.ranking import Ranking
from livestock_vision.metrics.scorer import Scorer, Scores, precision_and_recall, precisions_and_recalls, ratio, ratios
from livestock_vision.structures import Array, Poses

PCK_SHARE = 0.05
PEAK_THRESHOLDS = tuple(tenth / 10 for tenth in range(1, 10))
MATCHINGS = ("euclidean", "vector")


class PoseScorer(Scorer):
    """An animal is found when its points lie, on average, within half its length of the labels."""

    headline = "oks_ap"
    comparable = ("oks_ap", "pck", "precision", "recall")

    def scores(self) -> Scores:
        precision = oks_precision(self.truths, self._areas, self.predictions, len(self.dataset.classes))
        counted = self._counted(np.ones(len(self._classes), bool), len(self._false))
        return {"oks_ap": precision, **{name: counted[name] for name in ("pck", "pixel_error", "precision", "recall")}}

    def weighted(self, weights: Array) -> dict[str, Array]:
        frames = self._of_animals([np.full(len(true), frame) for frame, true in enumerate(self.truths)])
        each = [~np.isnan(self._errors), self._errors <= self._radii, np.nan_to_num(self._errors), np.c_[~self._missed]]
        animals = weights[:, frames]
        labelled, right, error, hits = (animals @ values.sum(axis=1) for values in each)
        return {
            "pck": ratios(right, labelled),
            "oks_ap": self._ranking.average_precision(weights).mean(axis=1),
            "pixel_error": ratios(error, labelled),
            **precisions_and_recalls(animals.sum(axis=1), hits, weights @ list(map(len, self._false_by_frame))),
        }

    def per_class(self) -> dict[str, dict[str, float | int | None]]:
        false = [found.classes for found in self._false_by_frame]
        return {
            name: self._counted(self._classes == index, int((np.concatenate(false) == index).sum()))
            for index, name in enumerate(self.dataset.classes.names)
        }

    def details(self) -> dict[str, Any]:
        errors = self._errors[~np.isnan(self._errors)]
        return {
            "oks_sigma": OKS_SIGMA,
            "median_pixel_error": float(np.median(errors)) if len(errors) else None,
            "per_point": self.per_point(),
            "peak_thresholds": {matching: self.by_peak_threshold(matching) for matching in MATCHINGS},
        }

    def per_point(self) -> dict[str, Scores]:
        return {
            name: {"labelled": int((~np.isnan(self._errors[:, point])).sum()), **self._accuracy(np.s_[:, point])}
            for point, name in enumerate(skeleton_of(self.dataset).names)
        }

    def by_peak_threshold(self, matching: str) -> dict[str, Scores]:
        """DurocMien's table. A peak that reaches the threshold is a detection, which is right within the PCK radius.

        Under vector matching the peak's offset from its detected parent is judged, and not its place.
        """
        parents = np.array(skeleton_of(self.dataset).parents)
        offsets, confidence = self._answers[..., :2] - self._labels, self._answers[..., 2]
        labelled = ~np.isnan(self._labels[..., 0])
        relative = (matching == "vector") & (parents >= 0) & labelled[:, parents]
        near = np.linalg.norm(offsets - np.where(relative[..., None], offsets[:, parents], 0), axis=2) <= self._radii
        table = {}
        for threshold in PEAK_THRESHOLDS:
            detected = confidence >= threshold
            right = (detected & near & (detected[:, parents] | ~relative)).sum()
            made, true = (detected & labelled).sum() + (self._false[..., 2] >= threshold).sum(), labelled.sum()
            table[f"{threshold:.1f}"] = {
                "precision": ratio(right, made),
                "recall": ratio(right, true),
                "f1": ratio(2 * right, made + true),
            }
        return table

    def best_threshold(self) -> float:
        scores, pairs = np.concatenate([found.scores for found in self.predictions]), np.concatenate(self._pairs)
        order = np.argsort(-scores, kind="stable")
        order = order[pairs[order] >= FALSE]
        return best_f1_threshold(scores[order], pairs[order] >= 0, len(self._classes))

    def by_frame(self) -> Array:
        """Per frame: the mean error of its labelled points in pixels, and its missed and false animals."""
        ends = np.cumsum([true.labelled.any(axis=1).sum() for true in self.truths])[:-1]
        parts = zip(np.split(self._errors, ends), np.split(self._missed, ends), self._false_by_frame, strict=True)
        return np.array(
            [(np.nanmean(each) if len(each) else 0, missed.sum(), len(false)) for each, missed, false in parts]
        )

    def _counted(self, animals: Array, false: int) -> Scores:
        true, hits = int(animals.sum()), int((animals & ~self._missed).sum())
        return {
            **{"labelled": true, "found": hits, "missed": true - hits, "false": false},
            **precision_and_recall(true, hits, false),
            **self._accuracy(animals),
        }

    def _accuracy(self, part: Any) -> Scores:
        errors, right = self._errors[part], (self._errors <= self._radii)[part]
        labelled = (~np.isnan(errors)).sum()
        return {"pck": ratio(right.sum(), labelled), "pixel_error": ratio(np.nansum(errors), labelled)}

    @cached_property
    def _usual(self) -> float:
        lengths = np.concatenate([true.lengths for true in self.truths])
        return float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0

    @cached_property
    def _areas(self) -> list[Array]:
        return [np.where(true.lengths > 0, true.areas, self._usual**2) for true in self.truths]

    @cached_property
    def _ranking(self) -> Ranking:
        overlaps = map(similarity, self.truths, self._areas, self.predictions)
        return Ranking(self.truths, self.predictions, overlaps, [~true.labelled.any(axis=1) for true in self.truths])

    def _lengths_of(self, true: Poses) -> Array:
        """One point has no length, so an animal with only one is taken to be of the usual size."""
        return np.where(true.lengths > 0, true.lengths, self._usual)

    @cached_property
    def _pairs(self) -> list[Array]:
        pairs = []
        for true, found in zip(self.truths, self.predictions, strict=True):
            labelled = true.labelled.sum(axis=1)
            apart = np.nansum(np.linalg.norm(found.xy[:, None] - true.xy, axis=3), axis=2) / labelled.clip(1)
            inside = (found.xy[:, None] >= true.xyxy[:, None, :2]) & (found.xy[:, None] <= true.xyxy[:, None, 2:])
            likeness = np.where(labelled, 1 - apart / self._lengths_of(true), inside.all(axis=3).mean(axis=2))
            pairs.append(match_by(likeness * (found.classes[:, None] == true.classes), found.scores, labelled == 0))
        return pairs

    def _of_animals(self, per_frame: list[Array]) -> Array:
        """A row for each true animal that has any point labelled."""
        return np.concatenate(
            [rows[true.labelled.any(axis=1)] for rows, true in zip(per_frame, self.truths, strict=True)]
        )

    @cached_property
    def _labels(self) -> Array:
        return self._of_animals([true.xy for true in self.truths])

    @cached_property
    def _classes(self) -> Array:
        return self._of_animals([true.classes for true in self.truths])

    @cached_property
    def _lengths(self) -> Array:
        return self._of_animals(list(map(self._lengths_of, self.truths)))[:, None]

    @property
    def _radii(self) -> Array:
        return PCK_SHARE * self._lengths

    @cached_property
    def _answers(self) -> Array:
        """The points found for each animal, NaN for one that was missed."""
        answers = [np.full(true.points.shape, np.nan) for true in self.truths]
        for own, found, pairs in zip(answers, self.predictions, self._pairs, strict=True):
            hits = (pairs >= 0) & (found.scores >= self.threshold)
            own[pairs[hits]] = found.points[hits]
        return self._of_animals(answers)

    @cached_property
    def _missed(self) -> Array:
        return np.isfinite(self._answers[..., 0]).sum(axis=1) == 0

    @cached_property
    def _errors(self) -> Array:
        """In pixels, and NaN where there is no label. A point with no answer is off by the animal's length."""
        errors = np.linalg.norm(self._answers[..., :2] - self._labels, axis=2)
        return np.where(np.isnan(errors) & ~np.isnan(self._labels[..., 0]), self._lengths, errors)

    @cached_property
    def _false_by_frame(self) -> list[Poses]:
        return [
            found[pairs == FALSE].above(self.threshold)
            for found, pairs in zip(self.predictions, self._pairs, strict=True)
        ]

    @cached_property
    def _false(self) -> Array:
        return np.concatenate([found.points for found in self._false_by_frame])
