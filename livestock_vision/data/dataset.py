"""The dataset table: one row per image or sampled frame, whatever format and layout it came from."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from livestock_vision.data.clips import SampledFrame
from livestock_vision.data.spool import Stored
from livestock_vision.errors import Faults, InputError
from livestock_vision.media.frames import ImageInfo, read_frames
from livestock_vision.media.images import read_image
from livestock_vision.media.resize import Canvas
from livestock_vision.media.scale import Scale, check_fit
from livestock_vision.structures import Array, Classes, Frame, Labels

Key = TypeVar("Key", bound=Hashable)
GENERATED_MARKER = "GENERATED.txt"


@dataclass(frozen=True, slots=True)
class Item:
    file: str
    """The image's path below the dataset's root, with forward slashes."""
    image: ImageInfo
    labels: Labels
    metadata: dict[str, str] = field(default_factory=dict)
    split: str | None = None
    group: str = ""
    sampled: SampledFrame | None = None
    """Set where `file` is a clip, which has a row for each frame taken from it."""
    stored: Stored | None = None
    """Set for a frame that a label file holds, or names in a video. `file` then goes on below that label file."""
    leaked: bool = False
    """Whether it is held out by a split that was kept as supplied, and yet belongs with images in train."""

    @property
    def name(self) -> str:
        """Tells the row from every other."""
        return f"{self.file}, frame {self.sampled.index}" if self.sampled else self.file


def items_by(key: Callable[[Item], Key], items: Iterable[Item]) -> dict[Key, list[Item]]:
    """In the order in which each key first occurs."""
    found: dict[Key, list[Item]] = {}
    for item in items:
        found.setdefault(key(item), []).append(item)
    return found


def group_count(items: Iterable[Item]) -> int:
    return len({item.group for item in items})


@dataclass(frozen=True)
class Dataset:
    root: Path
    items: list[Item]
    classes: Classes
    notes: tuple[str, ...] = ()
    """What was read, dropped or decided, for the terminal and the report."""
    formats: tuple[str, ...] = ()
    """What the labels were read from."""
    folds: int = 0
    """How many folds there are, where test is one of them."""

    def __len__(self) -> int:
        return len(self.items)

    @property
    def generated(self) -> bool:
        return (self.root / GENERATED_MARKER).is_file()

    def with_items(self, items: Iterable[Item], *notes: str) -> Self:
        return replace(self, items=list(items), notes=(*self.notes, *notes))

    def subset(self, split: str) -> Self:
        return self.with_items(item for item in self.items if item.split == split)

    def sample(self, most: int) -> Self:
        """Up to this many items, at random but always the same."""
        return self.with_items(self.items[row] for row in np.random.default_rng(0).permutation(len(self))[:most])

    def frame(self, item: Item, view: Canvas | None = None) -> Frame:
        """With `view`, as prediction reads it for that canvas."""
        if item.sampled:
            return item.sampled.read(self.root / item.file)
        if item.stored:
            return Frame(read_image(item.stored.path), self.root / item.file)
        return next(read_frames(self.root / item.file, item.image.spread is not None, view))

    def class_counts(self, items: Iterable[Item] | None = None) -> Array:
        """How often each class is labelled, in `items` or in the whole table."""
        found = [item.labels.classes for item in (self.items if items is None else items)]
        return np.bincount(np.concatenate([np.zeros(0, int), *found]), minlength=len(self.classes))

    def fit_scale(self) -> Scale | None:
        """The scale for the 16-bit or float images in the table, if it has any."""
        spreads = [item.image.spread for item in self.items if item.image.spread]
        return Scale.fit(spreads) if spreads else None

    def check_one_depth(self) -> None:
        examples = {item.image.spread.depth: item.file for item in self.items if item.image.spread}
        if len(examples) > 1:
            raise InputError(
                f"{self.root} mixes float images ({examples['float']}) with integer ones "
                f"({examples['integer']}), and one scale cannot render both. Convert them to one unit."
            )

    def check_renders(self, scale: Scale | None) -> None:
        """Name every 16-bit or float image that `scale` cannot render."""
        faults = Faults()
        for item in self.items:
            if spread := item.image.spread:
                with faults.collecting():
                    check_fit(self.root / item.file, scale, spread.depth, spread.minimum, spread.maximum)
        faults.raise_if_any(f"The dataset {self.root}")
