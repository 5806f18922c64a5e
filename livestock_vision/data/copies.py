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


def find_copies(
    images: Sequence[ImageInfo], among: Sequence[ImageInfo] | None = None, limit: float = 0, align: bool = True
) -> Array:
    """Pairs of an image and a copy of it in `among`, or else in `images`. The closest come first.

    A copy may be resized, recompressed, flipped, recoloured or turned by quarters. With `align`, which is slower,
    it may also be tilted or slightly cropped. `limit` is by default the images' `copy_limit`.
    """
    others = images if among is None else among
    if not images or not others:
        return NO_PAIRS
    first = {image.digest: row for row, image in reversed(list(enumerate(others)))}
    same = [(row, first[image.digest]) for row, image in enumerate(images) if image.digest in first]
    own = thumbnails(images)
    search = _Search(own, own if among is None else thumbnails(among))
    alike = search.look_alikes(limit or copy_limit(images, others), align)
    pairs = np.vstack([np.array(same, np.int64).reshape(-1, 2), alike])
    if among is None:
        pairs = np.sort(pairs[pairs[:, 0] != pairs[:, 1]])
    return pairs[np.sort(np.unique(pairs @ (len(others), 1), return_index=True)[1])]


def copy_limit(images: Sequence[ImageInfo], among: Sequence[ImageInfo] = ()) -> float:
    """The most that copies may differ. Where any two images differ little, copies must differ far less."""
    rng = np.random.default_rng(0)
    first, second = (
        [side[n] for n in rng.integers(len(side), size=_CHANCE_PAIRS)] for side in (images, among or images)
    )
    differences = likeness.square_difference(thumbnails(first), thumbnails(second))[:, 0].clip(max=1)
    unlike = [difference for difference, a, b in zip(differences, first, second, strict=True) if a != b]
    return float(np.clip(_SHARE_OF_USUAL * np.median(unlike or [1]), RECOMPRESSION, _MOST_DIFFERENCE))


class _Search:
    """Pairs are rows of `own` and of `others`, which are thumbnails, and may be one array."""

    def __init__(self, own: Array, others: Array) -> None:
        self._own, self._others = own, others

    def look_alikes(self, limit: float, align: bool) -> Array:
        pairs = self._nearest(likeness.square_signature, np.arange(len(self._own)))
        differences = self._measure(likeness.square_difference, pairs)[:, 0]
        # Under a fixed camera, many frames are nearly as close as the closest. A doubtful copy must stand out.
        runners_up = np.where(np.bincount(pairs[:, 0], minlength=len(self._own)) < CANDIDATES, np.inf, 0)
        np.maximum.at(runners_up, pairs[:, 0], differences)
        limits = np.clip(runners_up / 2, _SURE_SHARE * limit, limit)
        lone = np.setdiff1d(np.arange(len(self._own)), pairs[differences <= _SURE_SHARE * limit, 0])
        if align and len(lone):
            tried = self._worth_aligning(self._nearest(likeness.round_signature, lone))
            aligned = self._measure(lambda a, b: likeness.warped_difference(a, b, likeness.best_turn(a, b)), tried)
            pairs, differences = np.vstack([pairs, tried]), np.r_[differences, aligned]
        order = np.argsort(differences, kind="stable")
        return pairs[order[(differences <= limits[pairs[:, 0]])[order]]]

    def _worth_aligning(self, pairs: Array) -> Array:
        """The likeliest few for each image. Two views of a fixed camera, which mostly agree, are aligned already."""
        fit, _, angle = self._measure(likeness.best_turn, pairs).T
        worth = fit >= np.where(np.abs(np.sin(2 * angle)) > _TILTED, *_WORTH_ALIGNING)
        largest, median = self._measure(likeness.square_difference, pairs[worth]).T
        worth[worth] = median > _ALIGNED * largest.clip(max=1)
        ranked = pairs[worth][np.lexsort([-fit[worth], pairs[worth, 0]])]
        return np.asarray(ranked[np.arange(len(ranked)) - np.searchsorted(ranked[:, 0], ranked[:, 0]) < _TRIES])

    def _measure(self, function: Callable[[Array, Array], Array], pairs: Array) -> Array:
        """Within one set, most pairs are found from both ends, and are measured once."""
        pairs = np.sort(pairs) if self._own is self._others else pairs
        _, once, back = np.unique(pairs @ (len(self._others), 1), return_index=True, return_inverse=True)
        return in_chunks(lambda part: function(self._own[part[:, 0]], self._others[part[:, 1]]), pairs[once])[back]

    def _nearest(self, signature: Callable[[Array], Array], rows: Array) -> Array:
        """Each of these rows with the nearest few of the others that are near at all, by a forest of k-d trees."""
        stored, within = in_chunks(signature, self._others), self._own is self._others
        cv2.setRNGSeed(0)
        index = cv2.flann.Index(stored, {"algorithm": _KD_TREES, "trees": 4})

        def search(part: Array) -> Array:
            sought = stored[part] if within else signature(self._own[part])
            found, squared = index.knnSearch(sought, min(CANDIDATES + within, len(stored)), params={"checks": 64})
            return np.where(squared <= _FARTHEST**2, found, -1)

        found = in_chunks(search, rows)
        pairs = np.c_[rows.repeat(found.shape[1]), found.ravel()]
        return np.asarray(pairs[(pairs[:, 1] >= 0) & ((pairs[:, 0] != pairs[:, 1]) | (not within))])
