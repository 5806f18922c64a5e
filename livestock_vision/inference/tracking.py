"""Following animals from frame to frame, with trackforge's OC-SORT."""

import math

import numpy as np
from trackforge import OCSORT

from livestock_vision.structures import Array
from livestock_vision.structures.base import Instances

_LEAST_OVERLAP = 0.2
_WIDENING_A_SECOND, _MOST_WIDENING = 0.6, 0.5
"""An animal moves further between rarer frames, so boxes are widened by a share of their length to still overlap."""


class Tracker:
    """For one video. An animal that is unseen for more than `patience` seconds comes back with a new number."""

    def __init__(self, frames_a_second: float = 25, patience: float = 3) -> None:
        self._widening = min(_WIDENING_A_SECOND / frames_a_second, _MOST_WIDENING)
        self._tracks = OCSORT(max(1, math.ceil(patience * frames_a_second)), 1, _LEAST_OVERLAP)

    def update(self, found: Instances) -> Array:
        """A number from 1 for each of the next frame's boxes or poses. Give every frame, also one with none."""
        margins = self._widening * found.sizes.max(axis=1, keepdims=True)
        corners_and_sizes = np.hstack([found.xyxy[:, :2] - margins, np.maximum(found.sizes, 1) + 2 * margins])
        numbers = np.zeros(len(found), np.int64)
        # The boxes have passed the model's threshold, and an animal keeps its number when its class changes.
        for number, _, _, _, row in self._tracks.update([(box, 1.0, 0) for box in corners_and_sizes.tolist()]):
            if row is not None:
                numbers[row] = number
        return numbers
