"""What a file's name tells: the image that it was exported from, its day, and its place in a series."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from livestock_vision.files import folded

_DAY = r"(?<!\d)(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?(0[1-9]|[12]\d|3[01])"
DATE = re.compile(rf"{_DAY}(?:\d{{4}}|\d{{6}}|\d{{9}})?(?!\d)")
"""2025-04-01 or 20250401, alone or followed by a time of day."""
_MOMENT = rf"{_DAY}[-_ t]*([01]\d|2[0-3])[-_.:h]?([0-5]\d)[-_.:m]?([0-5]\d)(?:\d{{3}}|\d{{6}})?(?!\d)"
_NUMBER = re.compile(rf"{_MOMENT}|\d{{1,18}}")
_UNIX_TIME = re.compile(r"(1[4-9]\d{8})(?:\d{3}|\d{6})?")
_ROBOFLOW = re.compile(r"(_(jpe?g|png|bmp))?\.rf\.[0-9a-z]+$")
_EDIT = "(aug(mented)?|copy|[hv]?flip(ped)?|mirror(ed)?|rot(ated?)?|crop(ped)?|shift(ed)?|zoom(ed)?|bright|blur|noise)"
_EDITED = re.compile(rf"^{_EDIT}\d*[-_ ]+|[-_ (]+{_EDIT}(?![a-z]).*$")
_UPLOADED = re.compile(r"^(?!\d{8})[0-9a-f]{8}-")
"""Label Studio's prefix."""


class Name(NamedTuple):
    words: tuple[str, ...]
    """The text around the numbers."""
    numbers: tuple[int, ...]
    """A date with its time of day counts as one number, in seconds."""
    moments: tuple[bool, ...]
    """Which of the numbers are times."""


def source_of(file: str) -> tuple[str, bool]:
    """`cow` for `cow.jpg`, `cow_rot15.jpg` or Roboflow's `cow_jpg.rf.3fa9.jpg`, and whether the name is a copy's."""
    stem = _stem(file)
    source = _EDITED.sub("", _ROBOFLOW.sub("", stem)) or stem
    return source, source != stem


def day_in(file: str) -> str:
    date = DATE.search(file)
    return "-".join(date.groups()) if date else ""


def parse_name(file: str) -> Name:
    stem = _ROBOFLOW.sub("", _stem(file))
    found = [_value(match) for match in _NUMBER.finditer(stem)]
    return Name(tuple(_NUMBER.sub("/", stem).split("/")), tuple(n for n, _ in found), tuple(m for _, m in found))


def _stem(file: str) -> str:
    name = folded(file.rpartition("/")[2])
    return _UPLOADED.sub("", name.rpartition(".")[0] or name)


def _value(match: re.Match[str]) -> tuple[int, bool]:
    if match[1]:
        year, month, day, hour, minute, second = map(int, match.groups())
        with suppress(ValueError):
            return int(datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()), True
    unix = _UNIX_TIME.fullmatch(match[0])
    return (int(unix[1]), True) if unix else (int(re.sub(r"\D", "", match[0])[:18]), False)
