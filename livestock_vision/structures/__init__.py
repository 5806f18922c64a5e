"""Frames, labels and predictions, on numpy. Coordinates are pixels of the upright original image."""

from livestock_vision.structures.base import Array, Classes, Frame, Labels
from livestock_vision.structures.boxes import MAX_DETECTIONS, Boxes
from livestock_vision.structures.categories import UNKNOWN, Category, Identity
from livestock_vision.structures.poses import Poses
from livestock_vision.structures.prediction import LABEL_KINDS, Prediction
from livestock_vision.structures.skeleton import Skeleton

__all__ = [
    "LABEL_KINDS",
    "MAX_DETECTIONS",
    "UNKNOWN",
    "Array",
    "Boxes",
    "Category",
    "Classes",
    "Frame",
    "Identity",
    "Labels",
    "Poses",
    "Prediction",
    "Skeleton",
]
