"""A model's answer for one frame, of whatever kind."""

from dataclasses import dataclass

from livestock_vision.structures.base import Array, Classes, Frame, Labels
from livestock_vision.structures.boxes import Boxes
from livestock_vision.structures.categories import Category, Identity
from livestock_vision.structures.poses import Poses

LABEL_KINDS: dict[str, type[Labels]] = {kind.kind: kind for kind in (Boxes, Category, Identity, Poses)}


@dataclass(frozen=True)
class Prediction:
    """What a model found in one frame."""

    frame: Frame
    labels: Labels
    classes: Classes
    tracks: Array | None = None
    """Once `track` has seen it, a number for each box or pose."""

    @property
    def boxes(self) -> Boxes:
        if not isinstance(self.labels, Boxes):
            raise AttributeError(f"this model predicts {self.labels.kind}, not boxes")
        return self.labels

    @property
    def category(self) -> Category:
        if not isinstance(self.labels, Category):
            raise AttributeError(f"this model predicts {self.labels.kind}, not one class for a frame")
        return self.labels

    @property
    def poses(self) -> Poses:
        if not isinstance(self.labels, Poses):
            raise AttributeError(f"this model predicts {self.labels.kind}, not poses")
        return self.labels

    @property
    def name(self) -> str:
        """The frame's class or animal, or "unknown"."""
        return self.category.name(self.classes)

    @property
    def names(self) -> list[str]:
        """The class name of each thing found."""
        return [self.classes.names[index] for index in self.labels.classes]
