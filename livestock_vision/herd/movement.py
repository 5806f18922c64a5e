"""How far tracked animals move, without the trembling of their boxes and points."""

import numpy as np

from livestock_vision.herd.hours import MINUTE
from livestock_vision.structures import Array

_LEAST_STEP, _LEAST_STIR = 0.15, 0.05
"""As shares of the animal's length. A smaller movement counts once it has added up to this."""


class Movement:
    def __init__(self) -> None:
        self._time = 0.0
        self._places: dict[int, tuple[float, Array]] = {}
        self._shapes: dict[int, Array] = {}

    def next_frame(self, time: float) -> None:
        """Forget the tracks that were not in the last frame, or in the minute before it."""
        self._places = {track: last for track, last in self._places.items() if last[0] > self._time - MINUTE}
        self._shapes = {track: shape for track, shape in self._shapes.items() if track in self._places}
        self._time = time

    def step(self, track: int, xyxy: Array) -> float:
        """Pixels that the box's centre has moved since it was last counted."""
        centre = (xyxy[:2] + xyxy[2:]) / 2
        _, place = self._places.get(track, (0, centre))
        distance = float(np.hypot(*(centre - place)))
        moved = distance >= _LEAST_STEP * (xyxy[2:] - xyxy[:2]).max()
        self._places[track] = self._time, centre if moved else place
        return distance * moved

    def limbs(self, track: int, xyxy: Array, points: Array) -> float:
        """The mean movement of the points about the box's centre, in the animal's lengths. NaN points are still."""
        shape = (points - (xyxy[:2] + xyxy[2:]) / 2) / max(1, (xyxy[2:] - xyxy[:2]).max())
        last = self._shapes.get(track, shape)
        distances = np.linalg.norm(shape - last, axis=1)
        moved = distances >= _LEAST_STIR
        self._shapes[track] = np.where(moved[:, None] | np.isnan(last), shape, last)
        return float(distances[moved].sum() / len(points))
