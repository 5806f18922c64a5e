"""Stand-ins for animals that a model has never seen."""

from collections.abc import Iterator

import numpy as np

from livestock_vision.data.class_labels import categories
from livestock_vision.data.dataset import Dataset
from livestock_vision.media.resize import Canvas, as_unit_rgb
from livestock_vision.structures import Array

_PICTURES, _PAIRS = 200, 400


def stand_in_strangers(dataset: Dataset, canvas: Canvas) -> Iterator[Array]:
    """Fitted pictures, each half one animal and half another, side by side or one above the other.

    Like a real stranger, each has familiar markings in a new combination. A known animal that is merely
    taken out of the gallery will not do: training has made it unlike all the others.
    """
    some = dataset.sample(_PICTURES)
    pictures, animals = [as_unit_rgb(canvas.fit(some.frame(item))) for item in some.items], categories(some)
    pairs = np.random.default_rng(0).permutation(np.argwhere(animals[:, None] != animals))[:_PAIRS]
    for number, (first, second) in enumerate(pairs):
        half = np.s_[canvas.height // 2 :] if number % 2 else np.s_[:, canvas.width // 2 :]
        picture = pictures[first].copy()
        picture[half] = pictures[second][half]
        yield picture
