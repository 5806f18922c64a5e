"""Reading a farm's table of paired surface and rectal temperatures."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from livestock_vision.errors import FileError, count, suggest
from livestock_vision.files import folded
from livestock_vision.formats.annotations import number
from livestock_vision.formats.tables import column_name, identifier, read_table
from livestock_vision.structures import Array

# Words by which a column is known, best first. Earlier roles choose first.
_WORDS = {
    "rectal": ("rectal|retal|rektal", "core|body"),
    "air_celsius": ("air|ambient|ambiente|room_temp[a-z]*",),
    "humidity": ("humidity|rh|umidade|humedad",),
    "animal": ("^animal(?:_id)?$", "animal|id|sow|pig|piglet|cow|ewe|tag"),
    "surface": ("^celsius$", "surface|ear|skin|ir|infrared|thermogram|termograma", "max"),
}
_NOT_A_TEMPERATURE = "x|y|id|tag|time"
_SECONDARY = "mean|media|avg|average|min|weight|kg|age|parity"
_PLAUSIBLE = {"rectal": (28, 45), "surface": (10, 46), "air_celsius": (-50, 60), "humidity": (0, 100)}
_REQUIRED = ("animal", "surface", "rectal")


@dataclass(frozen=True)
class Pairs:
    animals: Array
    values: dict[str, Array]
    """`rectal`, `surface`, and any of `air_celsius` and `humidity`."""
    columns: dict[str, str]
    notes: list[str]


def _has(column: str, words: str) -> bool:
    return bool(re.search(rf"(?<![^\W_])(?:{words})(?![^\W_])", column))


def read_pairs(path: Path, named: Mapping[str, str | None]) -> Pairs:
    """`named` gives the columns that the user has chosen, by role; `none` leaves a climate column out."""
    chosen = {role: column_name(name) for role, name in named.items() if name}

    def is_header(names: list[str]) -> bool:
        rectal = any(name == chosen.get("rectal") or _has(name, "|".join(_WORDS["rectal"])) for name in names)
        return rectal and sum(map(bool, names)) >= len(_REQUIRED)

    rows = read_table(path, ["rectal"], is_header)
    if not rows:
        raise FileError(path, "has no rows")
    columns = _choose_columns(path, list(rows[0][1]), chosen)
    notes: list[str] = []
    values = {role: _numbers(rows, column, role, notes) for role, column in columns.items() if role != "animal"}
    animals = np.array([folded(identifier(row[columns["animal"]], f"{path}, line {line}")) for line, row in rows])
    usable = (animals != "") & np.isfinite(values["rectal"] + values["surface"])
    for role in [role for role in values if role not in _REQUIRED]:
        present = np.isfinite(values[role][usable])
        if present.sum() < 0.9 * usable.sum() or len(np.unique(values[role][usable][present])) < 2:
            notes.append(
                f"Did not use {columns.pop(role)}: it never varies, or is missing in over a tenth of the rows."
            )
            del values[role]
    usable &= np.isfinite(sum(values.values()))
    if not usable.any():
        raise FileError(path, " ".join(["has no row with an animal and both temperatures in °C.", *notes]))
    if not usable.all():
        notes.append(f"Left out {count(int((~usable).sum()), 'row')} of {len(rows)} with a missing or unusable cell.")
    return Pairs(animals[usable], {role: column[usable] for role, column in values.items()}, columns, notes)


def _choose_columns(path: Path, header: list[str], chosen: dict[str, str]) -> dict[str, str]:
    columns = {role: name for role, name in chosen.items() if name != "none" or role in _REQUIRED}
    for name in set(columns.values()) - set(header):
        raise FileError(path, f"has no column {name!r}. {suggest(name, header)}")
    for role in [role for role in _WORDS if role not in chosen]:
        free = [name for name in header if name not in columns.values()]
        free = [name for name in free if role == "animal" or not _has(name, _NOT_A_TEMPERATURE)]
        free = [name for name in free if role != "surface" or not _has(name, _WORDS["rectal"][0])]
        found = next(filter(None, ([name for name in free if _has(name, words)] for words in _WORDS[role])), [])
        found = [name for name in found if not _has(name, _SECONDARY)] or found
        if len(found) == 1:
            columns[role] = found[0]
        elif found or role in _REQUIRED:
            option = f"--{role.removesuffix('_celsius')}"
            raise FileError(path, f"name its {role} column with {option}; it could be {', '.join(found or header)}")
    if len(set(columns.values())) < len(columns):
        raise FileError(path, "one column is named for two purposes")
    return columns


def _numbers(rows: list[tuple[int, dict[str, str]]], column: str, role: str, notes: list[str]) -> Array:
    """NaN for an empty cell, and for text or a slip of the keyboard, which are noted."""
    values, odd = np.full(len(rows), np.nan), []
    low, high = _PLAUSIBLE[role]
    for position, (line, row) in enumerate(rows):
        if text := row[column]:
            try:
                value = number(text.rstrip("%°ºC "))
            except ValueError:
                value = np.nan
            if low <= value <= high:
                values[position] = value
            else:
                odd.append(f"{text!r} on line {line}")
    if odd:
        notes.append(f"In {column}, {count(len(odd), 'cell')} not from {low} to {high}: {', '.join(odd[:5])}.")
    fractions = role == "humidity" and not (values > 1).any()
    return values * 100 if fractions else values
