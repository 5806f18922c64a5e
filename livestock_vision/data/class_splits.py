"""Splits for images of one class each, in which every class is shared out by itself."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import cycle

import numpy as np

from livestock_vision.data.class_groups import group_classes, group_sightings
from livestock_vision.data.class_labels import LABEL
from livestock_vision.data.classes import positions
from livestock_vision.data.dataset import Dataset, Item, group_count, items_by
from livestock_vision.data.kin import connected, numbered, pairs_by
from livestock_vision.data.split_rules import FINER, absent_from
from livestock_vision.data.splits import Splitter
from livestock_vision.errors import InputError, count, listed
from livestock_vision.files import folded
from livestock_vision.structures import UNKNOWN

_MERGE = 'data.classes merges or drops classes, as in data.classes="{rolling: abnormal, other: null}".'


def _class_of(item: Item) -> int:
    """-1 for a stranger to the model that is being scored."""
    return int(next(iter(item.labels.classes), -1))


def _strata(items: list[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """The items of each set of classes that share groups, as postures do where a group is an animal."""
    ties = [pairs_by(numbered(map(each, items))) for each in (key, lambda item: item.group)]
    linked = connected(len(items), np.vstack(ties))
    return [[items[row] for row in np.flatnonzero(linked == stratum)] for stratum in dict.fromkeys(linked.tolist())]


class ClassSplitter(Splitter):
    """Fine classes are shared out too. One that is too small for that, within a larger class, stays in train."""

    def group(self, dataset: Dataset) -> tuple[Dataset, str | None]:
        self._fine = list(dict.fromkeys(item.metadata[LABEL] for item in dataset.items))
        return group_classes(dataset, self.settings.group_by)

    def part(self, item: Item) -> Hashable:
        return item.metadata[LABEL]

    def hold_out(self, dataset: Dataset, pool: list[Item], splits: list[str]) -> list[Item]:
        small = [
            f"  {dataset.classes.names[_class_of(members[0])]}: {self.too_few(members, splits)}"
            for members in items_by(_class_of, pool).values()
            if group_count(members) <= len(splits)
        ]
        if small:
            advice = f"{FINER if self.by not in (None, 'clip') else 'Add images or clips.'} {_MERGE}"
            head = f"{dataset.root} has {count(len(small), 'class')} too small to split:"
            raise InputError("\n".join([head, *small, advice]))
        fine = items_by(lambda item: item.metadata[LABEL], pool)
        large = {name for name, members in fine.items() if group_count(members) > len(splits)}
        served = {_class_of(fine[name][0]) for name in large}
        items = []
        for stratum in _strata(pool, lambda i: i.metadata[LABEL] if i.metadata[LABEL] in large else _class_of(i)):
            needed = any(item.metadata[LABEL] in large or _class_of(item) not in served for item in stratum)
            items += super().hold_out(dataset, stratum, splits) if needed else stratum
        return items

    def label_counts(self, dataset: Dataset, items: list[Item]) -> list[int]:
        fine = Counter(item.metadata[LABEL] for item in items)
        return [*dataset.class_counts(items), *(fine[name] for name in self._fine)]

    def gaps(self, dataset: Dataset) -> list[str]:
        if untaught := absent_from(dataset, "train"):
            raise InputError(f"{dataset.root} has no example of {listed(untaught)} in train. Add some. {_MERGE}")
        taught = {item.metadata[LABEL] for item in dataset.subset("train").items}
        lacking = sorted({item.metadata[LABEL] for item in dataset.items} - taught)
        notes = [f"Train has no example of these fine classes: {listed(lacking)}."] if lacking else []
        absent = {split: absent_from(dataset, split) for split in ("val", "test") if len(dataset.subset(split))}
        return notes + [
            f"The {split} scores leave out {listed(names)}, of which it has none."
            for split, names in absent.items()
            if names
        ]


class IdentitySplitter(Splitter):
    """The same animals are on both sides, each on other days."""

    new_animals = False

    def group(self, dataset: Dataset) -> tuple[Dataset, str | None]:
        """Strangers that would all be one group are made two, one for val and one for test."""
        dataset, by = group_sightings(dataset, self.settings.group_by)
        unknown = positions(dataset.classes).get(UNKNOWN)
        strangers = [item for item in dataset.items if _class_of(item) == unknown]
        if by and group_count(strangers) == 1:
            half = {item.name: f"{UNKNOWN}/{1 + 2 * n // len(strangers)}" for n, item in enumerate(strangers)}
            dataset = dataset.with_items(replace(i, group=half.get(i.name, i.group)) for i in dataset.items)
        return dataset, by

    def part(self, item: Item) -> Hashable:
        return _class_of(item)

    def testable(self, items: list[Item]) -> list[Item]:
        """An animal's only group stays in train."""
        return [item for own in items_by(_class_of, items).values() if group_count(own) > 1 for item in own]

    def hold_out(self, dataset: Dataset, pool: list[Item], splits: list[str]) -> list[Item]:
        """An animal with two groups serves val or test, in turn. One with a single group stays in train.

        Strangers serve only val and test.
        """
        unknown = positions(dataset.classes).get(UNKNOWN)
        strangers = [item for item in pool if _class_of(item) == unknown]
        sides = dict(zip(dict.fromkeys(item.group for item in strangers), cycle(splits)))
        items, turns = [], cycle(splits)
        for stratum in _strata([item for item in pool if _class_of(item) != unknown], _class_of):
            spare = group_count(stratum) - 1
            filled = splits if spare >= len(splits) else [next(turns) for _ in range(spare)]
            items += super().hold_out(dataset, stratum, filled) if filled else stratum
        if not any(item.split == splits[0] for item in items):
            raise InputError(f"No animal in {dataset.root} has pictures enough to hold some out. {FINER}")
        return items + [replace(item, split=sides[item.group]) for item in strangers]

    def gaps(self, dataset: Dataset) -> list[str]:
        notes = []
        if strangers := [name for name in absent_from(dataset, "train") if folded(name) != UNKNOWN]:
            notes.append(f"Train has no picture of {listed(strangers)}, so the right answer for them is unknown.")
        if unscored := sorted(set(absent_from(dataset, "val")) & set(absent_from(dataset, "test"))):
            notes.append(f"Learnt but not scored, having no pictures to hold out: {listed(unscored)}.")
        return notes
