"""What training, evaluation and reports ask of any task's scores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from livestock_vision.data.dataset import Dataset

Scores = dict[str, float | None]


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def precision_and_recall(true: int, hits: int, false: int) -> Scores:
    """Finding nothing where there was something has a precision of 0."""
    return {"precision": ratio(hits, hits + false) or (0.0 if true or false else None), "recall": ratio(hits, true)}


class Scorer(ABC):
    """One set of predictions against the truth. Given no threshold, it chooses the best for this set."""

    headline: ClassVar[str]
    """The score that picks the best checkpoint; higher is better."""

    def __init__(self, dataset: Dataset, predictions: Sequence[Any], threshold: float | None = None) -> None:
        self.dataset = dataset
        self.truths: list[Any] = [item.labels for item in dataset.items]
        self.predictions = predictions
        self.threshold = self.best_threshold() if threshold is None else threshold

    def best_threshold(self) -> float:
        return 0.0

    @abstractmethod
    def scores(self) -> Scores:
        """Named scores; None for one that the data cannot give."""

    def details(self) -> dict[str, Any]:
        """Results that are not fractions, such as a loss. Each has an entry of its own in metrics.json."""
        return {}

    @abstractmethod
    def per_class(self) -> dict[str, dict[str, float | int | None]]:
        """Counts and scores by class name."""
