"""Cross-validation: a run for each fold, and scores over all their test images together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from livestock_vision.console import console
from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError, count, listed
from livestock_vision.files import write_json, write_text
from livestock_vision.inference.card import FOLDS
from livestock_vision.inference.loading import load
from livestock_vision.inference.variants import ONNX
from livestock_vision.metrics.scorer import Scorer
from livestock_vision.report.page import Section, Table, write_page
from livestock_vision.report.scores import column_sections, score_notes, score_tables
from livestock_vision.settings import Recipe
from livestock_vision.structures.base import Instances
from livestock_vision.tasks.base import Task
from livestock_vision.training.preparation import generated_sample, read_data
from livestock_vision.training.recipes import RECIPE_FILE, recipe_text
from livestock_vision.training.run import Run, claimed, write_splits
from livestock_vision.training.scoring import summarise


def cross_validate(
    task: type[Task], recipe: Recipe, run: Run, train_one: Callable[[Recipe, Run, Dataset], None]
) -> None:
    """Each fold is a whole run below `run`, so a stop loses only part of one."""

    def fold(number: int) -> Recipe:
        data = recipe.data.model_copy(update={"fold": number, "root": whole.root})
        return recipe.model_copy(update={"data": data, "output": run.path / FOLDS / str(number)})

    def all_splits() -> list[Dataset]:
        with console.status("Splitting"):
            first = task.split(whole, fold(1))
            every = [first, *(task.split(whole, fold(number)) for number in range(2, first.folds + 1))]
        learnt = [set(dataset.classes.names) for dataset in every]
        if partly := sorted(set.union(*learnt) - set.intersection(*learnt)):
            raise InputError(
                f"Some folds would not learn {listed(partly)}. Drop those with data.classes, or use finer groups."
            )
        return every

    # A fold that cannot be made is refused before any is trained.
    if root := recipe.data.root:
        whole = read_data(task, root, recipe)
        splits = all_splits()
    with claimed(run, recipe):
        write_text(run.path / RECIPE_FILE, recipe_text(recipe))
        if not root:
            whole = read_data(task, generated_sample(task, recipe, run), recipe)
            splits = all_splits()
        scorers, folds = [], []
        for number, dataset in enumerate(splits, start=1):
            console.print(f"Fold {number} of {len(splits)}.")
            own = Run(run.path / FOLDS / str(number))
            if own.finished:
                own.check_unchanged(fold(number), dataset)
            else:
                train_one(fold(number), own, dataset)
            predictor = load(own.path, ONNX)
            scorers.append(task.score(predictor, dataset.subset("test"), predictor.card.threshold))
            folds.append(own.metrics)
        _finish(run, whole, scorers, folds)


def _pooled(scorers: Sequence[Scorer]) -> Scorer:
    """Each fold's confidences are shifted so that its threshold falls on their mean, and it keeps its own answers."""
    first, threshold = scorers[0], float(np.mean([scorer.threshold for scorer in scorers]))
    dataset = first.dataset.with_items(item for scorer in scorers for item in scorer.dataset.items)
    predictions = [
        replace(found, scores=found.scores + (threshold - scorer.threshold)) if isinstance(found, Instances) else found
        for scorer in scorers
        for found in scorer.predictions
    ]
    return type(first)(dataset, predictions, threshold if isinstance(predictions[0], Instances) else 0.0)


def _finish(run: Run, whole: Dataset, scorers: Sequence[Scorer], folds: Sequence[dict[str, Any]]) -> None:
    pooled = _pooled(scorers)
    notes = f"Each image is scored by the one of {len(folds)} models that did not learn from its group."
    metrics = summarise({"test": pooled}, 0.0, whole.with_items(whole.items, notes))
    metrics["folds"] = [{name: own[name] for name in ("val", "test", "images", "threshold")} for own in folds]
    for own, scorer in zip(metrics["folds"], scorers, strict=True):
        groups = list(dict.fromkeys(item.group for item in scorer.dataset.items))
        own["held_out"] = groups[0] if len(groups) == 1 else count(len(groups), "group")
    vals = {name: [own["val"][name] for own in folds if own["val"].get(name) is not None] for name in folds[0]["val"]}
    metrics["val"] = {name: float(np.mean(values)) if values else None for name, values in vals.items()}
    main = list(metrics["intervals"]["test"]) or list(metrics["test"])
    rows = {
        f"{number}: {own['held_out']}": {name: own["test"].get(name) for name in main}
        | {"images": own["images"]["test"]}
        for number, own in enumerate(metrics["folds"], start=1)
    }
    classes = Table.of("class", metrics["per_class"]["test"])
    sections = [
        Section("Scores", notes, [*score_tables(metrics), classes], notes=score_notes(metrics)),
        Section("Folds", f"Each has a model and a report in {FOLDS}/.", [Table.of("fold", rows)]),
        *column_sections(metrics["by_column"]["test"]),
        Section("Data", notes=whole.notes),
        Section("Recipe", listing=recipe_text(run.recipe)),
    ]
    write_page(run.report, run.path.name, sections, whole.generated)
    tested = [(number, item) for number, scorer in enumerate(scorers, start=1) for item in scorer.dataset.items]
    write_splits(run.path, [replace(item, split=f"fold-{number}") for number, item in tested])
    write_json(run.metrics_file, metrics)
