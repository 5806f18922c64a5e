"""Naming, merging and dropping classes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError, suggest
from livestock_vision.files import folded
from livestock_vision.formats.annotations import Annotation
from livestock_vision.settings import ClassChoice
from livestock_vision.structures import Classes


def collect_classes(declared: Mapping[str, int], used: Iterable[str]) -> Classes:
    """One class per name, whatever its letter case. The labels' own ids are kept unless they clash."""
    names: dict[str, str] = {}
    for name in (*sorted(declared, key=declared.__getitem__), *sorted(used)):
        names.setdefault(folded(name), name)
    ids = [declared.get(name) for name in names.values()]
    known = tuple(class_id for class_id in ids if class_id is not None)
    return Classes(tuple(names.values()), known if len(set(known)) == len(ids) else tuple(range(len(ids))))


def classes_in(annotations: Sequence[Annotation]) -> Classes:
    """The classes that label files declare or use. Where they give a name different ids, the last wins."""
    declared = {name: class_id for annotation in annotations for name, class_id in annotation.ids.items()}
    return collect_classes(declared, {box.name for annotation in annotations for box in annotation.boxes})


@lru_cache(maxsize=16)
def positions(classes: Classes) -> Mapping[str, int]:
    """Each class's index, by its folded name."""
    return {folded(name): index for index, name in enumerate(classes.names)}


def choose_classes(dataset: Dataset, choice: ClassChoice, strict: bool = True) -> Dataset:
    """Apply `data.classes`: one name merges all, a list keeps those, a map renames (to null drops)."""
    old = dataset.classes
    if choice is None:
        return dataset
    new: list[str | None] = [choice if isinstance(choice, str) else None] * len(old)
    if not isinstance(choice, str):
        renames = choice if isinstance(choice, dict) else {name: name for name in choice}
        for name in renames if strict else ():
            if folded(name) not in positions(old):
                raise InputError(f"data.classes: the labels have no class {name!r}. {suggest(name, old.names)}")
        by_name = {folded(name): target for name, target in renames.items()}
        new = [by_name.get(folded(name), name if isinstance(choice, dict) else None) for name in old.names]
    kept = [(name, class_id) for name, class_id in zip(new, old.ids, strict=True) if name is not None]
    if not kept:
        raise InputError("data.classes drops every class.")
    merged = len({folded(name) for name, _ in kept}) < len(kept)
    names = dict.fromkeys(name for name, _ in kept)
    return _relabelled(dataset, new, collect_classes({n: i for i, n in enumerate(names)} if merged else dict(kept), ()))


def align_classes(dataset: Dataset, classes: Classes, strict: bool = True) -> Dataset:
    """Number a dataset's classes as a model does, by name. Unless `strict`, those it lacks become -1."""
    for name, labelled in zip(dataset.classes.names, dataset.class_counts(), strict=True):
        if strict and labelled and folded(name) not in positions(classes):
            raise InputError(
                f"{dataset.root} has the class {name!r}, but the model knows only {', '.join(classes.names)}. "
                f'Rename or drop it, as in data.classes="{{{name}: {classes.names[0]}}}".'
            )
    return _relabelled(dataset, list(dataset.classes.names), classes)


def _relabelled(dataset: Dataset, names: list[str | None], classes: Classes) -> Dataset:
    position = positions(classes)
    new_class = np.array([-1 if name is None else position.get(folded(name), -1) for name in names], int)
    items = [replace(item, labels=item.labels.relabelled(new_class)) for item in dataset.items]
    return replace(dataset, items=items, classes=replace(classes, skeleton=dataset.classes.skeleton))
