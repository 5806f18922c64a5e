"""Frames that label files hold, or name in videos, each taken out once."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from livestock_vision.data.spool import Spool, Stored
from livestock_vision.files import folded
from livestock_vision.formats.annotations import Annotation
from livestock_vision.media.frames import ImageInfo, describe
from livestock_vision.media.images import read_image
from livestock_vision.media.resize import as_rgb
from livestock_vision.structures import Array

_SAME_FRAME = 12
"""The most grey levels by which any small patch differs between two decodings of one frame."""


@dataclass(frozen=True)
class Unpacked:
    label_file: Path
    image: ImageInfo
    stored: Stored


class Unpacker:
    """Versions and exports of a project lie side by side, and repeat one another's frames."""

    def __init__(self) -> None:
        self.frames: dict[Path, Unpacked] = {}
        """By a path below the label file: a folder for each video, and a name for each frame."""
        self._videos: dict[PurePosixPath, Path] = {}
        self._namesakes: dict[tuple[str, int | None], list[Path]] = {}

    def take(self, annotation: Annotation) -> Path:
        """Take the frame out of an annotation, and return the path that it goes by."""
        pixels, annotation.pixels = annotation.pixels, None
        assert pixels is not None
        namesakes = self._namesakes.setdefault((folded(annotation.image.name), annotation.frame), [])
        for path in namesakes:
            if self.frames[path].label_file != annotation.file and _alike(pixels, self.frames[path].stored):
                self._videos.setdefault(annotation.image, path.parent)
                return path
        below = annotation.file / f"{len(self._videos) + 1}-{annotation.image.name}"
        path = self._videos.setdefault(annotation.image, below) / f"frame-{annotation.frame}"
        while path in self.frames:
            path = path.with_name(f"{path.name}+")
        image = describe(pixels, (pixels.shape[1], pixels.shape[0]), 1, hashlib.sha1(pixels.tobytes()).digest())
        self.frames[path] = Unpacked(annotation.file, image, self._spool.store(pixels))
        namesakes.append(path)
        return path

    @cached_property
    def _spool(self) -> Spool:
        return Spool()


def _alike(pixels: Array, stored: Stored) -> bool:
    first, second = (as_rgb(each).mean(axis=2, dtype=np.float32) for each in (pixels, read_image(stored.path)))
    return first.shape == second.shape and bool(np.abs(cv2.blur(first - second, (4, 4))).max() <= _SAME_FRAME)
