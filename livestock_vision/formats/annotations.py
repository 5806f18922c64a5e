"""What every label format is read into, before it is checked against the images."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np

from livestock_vision.errors import FileError
from livestock_vision.structures import Array, Skeleton

SPLITS = ("train", "val", "test")
PIXEL_CENTRE = 0.5
"""Where we put the middle of the first pixel. DeepLabCut, SLEAP and DeepPoseKit put it at 0."""
MAX_PACKED_FRAMES = 100_000
ANIMAL = "animal"
"""The class, in formats that have none."""

_NO_BOX = (np.nan,) * 4
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SPLIT_WORD = r"(train|val|test)(?:ing|id|idation)?"
_SPLIT_NAME = re.compile(rf"{_SPLIT_WORD}(?:[-_ ]?(?:\d+|set|data|split|images?|imgs?|labels?))*")


class StatedBox(NamedTuple):
    name: str
    xyxy: tuple[float, float, float, float]
    place: str
    """Where in the file it stands: `line 3`."""
    crowd: bool = False
    outline: Array | None = None
    points: Array = np.zeros((0, 2))
    """K x 2, NaN where one is not labelled."""
    skeleton: Skeleton | None = None

    @classmethod
    def of_points(cls, points: Array, skeleton: Skeleton, place: str, name: str = ANIMAL) -> Self:
        return cls(name, _NO_BOX, place, points=points, skeleton=skeleton)


@dataclass(slots=True)
class Annotation:
    """One image's labels, as a file states them."""

    file: Path
    image: PurePosixPath
    """The image's name, with whatever folders the file gives."""
    boxes: list[StatedBox]
    size: tuple[float, float] | None = None
    """The width and height that the boxes were drawn on, where stated."""
    fractions: bool = False
    """Whether coordinates are fractions of the image's sides instead of pixels."""
    ids: dict[str, int] = field(default_factory=dict)
    """Every class that the file or its class list declares."""
    split: str | None = None
    frame: int | None = None
    """The frame of a recording that is meant. None for all."""
    on_sensor: bool = False
    """Whether the boxes are on a thermal file's grid even though it has a picture."""
    pixels: Array | None = None
    """The frame itself, where it is no image file."""
    notes: tuple[str, ...] = ()

    def agrees_with(self, other: "Annotation") -> bool:
        own, others = ([(box[:2], box.points.tobytes()) for box in each.boxes] for each in (self, other))
        return own == others


def check_frame_count(path: Path, frames: int) -> int:
    if frames > MAX_PACKED_FRAMES:
        raise FileError(path, f"has more than the limit of {MAX_PACKED_FRAMES:,} frames")
    return frames


def visible_points(values: Sequence[float], points: int) -> Array:
    """K x 2 from x, y and visibility for each point, or from x and y alone, where (0, 0) or a negative is none."""
    if len(values) not in (2 * points, 3 * points):
        raise ValueError(f"{len(values)} numbers do not make {points} points")
    rows = np.array(values, float).reshape(points, -1)
    labelled = rows[:, 2] > 0 if rows.shape[1] == 3 else rows.any(axis=1) & (rows >= 0).all(axis=1)
    return np.where(np.c_[labelled], rows[:, :2], np.nan)


def split_named(name: str) -> str | None:
    """The split that a folder name or table cell means: `Valid`, `train2017`, `test-294`."""
    match = _SPLIT_NAME.fullmatch(name.strip().casefold())
    return match[1] if match else None


def split_in_name(path: Path) -> str | None:
    """The one split that a label file's name mentions: `instances_val2017.json`, `train.pkg.slp`."""
    splits = {split_named(word) for word in re.split(r"[-_. ]", path.stem)} - {None}
    return splits.pop() if len(splits) == 1 else None


def stated_path(text: str) -> PurePosixPath:
    """A path as written in a file, on any system."""
    return PurePosixPath(text.strip().replace("\\", "/"))


def number(text: str | float) -> float:
    """A coordinate, with a decimal point or a decimal comma."""
    return float(normalize("NFKC", text).replace(",", ".") if isinstance(text, str) else text)


def outline_of(polygon: Sequence[float]) -> Array:
    """A polygon's outermost point in each of 32 directions: enough to box it tightly at any angle."""
    points = np.array(polygon, np.float32).reshape(-1, 2)
    return points[np.nan_to_num(points).dot(_DIRECTIONS).argmax(axis=0)]


def stated_size(width: str | float | None, height: str | float | None) -> tuple[float, float] | None:
    """None where a tool left the size out or wrote 0."""
    size = number(width or 0), number(height or 0)
    return size if min(size) > 0 else None
