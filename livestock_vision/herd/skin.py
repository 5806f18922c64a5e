"""The temperatures in one box, and whether they can be trusted."""

from dataclasses import dataclass

import cv2
import numpy as np

from livestock_vision.structures import Array

HIGH_PERCENTILE = 98
SMALLEST_SIDE = 6
PLAUSIBLE_CELSIUS = (10, 45)
# Skin is what lies within this many degrees of the warmest part: half the way down to the background, within limits.
_SKIN_DEPTH = (6, 10)
_SHARP_EDGE_PIXELS = 6
_SHARP_EDGE_SHARE = 0.25
_EDGE_CELSIUS = 1.0


@dataclass(frozen=True)
class BoxTemperatures:
    celsius: float
    """The headline: the 98th percentile of the skin, after a 3 x 3 median has removed single hot pixels."""
    skin_mean: float
    maximum: float
    minimum: float
    mean: float
    flags: tuple[str, ...]


def pixel_bounds(xyxy: Array, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """The pixels whose centres lie in a box: at least one, and none outside the grid."""
    size = np.array(shape[1::-1])
    start = np.ceil(xyxy[:2].round(3) - 0.5).clip(0, size - 1)
    x1, y1, x2, y2 = (
        np.concatenate([start, np.ceil(xyxy[2:].round(3) - 0.5).clip(start + 1, size)]).astype(int).tolist()
    )
    return x1, y1, x2, y2


def background_of(celsius: Array) -> float:
    """The frame's cool surroundings."""
    sample = celsius[::4, ::4]
    known = sample[np.isfinite(sample)]
    return float(np.percentile(known, 10)) if len(known) else np.inf


def measure_box(celsius: Array, bounds: tuple[int, int, int, int], background: float) -> BoxTemperatures | None:
    """None where no pixel in the box has a temperature."""
    x1, y1, x2, y2 = bounds
    patch = celsius[y1:y2, x1:x2]
    known = np.isfinite(patch)
    if not known.any():
        return None
    values = patch[known]
    smooth = _despeckled(patch, float(np.median(values)))[known]
    top = np.percentile(smooth, 99)
    skin = smooth[smooth >= top - np.clip((top - background) / 2, *_SKIN_DEPTH)]
    high = float(np.percentile(skin, HIGH_PERCENTILE))
    surroundings = celsius[max(y1 - 3, 0) : y2 + 3, max(x1 - 3, 0) : x2 + 3]
    flags = {
        "tiny": min(patch.shape) < SMALLEST_SIDE,
        "no_temperatures": known.mean() < 0.5,
        "blurred": _is_blurred(_despeckled(surroundings, float(values.min())), np.sqrt(patch.size)),
        "not_skin": high < PLAUSIBLE_CELSIUS[0] or top > PLAUSIBLE_CELSIUS[1],
    }
    plain = (float(values.max()), float(values.min()), float(values.mean(dtype=np.float64)))
    return BoxTemperatures(
        high, float(skin.mean(dtype=np.float64)), *plain, tuple(name for name in flags if flags[name])
    )


def _despeckled(patch: Array, fill: float) -> Array:
    return cv2.medianBlur(np.where(np.isfinite(patch), patch, np.float32(fill)), 3)


def _is_blurred(patch: Array, size: float) -> bool:
    """An edge's width is its contrast over its steepest slope. Movement blurs one direction, so each is tried."""
    widest = max(_SHARP_EDGE_PIXELS, _SHARP_EDGE_SHARE * size)
    for lines in (patch, patch.T):
        contrast = np.ptp(lines, axis=1).max()
        if contrast > _EDGE_CELSIUS and contrast > widest * np.abs(np.diff(lines)).max():
            return True
    return False
