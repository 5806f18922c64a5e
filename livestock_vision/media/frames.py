"""Any file as frames for a network."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from livestock_vision.errors import FileError
from livestock_vision.files import parsing
from livestock_vision.media.images import is_image, preview_image, read_image
from livestock_vision.media.reduced import ReducedFrame
from livestock_vision.media.resize import Canvas
from livestock_vision.media.scale import Spread, spread_of
from livestock_vision.media.thermal.alignment import align
from livestock_vision.media.thermal.readers import SEQUENCE_SUFFIXES, is_thermal_only, own_picture, read_grids
from livestock_vision.media.thermal.thermogram import Thermogram
from livestock_vision.media.video import is_video, read_video
from livestock_vision.structures import Array, Frame

THUMBNAIL = 32
_LEAST_DECODED = 56
"""A reduced JPEG is rounded up to whole pixels, which would shift a smaller one against its mirror image."""


@dataclass(frozen=True, slots=True)
class ImageInfo:
    """What one pass over an image file tells."""

    size: tuple[int, int]
    """Upright width and height."""
    orientation: int
    digest: bytes
    thumbnail: bytes
    """A grey copy, `THUMBNAIL` pixels square and stretched from 0 to 255, to tell how alike two images are."""
    spread: Spread | None
    """The range of values in an image of temperatures, or any other of more than 8 bits."""


def is_recording(path: Path) -> bool:
    return is_video(path) or path.suffix.lower() in SEQUENCE_SUFFIXES


def is_still(path: Path) -> bool:
    return is_image(path) or (is_thermal_only(path) and not is_recording(path))


def read_frames(path: Path, radiometric: bool, view: Canvas | None = None) -> Iterator[Frame]:
    """With `radiometric`, a JPEG that holds temperatures gives those, laid out as its picture is.

    With `view`, a JPEG is at first decoded only as far as that canvas needs.
    """
    if is_video(path):
        yield from read_video(path)
    elif path.suffix.lower() == ".csv" or is_thermal_only(path):
        yield from _thermal_frames(path)
    elif radiometric and (frame := _behind_picture(path)):
        yield frame
    else:
        yield ReducedFrame.read(path, view) if view else Frame(read_image(path), path)


def inspect_image(path: Path, radiometric: bool = True) -> ImageInfo:
    """Decode the whole file, as cheaply as its format allows, and describe it."""
    if is_image(path):
        pixels, size, orientation, _ = preview_image(path, _LEAST_DECODED)
        if radiometric and (frame := _behind_picture(path)):
            pixels = frame.pixels
    else:
        frames = list(islice(_thermal_frames(path), 2))
        if len(frames) != 1:
            raise FileError(path, "must hold one frame, to be labelled as an image")
        pixels, size, orientation = frames[0].pixels, frames[0].size, 1
    if not np.isfinite(pixels).any():
        raise FileError(path, "every pixel is NaN or infinite")
    return describe(pixels, size, orientation, digest_of(path))


def digest_of(path: Path) -> bytes:
    with parsing(path, "a file"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").digest()


def describe(pixels: Array, size: tuple[int, int], orientation: int, digest: bytes) -> ImageInfo:
    spread = spread_of(pixels)
    if spread:
        pixels = np.nan_to_num(pixels.astype(np.float32), nan=spread.low).clip(spread.low, spread.high)
    tiny = cv2.resize(pixels, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA).astype(np.float32)
    grey = tiny if tiny.ndim == 2 else cv2.cvtColor(tiny, cv2.COLOR_RGB2GRAY)
    thumbnail = cv2.normalize(grey, grey, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U).tobytes()
    return ImageInfo(size, orientation, digest, thumbnail, spread)


def thumbnails(images: Sequence[ImageInfo]) -> Array:
    """N x `THUMBNAIL` x `THUMBNAIL`."""
    return np.frombuffer(b"".join(image.thumbnail for image in images), np.uint8).reshape(-1, THUMBNAIL, THUMBNAIL)


def _behind_picture(path: Path) -> Frame | None:
    grid = next(read_grids(path), None) if own_picture(path) else None
    if grid is None:
        return None
    celsius = grid.for_skin().celsius if isinstance(grid, Thermogram) else grid.astype(np.float32)
    return Frame(align(path, celsius).as_picture(celsius), path)


def _thermal_frames(path: Path) -> Iterator[Frame]:
    start = None
    for position, grid in enumerate(read_grids(path)):
        if isinstance(grid, Thermogram):
            start = start or grid.time
            time = (grid.time - start).total_seconds() if grid.time and start and is_recording(path) else None
            yield Frame(grid.for_skin().celsius, path, grid.index, time)
        else:
            yield Frame(grid, path, position)
