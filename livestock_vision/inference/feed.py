"""What a model is given: files, folders and arrays, as frames that a worker can read."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, takewhile
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from livestock_vision.errors import Faults, FileError, InputError
from livestock_vision.media.images import check_pixels, is_image
from livestock_vision.media.pace import Pace
from livestock_vision.media.reduced import ReducedFrame
from livestock_vision.media.sources import find_media
from livestock_vision.structures import Array, Frame

Inputs = str | Path | Array | Frame | Iterable[str | Path | Array | Frame]
Reader = Callable[[Path], Iterator[Frame]]
ARRAY = Path("array")


class Job(NamedTuple):
    read: Callable[[], Frame]
    """Gives the frame, or raises the `FileError` that stands in its place."""
    given: int | None = None
    """The frame's index, if it came from the caller and not from a file."""


@dataclass(frozen=True)
class Sampling:
    """Which frames of a recording are taken. The first always is."""

    every: int = 1
    rate: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.every, Integral) or self.every < 1:
            raise InputError(f"every must be a whole number from 1, not {self.every}.")
        if self.rate is not None and not 0 < self.rate < math.inf:
            raise InputError(f"The rate must be above 0 frames a second, not {self.rate}.")
        if self.rate and self.every > 1:
            raise InputError("Give every or rate, not both.")

    def __call__(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Frames of several cameras may come in turn, so each source is counted by itself."""
        positions: Counter[Path] = Counter()
        paces = defaultdict[Path, Pace](lambda: Pace(self.rate or 1))
        for frame in frames:
            position = positions[frame.source]
            positions[frame.source] += 1
            if self.rate and position and frame.time is None:
                raise FileError(frame.source, "its frames have no times, so take every nth frame instead of a rate")
            if paces[frame.source].due(frame.time or 0) if self.rate else not position % self.every:
                yield frame


def as_frame(given: Array | Frame, index: int = 0) -> Frame:
    """Grey or RGB. An alpha channel is dropped."""
    if isinstance(given, ReducedFrame):
        return given
    frame = given if isinstance(given, Frame) else Frame(given, ARRAY, index)
    pixels = frame.pixels
    shaped = isinstance(pixels, np.ndarray) and pixels.size and pixels.shape[2:] in ((), (1,), (3,), (4,))
    if not shaped or pixels.ndim < 2 or pixels.dtype.kind not in "uif":
        found = f"{pixels.dtype} shaped {pixels.shape}" if isinstance(pixels, np.ndarray) else type(pixels).__name__
        raise InputError(f"A frame is a numpy array of height x width, or height x width x 3 for RGB; got {found}.")
    if pixels.shape[2:] in ((1,), (4,)) or not isinstance(frame.source, Path):
        pixels = pixels if pixels.ndim == 2 else pixels[..., :3] if pixels.shape[2] > 1 else pixels[..., 0]
        frame = replace(frame, pixels=pixels, source=Path(frame.source))
    check_pixels(frame.source, *frame.size)
    return frame


def feed(inputs: Inputs, read: Reader, sampling: Sampling, faults: Faults, failed: Container[str]) -> Iterator[Job]:
    """An image is decoded by the worker that takes it. A recording is decoded here, since its frames come in turn.

    A recording is given up once its path is among `failed`.
    """
    one = not isinstance(inputs, Iterable) or isinstance(inputs, str) or getattr(inputs, "ndim", 4) < 4
    many: Any = [inputs] if one else inputs
    for named, group in groupby(many, lambda each: isinstance(each, str | PathLike)):
        if not named:
            for frame in sampling(as_frame(each, index) for index, each in enumerate(group)):
                # A camera may fill the same array again before a worker has come to it.
                yield Job(partial(Frame, frame.pixels.copy(), frame.source, frame.index, frame.time), frame.index)
            continue
        for path in find_media(group, faults):
            if is_image(path):
                yield Job(partial(next, read(path)))
                continue
            try:
                for frame in takewhile(lambda frame: str(frame.source) not in failed, sampling(read(path))):
                    yield Job(partial(replace, frame))
            except FileError as fault:
                yield Job(partial(_fail, fault))


def _fail(fault: FileError) -> Frame:
    raise fault
