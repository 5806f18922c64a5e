"""The tables of scores that the terminal and the report share."""

from collections.abc import Mapping
from typing import Any

from livestock_vision.errors import count
from livestock_vision.report.page import Section, Table, cell

FEWEST_GROUPS = 5
"""For an interval."""
_MOST_ROWS = 30


def score_tables(metrics: Mapping[str, Any]) -> list[Table]:
    """Every score by split; then the last split's main ones, with their intervals and without what leaks."""

    def row(split: str) -> dict[str, Any]:
        loss = {"loss": metrics["loss"][split]} if "loss" in metrics else {}
        return {**metrics[split], **loss, "images": metrics["images"][split]}

    split = list(metrics["images"])[-1]
    intervals, clean = metrics["intervals"][split], metrics["clean"].get(split)
    main = {"score": {name: metrics[split].get(name) for name in intervals}}
    if any(intervals.values()):
        main["95% interval"] = {name: ends and " to ".join(map(cell, ends)) for name, ends in intervals.items()}
    if clean and clean["images"]:
        main["clean score"] = {name: clean[name] for name in intervals}
    every = Table.of("split", {split: row(split) for split in metrics["images"]}).upright()
    return [every, Table.of(split, main).turned(split)] if len(main) > 1 else [every]


def score_notes(metrics: Mapping[str, Any]) -> list[str]:
    split = list(metrics["images"])[-1]
    groups, notes = metrics["groups"][split], []
    if groups < FEWEST_GROUPS:
        notes.append(
            f"{split.capitalize()} has {count(groups, 'group')}, too few for an interval, which needs {FEWEST_GROUPS}."
            + (
                " data.folds tests on every group in turn."
                if "val" in metrics["images"] and "folds" not in metrics
                else ""
            )
        )
    elif any(metrics["intervals"][split].values()):
        notes.append(f"The intervals come from resampling the {groups} groups in {split}.")
    if clean := metrics["clean"].get(split):
        of_all = f"{clean['images']} of the {metrics['images'][split]} {split} images"
        tied = f"Every {split} image is tied to train, so there is no clean score."
        notes.append(f"The clean score is on the {of_all} that have no tie to train." if clean["images"] else tied)
    return notes


def column_sections(by_column: Mapping[str, Mapping[str, Any]]) -> list[Section]:
    return [
        Section(
            f"Scores by {column}",
            (
                "A third of the images each, by the side of their median object."
                if column == "object size"
                else "The worst first."
            )
            + f" metrics.json has all {len(rows)}." * (len(rows) > _MOST_ROWS),
            [Table.of(column, dict(list(rows.items())[:_MOST_ROWS]))],
        )
        for column, rows in by_column.items()
    ]
