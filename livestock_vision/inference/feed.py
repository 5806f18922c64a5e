"""What a model is given: files, folders and arrays, as frames that a worker can read."""

import math
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, takewhile
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from livestock_vision.errors import Faults, FileError, InputError
from livestock_vision.media.images import check_pixels, is_image
from livestock_vision.media.pace import Pace
from livestock_vision.media.sources import find_media
from livestock_vision.structures import Array, Frame

Inputs = str | Path | Array | Frame | Iterable[str | Path | Array | Frame]
Reader = Callable[[Path], Iterator[Frame]]
Pending = Callable[[], Frame]
"""Gives a frame, or raises the `FileError` that stands in its place."""
ARRAY = Path("array")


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
        pace = Pace(self.rate) if self.rate else None
        for position, frame in enumerate(frames):
            if pace and position and frame.time is None:
                raise FileError(frame.source, "its frames have no times, so take every nth frame instead of a rate")
            if pace.due(frame.time or 0) if pace else not position % self.every:
                yield frame


def as_frame(given: Array | Frame, index: int = 0) -> Frame:
    """Grey or RGB. An alpha channel is dropped."""
    if isinstance(given, Frame):
        return given
    shaped = isinstance(given, np.ndarray) and given.size and given.shape[2:] in ((), (1,), (3,), (4,))
    if not shaped or given.ndim < 2 or given.dtype.kind not in "uif":
        found = f"{given.dtype} shaped {given.shape}" if isinstance(given, np.ndarray) else type(given).__name__
        raise InputError(f"A frame is a numpy array of height x width, or height x width x 3 for RGB; got {found}.")
    check_pixels(ARRAY, given.shape[1], given.shape[0])
    return Frame(given if given.ndim == 2 else given[..., :3] if given.shape[2] > 1 else given[..., 0], ARRAY, index)


def feed(inputs: Inputs, read: Reader, sampling: Sampling, faults: Faults, failed: Container[str]) -> Iterator[Pending]:
    """An image is decoded by the worker that takes it. A recording is decoded here, since its frames come in turn.

    A recording or a stream of arrays is given up once its source is among `failed`.
    """

    def taken(frames: Iterable[Frame]) -> Iterator[Frame]:
        return takewhile(lambda frame: str(frame.source) not in failed, sampling(frames))

    one = not isinstance(inputs, Iterable) or isinstance(inputs, str) or getattr(inputs, "ndim", 4) < 4
    many: Any = [inputs] if one else inputs
    for named, group in groupby(many, lambda each: isinstance(each, str | PathLike)):
        if not named:
            for frame in taken(as_frame(each, index) for index, each in enumerate(group)):
                # A camera may fill the same array again before a worker has come to it.
                yield partial(replace, frame, pixels=frame.pixels.copy())
            continue
        for path in find_media(group, faults):
            if is_image(path):
                yield partial(next, read(path))
                continue
            try:
                yield from (partial(replace, frame) for frame in taken(read(path)))
            except FileError as fault:
                yield partial(_fail, fault)


def _fail(fault: FileError) -> Frame:
    raise fault
