"""A task of one's own: a detector with an added loss term, scored on its head count as well.

livestock-vision fit examples/counting.yaml
"""

from typing import Any

import numpy as np
from torch import Tensor

import livestock_vision as lv


class CountScorer(lv.DetectionScorer):
    def scores(self) -> dict[str, float | None]:
        """Adds the share of frames in which the number of boxes is exactly right."""
        counted = [len(boxes.above(self.threshold)) for boxes in self.predictions]
        right = np.equal(counted, [len(boxes) for boxes in self.truths])
        return super().scores() | {"count_accuracy": float(right.mean())}


class CountingTask(lv.DetectionTask):
    scorer = CountScorer

    def loss(self, outputs: Any, batch: dict[str, Tensor]) -> Tensor:
        """Adds a penalty for seeing anything in a picture that holds nothing."""
        empty = (batch["classes"] < 0).all(dim=1)
        strongest = outputs.logits.sigmoid().amax(dim=(1, 2))
        return super().loss(outputs, batch) + (strongest * empty).mean()
