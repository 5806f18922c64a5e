"""Finding the images that are copies of one another, with no comparison of all pairs."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from livestock_vision.media import likeness
from livestock_vision.media.frames import ImageInfo, thumbnails
from livestock_vision.media.likeness import in_chunks
from livestock_vision.structures import Array

CANDIDATES = 5
"""How many of the nearest images each is compared with."""
NO_PAIRS = np.zeros((0, 2), np.int64)
_MOST_DIFFERENCE = 0.3
_SHARE_OF_USUAL = 0.4
_SURE_SHARE = 2 / 3
RECOMPRESSION = 0.06
_TILTED, _TRIES = 0.15, 2
_WORTH_ALIGNING = (0.82, 0.92)
"""The least correlation, for a pair that is tilted and for one that is not."""
_FARTHEST = 0.45
_ALIGNED = 0.075
_CHANCE_PAIRS = 100
_KD_TREES = 1


def find_copies(images: Sequence[ImageInfo], among: Sequence[ImageInfo] | None = None, limit: float = 0) -> Array:
    """Pairs of an image and a copy of it in `among`, or else in `images`. The closest come first.

    A copy may be resized, recompressed, flipped, turned, slightly cropped or recoloured.
    """
    others = images if among is None else among
    if not images or not others:
        return NO_PAIRS
    first = {image.digest: row for row, image in reversed(list(enumerate(others)))}
    same = [(row, first[image.digest]) for row, image in enumerate(images) if image.digest in first]
    own = thumbnails(images)
    alike = _look_alikes(own, own if among is None else thumbnails(among), limit or copy_limit(images, others))
    pairs = np.vstack([np.array(same, np.int64).reshape(-1, 2), alike])
    if among is None:
        pairs = np.sort(pairs[pairs[:, 0] != pairs[:, 1]])
    return pairs[np.sort(np.unique(pairs, axis=0, return_index=True)[1])]


def copy_limit(images: Sequence[ImageInfo], among: Sequence[ImageInfo] = ()) -> float:
    """The most that copies may differ. Where any two images differ little, copies must differ far less."""
    rng = np.random.default_rng(0)
    first, second = (
        [side[n] for n in rng.integers(len(side), size=_CHANCE_PAIRS)] for side in (images, among or images)
    )
    differences = likeness.square_difference(thumbnails(first), thumbnails(second))[:, 0].clip(max=1)
    unlike = [difference for difference, a, b in zip(differences, first, second, strict=True) if a != b]
    return float(np.clip(_SHARE_OF_USUAL * np.median(unlike or [1]), RECOMPRESSION, _MOST_DIFFERENCE))


def _look_alikes(own: Array, others: Array, limit: float) -> Array:
    def measure(function: Callable[[Array, Array], Array], pairs: Array) -> Array:
        # Within one set, most pairs are found from both ends.
        once, back = np.unique(np.sort(pairs) if own is others else pairs, axis=0, return_inverse=True)
        return in_chunks(lambda part: function(own[part[:, 0]], others[part[:, 1]]), once)[back.ravel()]

    def align(pairs: Array, turns: Array) -> Array:
        ends = np.sort(pairs) if own is others else pairs
        return np.array(
            [likeness.warped_difference(own[a], others[b], *t) for (a, b), t in zip(ends, turns, strict=True)]
        )

    square = _nearest(likeness.square_signature, own, others)
    differences = measure(likeness.square_difference, square)[:, 0]
    # Under a fixed camera, many frames are nearly as close as the closest. A doubtful copy must stand out from them.
    runners_up = np.where(np.bincount(square[:, 0], minlength=len(own)) < CANDIDATES, np.inf, 0)
    np.maximum.at(runners_up, square[:, 0], differences)
    limits = np.clip(runners_up / 2, _SURE_SHARE * limit, limit)

    # Aligning is slow. It is for images with no copy yet, and not for two views of a fixed camera, which mostly agree.
    warped = _nearest(likeness.round_signature, own, others)
    warped = warped[~np.isin(warped[:, 0], square[differences <= _SURE_SHARE * limit, 0])]
    turns = measure(likeness.best_turn, warped)
    worth = turns[:, 0] >= np.where(np.abs(np.sin(2 * turns[:, 2])) > _TILTED, *_WORTH_ALIGNING)
    largest, median = measure(likeness.square_difference, warped[worth]).T
    worth[worth] = median > _ALIGNED * largest.clip(max=1)
    ranked = np.flatnonzero(worth)[np.lexsort([-turns[worth, 0], warped[worth, 0]])]
    tried = ranked[np.arange(len(ranked)) - np.searchsorted(warped[ranked, 0], warped[ranked, 0]) < _TRIES]

    pairs = np.vstack([square, warped[tried]])
    differences = np.r_[differences, in_chunks(align, warped[tried], turns[tried, 1:])]
    order = np.argsort(differences, kind="stable")
    return pairs[order[(differences <= limits[pairs[:, 0]])[order]]]


def _nearest(signature: Callable[[Array], Array], own: Array, others: Array) -> Array:
    """Each of `own` with the nearest few of `others` that are near at all, by a forest of k-d trees."""
    stored = in_chunks(signature, others)
    sought = stored if own is others else in_chunks(signature, own)
    cv2.setRNGSeed(0)
    index, wanted = cv2.flann.Index(stored, {"algorithm": _KD_TREES, "trees": 4}), CANDIDATES + (own is others)

    def search(part: Array) -> Array:
        found, squared = index.knnSearch(part, min(wanted, len(others)), params={"checks": 64})
        return np.where(squared <= _FARTHEST**2, found, -1)

    found = in_chunks(search, sought)
    pairs = np.c_[np.arange(len(own)).repeat(found.shape[1]), found.ravel()]
    return pairs[(pairs[:, 1] >= 0) & ((pairs[:, 0] != pairs[:, 1]) | (own is not others))]
