"""Between the farm's clock and Unix time, in which the history is kept."""

import re
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from livestock_vision.errors import suggest
from livestock_vision.herd.hours import HOUR

_FIXED = re.compile(r"(?:UTC|GMT)? ?([+-]\d\d?)(?::?00)?", re.IGNORECASE)


def zone_named(name: Any) -> ZoneInfo:
    """In any letter case, and with or without its underscores. `UTC+1` is a clock that never changes."""
    if fixed := _FIXED.fullmatch(str(name)):
        # The zone database writes these with the other sign.
        name = f"Etc/GMT{-int(fixed[1]):+}"
    zones = {zone.casefold(): zone for zone in available_timezones()}
    if (found := zones.get(str(name).casefold().replace(" ", "_"))) is None:
        hint = suggest(str(name), zones.values())
        raise ValueError(f"give a time zone such as Europe/Copenhagen. {hint * hint.startswith('Did')}")
    return ZoneInfo(found)


def instant(time: datetime, zone: ZoneInfo, written: float) -> float:
    """Unix time. In the hour that comes twice when the clocks go back, the time that a file was `written` decides."""
    if time.tzinfo:
        return time.timestamp()
    first, second = (time.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return second if second > first and abs(written - second) < HOUR / 2 else first


def iso(time: float | None, zone: ZoneInfo) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, zone).isoformat(timespec="seconds")


def spoken(time: float | None, zone: ZoneInfo) -> str:
    if time is None:
        return "never"
    local = datetime.fromtimestamp(time, zone)
    return local.strftime("%a %d %b %H:%M" if local.year == datetime.now(zone).year else "%a %d %b %Y %H:%M")
