"""A thermogram in false colour, with boxes, their values and a scale in °C."""

import math
from collections.abc import Sequence
from itertools import count

import cv2
import numpy as np
from PIL import Image, ImageDraw

from livestock_vision.report.overlay import font, tagged_box
from livestock_vision.structures import Array

_LEAST_SIDE = 640
_BAR, _MARGIN, _FOOT = 18, 84, 26
_TRUSTED, _FLAGGED = "#7FFFD4", "#C8C8C8"


def _coloured(shares: Array) -> Image.Image:
    levels = np.rint(np.nan_to_num(shares).clip(0, 1) * 255).astype(np.uint8)
    return Image.fromarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1])


def draw_thermogram(celsius: Array, boxes: Sequence[tuple[Sequence[float], str, bool]], caption: str) -> Image.Image:
    """Each box comes with its text, and whether its reading is trusted."""
    known = celsius[np.isfinite(celsius)]
    low, high = np.percentile(known, [0.1, 99.9]) if len(known) else (0, 1)
    low, high = np.floor(low), max(np.ceil(high), np.floor(low) + 1)
    zoom = max(1.0, _LEAST_SIDE / max(celsius.shape))
    width, height = (max(1, round(side * zoom)) for side in celsius.shape[::-1])
    scene = _coloured((celsius - low) / (high - low)).resize((width, height), Image.Resampling.NEAREST)
    for box, text, trusted in boxes:
        tagged_box(scene, [side * zoom for side in box], text, _TRUSTED if trusted else _FLAGGED, text_size=15)

    tall = max(height, 120)
    page = Image.new("RGB", (width + _MARGIN, tall + _FOOT), "white")
    page.paste(scene)
    top, length = 10, tall - 20
    page.paste(_coloured(np.linspace(1, 0, length)[:, None].repeat(_BAR, axis=1)), (width + 8, top))
    pen = ImageDraw.Draw(page)
    step = next(n * 10**power for power in count() for n in (1, 2, 5) if (high - low) / (n * 10**power) <= 8)
    for tick in range(math.ceil(low / step) * step, int(high) + 1, step):
        y = top + (high - tick) / (high - low) * (length - 1)
        pen.line((width + 8 + _BAR, y, width + 12 + _BAR, y), fill="black")
        pen.text((width + 15 + _BAR, y), f"{tick:g} °C", fill="black", font=font(12), anchor="lm")
    pen.text((6, tall + _FOOT / 2), caption, fill="black", font=font(12), anchor="lm")
    return page
