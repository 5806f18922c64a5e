"""Decoded pictures, kept in memory up to a stated size."""

from collections.abc import Callable
from typing import Any

from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.media.resize import Canvas
from livestock_vision.structures import Array, Frame

Prepare = Callable[[Frame, Item], tuple[Array, ...]]


class PictureCache:
    """Each item's picture, fitted to the canvas. Once the cache is full, the rest are decoded every time.

    Epochs visit every image once, so evicting one picture for another would gain nothing.
    """

    def __init__(self, dataset: Dataset, canvas: Canvas, limit_bytes: int, prepare: Prepare | None = None) -> None:
        """`prepare` makes several pictures of a frame, to be kept in place of the fitted one."""
        self.dataset = dataset
        self.canvas = canvas
        self.free_bytes = limit_bytes
        self._prepare = prepare
        self._pictures: dict[str, tuple[Array, ...]] = {}

    def __getitem__(self, item: Item) -> Any:
        pictures = self._pictures.get(item.name)
        if pictures is None:
            frame = self.dataset.frame(item)
            pictures = self._prepare(frame, item) if self._prepare else (self.canvas.fit(frame),)
            if (size := sum(picture.nbytes for picture in pictures)) <= self.free_bytes:
                for picture in pictures:
                    picture.flags.writeable = False
                self._pictures[item.name] = pictures
                self.free_bytes -= size
        return pictures if self._prepare else pictures[0]
