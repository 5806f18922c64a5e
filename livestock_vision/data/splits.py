"""Train, val and test: keep what is supplied unless it leaks, make what is missing, and part no group."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from livestock_vision.data.columns import split_otherwise
from livestock_vision.data.dataset import Dataset, items_by
from livestock_vision.data.draws import draw_folds
from livestock_vision.data.groups import joined_groups
from livestock_vision.data.kin import Kin, numbered
from livestock_vision.data.leaks import Leaks, among, causes, mask_of
from livestock_vision.data.split_rules import SplitRules
from livestock_vision.errors import InputError, count, listed
from livestock_vision.formats.annotations import SPLITS
from livestock_vision.settings import MAX_FOLDS
from livestock_vision.structures import Array

_LEAST_LEFT = 0.5
_LEFT_OUT = "left out"


class Splitter(SplitRules):
    """While it works, the splits are an array with a name for each row, or None for a row that is left out."""

    def __call__(self, dataset: Dataset) -> Dataset:
        """Give every item that will be used a split and a group."""
        if self.settings.split == "fresh" or self.settings.folds:
            dataset = dataset.with_items(replace(item, split=None) for item in dataset.items)
        supplied = [split for split in SPLITS if any(item.split == split for item in dataset.items)]
        if "train" in supplied and (outside := [item for item in dataset.items if item.split is None]):
            note = f"Left out {count(len(outside), 'image')} in no supplied split, such as {outside[0].file}."
            dataset = dataset.with_items((item for item in dataset.items if item.split), note)
        self._search(dataset)
        splits = np.array([item.split or "train" for item in dataset.items], object)
        if self.settings.folds:
            dataset = self._fold(dataset)
        elif not supplied:
            dataset = self._completed(dataset, splits, ["val", "test"])
        elif self.settings.split == "supplied" and "train" in supplied:
            dataset = self._as_supplied(dataset, splits, f"Kept the supplied {listed(supplied)}.")
        else:
            dataset = self._repaired(dataset, splits, supplied)
        for split in ("train", "val"):
            if not dataset.subset(split).class_counts().any():
                raise InputError(f"Nothing is labelled in the {split} split of {dataset.root}.")
        return dataset.with_items(dataset.items, *self._shared_animals(dataset), *self.gaps(dataset))

    def find_leaks(self, dataset: Dataset) -> tuple[Dataset, Leaks]:
        """The dataset in groups, and what would leak between any two parts of it."""
        self._search(dataset)
        return self._grouped(dataset)

    def _search(self, dataset: Dataset) -> None:
        if self.rows != (rows := {item.name: row for row, item in enumerate(dataset.items)}):
            self.kin, self.rows = Kin(dataset, self.settings.group_by), rows

    def _grouped(self, dataset: Dataset) -> tuple[Dataset, Leaks]:
        dataset, self.by = self.group(dataset.with_items(replace(i, group="") if i.group else i for i in dataset.items))
        stated = [item.group or row for row, item in enumerate(dataset.items)]
        self.unnamed = {item.name for item in dataset.items if not item.group}
        excused = (
            self.by and not self.settings.group_by and self.new_animals and split_otherwise(dataset.items, self.by)
        )
        groups = joined_groups(dataset.items, self.kin, list(map(self.part, dataset.items)))
        dataset = dataset.with_items(replace(i, group=group) for i, group in zip(dataset.items, groups, strict=True))
        return dataset, Leaks(self.kin, numbered(stated), None if excused else self.by)

    def _as_supplied(self, dataset: Dataset, splits: Array, *notes: str) -> Dataset:
        """With a val split, and with each held-out item that leaks marked."""
        grouped, leaks = self._grouped(dataset)
        if not (splits == "val").any():
            splits, made = self._held_out(grouped, splits, ["val"])
            notes += made
        if found := leaks.flattered(splits):
            kinds = {kind: len(pairs) for kind, pairs in found.items()}
            notes += (f"The split leaks, which flatters the scores: held out are {causes(kinds)} from train.",)
        marks = mask_of(found, len(splits)).tolist()
        items = (replace(i, leaked=mark) for i, mark in zip(grouped.items, marks, strict=True))
        return _in_splits(grouped.with_items(items, *notes), splits)

    def _repaired(self, dataset: Dataset, splits: Array, supplied: list[str]) -> Dataset:
        """Drop what leaks. Where too little would be left, keep only test, or else nothing, of the supplied split."""
        grouped, leaks = self._grouped(dataset)
        missing = [split for split in ("val", "test") if split not in supplied]
        kept, kinds = leaks.parted(splits)
        if not kinds:
            return self._completed(dataset, kept, missing, f"Kept the supplied {listed(supplied)}.")
        head = f"The supplied split leaks (tied to held-out images are {causes(kinds)})"
        tail = "data.split=supplied keeps it."
        merged = np.where(splits == "val", "train", splits)
        for before, needed in [(splits, missing), *[(merged, ["val"])] * ({"val", "test"} <= set(supplied))]:
            after = leaks.parted(before)[0]
            if self._enough_left(grouped, before, after):
                lost = [f"{n} from {s}" for s in ("train", "val") if (n := ((before == s) & (after != s)).sum())]
                done = [f"left out {listed(lost)}"] * bool(lost) + ["set its val aside"] * (before is merged)
                with suppress(InputError):
                    return self._completed(dataset, after, needed, f"{head}, so {' and '.join(done)}; {tail}")
        try:
            note = f"{head}, and too little would be left without those, so it was split afresh; {tail}"
            return self._completed(dataset, np.full(len(splits), "train", object), ["val", "test"], note)
        except InputError as error:
            raise InputError(
                f"{head}, and cannot be made afresh: {error} Or keep it with data.split=supplied."
            ) from None

    def _completed(self, dataset: Dataset, splits: Array, missing: list[str], *notes: str) -> Dataset:
        """With the `missing` splits made out of train, and gaps around them."""
        pairs = zip(dataset.items, splits, strict=True)
        marked = dataset.with_items(replace(item, split=split or _LEFT_OUT) for item, split in pairs)
        grouped, leaks = self._grouped(marked)
        if missing:
            splits, made = self._held_out(grouped, splits, missing)
            notes += made
            parted, kinds = leaks.parted(splits)
            # A class with so few images that gaps would leave it none goes without them.
            lost = np.flatnonzero(self._taught(grouped, splits) & ~self._taught(grouped, parted))
            for row in np.flatnonzero(parted != splits) if len(lost) else ():
                parted[row] = splits[row] if np.isin(grouped.items[row].labels.classes, lost).any() else None
            if kinds and self._enough_left(grouped, splits, parted):
                gone, splits = int((parted != splits).sum()), parted
                notes += (f"Left out {count(gone, 'image')} as gaps between the splits.",) * bool(gone)
                names = listed([grouped.classes.names[index] for index in lost])
                notes += (f"Gaps would leave train no {names}, whose scores are therefore flattered.",) * bool(names)
            elif kinds:
                notes += (f"The images are too alike to leave gaps ({causes(kinds)}), which flatters the scores.",)
        return _in_splits(grouped.with_items(grouped.items, *notes), splits)

    def _held_out(self, dataset: Dataset, splits: Array, missing: list[str]) -> tuple[Array, tuple[str, ...]]:
        pool = [
            replace(item, split="train") for item, split in zip(dataset.items, splits, strict=True) if split == "train"
        ]
        made, splits = len(pool) < among(splits, *SPLITS).sum(), splits.copy()
        for item in self.hold_out(dataset, pool, missing):
            splits[self.rows[item.name]] = item.split
        how = (
            f"keeping each {self.by} on one side" if self.by else "in blocks that keep copies and runs of frames whole"
        )
        notes = (f"Made {listed(missing)}{' out of train' * bool(made)}, {how}.",)
        if self.by in (None, "clip"):
            unnamed = "animals, pens or days" if self.new_animals else "days"
            return splits, (*notes, f"No {unnamed} are named (metadata.csv), so scores may not hold on new ones.")
        return splits, notes

    def _fold(self, dataset: Dataset) -> Dataset:
        """One fold is test, and val comes out of the others."""
        grouped, leaks = self._grouped(dataset)
        each, number = self.settings.folds == "each", self.settings.fold or 1
        blocks = self.blocks(self.named(self.testable(grouped.items), 2 if each else int(self.settings.folds or 0)))
        folds = len(blocks) if each else int(self.settings.folds or 0)
        have = count(len(blocks), "group") + (f" by {self.by}" if self.by else " of files")
        if each and not self.by:
            raise InputError("data.folds=each needs groups: name them in metadata.csv, or set data.group_by.")
        if not 2 <= folds <= min(len(blocks), MAX_FOLDS):
            raise InputError(f"{dataset.root} has {have}. Set data.folds from 2 to that many, and {MAX_FOLDS} at most.")
        if number > folds:
            raise InputError(f"data.fold={number}, but there are {folds} folds.")
        fold_of = range(folds) if each else draw_folds(self.sizes(grouped, blocks), folds, self.settings.split_seed)
        splits = np.full(len(dataset), "train", object)
        for block, fold in zip(blocks, fold_of, strict=True):
            splits[[self.rows[item.name] for item in block]] = "test" if fold + 1 == number else "train"
        splits, kinds = leaks.parted(splits)
        gap = f", less {causes(kinds)} in the others" if kinds else ""
        return replace(
            self._completed(dataset, splits, ["val"], f"Test is fold {number} of {folds}{gap}."), folds=folds
        )

    def _enough_left(self, dataset: Dataset, before: Array, after: Array) -> bool:
        """Half of train and of val, and some of every class that train had."""
        halves = all((after == split).sum() >= _LEAST_LEFT * (before == split).sum() for split in ("train", "val"))
        return halves and bool((self._taught(dataset, after) == self._taught(dataset, before)).all())

    def _taught(self, dataset: Dataset, splits: Array) -> Array:
        return dataset.class_counts(dataset.items[row] for row in np.flatnonzero(splits == "train")) > 0

    def _shared_animals(self, dataset: Dataset) -> Iterator[str]:
        animals = items_by(lambda item: item.metadata.get("animal", "").casefold() or item.file, dataset.items)
        shared = sum(len({item.split for item in own}) > 1 for own in animals.values())
        if shared and self.new_animals and self.by != "animal":
            yield f"Found {count(shared, 'animal')} on more than one side, so scores may not hold on new animals."


def _in_splits(dataset: Dataset, splits: Array) -> Dataset:
    return dataset.with_items(replace(i, split=split) for i, split in zip(dataset.items, splits, strict=True) if split)
