"""Pairing detections with true boxes, as COCO does at one overlap."""

import numpy as np

from livestock_vision.structures import Array, Boxes

MATCH_IOU = 0.5
FALSE = -1
IGNORED = -2


def match(truth: Boxes, found: Boxes, any_class: bool = False) -> Array:
    """For each detection, the index of its true box, or `FALSE`, or `IGNORED` inside a crowd.

    Detections choose in order of confidence, so dropping the least confident changes no other's result.
    """
    overlap = found.iou(truth)
    if not any_class:
        overlap = overlap * (found.classes[:, None] == truth.classes)
    result = np.where((overlap[:, truth.crowd] >= MATCH_IOU).any(axis=1), IGNORED, FALSE)
    overlap[:, truth.crowd] = 0
    order = np.argsort(-found.scores, kind="stable")
    for row in order[(overlap[order] >= MATCH_IOU).any(axis=1)]:
        best = overlap[row].argmax()
        if overlap[row, best] >= MATCH_IOU:
            result[row] = best
            overlap[:, best] = 0
    return result
