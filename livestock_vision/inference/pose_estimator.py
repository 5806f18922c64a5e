"""A pose model: a graph that gives one animal's points, and beside it a finder of animals."""

from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import numpy as np

from livestock_vision.errors import Faults, FileError
from livestock_vision.inference.card import CARD_FILE
from livestock_vision.inference.feed import Inputs
from livestock_vision.inference.predictor import TRAINED, Predictor
from livestock_vision.inference.top_down import estimate
from livestock_vision.inference.variants import Variant
from livestock_vision.media.resize import Canvas
from livestock_vision.media.scale import render
from livestock_vision.structures import Array, Frame, Labels, Poses, Prediction

FINDER = "finder"


class PoseEstimator(Predictor):
    def __init__(self, folder: Path, variant: Variant = TRAINED) -> None:
        super().__init__(folder, variant)
        self.finder = Predictor(folder / FINDER, variant.of_part(FINDER)) if self.card.cropping else None
        self._points = len(self.outputs(np.zeros((1, 1), np.uint8))["points"])
        if self._points != len(self.classes.skeleton or ()):
            raise FileError(folder / CARD_FILE, "is damaged (its skeleton is not that of the model)")

    @property
    def parts(self) -> list[Predictor]:
        return [self, self.finder] if self.finder else [self]

    @property
    def view(self) -> Canvas | None:
        """Crops are cut from the full-size frame."""
        return None if self.finder else self.card.canvas

    def labels_in(self, frame: Frame) -> Labels:
        if not (self.finder and self.card.cropping):
            return super().labels_in(frame)
        picture, overview = render(frame, self.card.canvas.scale), self.finder.card.canvas
        found = self.finder.outputs(overview.resize(picture))
        return estimate(picture, found, overview, self._points_in, self.card.canvas, self.card.cropping, self._points)

    def _points_in(self, crop: Array) -> Array:
        return self.outputs(crop)["points"]

    def predict(
        self,
        sources: Inputs,
        confidence: float | None = None,
        faults: Faults | None = None,
        every: int = 1,
        rate: float | None = None,
    ) -> Generator[Prediction, None, None]:
        last_seen = np.zeros((0, self._points, 2))
        for prediction in super().predict(sources, confidence, faults, every, rate):
            poses, last_seen = numbered(prediction.poses, last_seen if prediction.frame.index else last_seen[:0])
            yield replace(prediction, labels=poses)


def numbered(poses: Poses, last_seen: Array) -> tuple[Poses, Array]:
    """Give each animal the number that was last seen nearest to it. Also returns where each number now is.

    A number is new only when more animals are in view than ever before.
    """
    # Every kind of model is loaded through this module, and only poses need the slow import.
    from scipy.optimize import linear_sum_assignment

    apart = np.linalg.norm(poses.xy[:, None] - last_seen[None], axis=3).mean(axis=2)
    rows, known = linear_sum_assignment(apart)
    places = np.full(len(poses), -1)
    places[rows] = known
    places[places < 0] = len(last_seen) + np.arange(len(poses) - len(rows))
    last_seen = np.resize(last_seen, (max(len(last_seen), len(poses)), *last_seen.shape[1:]))
    last_seen[places] = poses.xy
    return replace(poses, numbers=places + 1), last_seen
