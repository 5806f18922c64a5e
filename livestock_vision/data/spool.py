"""Frames taken out of videos and other containers, which wait in a temporary folder."""

import io
import shutil
import tempfile
import uuid
import weakref
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from livestock_vision.structures import Array


class Spool:
    """It lasts as long as any frame refers to it. A loader worker's copy does not remove it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="livestock-vision-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def store(self, pixels: Array) -> "Stored":
        content = io.BytesIO()
        if pixels.dtype == np.uint8:
            Image.fromarray(pixels).save(content, "JPEG", quality=97, subsampling=0)
        else:
            import tifffile

            tifffile.imwrite(content, pixels)
        (path := self.path / uuid.uuid4().hex).write_bytes(content.getvalue())
        return Stored(path, self)


@dataclass(frozen=True, slots=True)
class Stored:
    path: Path
    spool: Spool
