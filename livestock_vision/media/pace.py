"""Thinning a series of frames to a rate."""

import math


class Pace:
    """Chooses frames at a steady rate from a quicker series."""

    def __init__(self, frames_a_second: float) -> None:
        self._step = 1 / frames_a_second
        self._next = -math.inf

    def due(self, clock: float) -> bool:
        """Whether the frame at this time is wanted. The clock may jump either way."""
        if self._next - 2 * self._step < clock < self._next - 1e-3:
            return False
        self._next = (self._next if abs(clock - self._next) < self._step else clock) + self._step
        return True
