"""Scoring a saved model on a dataset, and the report of it. `fit` and `evaluate` share this."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from livestock_vision.data.dataset import Dataset
from livestock_vision.formats.annotations import SPLITS
from livestock_vision.inference.card import ModelCard
from livestock_vision.inference.predictor import Predictor
from livestock_vision.metrics.scorer import Scorer
from livestock_vision.report.page import Section, Table, score_table, write_page
from livestock_vision.tasks.base import Task


def score(task: type[Task], predictor: Predictor, dataset: Dataset, threshold: float | None) -> Scorer:
    predictions = [predictor.predict_frame(dataset.frame(item), confidence=0).labels for item in dataset.items]
    return task.scorer(dataset, predictions, threshold)


def summarise(scorers: Mapping[str, Scorer], card: ModelCard, dataset: Dataset) -> dict[str, Any]:
    """The content of metrics.json."""
    return {
        **{split: scorer.scores() for split, scorer in scorers.items()},
        "threshold": card.threshold,
        "generated": dataset.generated,
        "images": {split: len(scorer.dataset) for split, scorer in scorers.items()},
        "per_class": {split: scorer.per_class() for split, scorer in scorers.items()},
        "notes": list(dataset.notes),
    }


def write_report(
    path: Path,
    title: str,
    task: type[Task],
    card: ModelCard,
    dataset: Dataset,
    scorers: Mapping[str, Scorer],
    more: Sequence[Section] = (),
) -> dict[str, Any]:
    """The details are those of the last of `scorers`. Returns the summary that the page shows."""
    metrics = summarise(scorers, card, dataset)
    split, scorer = list(scorers.items())[-1]
    text = (
        f"From the saved model. Its weights and its confidence threshold, {card.threshold:.2f}, were chosen on val, "
        f"so val flatters it. The tables and pictures of its results below are for {split}."
    )
    parts = {name: dataset.subset(name) for name in SPLITS}
    counts = {
        name: [len(part), len({item.group for item in part.items}), *part.class_counts().tolist()]
        for name, part in parts.items()
        if len(part) and "val" in scorers
    }
    header = ["split", "images", "groups", *dataset.classes.names]
    sizes = [Table(header, [[name, *row] for name, row in counts.items()])] if counts else []
    sections = [
        Section("Scores", text, [score_table(metrics), Table.of("class", metrics["per_class"][split])]),
        Section("Data", tables=sizes, notes=dataset.notes),
        *task.report(scorer, dataset, card.canvas),
        *more,
    ]
    write_page(path, title, sections, dataset.generated)
    return metrics
