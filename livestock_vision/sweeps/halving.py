"""Successive halving, by scikit-learn: all variants train a little, and the best third go on three times as far."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.base import BaseEstimator
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV

_FACTOR, _MOST_RUNGS = 3, 5
Advance = Callable[[int, int], float]
"""Trains a variant up to a rung, counted from 0, and gives its score on val, or NaN if it has failed."""


class _Variant(BaseEstimator):
    def __init__(self, advance: Advance, number: int = 0, reach: int = 1) -> None:
        self.advance, self.number, self.reach = advance, number, reach

    def fit(self, *_: Any) -> "_Variant":
        self.score_ = self.advance(self.number, round(np.emath.logn(_FACTOR, self.reach)))
        return self

    def score(self, *_: Any) -> float:
        """A tie goes to the one that is listed first."""
        return self.score_ - self.number * 1e-12


def rungs_for(variants: int) -> list[tuple[int, float]]:
    """For each rung, how many variants train, and to what share of their whole length."""
    last = min(len(np.base_repr(variants, _FACTOR)), _MOST_RUNGS) - 1
    return [(-(-variants // _FACTOR**rung), _FACTOR ** (rung - last)) for rung in range(last + 1)]


def halve(variants: int, advance: Advance, threads: int) -> None:
    search = HalvingGridSearchCV(
        # scikit-learn copies an estimator's arguments, but for plain functions.
        _Variant(lambda number, rung: advance(number, rung)),
        {"number": range(variants)},
        factor=_FACTOR,
        resource="reach",
        min_resources=1,
        max_resources=_FACTOR ** (len(rungs_for(variants)) - 1),
        cv=[([0], [0])],
        refit=False,
        error_score="raise",
        return_train_score=False,
        n_jobs=threads,
    )
    with parallel_config("threading"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(scores are non-finite|invalid value|All-NaN)")
        search.fit(np.zeros((1, 1)))
