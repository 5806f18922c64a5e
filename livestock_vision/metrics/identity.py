"""Scores for recognising animals, and the threshold below which one is a stranger."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from livestock_vision.data.dataset import Dataset
from livestock_vision.metrics.calibration import allowed_errors
from livestock_vision.metrics.classification import ClassScorer, share
from livestock_vision.metrics.scorer import Scores
from livestock_vision.structures import Category

FEWEST_STRANGERS = 20


class IdentityScorer(ClassScorer):
    """`accuracy` is top-1: the nearest animal, whether or not it is near enough to be named."""

    def __init__(self, dataset: Dataset, predictions: Sequence[Category], threshold: float | None = None) -> None:
        super().__init__(dataset, predictions, threshold)
        self.strangers = self.confidence[~self.known]
        """Each stranger's best similarity."""
        self.stand_ins = np.zeros(0)
        """The same for made-up strangers, which the task supplies where the images show too few real ones."""

    def threshold_for(self, rate: float) -> float:
        """The similarity that new strangers reach at this rate."""
        scores = self.stand_ins if len(self.stand_ins) else self.strangers
        return min(float(np.sort(scores)[::-1][max(allowed_errors(len(scores), rate), 0)]) + 1e-4, 1.0)

    def scores(self) -> Scores:
        scores = super().scores()
        return {"accuracy": scores["accuracy"], "top5_accuracy": self._top(5)} | scores

    def details(self) -> dict[str, Any]:
        return {"stranger_images": len(self.strangers)}

    def rejections(self, threshold: float) -> Scores:
        kept = share((self.right & (self.confidence >= threshold))[self.known])
        accepted = share((self.strangers if len(self.strangers) else self.stand_ins) >= threshold)
        return super().rejections(threshold) | {"known_kept": kept, "strangers_accepted": accepted}

    def _top(self, k: int) -> float | None:
        own = self.class_scores[np.arange(len(self.truth)), self.truth]
        return share((self.class_scores > own[:, None]).sum(axis=1)[self.known] < k)
