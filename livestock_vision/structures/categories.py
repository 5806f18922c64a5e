"""One answer for a whole frame: a class, or an animal."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from livestock_vision.structures.base import Array, Classes

UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Category:
    """The one class of a whole frame."""

    kind: ClassVar[str] = "category"
    noun: ClassVar[str] = "answer"

    best: int
    """The class's index: the label, or a model's choice. -1 for a label that is none of the classes."""
    scores: Array = field(default_factory=lambda: np.zeros(0))
    """A model's probability for each class."""
    fine_scores: Array | None = None
    """The same for each of `Classes.fine`."""
    sure: bool = True
    """False where the confidence is too low, and the answer is "unknown"."""

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, Array], zoom: tuple[float, float], size: tuple[int, int]) -> Self:
        return cls(int(outputs["classes"]), outputs["scores"], outputs.get("fine_scores"))

    @property
    def classes(self) -> Array:
        return np.array([self.best] if self.sure and self.best >= 0 else [], np.int64)

    @property
    def confidence(self) -> float:
        return float(self.scores[self.best]) if len(self.scores) else 1.0

    def name(self, classes: Classes) -> str:
        return classes.names[self.best] if len(self.classes) else UNKNOWN

    def above(self, threshold: float) -> Self:
        return replace(self, sure=self.confidence >= threshold)

    def relabelled(self, new_class: Array) -> Self:
        return replace(self, best=int(new_class[self.best]))

    @classmethod
    def columns(cls, classes: Classes) -> tuple[str, ...]:
        fine = ("fine_class",) if classes.fine else ()
        return "class", "class_id", "confidence", *fine, *(f"p_{name}" for name in classes.names)

    def rows(self, classes: Classes) -> Iterator[tuple[Any, ...]]:
        answer = self.name(classes), classes.ids[self.best] if self.sure else None, round(self.confidence, 4)
        fine = [] if self.fine_scores is None else [classes.fine[self.fine(classes)][0] if self.sure else UNKNOWN]
        yield *answer, *fine, *(round(score, 4) for score in self.scores.tolist())

    def fine(self, classes: Classes) -> int:
        """The likeliest fine class within the chosen class."""
        assert self.fine_scores is not None
        return int(np.where([parent == self.best for _, parent in classes.fine], self.fine_scores, -1).argmax())


@dataclass(frozen=True, eq=False)
class Identity(Category):
    """Which enrolled animal a frame shows. Its scores are similarities, from 0 to 1, not probabilities."""

    kind: ClassVar[str] = "identity"

    embedding: Array | None = None

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, Array], zoom: tuple[float, float], size: tuple[int, int]) -> Self:
        return cls(int(outputs["scores"].argmax()), outputs["scores"], embedding=outputs["embedding"])

    @classmethod
    def columns(cls, classes: Classes) -> tuple[str, ...]:
        return "class", "confidence", "nearest"

    def rows(self, classes: Classes) -> Iterator[tuple[Any, ...]]:
        yield self.name(classes), round(self.confidence, 4), classes.names[self.best]
