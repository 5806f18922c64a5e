"""A JPEG decoded at no more than the size that a network needs."""

from functools import cached_property
from pathlib import Path
from typing import Self

from livestock_vision.media.images import Size, decode_for, load_image
from livestock_vision.media.resize import SMALL_PIXELS, Canvas
from livestock_vision.structures import Array, Frame


class ReducedFrame(Frame):
    """It keeps the file's bytes, and decodes them in full only if its pixels are asked for."""

    _content: bytes
    _reduced: Array

    @classmethod
    def read(cls, path: Path, view: Canvas) -> Self:
        def needed(size: Size) -> Size:
            return size if size[0] * size[1] <= SMALL_PIXELS else view.fitted_size(size)

        content = load_image(path)
        decoded, frame = decode_for(path, content, needed), cls.__new__(cls)
        known = {"pixels": decoded.pixels} if decoded.pixels.shape[1::-1] == decoded.size else {"_content": content}
        vars(frame).update(known, source=path, size=decoded.size, _reduced=decoded.pixels)
        return frame

    @cached_property
    def pixels(self) -> Array:
        return decode_for(self.source, self._content, None).pixels

    def at_least(self, size: tuple[int, int]) -> Array:
        reduced = self._reduced if "_reduced" in vars(self) else self.pixels
        enough = reduced.shape[1] >= size[0] and reduced.shape[0] >= size[1]
        return reduced if enough else self.pixels
