"""Scores for recognising animals, and the threshold below which one is a stranger."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torchmetrics.functional.classification import multiclass_accuracy

from livestock_vision.data.dataset import Dataset
from livestock_vision.metrics.calibration import allowed_errors
from livestock_vision.metrics.classification import ClassScorer, share
from livestock_vision.metrics.scorer import Scores
from livestock_vision.structures import Category

_FEWEST_STRANGERS = 20
_LOOKALIKES = 5
"""Real strangers are taken to be accepted this many times as often as stand-ins, since some are near twins."""


class IdentityScorer(ClassScorer):
    """`accuracy` is top-1: the nearest animal, whether or not it is near enough to be named."""

    def __init__(self, dataset: Dataset, predictions: Sequence[Category], threshold: float | None = None) -> None:
        super().__init__(dataset, predictions, threshold)
        self.strangers = self.confidence[~self.known]
        """Each stranger's best similarity. Where the images show too few, the task puts stand-ins here."""
        self.has_strangers = len(self.strangers) >= min(_FEWEST_STRANGERS, len(dataset) / 2)

    def threshold_for(self, rate: float) -> float:
        """The similarity that new strangers reach at this rate."""
        rate /= 1 if self.has_strangers else _LOOKALIKES
        worst_first = np.sort(self.strangers)[::-1]
        return min(float(worst_first[max(allowed_errors(len(worst_first), rate), 0)]) + 1e-4, 1.0)

    def scores(self) -> Scores:
        scores = super().scores()
        return {"accuracy": scores["accuracy"], "top5_accuracy": self._top(5)} | scores

    def details(self) -> dict[str, Any]:
        return {"strangers": {"images": len(self.strangers), "real": self.has_strangers}}

    def rejections(self, threshold: float) -> Scores:
        kept = share((self.right & (self.confidence >= threshold))[self.known])
        accepted = share(self.strangers >= threshold)
        return super().rejections(threshold) | {"known_kept": kept, "strangers_accepted": accepted}

    def _top(self, k: int) -> float | None:
        scores, truth = torch.from_numpy(self.class_scores[self.known]), torch.from_numpy(self.truth[self.known])
        if not len(truth) or scores.shape[1] <= k:
            return 1.0 if len(truth) else None
        return float(multiclass_accuracy(scores, truth, scores.shape[1], average="micro", top_k=k))
