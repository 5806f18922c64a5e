"""The frames that are worth considering for labelling: a bounded number, each new and unlike the others."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, groupby, islice
from pathlib import Path

import numpy as np

from livestock_vision.data.clips import ClipSampler, SampledFrame
from livestock_vision.data.copies import find_copies
from livestock_vision.data.labelled import with_labels
from livestock_vision.errors import Faults, count
from livestock_vision.media.frames import (
    THUMBNAIL,
    ImageInfo,
    describe,
    digest_of,
    inspect_image,
    is_recording,
    read_frames,
)
from livestock_vision.media.images import is_image, preview_image
from livestock_vision.media.scale import Scale, render, spread_of
from livestock_vision.media.sources import find_media
from livestock_vision.structures import Array, Frame
from livestock_vision.workers import that_succeed

Progress = Callable[[str], None]
_FRAMES_A_REPORT = 100
_SAME_FRAME = 0.08
"""The limit for copies: enough for a recompression. The usual one would merge frames in which the animals moved."""


@dataclass(frozen=True, slots=True)
class Candidate:
    source: Path
    image: ImageInfo
    sampled: SampledFrame | None = None
    """Set where `source` is a recording."""

    def read(self) -> Frame:
        if self.sampled:
            return self.sampled.read(self.source)
        return next(read_frames(self.source, radiometric=self.image.spread is not None))

    def preview(self, least_side: int) -> Array:
        """A picture of it, decoded at a reduced size where that is quicker."""
        if not self.image.spread and (self.sampled or is_image(self.source)):
            return preview_image(self.sampled.stored.path if self.sampled else self.source, least_side).pixels
        return shown(self.read())


def shown(frame: Frame, scale: Scale | None = None) -> Array:
    """The frame as a picture: on `scale` where that suits it, or else on a scale of its own."""
    if (spread := spread_of(frame.pixels)) and not (scale and scale.covers(frame.pixels)):
        scale = Scale.fit([spread])
    return render(frame, scale)


def gather(
    sources: Sequence[Path],
    known: Sequence[ImageInfo],
    most: int,
    radiometric: bool,
    rng: np.random.Generator,
    faults: Faults,
    on_progress: Progress,
) -> tuple[list[Candidate], list[str]]:
    """Up to `most` images, and about as many frames shared among the recordings. Also returns notes."""
    files = find_media(sources, faults)
    # Temperatures exported beside a picture of the same name are that image again.
    pictured = {file.with_suffix("") for file in files if is_image(file)}
    files = [file for file in files if is_image(file) or is_recording(file) or file.with_suffix("") not in pictured]
    labelled = with_labels([file for file in files if not is_recording(file)], filter(Path.is_dir, sources))
    digests = {image.digest for image in known}
    sampler = _WholeFrames(math.ceil(most / max(1, sum(map(is_recording, files)))), faults, on_progress)
    found: list[Candidate] = []
    notes = []
    for recordings, group in groupby(files, is_recording):
        if not recordings:
            for still in that_succeed(lambda file: Candidate(file, inspect_image(file, radiometric)), group, faults):
                on_progress(f"Reading {still.source.name}")
                found.append(still)
            continue
        for file in group:
            with faults.collecting():
                if digests and digest_of(file) in digests:
                    notes.append(f"Skipped {file}, which the run has as a labelled clip.")
                else:
                    found += [Candidate(file, frame.image, frame) for frame in sampler.sample(file)]

    on_progress("Looking for copies")
    known = [*known, *(each.image for each in found if each.source in labelled)]
    old = _copies_of(known, [each.image for each in found])
    new = [each for row, each in enumerate(found) if row not in old and each.source not in labelled]
    stills = [row for row, each in enumerate(new) if not each.sampled]
    spare = set(rng.permutation(stills)[most:].tolist())
    distinct = _distinct([each for row, each in enumerate(new) if row not in spare])
    skipped = {"already labelled": len(found) - len(new), "alike to others": len(new) - len(spare) - len(distinct)}
    reasons = "".join(f"; skipped {number} {reason}" for reason, number in skipped.items() if number)
    return distinct, [*notes, f"Looked at {count(len(found) - len(spare), 'frame')}{reasons}."]


def _copies_of(known: Sequence[ImageInfo], images: Sequence[ImageInfo]) -> set[int]:
    """The rows that are the same frame as a known image, and each known image's closest looser copy."""
    closest = {original: row for row, original in find_copies(images, known)[::-1].tolist()}
    return {*find_copies(images, known, _SAME_FRAME, align=False)[:, 0].tolist(), *closest.values()}


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """Less each that is a copy of an earlier one. A search finds only an image's nearest copies, so it is repeated."""
    while len(pairs := find_copies([candidate.image for candidate in candidates], limit=_SAME_FRAME, align=False)):
        kept = np.ones(len(candidates), bool)
        for first, later in sorted(pairs.tolist()):
            kept[later] &= not kept[first]
        candidates = list(compress(candidates, kept))
    return candidates


class _WholeFrames(ClipSampler):
    """Takes frames at their full size, each known by its own pixels, and names a damaged recording as a fault."""

    def __init__(self, most: int, faults: Faults, on_progress: Progress) -> None:
        super().__init__(most, 1)
        self._faults = faults
        self._on_progress = on_progress

    def _candidates(self, clip: Path) -> Iterator[Frame]:
        for frame in self._faults_aside(clip):
            if frame.index % _FRAMES_A_REPORT == 0:
                self._on_progress(f"Reading {clip.name}: frame {frame.index}")
            if frame.pixels.dtype.kind != "f" or np.isfinite(frame.pixels).any():
                yield frame

    def _faults_aside(self, clip: Path) -> Iterator[Frame]:
        """Once a first frame has decoded, a fault costs only the frames after it."""
        frames = read_frames(clip, radiometric=True)
        yield from islice(frames, 1)
        with self._faults.collecting():
            yield from frames

    def _store(self, frame: Frame, digest: bytes) -> SampledFrame:
        # Described as the file that it would be written as, so that an earlier round's is known at once.
        stored = self._spool.store(frame.pixels)
        image = describe(preview_image(stored.path, THUMBNAIL).pixels, frame.size, 1, digest_of(stored.path))
        return SampledFrame(frame.index, frame.time, image, stored)
