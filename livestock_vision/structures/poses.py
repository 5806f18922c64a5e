"""Animals as named points."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from livestock_vision.structures.base import Array, Classes, Instances

_THINNEST = 0.25


def bounds(xy: Array) -> Array:
    """The box around each set of points, from ... x K x 2 to ... x 4. NaN points are passed over."""
    return np.concatenate([np.fmin.reduce(xy, axis=-2), np.fmax.reduce(xy, axis=-2)], axis=-1)


@dataclass(frozen=True, eq=False)
class Poses(Instances):
    """The animals in one frame."""

    kind: ClassVar[str] = "poses"
    noun: ClassVar[str] = "animal"

    points: Array
    """N x K x (x, y, confidence). A point that is not labelled is NaN."""
    classes: Array
    scores: Array
    xyxy: Array
    """The box around each animal's points, or the labelled box of one that has none."""
    numbers: Array
    """From 1. In a video, an animal takes the number of the nearest one in the frames before."""
    crowd: Array
    """True for a labelled region of many animals."""

    @classmethod
    def of(cls, points: ArrayLike, classes: ArrayLike = 0, scores: ArrayLike = 1.0) -> Self:
        """From N x K x 3 points, or from N x K x 2 that are certain."""
        values = np.asarray(points, np.float32)
        if values.shape[2] == 2:
            values = np.dstack([values, np.where(np.isnan(values[..., 0]), values[..., 0], 1)])
        n = len(values)
        classes, scores = np.full(n, classes, np.int64), np.full(n, scores, np.float32)
        return cls(values, classes, scores, bounds(values[..., :2]), np.arange(1, n + 1), np.zeros(n, bool))

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, Array], zoom: tuple[float, float], size: tuple[int, int]) -> Self:
        """One animal, in a whole frame."""
        points = outputs["points"] / (*zoom, 1)
        return cls.of(points.clip(0, (*size, 1))[None], scores=points[:, 2].clip(0, 1).mean())

    @property
    def xy(self) -> Array:
        return self.points[..., :2]

    @property
    def confidence(self) -> Array:
        return self.points[..., 2]

    @property
    def labelled(self) -> Array:
        """N x K, false for a missing point."""
        return ~np.isnan(self.points[..., 0])

    @property
    def lengths(self) -> Array:
        """The longer side of each box."""
        return self.sizes.max(axis=1)

    @property
    def areas(self) -> Array:
        """Points along a spine have no width, so a box is taken to be at least a quarter as wide as it is long."""
        return self.lengths * np.maximum(self.sizes.min(axis=1), _THINNEST * self.lengths)

    def with_points(self, sources: Sequence[int]) -> Self:
        """With point `i` taken from point `sources[i]`, or missing where that is -1."""
        points = np.where(np.less(sources, 0)[:, None], np.float32("nan"), self.points[:, sources])
        return replace(self, points=points, xyxy=np.where(np.isnan(box := bounds(points[..., :2])), self.xyxy, box))

    @classmethod
    def columns(cls, classes: Classes) -> tuple[str, ...]:
        return "animal", "class", "animal_confidence", "point", "x", "y", "confidence"

    def rows(self, classes: Classes) -> Iterator[tuple[Any, ...]]:
        assert classes.skeleton
        animals = zip(self.numbers.tolist(), self.classes, self.scores.tolist(), self.points.tolist(), strict=True)
        for number, index, score, points in sorted(animals):
            for name, (x, y, confidence) in zip(classes.skeleton.names, points, strict=True):
                yield (
                    number,
                    classes.names[index],
                    round(score, 4),
                    name,
                    round(x, 2),
                    round(y, 2),
                    round(confidence, 4),
                )
