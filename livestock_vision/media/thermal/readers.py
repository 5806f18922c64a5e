"""`read_thermal`, and the table of readers behind it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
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


def has_picture(thermogram: Thermogram) -> bool:
    """Whether the file also holds a picture of its own, which is then what people draw boxes on."""
    return thermogram.source.suffix.lower() in JPEG_SUFFIXES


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
                grid = replace(grid, celsius=np.asarray(values, np.float32), source=path, index=grid.index or position)
            yield grid


def read_thermograms(path: Path, settings: ThermalSettings) -> Iterator[Thermogram]:
    """Each frame in degrees Celsius, under the file's own conditions."""
    position = -1
    for position, grid in enumerate(read_grids(path)):
        yield grid if isinstance(grid, Thermogram) else _scaled(grid, path, position, settings)
    if position < 0:
        raise FileError(path, _NO_TEMPERATURES)


def _scaled(values: Array, path: Path, index: int, settings: ThermalSettings) -> Thermogram:
    if settings.scale is not None:
        celsius = values * np.float64(settings.scale) + settings.zero
    elif values.dtype.kind != "f":
        raise FileError(
            path,
            "holds whole numbers with no unit, so state a scale: kelvin per count (0.01 for centikelvin), "
            "and an offset if a count of 0 is not absolute zero",
        )
    else:
        celsius = values
    known = celsius[np.isfinite(celsius)]
    if not len(known):
        raise FileError(path, "every pixel is NaN or infinite")
    middle = np.median(known[:: len(known) // 1000 + 1])
    if settings.scale is None and middle > _KELVIN_ABOVE:
        raise FileError(
            path, f"its values lie around {middle:.0f}, which is not Celsius; for kelvin, state a scale of 1"
        )
    if settings.scale is not None and not -100 < middle < _KELVIN_ABOVE:
        raise FileError(path, f"the stated scale puts it at about {middle:.0f} °C; check the scale and the offset")
    celsius = np.where(np.isfinite(celsius), celsius, np.nan).astype(np.float32)
    return Thermogram(celsius, source=path, index=index, stored=None if settings.scale is None else values)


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
