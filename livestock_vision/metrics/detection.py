"""Scores for boxes: COCO's mAP from torchmetrics, and counts at one confidence threshold."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torchmetrics.detection import MeanAveragePrecision

from livestock_vision.metrics.matching import FALSE, IGNORED, best_f1_threshold, class_overlap, match
from livestock_vision.metrics.ranking import OVERLAPS, RECALLS, Ranking
from livestock_vision.metrics.scorer import Scorer, Scores, precision_and_recall, precisions_and_recalls, ratio
from livestock_vision.structures import MAX_DETECTIONS, Array, Boxes


def _tensors(boxes: Boxes) -> dict[str, torch.Tensor]:
    parts = {"boxes": boxes.xyxy, "scores": boxes.scores, "labels": boxes.classes, "iscrowd": boxes.crowd.astype(int)}
    return {name: torch.tensor(part) for name, part in parts.items()}


class DetectionScorer(Scorer):
    headline = "map"
    comparable = ("map", "map50", "precision", "recall")

    def scores(self) -> Scores:
        """Precision and recall pool all classes, so a false box of a class with no true ones still counts."""
        true, hits, false = (part.sum() for part in self._counts)
        return {
            **self._average_precision(slice(None)),
            **precision_and_recall(true, hits, false),
        }

    def weighted(self, weights: Array) -> dict[str, Array]:
        missed, false = (weights @ self.mistakes()).T
        true = weights @ [(~truth.crowd).sum() for truth in self.truths]
        precision = self._ranking.average_precision(weights)
        return {"map50": precision[:, 0], "map": precision.mean(axis=1)} | precisions_and_recalls(
            true, true - missed, false
        )

    def per_class(self) -> dict[str, dict[str, float | int | None]]:
        return {
            name: {
                "labelled": int(true),
                "found": int(hits),
                "missed": int(true - hits),
                "false": int(false),
                "precision": ratio(hits, hits + false),
                "recall": ratio(hits, true),
                **self._average_precision([index]),
            }
            for index, (name, true, hits, false) in enumerate(
                zip(self.dataset.classes.names, *self._counts, strict=True)
            )
        }

    def best_threshold(self) -> float:
        confidence, _, hit = self._ranked
        return best_f1_threshold(confidence, hit, self._labelled.sum())

    def curve(self, class_index: int) -> tuple[Array, Array]:
        """Recall and precision as the threshold falls."""
        _, classes, hit = self._ranked
        hits = hit[classes == class_index].cumsum()
        return hits / max(self._labelled[class_index], 1), hits / np.arange(1, len(hits) + 1)

    def confusion(self) -> Array:
        """True classes down, predicted across; the last row and column stand for nothing there."""
        nothing = len(self.dataset.classes)
        matrix = np.zeros((nothing + 1, nothing + 1), int)
        for truth, prediction in zip(self.truths, self.predictions, strict=True):
            found = prediction.above(self.threshold)
            # Boxes of the right class pair first, so that the diagonal agrees with the counts.
            for any_class in (False, True):
                pairs = match(truth, found, any_class)
                paired = pairs[pairs >= 0]
                np.add.at(matrix, (truth.classes[paired], found.classes[pairs >= 0]), 1)
                truth, found = truth[~np.isin(np.arange(len(truth)), paired)], found[pairs == FALSE]
            np.add.at(matrix, (truth.classes[~truth.crowd], nothing), 1)
            np.add.at(matrix, (nothing, found.classes), 1)
        return matrix

    def mistakes(self) -> Array:
        """Per image: how many true boxes were missed, and how many detections were false."""
        rows = []
        for truth, found, pairs in zip(self.truths, self.predictions, self._pairs, strict=True):
            kept = pairs[found.scores >= self.threshold]
            rows.append(((~truth.crowd).sum() - (kept >= 0).sum(), (kept == FALSE).sum()))
        return np.array(rows)

    @cached_property
    def _ranking(self) -> Ranking:
        overlaps = map(class_overlap, self.truths, self.predictions)
        return Ranking(self.truths, self.predictions, overlaps, [truth.crowd for truth in self.truths])

    @cached_property
    def _pairs(self) -> list[Array]:
        return [match(truth, found) for truth, found in zip(self.truths, self.predictions, strict=True)]

    @cached_property
    def _ranked(self) -> tuple[Array, Array, Array]:
        """Confidence, class and whether it is a hit, for every detection that counts, best first."""
        pairs = np.concatenate(self._pairs)
        confidence = np.concatenate([found.scores for found in self.predictions])
        classes = np.concatenate([found.classes for found in self.predictions])
        order = np.argsort(-confidence, kind="stable")
        order = order[pairs[order] != IGNORED]
        return confidence[order], classes[order], pairs[order] >= 0

    def _per_class(self, classes: Array) -> Array:
        return np.bincount(classes, minlength=len(self.dataset.classes))

    @cached_property
    def _labelled(self) -> Array:
        return self._per_class(np.concatenate([truth.classes[~truth.crowd] for truth in self.truths]))

    @cached_property
    def _counts(self) -> tuple[Array, Array, Array]:
        """Per class: true boxes, hits and false detections."""
        confidence, classes, hit = self._ranked
        kept = confidence >= self.threshold
        return self._labelled, self._per_class(classes[kept & hit]), self._per_class(classes[kept & ~hit])

    @cached_property
    def _precision_table(self) -> Array:
        """COCO's precision, averaged over recall: overlap thresholds x classes, NaN for an absent class."""
        table = np.full((len(OVERLAPS), len(self.dataset.classes)), np.nan)
        table[:, self._labelled > 0] = 0
        if self._labelled.any() and any(map(len, self.predictions)):
            # torchmetrics' own steps are rounded to float32, which shifts mAP in the fourth digit.
            metric = MeanAveragePrecision(
                iou_thresholds=OVERLAPS.tolist(),
                rec_thresholds=RECALLS.tolist(),
                max_detection_thresholds=[1, 10, MAX_DETECTIONS],
                extended_summary=True,
                backend="faster_coco_eval",
            )
            metric.warn_on_many_detections = False
            metric.update(list(map(_tensors, self.predictions)), list(map(_tensors, self.truths)))
            result = metric.compute()
            precision = result["precision"][..., 0, -1].mean(dim=1).numpy()
            table[:, result["classes"].reshape(-1).numpy()] = np.where(precision < 0, np.nan, precision)
        return table

    def _average_precision(self, classes: Any) -> Scores:
        table = self._precision_table[:, classes]
        table = table[:, ~np.isnan(table[0])]
        return {"map50": ratio(table[0].sum(), table[0].size), "map": ratio(table.sum(), table.size)}
