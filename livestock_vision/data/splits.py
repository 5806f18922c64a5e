"""Train, val and test: keep what is supplied, make what is missing, and part no group in doing so."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.groups import group_items, join_copies
from livestock_vision.errors import InputError, count
from livestock_vision.formats.annotations import SPLITS
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Array

HELD_OUT_SHARE = 0.15
_TRIES = 200


def split_dataset(dataset: Dataset, settings: DataSettings) -> Dataset:
    """Give every item that will be used a split and a group."""
    if settings.split == "fresh":
        dataset = dataset.with_items(replace(item, split=None) for item in dataset.items)
    supplied = [split for split in SPLITS if any(item.split == split for item in dataset.items)]
    if settings.split == "supplied" and "train" not in supplied:
        raise InputError(f"data.split=supplied, but {dataset.root} supplies no train split. Use data.split=auto.")
    if "train" in supplied and (outside := [item for item in dataset.items if item.split is None]):
        note = f"Left out {count(len(outside), 'image')} in no supplied split, such as {outside[0].file}."
        dataset = dataset.with_items((item for item in dataset.items if item.split), note)
    dataset, by = group_items(dataset, settings.group_by)

    wanted = ("val",) if settings.split == "supplied" else ("val", "test")
    missing = [split for split in wanted if split not in supplied]
    held = [item for item in dataset.items if item.split in ("val", "test")]
    taken = {item.image.digest for item in held} | {item.group for item in held if by}
    if kin := {i.file for i in dataset.items if i.split is None and not taken.isdisjoint((i.image.digest, i.group))}:
        note = f"Left out {count(len(kin), 'image')} that belong with supplied val or test images, such as {min(kin)}."
        dataset = dataset.with_items((item for item in dataset.items if item.file not in kin), note)
    pool = [replace(item, split="train") for item in dataset.items if item.split in (None, "train")]
    notes = [f"Kept the supplied {_listed(supplied)}."] if supplied else []
    if missing:
        pool = _hold_out(dataset, join_copies(pool), missing, by, settings.split_seed)
        how = f"keeping each {by} on one side" if by else "in blocks of consecutive files"
        notes.append(f"Made {_listed(missing)}{' out of train' if 'train' in supplied else ''}, {how}.")
        if not by:
            notes.append("No animals, pens or days are named (metadata.csv), so scores may not hold on new ones.")
    changed = {item.file: item for item in pool}
    dataset = dataset.with_items((changed.get(item.file, item) for item in dataset.items), *notes)
    _check_labelled(dataset)
    return dataset.with_items(dataset.items, *_warnings(dataset, by))


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _hold_out(dataset: Dataset, pool: list[Item], splits: list[str], by: str | None, seed: int) -> list[Item]:
    """Move whole groups from train into `splits`: the best of many seeded draws."""
    groups: dict[str, list[Item]] = {}
    for item in pool:
        groups.setdefault(item.group, []).append(item)
    if len(groups) <= len(splits):
        have = f"{count(len(groups), 'group')} by {by}" if by else count(len(groups), "distinct block")
        raise InputError(
            f"{dataset.root} has {count(len(pool), 'image')} in {have}, too few to fill "
            f"{_listed(['train', *splits])}. Add data, or set data.group_by to something finer, such as file."
        )
    # Per group: its images, then its labels of each class.
    sizes = np.array([[len(members), *dataset.class_counts(members)] for members in groups.values()])
    sizes = sizes[:, sizes.any(axis=0)]
    shares = sizes / sizes.sum(axis=0)
    rng = np.random.default_rng(seed)
    draws = (_draw(shares[:, 0], len(splits), rng) for _ in range(_TRIES))
    best = min(draws, key=lambda parts: _cost([shares[part].sum(axis=0) for part in parts]))
    names = list(groups)
    split_of = {names[group]: split for split, part in zip([*splits, "train"], best, strict=True) for group in part}
    return [replace(item, split=split_of[item.group]) for item in pool]


def _draw(shares: Array, held_out: int, rng: np.random.Generator) -> list[Array]:
    """Group numbers for each held-out split, then for train. None is empty."""
    rest = rng.permutation(len(shares))
    parts = []
    for still_needed in range(held_out, 0, -1):
        taken = 1 + int(np.abs(shares[rest[:-still_needed]].cumsum() - HELD_OUT_SHARE).argmin())
        parts.append(rest[:taken])
        rest = rest[taken:]
    return [*parts, rest]


def _cost(shares: list[Array]) -> float:
    """Worst is a class missing from train, then one missing from val or test, then uneven shares."""
    held_out, train = np.array(shares[:-1]), shares[-1]
    return float(100 * (train == 0).sum() + (held_out == 0).sum() + np.abs(held_out - HELD_OUT_SHARE).mean())


def _check_labelled(dataset: Dataset) -> None:
    for split in ("train", "val"):
        if not dataset.subset(split).class_counts().any():
            raise InputError(f"Nothing is labelled in the {split} split of {dataset.root}.")


def _warnings(dataset: Dataset, by: str | None) -> list[str]:
    def straddling(key: Callable[[Item], object]) -> int:
        splits: dict[object, set[str | None]] = {}
        for item in dataset.items:
            splits.setdefault(key(item), set()).add(item.split)
        return sum(len(found) > 1 for found in splits.values())

    notes = []
    afresh = "on more than one side of the supplied split, which flatters the scores; data.split=fresh splits anew."
    if by and (parted := straddling(lambda item: item.group)):
        notes.append(f"Found {count(parted, 'group')} by {by} {afresh}")
    if by != "animal" and (animals := straddling(lambda item: item.metadata.get("animal", "").casefold() or item.file)):
        notes.append(f"Found {count(animals, 'animal')} on more than one side, so scores may not hold on new animals.")
    if copies := straddling(lambda item: item.image.digest):
        notes.append(f"Found copies of {count(copies, 'image')} {afresh}")
    untaught = (dataset.class_counts() > 0) & (dataset.subset("train").class_counts() == 0)
    if untaught.any():
        names = [dataset.classes.names[index] for index in np.flatnonzero(untaught)]
        notes.append(f"Train has no example of {_listed(names)}, which the model therefore cannot learn.")
    return notes
