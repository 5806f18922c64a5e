"""Dates and times as people write them in tables and as cameras write them in file names."""

import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from dateutil import parser

from livestock_vision.errors import FileError

_IN_NAME = re.compile(r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_ T]?(\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?!\d)")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d{2,4}")
_SHORT_YEAR = re.compile(r"\d\d-\d\d-\d\d\b")
"""The year may come first or last."""
_CLOCK = re.compile(r"\d:\d\d|T\d{4}")
# The parser fills what is missing from a default date; a text with a whole date reads alike under any.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


def time_in_name(name: str) -> datetime | None:
    """`2023-05-24-08-54-10_FFF.jpg`, `IR_20230524_085410.tiff`."""
    match = _IN_NAME.search(name)
    try:
        return datetime.strptime("".join(match.groups()), "%Y%m%d%H%M%S") if match else None
    except ValueError:
        return None


def is_clock(text: str) -> bool:
    """A time of day alone: `8:54`, `08:54:10.5`, `8:54:10 AM`."""
    return bool(re.fullmatch(r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?", text, re.IGNORECASE))


def dated(row: Mapping[str, str], column: str) -> str:
    """A row's time, with the date from its `date` column if it has none of its own."""
    text = row.get(column, "")
    return f"{row['date']} {text}" if is_clock(text) and row.get("date") else text


def parse_times(path: Path, cells: Sequence[tuple[str, str]], day_first: bool | None) -> list[datetime]:
    """A column of dates with times, each given as its place in the file and its text.

    Whether the day comes before the month is settled for the whole column, and never by a guess.
    """
    pairs = [(line, text, match) for line, text in cells if (match := _DAY_AND_MONTH.search(text))]
    if day_first is None:
        orders = {int(m[1]) > 12 or m[2] == "." for _, _, m in pairs if m[2] == "." or max(int(m[1]), int(m[3])) > 12}
        unsure = [(line, text) for line, text, match in pairs if int(match[1]) != int(match[3])]
        if len(orders) != 1 and unsure:
            line, text = unsure[0]
            cause = f"{text!r} could be day first or month first; say which, or write dates as YYYY-MM-DD"
            raise FileError(f"{path}, {line}", cause)
        day_first = True in orders
    return [_parse(f"{path}, {line}", text, day_first) for line, text in cells]


def _parse(place: str, text: str, day_first: bool) -> datetime:
    if re.fullmatch(r"1\d{9}(\.\d+)?", text):
        return datetime.fromtimestamp(float(text), UTC)
    if not _CLOCK.search(text) and (stamp := time_in_name(text)):
        return stamp
    if _CLOCK.search(text) and not _SHORT_YEAR.match(text):
        # EXIF writes its date with colons, and dateutil takes GMT+2 to be two hours behind.
        plain = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)", "", re.sub(r"^(\d{4}):(\d\d):(\d\d)", r"\1-\2-\3", text))
        with suppress(ValueError):
            return datetime.fromisoformat(plain)
        with suppress(ValueError, OverflowError), warnings.catch_warnings():
            # A zone given as CEST or the like is left as the clock on the wall.
            warnings.simplefilter("ignore", parser.UnknownTimezoneWarning)
            day_first = day_first and bool(_DAY_AND_MONTH.search(text))
            first, second = (parser.parse(plain, default=default, dayfirst=day_first) for default in _DEFAULTS)
            if first.isoformat() == second.isoformat():
                return first
    raise FileError(place, f"{text!r} is not a date with a time, such as 2025-05-24 08:54:10")


def seconds_between(earlier: datetime, later: datetime) -> float:
    """By the true instants where both have a time zone, and otherwise by the clock on the wall."""
    if earlier.tzinfo is None or later.tzinfo is None:
        earlier, later = earlier.replace(tzinfo=None), later.replace(tzinfo=None)
    return (later - earlier).total_seconds()
