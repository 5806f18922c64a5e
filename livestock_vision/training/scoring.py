"""Scoring a saved model on a dataset, and the report of it. `fit` and `evaluate` share this."""

import statistics
import timeit
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from livestock_vision.data.dataset import Dataset, group_count
from livestock_vision.files import MB
from livestock_vision.formats.annotations import SPLITS
from livestock_vision.inference.card import GRAPH_FILE
from livestock_vision.inference.predictor import Predictor
from livestock_vision.metrics.resampling import BY_GROUP, scores_by_group
from livestock_vision.metrics.scorer import Scorer
from livestock_vision.report.page import Section, Table, write_page
from livestock_vision.report.scores import column_sections, score_notes, score_tables
from livestock_vision.structures import Frame
from livestock_vision.tasks.base import Task

_TIMINGS = 9


def measure_model(task: Task, predictor: Predictor, folder: Path) -> dict[str, Any]:
    """Its size, and the median time to resize and answer one decoded frame on this machine."""
    return {
        "parameters": sum(weight.numel() for weight in task.parameters()) or None,
        "size_mb": round(sum(graph.stat().st_size for graph in folder.rglob(GRAPH_FILE)) / MB, 2),
        "latency_ms": latency_ms(predictor, [task.val_data.frame(task.val_data.items[0])] * _TIMINGS),
    }


def latency_ms(predictor: Predictor, frames: Sequence[Frame]) -> float:
    seconds = [timeit.timeit(partial(predictor.predict_frame, frame), number=1) for frame in frames]
    return round(1000 * statistics.median(seconds), 2)


def summarise(scorers: Mapping[str, Scorer], threshold: float, dataset: Dataset) -> dict[str, Any]:
    """The content of metrics.json."""
    details: dict[str, dict[str, Any]] = {}
    for split, scorer in scorers.items():
        for name, value in scorer.details().items():
            details.setdefault(name, {})[split] = value
    by_group = {split: scores_by_group(scorer) for split, scorer in scorers.items()}
    return {
        **{split: scorer.scores() for split, scorer in scorers.items()},
        **{name: {split: each[name] for split, each in by_group.items() if name in each} for name in BY_GROUP},
        "threshold": threshold,
        "generated": dataset.generated,
        "images": {split: len(scorer.dataset) for split, scorer in scorers.items()},
        "per_class": {split: scorer.per_class() for split, scorer in scorers.items()},
        **details,
        "notes": list(dataset.notes),
    }


def write_report(
    path: Path,
    title: str,
    task: type[Task],
    predictor: Predictor,
    dataset: Dataset,
    scorers: Mapping[str, Scorer],
    more: Sequence[Section] = (),
) -> dict[str, Any]:
    """The details are those of the last of `scorers`. Returns the summary that the page shows."""
    card = predictor.card
    metrics = summarise(scorers, card.threshold, dataset)
    split, scorer = list(scorers.items())[-1]
    threshold = f" and its confidence threshold, {card.threshold:.2f}," if card.threshold else ""
    text = (
        f"From the saved model. Its weights{threshold} were chosen on val, so val flatters it. "
        f"The tables and pictures of its results below are for {split}."
    )
    parts = {name: dataset.subset(name) for name in SPLITS}
    counts = {
        name: [len(part), group_count(part.items), *part.class_counts().tolist()]
        for name, part in parts.items()
        if len(part) and "val" in scorers
    }
    header = ["split", "images", "groups", *dataset.classes.names]
    sizes = [Table(header, [[name, *row] for name, row in counts.items()]).upright()] if counts else []
    tables, sizes_found = score_tables(metrics), metrics["by_size"].get(split)
    sections = [
        Section("Scores", text, [*tables, Table.of("class", metrics["per_class"][split])], notes=score_notes(metrics)),
        Section("Data", tables=sizes, notes=dataset.notes),
        *column_sections(metrics["by_column"][split] | ({"object size": sizes_found} if sizes_found else {})),
        *task.report(scorer, dataset, card.canvas),
        *task.explain(scorer, predictor),
        *more,
    ]
    write_page(path, title, sections, dataset.generated)
    return metrics
