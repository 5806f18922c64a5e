"""FLIR's FFF block: one frame, as an index of records. Every length in it is checked before it is used."""

import struct
from datetime import datetime, timedelta, timezone
from functools import partial
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np

from livestock_vision.errors import FileError
from livestock_vision.files import parsing
from livestock_vision.media.thermal.radiometry import Constants, to_celsius
from livestock_vision.media.thermal.thermogram import KELVIN, Conditions, Thermogram, check_grid
from livestock_vision.structures import Array

HEADER_BYTES = 64
MAX_BLOCK_BYTES = 128 * 2**20
_MAX_RECORDS = 1024
_ENTRY_BYTES = 32
_RAW, _CAMERA = 1, 32
_PNG, _JPEG_LS = b"\x89PNG", b"\xff\xd8"


class Header(NamedTuple):
    order: str
    index_start: int
    index_end: int


def read_header(block: bytes | memoryview) -> Header:
    """Raises ValueError on anything but the start of an FFF block."""
    if len(block) < HEADER_BYTES or block[:4] != b"FFF\0":
        raise ValueError("it does not start as an FFF block")
    for order in "><":
        version, start, entries = struct.unpack_from(f"{order}3I", block, 20)
        if 100 <= version < 200:
            if entries > _MAX_RECORDS or start > MAX_BLOCK_BYTES:
                raise ValueError("its index is out of bounds")
            return Header(order, start, start + entries * _ENTRY_BYTES)
    raise ValueError("its FFF version is unknown")


def read_index(header: Header, index: bytes | memoryview) -> list[tuple[int, int, int]]:
    """Each record's type, start and end."""
    if len(index) < header.index_end - header.index_start:
        raise ValueError("it is cut off")
    entries = struct.iter_unpack(f"{header.order}H10xII12x", index)
    return [(kind, start, start + length) for kind, start, length in entries if kind]


def read_block(block: bytes, source: Path) -> Thermogram:
    with parsing(source, "FLIR data", struct.error, RuntimeError):
        view = memoryview(block)
        header = read_header(view)
        spans = {
            kind: span for kind, *span in reversed(read_index(header, view[header.index_start : header.index_end]))
        }
        if not {_RAW, _CAMERA} <= spans.keys():
            raise FileError(source, "has FLIR data but no temperatures; save it from the camera as radiometric")
        if max(spans[_RAW][1], spans[_CAMERA][1]) > len(block):
            raise ValueError("it is cut off")
        raw, camera = (view[slice(*spans[kind])] for kind in (_RAW, _CAMERA))
        settings = _conditions(camera)
        convert = partial(to_celsius, _counts(raw, source), _constants(camera))
        model = bytes(camera[212:244]).partition(b"\0")[0].decode("latin-1").strip()
        return Thermogram(convert(settings), _time(camera), model or None, settings, source, convert=convert)


def _unpack(record: memoryview, layout: str, offset: int) -> tuple[float, ...]:
    """A record has a byte order of its own, in which its first word reads 2."""
    return struct.unpack_from(_order(record) + layout, record, offset)


def _order(record: memoryview) -> str:
    return ">" if bytes(record[:2]) == b"\0\2" else "<"


def _counts(record: memoryview, source: Path) -> Array:
    width, height = map(int, _unpack(record, "2H", 2))
    check_grid(source, width, height)
    payload, dtype = bytes(record[32:]), np.dtype(f"{_order(record)}u2")
    if payload[:4] == _PNG:
        if struct.unpack_from(">IIBB", payload, 16) != (width, height, 16, 0):
            raise ValueError("its PNG is not the 16-bit grid that it states")
        # The PNG holds the record's own bytes, though PNG itself is big-endian.
        values = imagecodecs.png_decode(payload, out=np.empty((height, width), np.uint16))
        return values.byteswap(inplace=True) if dtype.str[0] == "<" else values
    if payload[:2] == _JPEG_LS and len(payload) < 2 * width * height:
        return imagecodecs.jpegls_decode(payload, out=np.empty((height, width), np.uint16))
    if len(payload) < 2 * width * height:
        raise ValueError(f"it holds too few pixels for {width} x {height}")
    return np.frombuffer(payload, dtype, width * height).reshape(height, width).astype(np.uint16)


def _conditions(camera: memoryview) -> Conditions:
    emissivity, distance, reflected, air, window, transmission, _, humidity = _unpack(camera, "8f", 32)
    # Most cameras store humidity as a fraction, and some in per cent.
    percent = humidity if humidity > 2 else humidity * 100
    values = (emissivity, reflected - KELVIN, air - KELVIN, percent, distance, window - KELVIN, transmission)
    return Conditions(*(round(value, 4) + 0.0 for value in values))


def _constants(camera: memoryview) -> Constants:
    return Constants(*_unpack(camera, "3f", 88), *_unpack(camera, "if", 776), *_unpack(camera, "5f", 112))


def _time(camera: memoryview) -> datetime | None:
    """Seconds in UTC, milliseconds, and the minutes that the camera's zone lies west of UTC."""
    seconds, milliseconds, west = map(int, _unpack(camera, "IIh", 900)) if len(camera) >= 910 else (0, 0, 0)
    if not seconds:
        return None
    zone = timezone(timedelta(minutes=-west if abs(west) < 24 * 60 else 0))
    return datetime.fromtimestamp(seconds, zone) + timedelta(milliseconds=milliseconds & 0xFFFF)
