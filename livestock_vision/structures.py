"""Frames, labels and predictions, on numpy. Coordinates are pixels of the upright original image."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
UNKNOWN = "unknown"
MAX_DETECTIONS = 300
"""The most boxes that a model gives, and that scoring counts, in one frame."""


@dataclass(frozen=True)
class Frame:
    """An upright image, or one frame of a video with its index and its time in seconds."""

    pixels: Array = field(repr=False)
    source: Path
    index: int = 0
    time: float | None = None

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]


@dataclass(frozen=True)
class Classes:
    """Class names by index, with the id that each has in the user's labels."""

    names: tuple[str, ...]
    ids: tuple[int, ...]
    fine: tuple[tuple[str, int], ...] = ()
    """Where a classifier's classes are merged from finer ones: each of those, and the class that it belongs to."""
    positive: int | None = None
    """Of a classifier's two classes, the one that is looked for."""

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def of(cls, names: Sequence[str]) -> Self:
        return cls(tuple(names), tuple(range(len(names))))


class Labels(Protocol):
    """What is in one frame, true or predicted. Each kind of task has its own kind of labels."""

    kind: ClassVar[str]
    noun: ClassVar[str]
    """What is counted in a frame."""

    @property
    def classes(self) -> Array:
        """The class index of each thing labelled."""

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, Array], zoom: tuple[float, float], size: tuple[int, int]) -> Self:
        """Read one image's graph outputs, given how much it was enlarged and its own width and height."""

    def above(self, threshold: float) -> Self:
        """The part that is at least this confident."""

    def relabelled(self, new_class: Array) -> Self:
        """With class `i` changed to `new_class[i]`, or dropped where that is -1."""

    @classmethod
    def columns(cls, classes: Classes) -> tuple[str, ...]:
        """The header of a table of these labels."""

    def rows(self, classes: Classes) -> Iterator[tuple[Any, ...]]:
        """Table rows that match `columns`."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """Boxes in one frame. It may be empty, and slices like an array: `boxes[boxes.scores > 0.5]`."""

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

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, index: int | slice | Array | Sequence[int]) -> Self:
        rows: Any = [index] if isinstance(index, int | np.integer) else index
        outlines = None if self.outlines is None else self.outlines[rows]
        return type(self)(self.xyxy[rows], self.classes[rows], self.scores[rows], self.crowd[rows], outlines)

    @property
    def sizes(self) -> Array:
        """Widths and heights, N x 2."""
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    @property
    def centres(self) -> Array:
        return (self.xyxy[:, 2:] + self.xyxy[:, :2]) / 2

    def iou(self, other: "Boxes") -> Array:
        """Overlap with each of `other`. Against a crowd it is the share of this box inside it, as in COCO."""
        a, b = self.xyxy[:, None], other.xyxy[None]
        shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
        own = self.sizes.prod(-1)[:, None]
        return shared / np.maximum(np.where(other.crowd, own, own + other.sizes.prod(-1) - shared), 1e-9)

    def above(self, threshold: float) -> Self:
        return self[self.scores >= threshold]

    def relabelled(self, new_class: Array) -> Self:
        classes = new_class[self.classes]
        return replace(self, classes=classes)[classes >= 0]

    @classmethod
    def columns(cls, classes: Classes) -> tuple[str, ...]:
        return "class", "class_id", "confidence", "x1", "y1", "x2", "y2"

    def rows(self, classes: Classes) -> Iterator[tuple[Any, ...]]:
        for box, index, score in zip(self.xyxy.tolist(), self.classes, self.scores.tolist(), strict=True):
            yield classes.names[index], classes.ids[index], round(score, 4), *(round(v, 2) for v in box)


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


LABEL_KINDS: dict[str, type[Labels]] = {kind.kind: kind for kind in (Boxes, Category, Identity)}


@dataclass(frozen=True)
class Prediction:
    """What a model found in one frame."""

    frame: Frame
    labels: Labels
    classes: Classes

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
    def name(self) -> str:
        """The frame's class or animal, or "unknown"."""
        return self.category.name(self.classes)

    @property
    def names(self) -> list[str]:
        """The class name of each thing found."""
        return [self.classes.names[index] for index in self.labels.classes]
