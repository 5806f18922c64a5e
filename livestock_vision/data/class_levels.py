"""The classes that a classifier learns and answers with: fine and coarse, and the positive one of two."""

from dataclasses import replace

from natsort import natsorted

from livestock_vision.data.class_labels import LABEL
from livestock_vision.data.classes import align_classes, choose_classes, positions
from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError, listed, suggest
from livestock_vision.files import folded, spelt_as
from livestock_vision.settings import ClassChoice, PredictSettings
from livestock_vision.structures import UNKNOWN, Classes

_NEGATIVE_NAMES = {"normal", "healthy", "negative", "control", "sound", "ok", "no", "false", "0"}


def choose_categories(dataset: Dataset, choice: ClassChoice, strict: bool = True) -> Dataset:
    """Apply `data.classes`, however it spells them. The images of a dropped class go with it."""
    respelt = spelt_as(dataset.classes.names)
    if isinstance(choice, dict):
        choice = {respelt(name): target and respelt(target) for name, target in choice.items()}
    dataset = choose_classes(dataset, list(map(respelt, choice)) if isinstance(choice, list) else choice, strict)
    return dataset.with_items(item for item in dataset.items if len(item.labels.classes))


def align_categories(dataset: Dataset, choice: ClassChoice, classes: Classes, strangers: bool) -> Dataset:
    """With a model's classes, however the dataset spells them. With `strangers`, it may have others."""
    dataset = choose_categories(dataset, choice, strict=False)
    respelt = spelt_as([*classes.names, *(name for name, _ in classes.fine)])
    items = [replace(item, metadata=item.metadata | {LABEL: respelt(item.metadata[LABEL])}) for item in dataset.items]
    dataset = replace(dataset, items=items, classes=Classes.of(list(map(respelt, dataset.classes.names))))
    if strangers and (others := [name for name in dataset.classes.names if folded(name) not in positions(classes)]):
        dataset = dataset.with_items(dataset.items, f"Took as strangers: {listed(others)}.")
    return align_classes(dataset, classes, strict=not strangers)


def check_several(dataset: Dataset) -> None:
    if len(dataset.classes) < 2:
        raise InputError(
            f"{dataset.root} has only the class {listed(dataset.classes.names) or UNKNOWN} to learn. Give a folder for "
            "each of two or more, or a metadata.csv with the column label (for identity, animal)."
        )


def with_levels(dataset: Dataset, asked: PredictSettings) -> Dataset:
    """With the finer classes that the dataset's were merged from, and the positive one."""
    fine = {item.metadata[LABEL]: int(item.labels.classes[0]) for item in dataset.items}
    merged = tuple(natsorted(sorted(fine.items()))) if len(fine) > len(dataset.classes) else ()
    return replace(dataset, classes=replace(dataset.classes, fine=merged, positive=_positive(dataset, asked)))


def with_strangers(dataset: Dataset) -> Dataset:
    """Animals that train lacks, and those labelled "unknown", become strangers in val and test."""
    counts = zip(dataset.classes.names, dataset.subset("train").class_counts(), strict=True)
    taught = Classes.of([name for name, images in counts if images and folded(name) != UNKNOWN])
    dataset = align_classes(dataset, taught, strict=False)
    check_several(dataset)
    return dataset.with_items(item for item in dataset.items if item.split != "train" or len(item.labels.classes))


def _positive(dataset: Dataset, asked: PredictSettings) -> int | None:
    names, index = dataset.classes.names, positions(dataset.classes)
    if len(names) != 2:
        if asked.sensitivity or asked.positive:
            raise InputError(f"A sensitivity needs two classes, not {listed(names)}. Merge them with data.classes.")
        return None
    if asked.positive and folded(asked.positive) not in index:
        raise InputError(f"predict.positive: there is no class {asked.positive!r}. {suggest(asked.positive, names)}")
    others = [folded(asked.positive)] if asked.positive else index.keys() - _NEGATIVE_NAMES
    positive = index[min(others)] if len(others) == 1 else None
    if asked.sensitivity and positive is None:
        raise InputError(f"predict.sensitivity is for which class? Set predict.positive to {names[0]} or {names[1]}.")
    if asked.sensitivity and positive is not None and not dataset.subset("val").class_counts()[positive]:
        raise InputError(f"predict.sensitivity is set on val, which has no example of {names[positive]}.")
    return positive
