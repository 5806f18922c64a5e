"""How groups are chosen and shared out, for labels that any image may have any number of."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from livestock_vision.data.columns import default_column
from livestock_vision.data.dataset import Dataset, Item, group_count, items_by
from livestock_vision.data.draws import draw_splits
from livestock_vision.data.groups import group_by_columns, in_blocks
from livestock_vision.data.kin import Kin
from livestock_vision.errors import InputError, count, listed
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Array

FINER = "Add data, or set data.group_by to something finer, such as file."


class SplitRules:
    """Other kinds of label override these steps."""

    new_animals = True
    """Whether scores are meant to hold on animals that train does not have."""

    def __init__(self, settings: DataSettings) -> None:
        self.settings = settings
        self.shares = {"val": settings.val_share, "test": settings.test_share}
        self.by: str | None = None
        """What the groups are stated to be, or None where they are only found."""
        self.kin: Kin
        self.rows: dict[str, int] = {}
        """Each item's row in `kin`, by name."""
        self.unnamed: set[str] = set()
        """The items that have no stated group."""

    def group(self, dataset: Dataset) -> tuple[Dataset, str | None]:
        """Set the groups that are stated, and say what they are. With None, they are found."""
        columns = self.settings.group_by or default_column(dataset.items)
        return group_by_columns(dataset, columns) if columns else (dataset, None)

    def part(self, item: Item) -> Hashable:
        """Each part of the dataset must have groups enough for every split."""
        return None

    def hold_out(self, dataset: Dataset, pool: list[Item], splits: list[str]) -> list[Item]:
        """Move whole groups from train into `splits`. An item that is not returned stays in train."""
        blocks = self.blocks(self.named(pool, len(splits) + 1))
        if len(blocks) <= len(splits):
            raise InputError(f"{dataset.root} has {self.too_few(pool, splits)}. {FINER}")
        wanted = [self.shares[split] for split in splits]
        sides = draw_splits(self.sizes(dataset, blocks), self._touching(blocks), wanted, self.settings.split_seed)
        return [replace(i, split=[*splits, "train"][side]) for b, side in zip(blocks, sides, strict=True) for i in b]

    def named(self, items: list[Item], fewest: int) -> list[Item]:
        """Images of no stated group may show any animal, so they are not held out, if the others will do."""
        named = [item for item in items if item.name not in self.unnamed]
        return named if 2 * len(named) >= len(items) and group_count(named) >= fewest else items

    def testable(self, items: list[Item]) -> list[Item]:
        """Those that folds share out. The rest are never tested on."""
        return items

    def label_counts(self, dataset: Dataset, items: list[Item]) -> Sequence[int] | Array:
        """What is to be shared out evenly."""
        return dataset.class_counts(items)

    def too_few(self, items: Sequence[Item], splits: Sequence[str]) -> str:
        have = count(group_count(items), "group") + (f" by {self.by}" if self.by else "")
        return f"{count(len(items), 'image')} in {have}, too few to fill {listed(['train', *splits])}"

    def gaps(self, dataset: Dataset) -> list[str]:
        """Notes on classes that a split lacks."""
        if untaught := absent_from(dataset, "train"):
            return [f"Train has no example of {listed(untaught)}, which the model therefore cannot learn."]
        return []

    def blocks(self, items: list[Item]) -> list[list[Item]]:
        """What is shared out whole: stated groups, or found ones in blocks of consecutive files."""
        groups = list(items_by(lambda item: item.group, items).values())
        if self.by:
            return groups
        parts: dict[Hashable, list[list[Item]]] = {}
        for group in groups:
            parts.setdefault(self.part(group[0]), []).append(group)
        blocks: dict[Hashable, list[Item]] = {}
        for part, own in parts.items():
            for block, group in zip(in_blocks(own).tolist(), own, strict=True):
                blocks.setdefault((part, block), []).extend(group)
        return list(blocks.values())

    def sizes(self, dataset: Dataset, blocks: list[list[Item]]) -> Array:
        return np.array([[len(block), *self.label_counts(dataset, block)] for block in blocks])

    def _touching(self, blocks: list[list[Item]]) -> Array:
        """Rows of two blocks, and how many images of the first have a tie to the second."""
        block_of = np.full(len(self.rows), -1)
        for number, block in enumerate(blocks):
            block_of[[self.rows[item.name] for item in block]] = number
        pairs = np.vstack([self.kin.near_copies, self.kin.neighbours])
        first, second = block_of[pairs.T]
        pairs = pairs[(first != second) & (first >= 0) & (second >= 0)]
        reached = np.unique(np.c_[pairs.ravel(), block_of[pairs[:, ::-1].ravel()]], axis=0)
        return np.column_stack(np.unique(np.c_[block_of[reached[:, 0]], reached[:, 1]], axis=0, return_counts=True))


def absent_from(dataset: Dataset, split: str) -> list[str]:
    """The classes that are labelled somewhere, but not in this split."""
    absent = (dataset.class_counts() > 0) & (dataset.subset(split).class_counts() == 0)
    return [dataset.classes.names[index] for index in np.flatnonzero(absent)]
