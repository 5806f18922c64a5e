"""Scores for one class per image, by torchmetrics."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torchmetrics.functional.classification import (
    binary_auroc,
    binary_roc,
    multiclass_confusion_matrix,
)

from livestock_vision.data.class_labels import LABEL, categories
from livestock_vision.data.class_samples import fine_positions
from livestock_vision.data.dataset import Dataset
from livestock_vision.files import folded
from livestock_vision.metrics.scorer import Scorer, Scores, ratios
from livestock_vision.structures import Array, Category

MAJORITY = 0.5001
"""Just over half: an absolute majority of up to 5,000 votes."""
_ANSWERED = ("coverage", "accuracy_when_answered")
Row = dict[str, float | int | None]


def share(hits: Array) -> float | None:
    return float(hits.mean()) if len(hits) else None


class Confusion:
    """Answers against the truth, over the classes that occur in either, as scikit-learn takes them."""

    def __init__(self, truth: Array, answers: Array) -> None:
        self.classes, renumbered = np.unique(np.stack([truth, answers]), return_inverse=True)
        true, given = torch.from_numpy(renumbered.reshape(2, -1))
        size = len(self.classes)
        self.counts = multiclass_confusion_matrix(given, true, size + 2, validate_args=False).numpy()[:size, :size]
        """Rows are the truth, and columns the answers."""
        self.images = self.counts.sum(axis=1)
        right, said = self.counts.diagonal(), self.counts.sum(axis=0)
        others = len(truth) - self.images
        self.by_class = {
            "precision": right / said.clip(1),
            "recall": right / self.images.clip(1),
            "f1": 2 * right / (said + self.images).clip(1),
            "specificity": np.where(others, 1 - (said - right) / others.clip(1), np.nan),
        }

    def scores(self) -> Scores:
        scores: Scores = {"accuracy": float(self.counts.trace() / self.images.sum()) if self.images.any() else None}
        for kind, weights in (("macro", None), ("weighted", self.images)):
            for name in ("f1", "precision", "recall"):
                values = self.by_class[name]
                scores[f"{kind}_{name}"] = float(np.average(values, weights=weights)) if len(values) else None
        return scores

    def rows(self, names: Sequence[str]) -> dict[str, Row]:
        return {
            names[index]: {"images": int(self.images[row])}
            | {name: None if np.isnan(values[row]) else float(values[row]) for name, values in self.by_class.items()}
            for row, index in enumerate(self.classes)
        }


class ClassScorer(Scorer):
    """A frame's answer is its likeliest class, sure or not. What the threshold rejects shows in `coverage`.

    Images of no known class count only in `strangers_accepted`.
    """

    headline = "roc_auc"
    comparable = ("macro_f1", "accuracy")
    predictions: Sequence[Any]

    def __init__(self, dataset: Dataset, predictions: Sequence[Category], threshold: float | None = None) -> None:
        super().__init__(dataset, predictions, threshold)
        self.truth = categories(dataset)
        self.known = self.truth >= 0
        self.answers = np.array([prediction.best for prediction in predictions])
        self.right = self.answers == self.truth
        self.class_scores = np.stack([prediction.scores for prediction in predictions])
        self.confidence = np.array([prediction.confidence for prediction in predictions])
        self.confusion = Confusion(self.truth[self.known], self.answers[self.known])

    def scores(self) -> Scores:
        areas = [area for area in self.areas if area is not None]
        counted = self.confusion.scores()
        scores = {name: counted[name] for name in ("accuracy", "macro_f1")} | {"roc_auc": share(np.array(areas))}
        scores |= counted | self._specificity()
        for level, confusion in {"fine": self.fine_confusion(), "clip": self.clip_confusion()}.items():
            if confusion:
                scores |= {f"{level}_{name}": confusion.scores()[name] for name in ("accuracy", "macro_f1")}
        return scores | (self.rejections(self.threshold) if self.threshold else {})

    def weighted(self, weights: Array) -> dict[str, Array]:
        kinds = np.arange(self.class_scores.shape[1])
        true, said = (np.equal.outer(each, kinds) & np.c_[self.known] for each in (self.truth, self.answers))
        images, answers, right = (weights @ each for each in (true, said, true & said))
        f1 = 2 * right / (images + answers).clip(1)
        return {
            "accuracy": ratios(right.sum(axis=1), images.sum(axis=1)),
            "macro_f1": ratios(f1.sum(axis=1), (images + answers > 0).sum(axis=1)),
        }

    def per_class(self) -> dict[str, Row]:
        rows = self.confusion.rows(self.dataset.classes.names).items()
        return {name: row | {"roc_auc": area} for (name, row), area in zip(rows, self.areas, strict=True)}

    def details(self) -> dict[str, Any]:
        """The loss is the cross-entropy, unweighted and unsmoothed."""
        true_scores = self.class_scores[self.known, self.truth[self.known]]
        details = {"loss": share(-np.log(true_scores.clip(1e-7)))}
        fine, names = self.fine_confusion(), [name for name, _ in self.dataset.classes.fine]
        return details | ({"per_fine_class": fine.rows(names)} if fine else {})

    def rejections(self, threshold: float) -> Scores:
        answered = self.confidence >= threshold
        strangers = {} if self.known.all() else {"strangers_accepted": share(answered[~self.known])}
        accuracy = share(self.right[answered & self.known])
        return {"coverage": share(answered[self.known]), "accuracy_when_answered": accuracy, **strangers}

    @cached_property
    def areas(self) -> list[float | None]:
        """Under the ROC curve of each of the confusion's classes against the rest."""
        pairs = map(self._one_against_rest, self.confusion.classes)
        return [float(binary_auroc(*pair, validate_args=False)) if pair else None for pair in pairs]

    def curve(self, index: int) -> tuple[Array, Array] | None:
        """False and true positive rates."""
        if not (found := self._one_against_rest(index)):
            return None
        false, true, _ = binary_roc(*found, validate_args=False)
        return false.numpy(), true.numpy()

    def fine_confusion(self) -> Confusion | None:
        """None unless every image is labelled at the fine level."""
        positions = fine_positions(self.dataset.classes)
        truth = [positions.get(folded(item.metadata.get(LABEL, ""))) for item in self.dataset.items]
        if None in truth:
            return None
        return Confusion(np.array(truth), np.array([each.fine(self.dataset.classes) for each in self.predictions]))

    def clip_confusion(self) -> Confusion | None:
        """A clip's answer is that of most of its frames. A tie goes to the higher mean score."""
        clips: dict[str, list[int]] = {}
        for row, item in enumerate(self.dataset.items):
            if item.sampled and self.known[row]:
                clips.setdefault(item.file, []).append(row)
        pairs = []
        for rows in clips.values():
            mean = self.class_scores[rows].mean(axis=0)
            pairs.append(
                (self.truth[rows[0]], (np.bincount(self.answers[rows], minlength=len(mean)) + mean / 2).argmax())
            )
        return Confusion(*np.transpose(pairs)) if pairs else None

    def _specificity(self) -> Scores:
        """Of the positive class where there is one, and otherwise the mean over classes."""
        if (positive := self.dataset.classes.positive) is None:
            values = self.confusion.by_class["specificity"]
            return {"specificity": share(values[~np.isnan(values)])}
        sick = self.truth == positive
        return {"sensitivity": share(self.right[sick]), "specificity": share(self.right[~sick])}

    def _one_against_rest(self, index: int) -> tuple[torch.Tensor, torch.Tensor] | None:
        members = self.truth[self.known] == index
        if members.all() or not members.any():
            return None
        return torch.from_numpy(self.class_scores[self.known, index].clip(0, 1)), torch.from_numpy(members).long()


class VoteScorer(ClassScorer):
    """Always tells what asking for an absolute majority would do. Votes are no probabilities, so there is no loss."""

    def scores(self) -> Scores:
        voted = self.rejections(self.threshold or MAJORITY)
        return super().scores() | self.rejections(self.threshold) | {name: voted[name] for name in _ANSWERED}

    def details(self) -> dict[str, Any]:
        return {}
