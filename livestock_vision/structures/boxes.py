"""Boxes around animals, or parts of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from livestock_vision.structures.base import Array, Classes, Instances

MAX_DETECTIONS = 300
"""The most boxes that a model gives, and that scoring counts, in one frame."""


@dataclass(frozen=True, eq=False)
class Boxes(Instances):
    """Boxes in one frame. It slices: `boxes[boxes.scores > 0.5]`."""

    kind: ClassVar[str] = "boxes"
    noun: ClassVar[str] = "box"

    xyxy: Array
    classes: Array
    scores: Array
    crowd: Array
    """True for a region of many animals, in which a detection counts neither for nor against."""
    outlines: Array | None = None
    """N x K x 2 points around each object, where the labels were polygons."""

    @classmethod
    def of(
        cls, xyxy: ArrayLike = (), classes: ArrayLike = 0, scores: ArrayLike = 1.0, crowd: ArrayLike = False
    ) -> Self:
        corners = np.asarray(xyxy, np.float32).reshape(-1, 4)
        n = len(corners)
        return cls(corners, np.full(n, classes, np.int64), np.full(n, scores, np.float32), np.full(n, crowd, bool))

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, Array], zoom: tuple[float, float], size: tuple[int, int]) -> Self:
        xyxy = np.clip(outputs["boxes"] / np.tile(zoom, 2), 0, np.tile(size, 2))
        boxes = cls.of(xyxy, outputs["classes"], outputs["scores"])
        return boxes[(boxes.scores > 0) & (boxes.sizes > 0).all(axis=1)]

    def iou(self, other: "Boxes") -> Array:
        """Overlap with each of `other`. Against a crowd it is the share of this box inside it, as in COCO."""
        a, b = self.xyxy[:, None], other.xyxy[None]
        shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
        own = self.sizes.prod(-1)[:, None]
        return shared / np.maximum(np.where(other.crowd, own, own + other.sizes.prod(-1) - shared), 1e-9)

    @classmethod
    def columns(cls, classes: Classes) -> tuple[str, ...]:
        return "class", "class_id", "confidence", "x1", "y1", "x2", "y2"

    def rows(self, classes: Classes) -> Iterator[tuple[Any, ...]]:
        for box, index, score in zip(self.xyxy.tolist(), self.classes, self.scores.tolist(), strict=True):
            yield classes.names[index], classes.ids[index], round(score, 4), *(round(v, 2) for v in box)
