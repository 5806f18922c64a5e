"""A file as frames, each with the time at which it was taken."""

import hashlib
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import repeat
from pathlib import Path
from zoneinfo import ZoneInfo

import av
from PIL import ExifTags, Image

from livestock_vision.errors import FileError
from livestock_vision.formats.times import time_in_name
from livestock_vision.herd.hours import DAY
from livestock_vision.media.frames import is_recording, read_frames
from livestock_vision.media.pace import Pace
from livestock_vision.media.thermal.readers import own_picture, read_thermograms
from livestock_vision.media.thermal.thermogram import Thermogram
from livestock_vision.media.video import is_video
from livestock_vision.monitor.settings import Source
from livestock_vision.monitor.timezones import instant, iso
from livestock_vision.structures import Frame

_EARLIEST = datetime(2001, 1, 1, tzinfo=UTC).timestamp()
"""A camera that has lost its clock starts again from 1970, 1980 or 2000."""


@dataclass(frozen=True)
class Shot:
    time: float
    frames: tuple[Frame, ...]
    """As the camera shows it, as temperatures, or both in that order. Empty where only ears are measured."""
    thermogram: Thermogram | None = None
    file: Path | None = None

    def frame(self, radiometric: bool) -> Frame:
        return self.frames[-1 if radiometric else 0]

    def digest(self) -> bytes:
        values = self.thermogram.celsius if self.thermogram else self.frames[0].pixels
        return hashlib.sha1(values.tobytes()).digest()


def read_shots(path: Path, source: Source, zone: ZoneInfo, radiometric: Collection[bool]) -> Iterator[Shot]:
    """`radiometric` is how each model wants its frames. A recording is thinned to the source's rate."""
    ways = sorted(radiometric)[: None if own_picture(path) else 1]
    thermograms = read_thermograms(path, source.temperature) if source.temperature else repeat(None)
    pace, start, first = Pace(source.fps), None, None
    for thermogram, *frames in zip(thermograms, *(read_frames(path, way) for way in ways), strict=False):
        own = thermogram.time if thermogram else None
        if start is None:
            stated = (own or _exif_time(path) or time_in_name(path.name)) if source.clock == "auto" else None
            begun = path.stat().st_mtime - _length(path)
            start, first = instant(stated, zone, begun) if stated else begun, own
        offset = (own - first).total_seconds() if own and first else frames[0].time if frames else None
        if offset is None and is_video(path):
            raise FileError(path, "its frames carry no times; have the camera save MP4 or MKV")
        if not _EARLIEST < (taken := start + (offset or 0)) < time.time() + DAY:
            raise FileError(path, f"is dated {iso(taken, zone)}; set the camera's clock, or use clock: modified")
        if offset is None or not is_recording(path) or pace.due(offset):
            yield Shot(taken, tuple(frames), thermogram, path)


def _exif_time(path: Path) -> datetime | None:
    if own_picture(path):
        with suppress(OSError, ValueError), Image.open(path, formats=["JPEG"]) as image:
            tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
            text = f"{tags.get(ExifTags.Base.DateTimeOriginal)}{tags.get(ExifTags.Base.OffsetTimeOriginal, '')}"
            return datetime.fromisoformat(text.replace(":", "-", 2))
    return None


def _length(path: Path) -> float:
    """A video is last written when it ends."""
    if not is_video(path):
        return 0
    with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
        return (container.duration or 0) / av.time_base
