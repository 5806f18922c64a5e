"""Frames, classes, and what every kind of labels offers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from livestock_vision.structures.skeleton import Skeleton

Array = NDArray[Any]


@dataclass(frozen=True)
class Frame:
    """An upright image, or one frame of a video with its index and its time in seconds."""

    pixels: Array = field(repr=False)
    source: Path
    index: int = 0
    time: float | None = None

    @cached_property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]

    def at_least(self, size: tuple[int, int]) -> Array:
        """The pixels, or a smaller copy of at least this width and height if one is at hand."""
        return self.pixels


@dataclass(frozen=True)
class Classes:
    """Class names by index, with the id that each has in the user's labels."""

    names: tuple[str, ...]
    ids: tuple[int, ...]
    fine: tuple[tuple[str, int], ...] = ()
    """Where a classifier's classes are merged from finer ones: each of those, and the class that it belongs to."""
    positive: int | None = None
    """Of a classifier's two classes, the one that is looked for."""
    skeleton: Skeleton | None = None
    """The points that an animal of any class has."""

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def of(cls, names: Sequence[str]) -> Self:
        return cls(tuple(names), tuple(range(len(names))))


class Instances:
    """Things in one frame, as a dataclass of arrays with a row for each. It may be empty, and slices like an array."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    xyxy: Array
    classes: Array
    scores: Array

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, index: int | slice | Array | Sequence[int]) -> Self:
        rows: Any = [index] if isinstance(index, int | np.integer) else index
        return type(self)(**{name: None if values is None else values[rows] for name, values in vars(self).items()})

    @property
    def sizes(self) -> Array:
        """Widths and heights, N x 2."""
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    @property
    def centres(self) -> Array:
        return (self.xyxy[:, 2:] + self.xyxy[:, :2]) / 2

    def above(self, threshold: float) -> Self:
        return self[self.scores >= threshold]

    def relabelled(self, new_class: Array) -> Self:
        classes = new_class[self.classes]
        return replace(self, classes=classes)[classes >= 0]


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
