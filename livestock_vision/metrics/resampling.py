"""Scores over groups of images: intervals, scores by metadata column, and scores without what leaks."""

from typing import Any

import numpy as np
from scipy.special import ndtr, stdtrit

from livestock_vision.data.class_labels import LABEL
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.kin import numbered
from livestock_vision.files import folded
from livestock_vision.metrics.scorer import Scorer, known
from livestock_vision.report.scores import FEWEST_GROUPS
from livestock_vision.structures import Array

BY_GROUP = ("groups", "intervals", "clean", "by_column")
_RESAMPLES, _AT_ONCE = 1000, 250
_MOST_VALUES = 1000


def scores_by_group(scorer: Scorer) -> dict[str, Any]:
    """Entries for metrics.json, under the names in `BY_GROUP`. `clean` is there only where something leaks."""
    items = scorer.dataset.items
    groups = numbered(item.group or item.file for item in items)
    found = {"groups": int(groups.max()) + 1, "intervals": intervals(scorer, groups), "by_column": by_column(scorer)}
    clean = np.array([not item.leaked for item in items])
    return found if clean.all() else found | {"clean": _rows(scorer, clean[None])[0]}


def intervals(scorer: Scorer, groups: Array) -> dict[str, list[float] | None]:
    """95% intervals, from resampling whole groups. None where there are too few."""
    total = int(groups.max()) + 1
    if total < FEWEST_GROUPS:
        return dict.fromkeys(scorer.weighted(np.ones((1, len(groups)))))
    draws = np.random.default_rng(0).multinomial(total, np.full(total, 1 / total), _RESAMPLES)
    # With few groups the plain percentiles are too close together. This is Hesterberg's expansion (2015).
    tail = ndtr(np.sqrt(total / (total - 1)) * stdtrit(total - 1, 0.025))
    found: dict[str, list[float] | None] = {}
    for name, values in _weighted(scorer, draws, groups).items():
        ends = np.nanquantile(values, [tail, 1 - tail]).tolist() if np.isnan(values).mean() < 0.5 else None
        # Resampling shows no spread where every image is right. The exact binomial bound is the least that there is.
        found[name] = [0.025 ** (1 / len(groups)), 1.0] if ends and np.allclose(ends, 1) else ends
    return found


def by_column(scorer: Scorer) -> dict[str, dict[str, Any]]:
    """For each column of metadata.csv that tells images apart: each value's scores, the worst first."""
    found = {}
    for column, cells in _columns(scorer.dataset).items():
        values = numbered(map(folded, cells))
        if 1 < values.max() + 1 <= _MOST_VALUES:
            names = [cells[row] or "not given" for row in np.unique(values, return_index=True)[1]]
            rows = dict(zip(names, _rows(scorer, np.equal.outer(np.arange(len(names)), values)), strict=True))
            found[column] = dict(sorted(rows.items(), key=lambda row: _rank(row[1])))
    return found


def _columns(dataset: Dataset) -> dict[str, list[str]]:
    """Classes have a table of their own, and a time is a frame's."""
    names = dict.fromkeys(name for item in dataset.items for name in item.metadata)
    wanted = [name for name in names if name not in ("split", "time", LABEL)]
    return {name: [item.metadata.get(name, "") for item in dataset.items] for name in wanted}


def _rank(row: dict[str, Any]) -> float:
    first = next(iter(row.values()))
    return np.inf if first is None else float(first)


def _rows(scorer: Scorer, masks: Array) -> list[dict[str, Any]]:
    scores = _weighted(scorer, masks, np.arange(masks.shape[1]))
    return [
        {name: known(values[row]) for name, values in scores.items()} | {"images": int(mask.sum())}
        for row, mask in enumerate(masks)
    ]


def _weighted(scorer: Scorer, counts: Array, groups: Array) -> dict[str, Array]:
    starts = range(0, len(counts), _AT_ONCE)
    parts = [scorer.weighted(counts[start : start + _AT_ONCE, groups].astype(np.float64)) for start in starts]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
