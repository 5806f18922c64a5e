"""Decoded pictures, kept in memory up to a stated size."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.media.resize import Canvas
from livestock_vision.structures import Array, Frame

Prepare = Callable[[Frame, Item], tuple[Array, ...]]


class PictureStore:
    """Once it is full, the rest are decoded every time. Epochs visit every image once, so evicting gains nothing."""

    def __init__(self, limit_bytes: int) -> None:
        self.limit_bytes = self.free_bytes = limit_bytes
        self.pictures: dict[Hashable, tuple[Array, ...]] = {}
        self._kind: Hashable = None

    def add(self, key: Hashable, pictures: tuple[Array, ...]) -> None:
        if (size := sum(picture.nbytes for picture in pictures)) <= self.free_bytes:
            for picture in pictures:
                picture.flags.writeable = False
            self.pictures[key] = pictures
            self.free_bytes -= size

    def make_room(self, kind: Hashable) -> None:
        """Before a run. If it wants another kind of picture than the last, and room is short, start afresh."""
        if kind != self._kind and self.free_bytes < self.limit_bytes / 2:
            self.pictures, self.free_bytes = {}, self.limit_bytes
        self._kind = kind


class PictureCache:
    """Each item's picture, fitted to the canvas. Runs that fit it to the same size can share a store."""

    def __init__(
        self,
        dataset: Dataset,
        canvas: Canvas,
        store: PictureStore,
        prepare: Prepare | None = None,
        others: Sequence[Canvas] = (),
    ) -> None:
        """`prepare` makes several pictures of a frame in place of the fitted one, for this canvas and `others`."""
        self.dataset = dataset
        self.canvas = canvas
        self.store = store
        self._prepare = prepare
        self._canvases = (canvas, *others)

    def __getitem__(self, item: Item) -> Any:
        key = (
            item.name,
            item.image.digest,
            self._canvases if self._prepare else (self.canvas.fitted_size(item.image.size), self.canvas.scale),
        )
        pictures = self.store.pictures.get(key)
        if pictures is None:
            frame = self.dataset.frame(item)
            pictures = self._prepare(frame, item) if self._prepare else (self.canvas.fit(frame),)
            self.store.add(key, pictures)
        return pictures if self._prepare else pictures[0]

    def fill(self) -> None:
        for item in self.dataset.items:
            self[item]
            if self.store.free_bytes < self.store.limit_bytes / 50:
                return
