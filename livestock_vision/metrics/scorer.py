"""What training, evaluation and reports ask of any task's scores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from livestock_vision.data.dataset import Dataset
from livestock_vision.structures import Array

Scores = dict[str, float | None]


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def ratios(parts: Any, wholes: Any) -> Array:
    """NaN where the whole is 0."""
    return np.divide(parts, wholes, out=np.full(np.shape(parts), np.nan), where=np.greater(wholes, 0))


def known(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)


def precisions_and_recalls(true: Any, hits: Any, false: Any) -> dict[str, Array]:
    """Finding nothing where there was something has a precision of 0."""
    return {"precision": ratios(hits, np.maximum(hits + false, true > 0)), "recall": ratios(hits, true)}


def precision_and_recall(true: int, hits: int, false: int) -> Scores:
    return {name: known(value) for name, value in precisions_and_recalls(true, hits, false).items()}


class Scorer(ABC):
    """One set of predictions against the truth. Given no threshold, it chooses the best for this set."""

    headline: ClassVar[str]
    """The score that picks the best checkpoint; higher is better."""
    comparable: ClassVar[tuple[str, ...]] = ()
    """The scores of `weighted` that a sweep may rank models by. The first is the default."""

    def __init__(self, dataset: Dataset, predictions: Sequence[Any], threshold: float | None = None) -> None:
        self.dataset = dataset
        self.truths: list[Any] = [item.labels for item in dataset.items]
        self.predictions = predictions
        self.threshold = self.best_threshold() if threshold is None else threshold

    def judged(self) -> list[str]:
        """The scores that a quicker variant of a model must keep."""
        return [name for name in dict.fromkeys([*self.comparable[:1], self.headline]) if name in self.scores()]

    def best_threshold(self) -> float:
        return 0.0

    @abstractmethod
    def scores(self) -> Scores:
        """Named scores; None for one that the data cannot give."""

    def weighted(self, weights: Array) -> dict[str, Array]:
        """The main scores for each row of `weights`, which says how many times each image counts. NaN for none.

        Intervals and the scores by animal or day come from this. The first is the one that ranks those.
        """
        return {}

    def details(self) -> dict[str, Any]:
        """Results that are not fractions, such as a loss. Each has an entry of its own in metrics.json."""
        return {}

    @abstractmethod
    def per_class(self) -> dict[str, dict[str, float | int | None]]:
        """Counts and scores by class name."""
