"""Batches for training and validation. What a sample holds depends only on the seed, the epoch and the image."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Sampler
from torch.utils.data import Dataset as TorchDataset

from livestock_vision.data.cache import PictureCache, PictureStore
from livestock_vision.files import MB
from livestock_vision.structures import Array
from livestock_vision.tasks.base import Augmentation, Sample, Task
from livestock_vision.training.distributed import Rank

_ALONE = Rank()


class EpochOrder(Sampler[tuple[int, int]]):
    """Pairs of draw number and item, shuffled, and topped up from the start to whole batches.

    With `weights`, each item is drawn as near to its share of an epoch as whole numbers allow. Processes take turns.
    """

    def __init__(
        self,
        items: int,
        batch_size: int,
        seed: int,
        epoch: Callable[[], int],
        weights: Array | None,
        rank: Rank = _ALONE,
    ) -> None:
        self._rank = rank
        self._weights = weights
        self._items = items
        self._length = -(-items // (batch_size * rank.world)) * batch_size * rank.world
        self._seed = seed
        self._epoch = epoch

    def __len__(self) -> int:
        return self._length // self._rank.world

    def __iter__(self) -> Iterator[tuple[int, int]]:
        epoch = self._epoch()
        rng = np.random.default_rng([self._seed, epoch])
        order = rng.permutation(self._items)
        if self._weights is not None:
            ends = self._weights[order].cumsum()
            points = (np.arange(self._length) + rng.random()) / self._length * ends[-1]
            order = rng.permutation(order[ends.searchsorted(points)])
        # The position tells apart the two draws of an item that tops up the last batch.
        for position, index in enumerate(np.resize(order, self._length).tolist()):
            if position % self._rank.world == self._rank.number:
                yield epoch * self._length + position, index


class TrainingSamples(TorchDataset[Sample]):
    def __init__(self, pictures: PictureCache, augment: Augmentation, seed: int) -> None:
        self._pictures = pictures
        self._augment = augment
        self._seed = seed

    def __getitem__(self, key: tuple[int, int]) -> Sample:
        draw, index = key
        item = self._pictures.dataset.items[index]
        return self._augment(self._pictures[item], item, np.random.default_rng([self._seed, draw, index]))


class ValidationSamples(TorchDataset[Sample]):
    def __init__(self, pictures: PictureCache) -> None:
        self._pictures = pictures

    def __len__(self) -> int:
        return len(self._pictures.dataset)

    def __getitem__(self, index: int) -> Sample:
        picture = self._pictures[self._pictures.dataset.items[index]]
        return {"images": self._pictures.canvas.pad(picture), "index": np.array(index)}


def collate(samples: list[Sample]) -> dict[str, Tensor]:
    """Stack each entry. Those that differ in length, such as boxes, are padded with -1."""
    batch = {}
    for name in samples[0]:
        parts = [torch.from_numpy(np.asarray(sample[name])) for sample in samples]
        same = all(part.shape == parts[0].shape for part in parts)
        batch[name] = torch.stack(parts) if same else pad_sequence(parts, batch_first=True, padding_value=-1)
    return batch


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)


def build_loaders(
    task: Task, workers: int, epoch: Callable[[], int], rank: Rank = _ALONE, shared: PictureStore | None = None
) -> tuple[DataLoader[Sample], DataLoader[Sample]]:
    """Train and val. `data.cache_mb` is shared between them by size, and between the processes and workers."""
    recipe, canvas, train, val = task.recipe, task.canvas, task.train_data, task.val_data
    room = recipe.data.cache_mb * MB / (len(train) + len(val)) / rank.world
    augment = task.augmentation(train)
    store = shared or PictureStore(int(room * len(train) / max(workers, 1)))
    canvases = [part.canvas for part in task.parts().values()]
    pictures = PictureCache(train, canvas, store, getattr(augment, "prepare", None), canvases)
    if shared and workers:
        # What a worker decodes is lost with it.
        pictures.fill()
    # Every process must have as many batches, so the last may repeat an image.
    own_val = np.resize(np.arange(len(val)), (-(-len(val) // rank.world), rank.world))[:, rank.number].tolist()
    samples = TrainingSamples(pictures, augment, recipe.seed)
    size = recipe.data.batch_size
    # With generators of their own, loaders leave the network's random numbers alone.
    return (
        DataLoader(
            samples,
            size,
            sampler=EpochOrder(len(train), size, recipe.seed, epoch, task.draw_weights(), rank),
            collate_fn=collate,
            generator=torch.Generator(),
            num_workers=workers,
            persistent_workers=workers > 0,
            worker_init_fn=_start_worker,
        ),
        DataLoader(
            ValidationSamples(PictureCache(val, canvas, shared or PictureStore(int(room * len(val))))),
            size,
            sampler=own_val,
            collate_fn=collate,
            generator=torch.Generator(),
        ),
    )
