"""Which columns of metadata.csv tell animals, pens and days apart."""

import re
from collections.abc import Sequence

from livestock_vision.data.dataset import Item
from livestock_vision.files import folded
from livestock_vision.structures import Category

_ID = "[_-]?(id|no|nr|number|name|tag)"
# In the order in which they are tried. The first three are of the animals themselves.
_USUAL = (
    "group",
    "animal",
    f"(animal|individual|cow|calf|pig|sow|horse|sheep|ewe|goat){_ID}|ear_?tag",
    f"pen({_ID})?",
    "day",
    "date",
)
_OF_ANIMALS = 3


def usual_columns(items: Sequence[Item], patterns: Sequence[str] = _USUAL) -> list[str]:
    names = sorted({name for item in items for name in item.metadata})
    return [name for pattern in patterns for name in names if re.fullmatch(pattern, name)]


def values_in(items: Sequence[Item], column: str) -> set[str]:
    return {folded(item.metadata.get(column, "")) for item in items} - {""}


def default_column(items: Sequence[Item]) -> list[str]:
    """The first usual column with enough values for three splits, or else with any two."""
    classes = {item.labels.best for item in items if isinstance(item.labels, Category)}
    counts = {column: len(values_in(items, column)) for column in usual_columns(items)}
    # A tag may be the class itself.
    tags = [column for column in usual_columns(items, _USUAL[2:3]) if counts[column] <= len(classes)]
    return [column for fewest in (3, 2) for column in counts if counts[column] >= fewest and column not in tags][:1]


def split_otherwise(items: Sequence[Item], column: str) -> bool:
    """Whether a pen or day may lie on both sides, because the split follows another column, such as the farm."""
    if column in usual_columns(items, _USUAL[:_OF_ANIMALS]):
        return False
    train, held = ([item for item in items if item.split in splits] for splits in (["train"], ["val", "test"]))
    for other in {name for item in items for name in item.metadata} - {column, "split", "time"}:
        first, second = values_in(train, other), values_in(held, other)
        if first and second and not first & second and len(first | second) <= len(items) / 3:
            return True
    return False
