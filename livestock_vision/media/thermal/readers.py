"""`read_thermal`, and the table of readers behind it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from livestock_vision.errors import FileError, count
from livestock_vision.files import parsing
from livestock_vision.media.images import IMAGE_SUFFIXES, JPEG_SUFFIXES, read_image
from livestock_vision.media.thermal.flir import read_jpeg, read_sequence
from livestock_vision.media.thermal.matrix import is_matrix, read_matrix
from livestock_vision.media.thermal.thermogram import Conditions, Thermogram, check_grid
from livestock_vision.settings import ThermalSettings, checked
from livestock_vision.structures import Array

Grid = Thermogram | Array
"""A frame as a reader gives it: temperatures, or plain numbers that are degrees Celsius if they are floats."""
Reader = Callable[[Path], Grid | Iterable[Grid] | None]
AnyReader = TypeVar("AnyReader", bound=Reader)

SEQUENCE_SUFFIXES = frozenset({".seq", ".csq"})
# No barn is this hot throughout, but any scene in kelvin is.
_KELVIN_ABOVE = 200
_A_BARN = (5, 50)
_NO_TEMPERATURES = (
    "holds no temperatures that can be read. Use the camera's own radiometric file (FLIR JPEG, SEQ or CSQ) as it "
    "came off the camera, or export the temperatures from its software as CSV or float TIFF"
)


def _read_npy(path: Path) -> Iterable[Grid]:
    array: Array = np.lib.format.open_memmap(path, mode="r")
    array = array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array
    if array.dtype.kind not in "fiu" or array.ndim not in (2, 3) or (array.ndim == 3 and array.shape[2] <= 4):
        raise FileError(path, "must hold numbers shaped height x width, or frames x height x width")
    check_grid(path, *array.shape[:-3:-1])
    return map(np.array, array if array.ndim == 3 else [array])


def _read_deep_image(path: Path) -> Grid | None:
    pixels = read_image(path)
    if pixels.ndim == 3 and (pixels == pixels[..., :1]).all():
        pixels = pixels[..., 0]
    return pixels if pixels.dtype != np.uint8 and pixels.ndim == 2 else None


# By suffix, newest first. A reader that returns None passes the file on to the next.
_READERS: dict[str, list[Reader]] = {
    **{suffix: [_read_deep_image] for suffix in IMAGE_SUFFIXES},
    **{suffix: [read_jpeg] for suffix in JPEG_SUFFIXES},
    **{suffix: [read_sequence] for suffix in (".fff", *SEQUENCE_SUFFIXES)},
    ".npy": [_read_npy],
    ".csv": [read_matrix],
}


def thermal_reader(*suffixes: str) -> Callable[[AnyReader], AnyReader]:
    """Register a function that reads another camera's files. docs/thermal-files.md has an example."""

    def register(reader: AnyReader) -> AnyReader:
        for suffix in suffixes:
            _READERS.setdefault(f".{suffix.lower().lstrip('.')}", []).insert(0, reader)
        return reader

    return register


def is_thermal_only(path: Path) -> bool:
    """Whether a file found in a folder holds temperatures and no ordinary picture."""
    suffix = path.suffix.lower()
    return suffix in _READERS and suffix not in IMAGE_SUFFIXES and (suffix != ".csv" or is_matrix(path))


def own_picture(source: Path) -> Path | None:
    """A radiometric JPEG is also a picture, which is what people draw boxes on."""
    return source if source.suffix.lower() in JPEG_SUFFIXES else None


def any_picture(source: Path) -> Path | None:
    """The file's own picture, or for an export the JPEG of the same name beside it."""
    beside = (source.with_suffix(case(suffix)) for suffix in sorted(JPEG_SUFFIXES) for case in (str.lower, str.upper))
    exported = source.suffix.lower() not in SEQUENCE_SUFFIXES
    return own_picture(source) or next((path for path in beside if exported and path.is_file()), None)


def read_grids(path: Path) -> Iterator[Grid]:
    """Each frame in a file, unscaled. Nothing, if it is a plain picture."""
    if not path.is_file():
        raise FileError(path, "no such file")
    # A user's reader may fail in any way, and that must cost one file and not the round.
    with parsing(path, "temperatures", Exception):
        readers = _READERS.get(path.suffix.lower(), [])
        found = next((result for reader in readers if (result := reader(path)) is not None), ())
        for position, grid in enumerate([found] if isinstance(found, Thermogram | np.ndarray) else found):
            values = grid.celsius if isinstance(grid, Thermogram) else grid
            if values.ndim != 2:
                raise FileError(path, f"its reader gave an array shaped {values.shape}, not height x width")
            check_grid(path, *values.shape[::-1])
            if isinstance(grid, Thermogram):
                if not isinstance(grid.time, datetime | None):
                    raise FileError(path, "its reader gave a time that is not a datetime")
                grid = replace(
                    grid, celsius=values if grid.convert else _finite(values), source=path, index=grid.index or position
                )
            yield grid


def read_thermograms(path: Path, settings: ThermalSettings) -> Iterator[Thermogram]:
    """Each frame in degrees Celsius, under the file's own conditions."""
    position = -1
    for position, grid in enumerate(read_grids(path)):
        yield grid if isinstance(grid, Thermogram) else _scaled(grid, path, position, settings)
    if position < 0:
        raise FileError(path, _NO_TEMPERATURES)


def _scaled(values: Array, path: Path, index: int, settings: ThermalSettings) -> Thermogram:
    known = values[np.isfinite(values)]
    if not len(known):
        raise FileError(path, "every pixel is NaN or infinite")
    middle, floats = float(np.median(known[:: len(known) // 1000 + 1])), values.dtype.kind == "f"
    scaled = None if settings.scale is None else middle * settings.scale + settings.zero
    # A scale stated for a round's counts is not meant for those of its files that are in Celsius already.
    if floats and _A_BARN[0] < middle < _A_BARN[1] and not (scaled and _A_BARN[0] < scaled < _A_BARN[1]):
        scaled = None
    if scaled is None and not floats:
        raise FileError(
            path,
            "holds whole numbers with no unit, so state a scale: kelvin per count (0.01 for centikelvin), "
            "and an offset if a count of 0 is not absolute zero",
        )
    if scaled is None and middle > _KELVIN_ABOVE:
        raise FileError(path, f"its values lie around {middle:.0f}, not in Celsius; for kelvin, state a scale of 1")
    if scaled is not None and not -100 < scaled < _KELVIN_ABOVE:
        raise FileError(path, f"the stated scale puts it at about {scaled:.0f} °C; check the scale and the offset")
    celsius = values if scaled is None else values * np.float64(settings.scale) + settings.zero
    return Thermogram(_finite(celsius), source=path, index=index, stored=None if scaled is None else values)


def _finite(celsius: Array) -> Array:
    return np.where(np.isfinite(celsius), celsius, np.nan).astype(np.float32)


def conditions_in(settings: ThermalSettings) -> Conditions:
    return Conditions(*(getattr(settings, name) for name in Conditions._fields))


def read_thermal_frames(path: str | Path, **settings: Any) -> Iterator[Thermogram]:
    """Every frame of a file, one at a time. A cut file gives its whole frames, then raises `InputError`."""
    given = checked(ThermalSettings, settings)
    for thermogram in read_thermograms(Path(path).expanduser(), given):
        thermogram = thermogram.under(conditions_in(given))
        if np.isnan(thermogram.celsius.flat[0]) and np.isnan(thermogram.celsius).all():
            raise FileError(path, f"no pixel has a temperature under its settings: {thermogram.settings.stated()}")
        yield thermogram


def read_thermal(path: str | Path, frame: int = 0, **settings: Any) -> Thermogram:
    """The temperatures in a file, under its own settings unless they are overridden.

    `settings` are `emissivity`, `reflected_celsius`, `air_celsius`, `humidity` (per cent), `distance`
    (metres), `window_celsius` and `window_transmission`; and, for plain numbers, `scale` and `offset`.
    """
    frames = 0
    for thermogram in read_thermal_frames(path, **settings):
        if thermogram.index == frame:
            return thermogram
        frames += 1
    raise FileError(path, f"has {count(frames, 'frame')}, counted from 0, so no frame {frame}")
