"""Choosing varied frames, by K-means on small pictures."""

import numpy as np
from sklearn.cluster import MiniBatchKMeans

from livestock_vision.data.candidates import Candidate
from livestock_vision.media.resize import as_unit_rgb, resized
from livestock_vision.structures import Array

_SIDE = 24
_SHORTLIST = 4
"""How many unsure frames are considered for each that is chosen."""


def small_picture(candidate: Candidate) -> Array:
    """Flat, and of one length for a frame of any shape and depth."""
    return as_unit_rgb(resized(candidate.preview(_SIDE), (_SIDE, _SIDE))).ravel()


def varied_rows(pictures: Array, count: int, rng: np.random.Generator, merit: Array | None = None) -> Array:
    """A row from each of `count` clusters: the one nearest its centre, or the one of most `merit`."""
    if len(pictures) <= count:
        return np.arange(len(pictures))
    # By default a small cluster is given up, but a rare view is just what is wanted.
    kmeans = MiniBatchKMeans(count, n_init=3, reassignment_ratio=0, init_size=len(pictures))
    clusters = kmeans.set_params(random_state=int(rng.integers(2**31))).fit_predict(pictures)
    cost = np.linalg.norm(pictures - kmeans.cluster_centers_[clusters], axis=1) if merit is None else -merit
    order = np.lexsort((cost, clusters))
    # A cluster may be left empty, and then the others' runners-up fill its place.
    rank = np.arange(len(order)) - np.searchsorted(clusters[order], clusters[order])
    return order[np.lexsort((rng.random(len(order)), rank))[:count]]


def unsure_rows(pictures: Array, doubts: Array, count: int, rng: np.random.Generator) -> Array:
    """Varied rows from among those of most doubt."""
    shortlist = np.lexsort((rng.random(len(doubts)), -doubts))[: _SHORTLIST * count]
    return shortlist[varied_rows(pictures[shortlist], count, rng, doubts[shortlist])]
