"""A camera's own errors: settings that no barn has, and drift against a reference in view."""

import numpy as np

from livestock_vision.herd.skin import pixel_bounds
from livestock_vision.media.thermal.thermogram import Conditions
from livestock_vision.structures import Array

_PLAUSIBLE = {
    "emissivity": (0.85, 1),
    "reflected_celsius": (-30, 60),
    "air_celsius": (-30, 50),
    "humidity": (0, 100),
    "distance": (0, 30),
    "window_celsius": (-30, 60),
    "window_transmission": (0.9, 1),
}
MOST_DRIFT = 5.0
_MOST_UNEVEN = 1.0


def implausible_settings(used: Conditions, stated_by_user: Conditions) -> list[str]:
    """Flags for the file's own settings. What the user has stated is taken on trust."""
    own = {name: value for name, value in used.stated().items() if name not in stated_by_user.stated()}
    if own.get("window_transmission") == 1:
        own.pop("window_celsius", None)
    return [
        f"implausible_{name}" for name, value in own.items() if not _PLAUSIBLE[name][0] <= value <= _PLAUSIBLE[name][1]
    ]


def drift_correction(celsius: Array, reference: Array, known_celsius: float) -> float | None:
    """What to add to every reading. None where the reference is hidden: uneven, or far from its temperature."""
    x1, y1, x2, y2 = pixel_bounds(reference, celsius.shape)
    low, middle, high = np.percentile(celsius[y1:y2, x1:x2], [10, 50, 90])
    inside = (reference >= -1).all() and (reference[2:] <= np.array(celsius.shape[::-1]) + 1).all()
    usable = inside and high - low <= _MOST_UNEVEN and abs(known_celsius - middle) <= MOST_DRIFT
    return float(known_celsius - middle) if usable else None
