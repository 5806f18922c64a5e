"""Decoded pictures, kept in memory up to a stated size."""

from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.media.resize import Canvas
from livestock_vision.structures import Array


class PictureCache:
    """Each item's picture, fitted to the canvas. Once the cache is full, the rest are decoded every time.

    Epochs visit every image once, so evicting one picture for another would gain nothing.
    """

    def __init__(self, dataset: Dataset, canvas: Canvas, limit_bytes: int) -> None:
        self.dataset = dataset
        self.canvas = canvas
        self.free_bytes = limit_bytes
        self._pictures: dict[str, Array] = {}

    def __getitem__(self, item: Item) -> Array:
        picture = self._pictures.get(item.name)
        if picture is None:
            picture = self.canvas.fit(self.dataset.frame(item))
            if picture.nbytes <= self.free_bytes:
                picture.flags.writeable = False
                self._pictures[item.name] = picture
                self.free_bytes -= picture.nbytes
        return picture
