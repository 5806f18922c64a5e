"""Fitting a classifier's probabilities, and its threshold, to val."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from livestock_vision.structures import Array

_TEMPERATURES = (0.2, 20.0)


def fit_temperature(probabilities_at: Callable[[float], Array], truth: Array) -> float:
    """The temperature with the least cross-entropy.

    As in Platt's method, the targets allow for one error more than was seen, so that a small val
    with no errors does not make the model certain.
    """
    classes = probabilities_at(1.0).shape[1]
    doubt = 1 / (len(truth) + 2)
    targets = np.where(np.eye(classes, dtype=bool)[truth], 1 - doubt, doubt / (classes - 1))

    def loss(log_temperature: float) -> float:
        return -float((targets * np.log(probabilities_at(math.exp(log_temperature)).clip(1e-30))).sum())

    return math.exp(minimize_scalar(loss, bounds=np.log(_TEMPERATURES), method="bounded").x)


def allowed_errors(cases: int, rate: float) -> int:
    """How many of `cases` a threshold may get wrong, for new cases to go wrong at no more than `rate` on average.

    A new case falls beyond the k-th worst of n with a chance of k / (n + 1). Where there are too few
    cases to promise `rate`, this is -1.
    """
    return min(math.floor((cases + 1) * rate + 1e-9), cases) - 1


def threshold_for(sensitivity: float, positives: Array, negatives: Array) -> float:
    """Halfway from the lowest positive that must be caught down to the next negative, which costs val nothing."""
    lowest = np.sort(positives)[max(allowed_errors(len(positives), 1 - sensitivity), 0)]
    threshold = (lowest + negatives[negatives < lowest].max(initial=0)) / 2
    return float(np.clip(threshold, 1e-12, 1 - 1e-6))
