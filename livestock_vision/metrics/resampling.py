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
from livestock_vision.structures.base import Instances

BY_GROUP = ("groups", "intervals", "by_column", "by_size", "clean")
_RESAMPLES, _AT_ONCE = 1000, 250
_MOST_VALUES = 1000


def scores_by_group(scorer: Scorer) -> dict[str, Any]:
    """Entries for metrics.json, under the names in `BY_GROUP`. The last two are there only where they apply."""
    items = scorer.dataset.items
    groups = groups_of(scorer.dataset)
    found: dict[str, Any] = {
        "groups": int(groups.max()) + 1,
        "intervals": intervals(scorer, groups),
        "by_column": by_column(scorer),
    }
    if len(thirds := size_thirds(scorer.dataset)) > 1:
        found["by_size"] = dict(zip(thirds, _rows(scorer, np.array(list(thirds.values()))), strict=True))
    clean = np.array([not item.leaked for item in items])
    return found if clean.all() else found | {"clean": _rows(scorer, clean[None])[0]}


def groups_of(dataset: Dataset) -> Array:
    return numbered(item.group or item.file for item in dataset.items)


def resamples(scorer: Scorer, groups: Array) -> dict[str, Array]:
    """The main scores of many draws of whole groups. The draws are always the same, so two models' can be paired.

    They are centred on the score itself. A draw lacks some animals, and where those are classes, macro F1 falls.
    """
    total = int(groups.max()) + 1
    draws = np.random.default_rng(0).multinomial(total, np.full(total, 1 / total), _RESAMPLES)
    found = _weighted(scorer, draws, groups)
    for name, (score,) in scorer.weighted(np.ones((1, len(groups)))).items():
        if not np.isnan(found[name]).all():
            found[name] = (found[name] + score - np.nanmedian(found[name])).clip(0, 1)
    return found


def interval_of(values: Array, groups: int) -> list[float] | None:
    """The middle 95% of resampled values. None where the groups are too few, or most draws have no value."""
    if groups < FEWEST_GROUPS or np.isnan(values).mean() >= 0.5:
        return None
    # With few groups the plain percentiles are too close together. This is Hesterberg's expansion (2015).
    tail = ndtr(np.sqrt(groups / (groups - 1)) * stdtrit(groups - 1, 0.025))
    return list(np.nanquantile(values, [tail, 1 - tail]).tolist())


def intervals(scorer: Scorer, groups: Array) -> dict[str, list[float] | None]:
    if (total := int(groups.max()) + 1) < FEWEST_GROUPS:
        return dict.fromkeys(scorer.weighted(np.ones((1, len(groups)))))
    found = {name: interval_of(values, total) for name, values in resamples(scorer, groups).items()}
    # Resampling shows no spread where all is right, or all wrong. The exact binomial bound over groups serves.
    least = 0.025 ** (1 / total)
    flat = {(1.0, 1.0): [least, 1.0], (0.0, 0.0): [0.0, 1 - least]}
    return {name: ends and flat.get((round(ends[0], 9), round(ends[1], 9)), ends) for name, ends in found.items()}


def size_thirds(dataset: Dataset) -> dict[str, Array]:
    """Masks of the images whose objects are, at their median, among the smallest, the middling and the largest."""
    sides = np.full(len(dataset), np.nan)
    for row, item in enumerate(dataset.items):
        if isinstance(item.labels, Instances) and len(item.labels):
            sides[row] = np.median(np.sqrt(item.labels.sizes.prod(axis=1)))
    if np.isnan(sides).all():
        return {}
    third = np.where(np.isnan(sides), -1, np.searchsorted(np.nanquantile(sides, [1 / 3, 2 / 3]), sides))
    masks = {name: third == number for number, name in enumerate(("small", "medium", "large"))}
    return {f"{name}, {sides[m].min():.0f} to {sides[m].max():.0f} px": m for name, m in masks.items() if m.any()}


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
