"""Which images belong together where each has one class, or shows one animal."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from livestock_vision.data.class_labels import LABEL, SUBFOLDER
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.groups import USUAL_COLUMNS, default_column, group_items, in_blocks
from livestock_vision.errors import FileError, listed
from livestock_vision.files import folded
from livestock_vision.formats.times import parse_times

# 2025-04-01 or 20250401, alone or followed by a time of day.
_DATE = re.compile(r"(?<!\d)(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?(0[1-9]|[12]\d|3[01])(?:\d{4}|\d{6}|\d{9})?(?!\d)")


def group_classes(dataset: Dataset, group_by: Sequence[str]) -> tuple[Dataset, str | None]:
    """By metadata.csv; else by the folders within each class's, if each has three; else by clips and blocks."""
    if columns := group_by or default_column(dataset.items, (*USUAL_COLUMNS, "date")):
        return group_items(dataset, columns)
    subfolders = {(int(item.labels.classes[0]), folded(item.metadata.get(SUBFOLDER, ""))) for item in dataset.items}
    each = Counter(index for index, _ in subfolders)
    if min(each.values()) >= 3:
        return group_items(dataset, [SUBFOLDER])
    if max(each.values()) >= 3:
        few = listed([dataset.classes.names[index] for index, number in each.items() if number < 3])
        note = f"Subfolders are not kept on one side, as there are under three in {few}. That may flatter the scores."
        dataset = dataset.with_items(dataset.items, note)
    return _clips_and_blocks(dataset)


def group_sightings(dataset: Dataset, group_by: Sequence[str]) -> tuple[Dataset, str | None]:
    """One animal on one day, in one subfolder or in one clip: the first of these that most animals have two of."""
    if group_by or any(item.metadata.get("group") for item in dataset.items):
        return group_items(dataset, group_by or ["group"])
    ways: dict[str, Callable[[Item], str]] = {"day": _day, SUBFOLDER: lambda item: item.metadata.get(SUBFOLDER, "")}
    for by, sighting in ways.items():
        items = [replace(item, group=f"{item.metadata[LABEL]}/{folded(sighting(item))}") for item in dataset.items]
        free = {(item.metadata[LABEL], item.group) for item in items if item.split in (None, "train")}
        several = [groups >= 2 for groups in Counter(animal for animal, _ in free).values()]
        if sum(several) >= max(2, len(several) / 2):
            return dataset.with_items(items), f"animal + {by}"
    return _clips_and_blocks(dataset)


def _day(item: Item) -> str:
    """From the `day`, `date` or `time` column, or else from a date in the file's path."""
    named = item.metadata.get("day") or item.metadata.get("date", "")
    stated = named or item.metadata.get("time", "")
    with suppress(FileError):
        # Whether the day or the month comes first makes no difference to which dates are the same.
        return parse_times(Path(item.file), [("", stated)], day_first=True)[0].date().isoformat()
    # An ear tag may look like a date.
    dates = (date for date in _DATE.finditer(named or f"{stated}/{item.file}") if date[0] not in item.metadata[LABEL])
    return next(("-".join(date.groups()) for date in dates), named)


def _clips_and_blocks(dataset: Dataset) -> tuple[Dataset, str | None]:
    stills = [item for item in dataset.items if not item.sampled]
    block = {item.file: item.group for item in in_blocks(stills, lambda item: (item.split, item.metadata[LABEL]))}
    items = (replace(item, group=block.get(item.file, item.file)) for item in dataset.items)
    return dataset.with_items(items), None if stills else "clip"
