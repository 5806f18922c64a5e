"""What is known of a frame beyond its pixels: the animal, the round, the time and the barn's climate."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from livestock_vision.data.layout import PartialIndex, set_name, subjects
from livestock_vision.data.metadata import read_metadata
from livestock_vision.errors import Faults, FileError, InputError
from livestock_vision.files import common_folder, folded
from livestock_vision.formats.annotations import number
from livestock_vision.formats.times import dated, is_clock, parse_times, time_in_name
from livestock_vision.herd.reads import Reads
from livestock_vision.herd.settings import MeasureSettings
from livestock_vision.media.images import is_image
from livestock_vision.media.thermal.thermogram import Thermogram

_CLIMATE_COLUMNS = {"air_celsius": (-50, 60), "humidity": (1, 100)}
_USED_COLUMNS = ("animal", "round", "time", *_CLIMATE_COLUMNS)
_FIELD = re.compile(r"(\{animal\}|\{round\}|\*)")


@dataclass(frozen=True)
class Context:
    animal: str | None
    round: str | None
    """None where no round is stated."""
    folder: str
    time: datetime | None
    flags: tuple[str, ...]


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """`sow_{animal}_*`, matched against a file's name with or without its suffix, and the folders above it."""
    fields = {"{animal}": "(?P<animal>[^/]+?)", "{round}": "(?P<round>[^/]+?)", "*": "[^/]*?"}
    parts = _FIELD.split(pattern.replace("\\", "/"))
    if not 0 < parts.count("{animal}") + parts.count("{round}") == len({"{animal}", "{round}"} & set(parts)):
        raise InputError(f"The pattern {pattern!r} needs {{animal}} or {{round}}, once each, as in sow_{{animal}}_*.")
    return re.compile("(?:^|/)" + "".join(fields.get(part) or re.escape(part) for part in parts) + "$", re.IGNORECASE)


def fields_in(file: Path, pattern: re.Pattern[str]) -> dict[str, str]:
    match = pattern.search(file.with_suffix("").as_posix()) or pattern.search(file.as_posix())
    return match.groupdict() if match else {}


def distinct(*names: str | None) -> list[str]:
    """The different animals that are named, each as it was last spelt. More than one is a conflict."""
    return list({folded(name): name for name in names if name}.values())


class Contexts:
    def __init__(self, files: Sequence[Path], settings: MeasureSettings) -> None:
        shared = common_folder(files)
        self._root = next((up for up in (shared, *shared.parents) if subjects([up.name])), shared)
        self._pattern = compile_pattern(settings.pattern) if settings.pattern else None
        self.reads = Reads(settings.reads, settings.tolerance, settings.day_first) if settings.reads else None
        self._rows: dict[Path, dict[str, str]] = {}
        self._times: dict[Path, datetime] = {}
        for table, own in {settings.metadata: files}.items() if settings.metadata else _tables_above(files):
            self._read(table, own, settings.day_first, named=bool(settings.metadata))
        if self._pattern and not any(map(self._matched, files)):
            raise InputError(f"The pattern {settings.pattern!r} fits no file, such as {files[0].name}.")

    def _read(self, table: Path, files: Sequence[Path], day_first: bool | None, named: bool) -> None:
        """A table that was only found above the files may be about other files."""
        faults = Faults()
        rows, absent = read_metadata(table, PartialIndex(common_folder([table, *files]), files), faults)
        if named or rows or not absent:
            faults.raise_if_any(str(table))
        if named and not any(name in row for row in rows.values() for name in _USED_COLUMNS):
            raise FileError(table, f"has none of the columns {', '.join(_USED_COLUMNS)}")
        self._rows |= rows
        # A time of day with no date cannot place a frame, so the file's own time is used for it.
        timed = {file: text for file, row in rows.items() if not is_clock(text := dated(row, "time")) and text}
        places = [(f"the row of {file.name}", text) for file, text in timed.items()]
        self._times |= zip(timed, parse_times(table, places, day_first), strict=True)

    def _matched(self, file: Path) -> dict[str, str]:
        return fields_in(file, self._pattern) if self._pattern else {}

    def climate(self, file: Path) -> dict[str, float]:
        """The air temperature and humidity that metadata.csv gives for a file."""
        found = {}
        for name, (low, high) in _CLIMATE_COLUMNS.items():
            if text := self._rows.get(file, {}).get(name):
                try:
                    found[name] = number(text.rstrip("%°C "))
                except ValueError:
                    found[name] = high + 1
                if not low <= found[name] <= high:
                    raise FileError(file, f"its {name} in metadata.csv, {text!r}, is not a number from {low} to {high}")
        return found

    def of(self, file: Path, thermogram: Thermogram) -> Context:
        row, matched = self._rows.get(file, {}), self._matched(file)
        time = thermogram.time
        # One stated time cannot stand for the frames of a recording.
        if thermogram.index == 0 and (time is None or is_image(file)):
            time = self._times.get(file) or time or time_in_name(file.name)
        read = self.reads.animal_at(time) if self.reads and time else None
        named = distinct(read, matched.get("animal"), row.get("animal"))
        return Context(
            animal=named[0] if len(named) == 1 else None,
            round=row.get("round") or matched.get("round"),
            folder=set_name(file.parent, self._root.parent),
            time=time,
            flags=("animal_conflict",) if len(named) > 1 else (),
        )


def _tables_above(files: Sequence[Path]) -> list[tuple[Path, Sequence[Path]]]:
    """Each metadata.csv in the files' folders and the two above, with its files. The nearest comes last, and wins."""
    below: dict[Path, list[Path]] = {}
    for file in files:
        for folder in file.parents[:3]:
            below.setdefault(folder, []).append(file)
    folders = sorted(below, key=lambda folder: len(folder.parts))
    return [(up / name, below[up]) for up in folders for name in _listing(up) if name.casefold() == "metadata.csv"]


def _listing(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir()] if os.access(folder, os.R_OK) else []
