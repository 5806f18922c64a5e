"""The files that carry FFF blocks: radiometric JPEG, and FFF, SEQ and CSQ, which are blocks end to end."""

import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image

from livestock_vision.errors import Faults, FileError, count
from livestock_vision.files import check_size, parsing
from livestock_vision.media.images import MAX_FILE_MB
from livestock_vision.media.thermal.fff import HEADER_BYTES, MAX_BLOCK_BYTES, read_block, read_header, read_index
from livestock_vision.media.thermal.thermogram import Thermogram

_APP1, _START_OF_SCAN = 0xE1, 0xDA
_MAX_SEGMENTS = 4096


def read_jpeg(path: Path) -> Thermogram | None:
    """None for a JPEG that has no FLIR data."""
    check_size(path, MAX_FILE_MB)
    parts: dict[int, bytes] = {}
    last, exif = 0, b""
    with parsing(path, "a JPEG"), path.open("rb") as file:
        if file.read(2) != b"\xff\xd8":
            return None
        for _ in range(_MAX_SEGMENTS):
            head = file.read(4)
            length = int.from_bytes(head[2:]) - 2
            if len(head) < 4 or head[0] != 0xFF or head[1] == _START_OF_SCAN or length < 0:
                break
            segment = file.read(length)
            if head[1] == _APP1 and segment.startswith(b"FLIR\0") and len(segment) >= 8:
                parts[segment[6]], last = segment[8:], segment[7]
            elif head[1] == _APP1 and segment.startswith(b"Exif"):
                exif = segment
    if not parts:
        return None
    if not parts.keys() >= set(range(last + 1)):
        raise FileError(path, "is cut off or damaged: part of its FLIR data is missing")
    thermogram = read_block(b"".join(parts[number] for number in sorted(parts)), path)
    if thermogram.camera and thermogram.time and thermogram.time.utcoffset():
        return thermogram
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        # Damaged EXIF takes nothing from the temperatures.
        thermogram = _with_exif(thermogram, exif)
    return thermogram


def _with_exif(thermogram: Thermogram, segment: bytes) -> Thermogram:
    """Some cameras leave their name or their time zone out of the FLIR data, but EXIF has the clock on the wall."""
    exif, time = Image.Exif(), thermogram.time
    exif.load(segment)
    camera = thermogram.camera or str(exif.get(ExifTags.Base.Model, "")).strip("\0 ") or None
    text = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal) or exif.get(ExifTags.Base.DateTime)
    on_the_wall = _exif_time(text)
    if on_the_wall and time and not time.utcoffset():
        ahead = (on_the_wall.replace(tzinfo=UTC) - time).total_seconds()
        zone = round(ahead / 900) * 900
        if abs(ahead - zone) < 5 and abs(zone) <= 14 * 3600:
            time = time.astimezone(timezone(timedelta(seconds=zone)))
    return replace(thermogram, camera=camera, time=time or on_the_wall)


def _exif_time(text: object) -> datetime | None:
    try:
        return datetime.strptime(str(text)[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None


def read_sequence(path: Path) -> Iterator[Thermogram]:
    """Yield every whole frame, holding one at a time. If any is not whole, raise `FileError` after the last."""
    damaged, frames = Faults(), 0
    with parsing(path, "FLIR data"), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        while file.tell() < size or not frames:
            try:
                block = _next_block(file, size)
            except ValueError as error:
                if not frames:
                    raise
                kept = count(frames - len(damaged), "whole frame")
                raise FileError(path, f"frame {frames} cannot be read ({error}); kept {kept}") from None
            with damaged.collecting():
                yield replace(read_block(block, path), index=frames)
            frames += 1
    if damaged:
        raise FileError(path, f"{len(damaged)} of {count(frames, 'frame')} failed: {damaged[0].cause}")


def _next_block(file: BinaryIO, size: int) -> bytes:
    """A block ends where its last record does. Searching for the next header would find one in the pixels."""
    start = file.tell()
    header = read_header(file.read(HEADER_BYTES))
    file.seek(start + header.index_start)
    records = read_index(header, file.read(header.index_end - header.index_start))
    length = max([HEADER_BYTES, header.index_end, *(end for _, _, end in records)])
    if length > min(size - start, MAX_BLOCK_BYTES):
        raise ValueError("it is cut off")
    file.seek(start)
    return file.read(length)
