"""From the boxes that a file states to checked ones on the upright image."""

from collections import Counter
from dataclasses import replace

import numpy as np

from livestock_vision.data.classes import positions
from livestock_vision.errors import Faults
from livestock_vision.files import folded
from livestock_vision.formats.annotations import Annotation
from livestock_vision.media.orientation import swaps_sides, upright_boxes
from livestock_vision.structures import Array, Boxes, Classes

MAX_OVERHANG = 0.1
"""How far, as a share of the image's side, a box may reach outside it and still be clipped."""
MAX_BOXES = 10_000


def checked_boxes(
    annotation: Annotation,
    size: tuple[int, int],
    orientation: int,
    classes: Classes,
    repairs: Counter[str],
    faults: Faults,
) -> Boxes:
    """An annotation's boxes on the upright image: clipped, and without empty or repeated ones."""
    stated = annotation.boxes
    position = positions(classes)
    if len(stated) > MAX_BOXES:
        faults.add(annotation.file, f"has more than the limit of {MAX_BOXES:,} boxes for one image")
        return Boxes.of()
    fractions = _as_fractions(annotation, size, orientation, repairs, faults)
    overhang = np.maximum(-fractions, fractions - 1).max(axis=1)
    inside_out = (fractions[:, 2:] - fractions[:, :2]).min(axis=1) < 0
    for row in np.flatnonzero(~(overhang <= MAX_OVERHANG) | inside_out):
        rule = "; YOLO coordinates run from 0 to 1" if annotation.fractions else ""
        cause = "has a negative size" if inside_out[row] else "lies well outside the image"
        faults.add(f"{annotation.file}, {stated[row].place}", f"the box {cause}{rule}")
    xyxy = np.nan_to_num(fractions).clip(0, 1) * np.tile(size, 2)
    boxes = Boxes.of(xyxy, [position[folded(box.name)] for box in stated], crowd=[box.crowd for box in stated])
    boxes = replace(boxes, outlines=_outlines(annotation, boxes, size))
    solid = (boxes.sizes > 0.01).all(axis=1)
    first = sorted({stated[row][:2]: row for row in np.flatnonzero(solid)}.values())
    repairs["Clipped {} at the image's edge."] += int((solid & (overhang > 1e-4)).sum())
    repairs["Dropped {} of zero size."] += int((~solid).sum())
    repairs["Dropped {} listed twice."] += int(solid.sum()) - len(first)
    return boxes[np.array(first, int)]


def _outlines(annotation: Annotation, boxes: Boxes, size: tuple[int, int]) -> Array | None:
    """The polygons, if every box has one and they agree with the boxes as read."""
    stated = [box.outline for box in annotation.boxes if box.outline is not None]
    if not stated or len(stated) < len(boxes):
        return None
    points = (np.stack(stated) * (size if annotation.fractions else 1)).clip(0, size)
    agree = np.allclose(np.hstack([points.min(axis=1), points.max(axis=1)]), boxes.xyxy, atol=2)
    return points.astype(np.float32) if agree else None


def _as_fractions(
    annotation: Annotation, size: tuple[int, int], orientation: int, repairs: Counter[str], faults: Faults
) -> Array:
    xyxy = np.array([box.xyxy for box in annotation.boxes], float).reshape(-1, 4)
    if annotation.fractions or not len(xyxy):
        return xyxy
    if 0 < xyxy.max() <= 1.5 and (xyxy[:, 2:] > xyxy[:, :2]).all():
        faults.add(annotation.file, "has boxes within the first pixel; VOC and COCO boxes are in pixels, not fractions")
    drawn_on, turn = drawn_as(annotation, size, orientation, repairs, faults)
    fractions = xyxy / np.tile(drawn_on, 2)
    return fractions if turn == 1 else upright_boxes(fractions, turn)


def drawn_as(
    annotation: Annotation, size: tuple[int, int], orientation: int, repairs: Counter[str], faults: Faults
) -> tuple[tuple[float, float], int]:
    """The width and height that the labels' coordinates span, and the orientation that turns them upright."""
    drawn_on = (1.0, 1.0) if annotation.fractions else annotation.size or size
    if annotation.fractions or drawn_on == size:
        return drawn_on, 1
    if swaps_sides(orientation) and drawn_on == size[::-1]:
        return drawn_on, orientation
    if np.isclose(drawn_on[0] / drawn_on[1], size[0] / size[1], rtol=0.01):
        repairs["Rescaled {} drawn on another size of the same image."] += len(annotation.boxes)
    else:
        sizes = "{:g} x {:g}, but the image is {} x {}".format(*drawn_on, *size)
        faults.add(annotation.file, f"was drawn on an image of {sizes}")
    return drawn_on, 1
