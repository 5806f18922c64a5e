"""Pairing detections with the truth, as COCO does at one overlap."""

import numpy as np

from livestock_vision.structures import Array, Boxes

MATCH_IOU = 0.5
FALSE = -1
IGNORED = -2
_FALLBACK_THRESHOLD = 0.25


def match(truth: Boxes, found: Boxes, any_class: bool = False) -> Array:
    return match_by(found.iou(truth) if any_class else class_overlap(truth, found), found.scores, truth.crowd)


def class_overlap(truth: Boxes, found: Boxes) -> Array:
    return found.iou(truth) * (found.classes[:, None] == truth.classes)


def match_by(overlap: Array, scores: Array, crowd: Array, least: float = MATCH_IOU) -> Array:
    """For each detection (a row), the column of its truth, or `FALSE`, or `IGNORED` inside a crowd.

    Detections choose in order of confidence, so dropping the least confident changes no other's result.
    """
    result = np.where((overlap[:, crowd] >= least).any(axis=1), IGNORED, FALSE)
    overlap = overlap * ~crowd
    order = np.argsort(-scores, kind="stable")
    for row in order[(overlap[order] >= least).any(axis=1)]:
        best = overlap[row].argmax()
        if overlap[row, best] >= least:
            result[row] = best
            overlap[:, best] = 0
    return result


def best_f1_threshold(confidence: Array, hit: Array, labelled: int) -> float:
    """For detections in falling order of confidence. It lies halfway between the last kept and the first dropped."""
    if not hit.any():
        return _FALLBACK_THRESHOLD
    f1 = 2 * hit.cumsum() / (np.arange(1, len(hit) + 1) + labelled)
    below = np.append(confidence[1:], 0)
    best = np.where(below < confidence, f1, -1).argmax()
    return float(confidence[best] + below[best]) / 2
