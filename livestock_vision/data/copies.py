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
_RECOMPRESSION = 0.06
_WORTH_ALIGNING = 0.92
_ALIGNED = 0.08
_KD_TREES = {"algorithm": 1, "trees": 4}


def find_copies(images: Sequence[ImageInfo], among: Sequence[ImageInfo] | None = None) -> Array:
    """Pairs of an image and a copy of it in `among`, or else in `images`. The closest come first.

    A copy may be resized, recompressed, flipped, turned, slightly cropped or recoloured.
    """
    others = images if among is None else among
    if not images or not others:
        return NO_PAIRS
    first = {image.digest: row for row, image in reversed(list(enumerate(others)))}
    same = [(row, first[image.digest]) for row, image in enumerate(images) if image.digest in first]
    own = thumbnails(images)
    alike = _look_alikes(own, own if among is None else thumbnails(among))
    pairs = np.vstack([np.array(same, np.int64).reshape(-1, 2), alike])
    if among is None:
        pairs = np.sort(pairs[pairs[:, 0] != pairs[:, 1]])
    return pairs[np.sort(np.unique(pairs, axis=0, return_index=True)[1])]


def _look_alikes(own: Array, others: Array) -> Array:
    def measure(function: Callable[[Array, Array], Array], pairs: Array) -> Array:
        return in_chunks(lambda part: function(own[part[:, 0]], others[part[:, 1]]), pairs)

    # Under a fixed camera any two frames differ little, and copies must then differ far less.
    chance = np.random.default_rng(0).integers((len(own), len(others)), size=(200, 2))
    usual = np.quantile(measure(likeness.square_difference, chance)[:, 0].clip(max=1), 0.5)
    limit = np.clip(_SHARE_OF_USUAL * usual, _RECOMPRESSION, _MOST_DIFFERENCE)

    square = _nearest(likeness.square_signature, own, others)
    differences = measure(likeness.square_difference, square)[:, 0]

    warped = _nearest(likeness.round_signature, own, others)
    turns = measure(likeness.best_turn, warped)
    worth = turns[:, 0] >= _WORTH_ALIGNING
    worth[worth] = measure(likeness.square_difference, warped[worth])[:, 1] > _ALIGNED
    # Aligning is slow, so each image is tried once, with the likeliest.
    ranked = np.flatnonzero(worth)[np.argsort(-turns[worth, 0], kind="stable")]
    tried = ranked[np.unique(warped[ranked, 0], return_index=True)[1]]
    aligned = [likeness.warped_difference(own[warped[n, 0]], others[warped[n, 1]], *turns[n, 1:]) for n in tried]

    pairs, differences = np.vstack([square, warped[tried]]), np.r_[differences, aligned]
    return pairs[np.argsort(differences, kind="stable")[: (differences <= limit).sum()]]


def _nearest(signature: Callable[[Array], Array], own: Array, others: Array) -> Array:
    """Each of `own` with the nearest few of `others`, by a forest of k-d trees."""
    stored = in_chunks(signature, others)
    sought = stored if own is others else in_chunks(signature, own)
    cv2.setRNGSeed(0)
    index = cv2.flann.Index(stored, _KD_TREES)
    found, _ = index.knnSearch(sought, min(CANDIDATES + (own is others), len(others)), params={"checks": 64})
    pairs = np.c_[np.arange(len(own)).repeat(found.shape[1]), found.ravel()]
    return pairs[pairs[:, 0] != pairs[:, 1]] if own is others else pairs
