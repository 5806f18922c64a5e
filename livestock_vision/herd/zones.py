"""Parts of a camera's view, such as a stall or a feeder."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from livestock_vision.structures import Array

MAX_CORNERS = 200
_STEPS = (np.arange(6) + 0.5) / 6
_SPOTS = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)


def _outline(value: Any) -> Any:
    try:
        numbers = np.array(value.replace(",", " ").split() if isinstance(value, str) else value, float)
        corners = numbers.reshape(-1, 2)
        # Four numbers that run backwards are a corner with a width and a height.
        if not np.isfinite(numbers).all() or (numbers.shape == (4,) and (corners[0] > corners[1]).any()):
            raise ValueError
    except (ValueError, TypeError):
        corners = np.zeros((0, 2))
    if len(corners) == 2:
        (left, top), (right, bottom) = corners
        corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    if not 3 <= len(corners) <= MAX_CORNERS or not (np.ptp(corners, axis=0) > 1).all():
        raise ValueError(f"give pixels, as [left, top, right, bottom] or as 3 to {MAX_CORNERS} corners [[x, y], ...]")
    return corners.tolist()


Outline = Annotated[list[tuple[float, float]], BeforeValidator(_outline)]


def contains(outline: Outline, points: Array) -> Array:
    """For points shaped ... x 2, by the even-odd rule. A NaN point is outside."""
    (x1, y1), (x2, y2) = np.array(outline).T, np.roll(outline, 1, axis=0).T
    x, y = points[..., :1], points[..., 1:]
    crosses = ((y1 > y) != (y2 > y)) & (((x - x1) * (y2 - y1) < (x2 - x1) * (y - y1)) == (y2 > y1))
    return crosses.sum(axis=-1) % 2 == 1


def share_inside(outline: Outline, xyxy: Array) -> Array:
    """About how much of each box lies in the zone."""
    return contains(outline, xyxy[:, None, :2] + _SPOTS * (xyxy[:, None, 2:] - xyxy[:, None, :2])).mean(axis=1)
