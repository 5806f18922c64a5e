"""Which images belong together where each has one class, or shows one animal."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from livestock_vision.data.class_labels import LABEL, SUBFOLDER
from livestock_vision.data.columns import default_column
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.groups import group_by_columns
from livestock_vision.data.names import DATE
from livestock_vision.errors import FileError, listed
from livestock_vision.files import folded
from livestock_vision.formats.times import parse_times


def group_classes(dataset: Dataset, group_by: Sequence[str]) -> tuple[Dataset, str | None]:
    """By metadata.csv; else by the folders within each class's, if each has three; else by clip."""
    if columns := group_by or default_column(dataset.items):
        return group_by_columns(dataset, columns)
    subfolders = {(int(item.labels.classes[0]), folded(item.metadata.get(SUBFOLDER, ""))) for item in dataset.items}
    each = Counter(index for index, _ in subfolders)
    if min(each.values()) >= 3:
        return group_by_columns(dataset, [SUBFOLDER])
    if max(each.values()) >= 3:
        few = listed([dataset.classes.names[index] for index, number in each.items() if number < 3])
        note = f"Subfolders are not kept on one side, as there are under three in {few}. That may flatter the scores."
        dataset = dataset.with_items(dataset.items, note)
    return _by_clip(dataset)


def group_sightings(dataset: Dataset, group_by: Sequence[str]) -> tuple[Dataset, str | None]:
    """One animal on one day, in one subfolder or in one clip: the first of these that most animals have two of."""
    if group_by or any(item.metadata.get("group") for item in dataset.items):
        return group_by_columns(dataset, group_by or ["group"])
    ways: dict[str, Callable[[Item], str]] = {"day": _day, SUBFOLDER: lambda item: item.metadata.get(SUBFOLDER, "")}
    for by, sighting in ways.items():
        items = [replace(item, group=f"{item.metadata[LABEL]}/{folded(sighting(item))}") for item in dataset.items]
        free = {(item.metadata[LABEL], item.group) for item in items if item.split in (None, "train")}
        several = [groups >= 2 for groups in Counter(animal for animal, _ in free).values()]
        if sum(several) >= max(2, len(several) / 2):
            named = (replace(item, group=item.group * bool(sighting(item))) for item in items)
            return dataset.with_items(named), f"animal + {by}"
    return _by_clip(dataset)


def _day(item: Item) -> str:
    """From the `day`, `date` or `time` column, or else from a date in the file's path."""
    named = item.metadata.get("day") or item.metadata.get("date", "")
    stated = named or item.metadata.get("time", "")
    with suppress(FileError):
        # Whether the day or the month comes first makes no difference to which dates are the same.
        return parse_times(Path(item.file), [("", stated)], day_first=True)[0].date().isoformat()
    # An ear tag may look like a date.
    dates = (date for date in DATE.finditer(named or f"{stated}/{item.file}") if date[0] not in item.metadata[LABEL])
    return next(("-".join(date.groups()) for date in dates), named)


def _by_clip(dataset: Dataset) -> tuple[Dataset, str | None]:
    """Where there are stills too, the groups are left to be found."""
    if all(item.sampled for item in dataset.items):
        return dataset.with_items(replace(item, group=item.file) for item in dataset.items), "clip"
    return dataset, None
