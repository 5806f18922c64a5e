"""Train, val and test: keep what is supplied, make what is missing, and part no group in doing so."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from livestock_vision.data.dataset import Dataset, Item, group_count, items_by
from livestock_vision.data.groups import group_items, join_copies
from livestock_vision.errors import InputError, count, listed
from livestock_vision.formats.annotations import SPLITS
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Array

FINER = "Add data, or set data.group_by to something finer, such as file."
_TRIES = 200


class Splitter:
    """The rules for labels that any image may have any number of. Other kinds of label override its steps."""

    new_animals = True
    """Whether scores are meant to hold on animals that train does not have."""

    def __init__(self, settings: DataSettings) -> None:
        self.settings = settings
        self.shares = {"val": settings.val_share, "test": settings.test_share}
        self.by: str | None = None
        """What the groups are, or None where they are only blocks of files."""

    def __call__(self, dataset: Dataset) -> Dataset:
        """Give every item that will be used a split and a group."""
        mode = self.settings.split
        if mode == "fresh":
            dataset = dataset.with_items(replace(item, split=None) for item in dataset.items)
        supplied = [split for split in SPLITS if any(item.split == split for item in dataset.items)]
        if mode == "supplied" and "train" not in supplied:
            raise InputError(f"data.split=supplied, but {dataset.root} supplies no train split. Use data.split=auto.")
        if "train" in supplied and (outside := [item for item in dataset.items if item.split is None]):
            note = f"Left out {count(len(outside), 'image')} in no supplied split, such as {outside[0].file}."
            dataset = dataset.with_items((item for item in dataset.items if item.split), note)
        dataset, self.by = self.group(dataset)
        dataset = self._without_kin(dataset)

        missing = [split for split in (("val",) if mode == "supplied" else ("val", "test")) if split not in supplied]
        pool = [replace(item, split="train") for item in dataset.items if item.split in (None, "train")]
        notes = [f"Kept the supplied {listed(supplied)}."] if supplied else []
        if missing:
            pool = self.hold_out(dataset, join_copies(pool), missing)
            how = f"keeping each {self.by} on one side" if self.by else "in blocks of consecutive files"
            notes.append(f"Made {listed(missing)}{' out of train' if 'train' in supplied else ''}, {how}.")
            if self.by in (None, "clip"):
                unnamed = "animals, pens or days" if self.new_animals else "days"
                notes.append(f"No {unnamed} are named (metadata.csv), so scores may not hold on new ones.")
        changed = {item.name: item for item in pool}
        dataset = dataset.with_items((changed.get(item.name, item) for item in dataset.items), *notes)
        _check_labelled(dataset)
        return dataset.with_items(dataset.items, *self._leaks(dataset), *self.gaps(dataset))

    def group(self, dataset: Dataset) -> tuple[Dataset, str | None]:
        return group_items(dataset, self.settings.group_by)

    def hold_out(self, dataset: Dataset, pool: list[Item], splits: list[str]) -> list[Item]:
        """Move whole groups from train into `splits`: the best of many seeded draws."""
        groups = items_by(lambda item: item.group, pool)
        if len(groups) <= len(splits):
            raise InputError(f"{dataset.root} has {self.too_few(pool, splits)}. {FINER}")
        # Per group: its images, then its labels of each class.
        sizes = np.array([[len(members), *self.label_counts(dataset, members)] for members in groups.values()])
        sizes = sizes[:, sizes.any(axis=0)]
        shares = sizes / sizes.sum(axis=0)
        wanted = [self.shares[split] for split in splits]
        rng = np.random.default_rng(self.settings.split_seed)
        draws = (_draw(shares[:, 0], wanted, rng) for _ in range(_TRIES))
        best = min(draws, key=lambda parts: _cost([shares[part].sum(axis=0) for part in parts], wanted))
        names = list(groups)
        split_of = {names[group]: split for split, part in zip([*splits, "train"], best, strict=True) for group in part}
        return [replace(item, split=split_of[item.group]) for item in pool]

    def label_counts(self, dataset: Dataset, items: list[Item]) -> Sequence[int] | Array:
        """What is to be shared out evenly."""
        return dataset.class_counts(items)

    def too_few(self, items: Sequence[Item], splits: Sequence[str]) -> str:
        groups = group_count(items)
        have = f"{count(groups, 'group')} by {self.by}" if self.by else count(groups, "distinct block")
        return f"{count(len(items), 'image')} in {have}, too few to fill {listed(['train', *splits])}"

    def gaps(self, dataset: Dataset) -> list[str]:
        """Notes on classes that a split lacks."""
        if untaught := absent_from(dataset, "train"):
            return [f"Train has no example of {listed(untaught)}, which the model therefore cannot learn."]
        return []

    def _without_kin(self, dataset: Dataset) -> Dataset:
        held = [item for item in dataset.items if item.split in ("val", "test")]
        taken = {item.image.digest for item in held} | {item.group for item in held if self.by}
        kin = {i.file for i in dataset.items if i.split is None and not taken.isdisjoint((i.image.digest, i.group))}
        if not kin:
            return dataset
        note = f"Left out {count(len(kin), 'image')} that belong with supplied val or test images, such as {min(kin)}."
        return dataset.with_items((item for item in dataset.items if item.file not in kin), note)

    def _leaks(self, dataset: Dataset) -> Iterator[str]:
        def straddling(key: Callable[[Item], Hashable]) -> int:
            return sum(len({item.split for item in alike}) > 1 for alike in items_by(key, dataset.items).values())

        afresh = "on more than one side of the supplied split, which flatters the scores; data.split=fresh splits anew."
        if self.by and (parted := straddling(lambda item: item.group)):
            yield f"Found {count(parted, 'group')} by {self.by} {afresh}"
        animals = straddling(lambda item: item.metadata.get("animal", "").casefold() or item.file)
        if animals and self.new_animals and self.by != "animal":
            yield f"Found {count(animals, 'animal')} on more than one side, so scores may not hold on new animals."
        if copies := straddling(lambda item: item.image.digest):
            yield f"Found copies of {count(copies, 'image')} {afresh}"


def absent_from(dataset: Dataset, split: str) -> list[str]:
    """The classes that are labelled somewhere, but not in this split."""
    absent = (dataset.class_counts() > 0) & (dataset.subset(split).class_counts() == 0)
    return [dataset.classes.names[index] for index in np.flatnonzero(absent)]


def _draw(shares: Array, wanted: Sequence[float], rng: np.random.Generator) -> list[Array]:
    """Group numbers for each held-out split, then for train. None is empty."""
    rest = rng.permutation(len(shares))
    parts = []
    for still_needed, share in zip(range(len(wanted), 0, -1), wanted, strict=True):
        taken = 1 + int(np.abs(shares[rest[:-still_needed]].cumsum() - share).argmin())
        parts.append(rest[:taken])
        rest = rest[taken:]
    return [*parts, rest]


def _cost(shares: list[Array], wanted: Sequence[float]) -> float:
    """Worst is a class missing from train, then one missing from val or test, then uneven shares."""
    held_out, train = np.array(shares[:-1]), shares[-1]
    return float(100 * (train == 0).sum() + (held_out == 0).sum() + np.abs(held_out - np.c_[wanted]).mean())


def _check_labelled(dataset: Dataset) -> None:
    for split in ("train", "val"):
        if not dataset.subset(split).class_counts().any():
            raise InputError(f"Nothing is labelled in the {split} split of {dataset.root}.")
