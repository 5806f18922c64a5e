"""Labels drawn on pictures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, singledispatch
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from livestock_vision.media.resize import as_rgb
from livestock_vision.media.scale import Scale, render
from livestock_vision.structures import Array, Boxes, Category, Classes, Labels, Poses, Prediction
from livestock_vision.structures.base import Instances

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
PALETTE = ("#E69F00", "#56B4E9", "#009E73", "#CC79A7", "#D55E00", "#0072B2", "#F0E442")
_SMALLEST_SIDE = 480
_SURE_POINT = 0.2


def draw(
    prediction: Prediction, scale: Scale | None, truth: Labels | None = None, long_side: int | None = None
) -> Image.Image:
    """The frame with its predicted labels in colour and any true ones in white. Small frames are enlarged."""
    frame = prediction.frame
    long_side = long_side or max(_SMALLEST_SIDE, *frame.size)
    image, zoom = as_image(render(frame, scale), long_side), long_side / max(frame.size)
    if truth is not None:
        _draw_labels(truth, image, zoom, None)
    if prediction.tracks is None:
        _draw_labels(prediction.labels, image, zoom, prediction.classes)
    else:
        _draw_tracks(prediction, prediction.tracks, image, zoom)
    return image


def _draw_tracks(prediction: Prediction, tracks: Array, image: Image.Image, zoom: float) -> None:
    """A box for each animal, in its track's colour."""
    labels = prediction.labels
    assert isinstance(labels, Instances)
    if isinstance(labels, Poses):
        _draw_labels(replace(labels, numbers=tracks), image, zoom, prediction.classes)
    for box, name, number in zip((labels.xyxy * zoom).tolist(), prediction.names, tracks.tolist(), strict=True):
        tagged_box(image, box, f"{name} {number}", PALETTE[(number - 1) % len(PALETTE)])


def as_image(picture: Array, long_side: int) -> Image.Image:
    """A rendered picture in 8-bit RGB, at this size."""
    image = Image.fromarray(as_rgb(picture if picture.dtype == np.uint8 else np.rint(picture * 255).astype(np.uint8)))
    zoom = long_side / max(image.size)
    return image.resize((max(1, round(image.width * zoom)), max(1, round(image.height * zoom))))


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib's DejaVu Sans, which covers Latin, Greek and Cyrillic, found without importing it."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


@singledispatch
def _draw_labels(labels: object, image: Image.Image, zoom: float, classes: Classes | None) -> None:
    """With `classes`, in colour and named; without, as plain white outlines."""
    raise TypeError(f"cannot draw {type(labels).__name__}")


@_draw_labels.register
def _draw_boxes(labels: Boxes, image: Image.Image, zoom: float, classes: Classes | None) -> None:
    line = _line_width(image)
    for box, index, score in zip((labels.xyxy * zoom).tolist(), labels.classes, labels.scores, strict=True):
        if classes is None:
            ImageDraw.Draw(image).rectangle(box, outline="black", width=line + 1)
            ImageDraw.Draw(image).rectangle(box, outline="white", width=line)
        else:
            tagged_box(image, box, f"{classes.names[index]} {score:.2f}", PALETTE[index % len(PALETTE)])


@_draw_labels.register
def _draw_category(labels: Category, image: Image.Image, zoom: float, classes: Classes | None) -> None:
    if classes is not None:
        colour = PALETTE[labels.best % len(PALETTE)] if labels.sure else "#BBBBBB"
        text = f"{labels.name(classes)} {labels.confidence:.2f}"
        tagged_box(image, (0, 0, image.width - 1, image.height - 1), text, colour, max(image.size) // 24)


@_draw_labels.register
def _draw_poses(labels: Poses, image: Image.Image, zoom: float, classes: Classes | None) -> None:
    """A colour for each animal. An unsure point is a ring, with no edges, and true points are white rings."""
    pen, line = ImageDraw.Draw(image), _line_width(image)
    edges = classes.skeleton.edges if classes and classes.skeleton else ()
    for number, xy, confidence in zip(labels.numbers, labels.xy * zoom, labels.confidence, strict=True):
        colour = PALETTE[(number - 1) % len(PALETTE)] if classes else "white"
        sure = (confidence >= _SURE_POINT) & (classes is not None)
        for edge in map(list, edges):
            if sure[edge].all():
                pen.line(xy[edge].ravel().tolist(), colour, line)
        for point in np.flatnonzero(~np.isnan(confidence)):
            inside, rim = (colour, "black") if sure[point] else (None, colour)
            pen.circle(xy[point].tolist(), 1.5 * line if classes else 2.2 * line, inside, rim)


def _line_width(image: Image.Image) -> int:
    return max(2, round(max(image.size) / 400))


def tagged_box(image: Image.Image, box: Sequence[float], text: str, colour: str, text_size: int = 0) -> None:
    """An outline with its text above it, kept within the picture."""
    pen, line = ImageDraw.Draw(image), _line_width(image)
    letters = font(max(text_size, 6 * line))
    pen.rectangle(box, outline=colour, width=line)
    _, _, width, height = pen.textbbox((0, 0), text, letters)
    x, y = max(0, min(box[0], image.width - width - 4)), max(0, box[1] - height - 1)
    pen.rectangle((x, y, x + width + 4, y + height + 1), fill=colour)
    pen.text((x + 2, y), text, fill="black", font=letters)
