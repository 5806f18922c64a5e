"""Frames sampled from labelled clips. A clip is decoded once, and its frames wait in a temporary folder."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from livestock_vision.data.spool import Spool, Stored
from livestock_vision.errors import FileError
from livestock_vision.media.frames import ImageInfo, describe, digest_of, read_frames
from livestock_vision.media.images import read_image
from livestock_vision.media.resize import Canvas
from livestock_vision.structures import Array, Frame

LONGEST_SIDE = 640
_LEAST_SECONDS_APART = 0.2
_FRAMES_IN_ALL = 4000
_FEWEST, _MOST = 8, 200


@dataclass(frozen=True, slots=True)
class SampledFrame:
    index: int
    time: float | None
    image: ImageInfo
    """Its digest is the whole clip's, so that whatever keeps copies together keeps a clip together."""
    stored: Stored

    def read(self, clip: Path) -> Frame:
        return Frame(read_image(self.stored.path), clip, self.index, self.time)


class ClipSampler:
    def __init__(self, most: int | str, clips: int) -> None:
        self.most = most if isinstance(most, int) else min(max(_FRAMES_IN_ALL // clips, _FEWEST), _MOST)
        self.notes: list[str] = []
        self._spool = Spool()

    def sample(self, clip: Path) -> list[SampledFrame]:
        """Frames spread evenly over the clip, whose length is not known until it ends."""
        digest, step = digest_of(clip), 1
        kept: list[SampledFrame] = []
        for position, frame in enumerate(self._candidates(clip)):
            if position % step == 0:
                kept.append(self._store(frame, digest))
            if len(kept) > 2 * self.most:
                kept, step = self._keep(kept, np.arange(0, len(kept), 2)), 2 * step
        if not kept:
            raise FileError(clip, "holds no frames")
        wanted = min(self.most, len(kept))
        return self._keep(kept, ((np.arange(wanted) + 0.5) * len(kept) / wanted).astype(int))

    def _candidates(self, clip: Path) -> Iterator[Frame]:
        """A damaged clip gives the frames that decode, unless there are none."""
        last, frame = -math.inf, None
        try:
            for frame in read_frames(clip, radiometric=True):
                if frame.time is None or abs(frame.time - last) >= _LEAST_SECONDS_APART - 1e-6:
                    last = frame.time or 0
                    yield frame
        except FileError as error:
            if frame is None:
                raise
            self.notes.append(f"Used what decodes of {error}.")

    def _store(self, frame: Frame, digest: bytes) -> SampledFrame:
        pixels = frame.pixels
        if max(frame.size) > LONGEST_SIDE:
            pixels = Canvas(LONGEST_SIDE, LONGEST_SIDE).resize(pixels)
        return SampledFrame(frame.index, frame.time, describe(pixels, frame.size, 1, digest), self._spool.store(pixels))

    def _keep(self, frames: list[SampledFrame], positions: Array) -> list[SampledFrame]:
        for position in np.setdiff1d(range(len(frames)), positions):
            frames[position].stored.path.unlink()
        return [frames[position] for position in positions]
