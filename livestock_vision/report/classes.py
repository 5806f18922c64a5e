"""A report's sections about whole-picture classes."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import cv2
import numpy as np
from PIL import Image, ImageOps

from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.media.resize import Canvas, as_unit_rgb
from livestock_vision.media.scale import Scale, render
from livestock_vision.report.overlay import as_image
from livestock_vision.report.page import Picture, Section
from livestock_vision.report.plots import Series, lines, shaded_counts
from livestock_vision.structures import Array

SIDE = 224
UNIT = (-0.02, 1.02)
_MOST_CONFUSED = 40
_BINS = 8
_CELLS = 8
_HEAT_SECONDS = 20
_FEWEST_MAPS = 2


def tile(image: Image.Image, side: int = SIDE) -> Image.Image:
    """On a square, so that pictures of any shape line up."""
    return ImageOps.pad(image, (side, side), color="#eef0f2")


def portrait(dataset: Dataset, item: Item, scale: Scale | None) -> Image.Image:
    return tile(as_image(render(dataset.frame(item), scale), SIDE))


def confusion_picture(counts: Array, names: Sequence[str], what: str) -> Picture:
    """Of many classes, those with the most mistakes."""
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MOST_CONFUSED])
    labels = [names[index] for index in shown]
    caption = f"Confusion {what}" + (
        f", for the {len(shown)} classes most confused." if len(shown) < len(names) else "."
    )
    return shaded_counts(counts[np.ix_(shown, shown)], labels, labels, caption, xlabel="answer", ylabel="label")


def roc_picture(curves: Mapping[str, tuple[Array, Array]]) -> Picture:
    caption = "ROC curves: each class against the rest, as its threshold falls."
    return lines(curves, caption, xlabel="1 - specificity", ylabel="sensitivity", xlim=UNIT, ylim=UNIT)


def reliability_picture(confidence: Array, right: Array) -> Picture:
    bins = np.array_split(np.argsort(confidence), min(_BINS, len(right) // 10 + 1))
    points = [confidence[rows].mean() for rows in bins], [right[rows].mean() for rows in bins]
    caption = "Answers in groups of like confidence. Below the diagonal, the model is too sure."
    series: Series = {"the model": points, "calibrated": ([0, 0.5, 1], [0, 0.5, 1])}
    return lines(series, caption, xlabel="confidence", ylabel="share that is right", xlim=UNIT, ylim=UNIT)


def heat_section(
    dataset: Dataset, shown: Iterable[tuple[Item, str, Callable[[Array], float]]], canvas: Canvas
) -> Section:
    """Each item comes with its caption, and a function that gives the evidence for its answer in a picture."""
    pictures: list[Picture] = []
    started = time.monotonic()
    for item, caption, evidence in shown:
        if len(pictures) >= _FEWEST_MAPS and time.monotonic() - started > _HEAT_SECONDS:
            break
        frame = dataset.frame(item)
        image = as_image(render(frame, canvas.scale), SIDE)
        heat = cv2.resize(occlusion_map(canvas.fit(frame), evidence), image.size, interpolation=cv2.INTER_CUBIC)
        heat = (heat / max(heat.max(), 1e-9)).clip(0, 1)[..., None]
        colour = cv2.applyColorMap(np.rint(100 + 155 * heat).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
        blend = np.asarray(image.convert("L"))[..., None] * 0.9 * (1 - 0.55 * heat) + 0.55 * heat * colour
        pictures.append(Picture.of(tile(Image.fromarray(blend.astype(np.uint8))), caption))
    return Section(
        "Where the model looked",
        "Parts of each picture were hidden in turn. Colour marks those that the answer needed, yellow the most. "
        "If it lies on the pen, a timestamp or a logo instead of the animal, the model will fail in another barn.",
        pictures=pictures,
        small=True,
    )


def occlusion_map(picture: Array, evidence: Callable[[Array], float]) -> Array:
    """For each cell of a grid, the mean loss of evidence when a patch of 2 x 2 cells over it is hidden."""
    picture = as_unit_rgb(picture)
    whole, fill = evidence(picture), picture.mean(axis=(0, 1))
    ys, xs = (np.linspace(0, side, _CELLS + 1).round().astype(int) for side in picture.shape[:2])
    lost, covers = np.zeros((2, _CELLS, _CELLS), np.float32)
    for row, column in np.ndindex(_CELLS - 1, _CELLS - 1):
        hidden = picture.copy()
        hidden[ys[row] : ys[row + 2], xs[column] : xs[column + 2]] = fill
        lost[row : row + 2, column : column + 2] += whole - evidence(hidden)
        covers[row : row + 2, column : column + 2] += 1
    return lost / covers
