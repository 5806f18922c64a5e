"""Sharing blocks of images out among splits or folds, so that each gets its share of every class."""

from collections.abc import Sequence

import numpy as np

from livestock_vision.structures import Array

_TRIES = 200
_GAP_WEIGHT = 0.3


def draw_splits(sizes: Array, touching: Array, wanted: Sequence[float], seed: int) -> Array:
    """Each block's split: a position in `wanted`, or one more for train. The best of many draws, with none empty.

    `sizes` has a row per block: its images, then its labels of each class. `touching` has rows of two blocks and
    the number of images that a gap between them would cost.
    """
    shares = _shares(sizes)
    rng = np.random.default_rng(seed)

    def cost(sides: Array) -> float:
        """Worst is a class missing from train, then one missing from val or test, then uneven shares and gaps."""
        *held_out, train = (shares[sides == side].sum(axis=0) for side in range(len(wanted) + 1))
        lost = touching[sides[touching[:, 0]] > sides[touching[:, 1]], 2].sum() / sizes[:, 0].sum()
        uneven = np.abs(held_out - np.c_[wanted]).mean()
        return float(100 * (train == 0).sum() + (np.array(held_out) == 0).sum() + uneven + _GAP_WEIGHT * lost)

    return min((_draw(shares[:, 0], wanted, rng) for _ in range(_TRIES)), key=cost)


def draw_folds(sizes: Array, folds: int, seed: int) -> Array:
    """Each block's fold. The largest go first, each to the fold that has least of its classes, and none stays empty."""
    shares = _shares(sizes)
    order = np.random.default_rng(seed).permutation(len(shares))
    loads, fold_of = np.zeros((folds, shares.shape[1])), np.zeros(len(shares), int)
    for block in order[np.argsort(-shares[order].max(axis=1), kind="stable")]:
        fold_of[block] = (loads @ shares[block]).argmin()
        loads[fold_of[block]] += shares[block]
    return fold_of


def _shares(sizes: Array) -> Array:
    sizes = sizes[:, sizes.any(axis=0)]
    return np.asarray(sizes / sizes.sum(axis=0))


def _draw(shares: Array, wanted: Sequence[float], rng: np.random.Generator) -> Array:
    rest, sides = rng.permutation(len(shares)), np.full(len(shares), len(wanted))
    for side, share in enumerate(wanted):
        taken = 1 + int(np.abs(shares[rest[: side - len(wanted)]].cumsum() - share).argmin())
        sides[rest[:taken]] = side
        rest = rest[taken:]
    return sides
