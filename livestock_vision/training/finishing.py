"""From a trained task to a saved and scored model."""

from typing import Any

from livestock_vision.console import console
from livestock_vision.data.dataset import Dataset
from livestock_vision.metrics.scorer import Scorer
from livestock_vision.report.page import Section, Table
from livestock_vision.report.training import curves_section
from livestock_vision.tasks.base import Task
from livestock_vision.training.export import add_variants, is_quick
from livestock_vision.training.keeper import Keeper
from livestock_vision.training.loggers import log_final
from livestock_vision.training.recipes import recipe_text
from livestock_vision.training.run import Run
from livestock_vision.training.saving import save_model
from livestock_vision.training.scoring import measure_model, summarise, write_report


def finish(
    run: Run, task: Task, dataset: Dataset, keeper: Keeper, report: bool = True
) -> tuple[dict[str, Any], dict[str, Scorer]]:
    """What metrics.json is to hold, and each split's scorer. Scores are the saved graph's, as prediction's are."""
    with console.status("Saving, scoring and reporting"):
        findings = task.finish()
        dataset = dataset.with_items(dataset.items, *findings.notes)
        for note in findings.notes:
            console.print(note)
        card = task.card().model_copy(update={"generated": dataset.generated})
        predictor = save_model(task, card, run.model)
        scorers = {"val": task.score(predictor, task.val_data, None)}
        scorers["val"].threshold = task.choose_threshold(scorers["val"])
        predictor.card = card = card.model_copy(update={"threshold": scorers["val"].threshold})
        card.save(run.model)
        if len(test := dataset.subset("test")):
            scorers["test"] = task.score(predictor, test, card.threshold)
        model = measure_model(task, predictor, run.model)
        if report:
            more = [
                *findings.sections,
                *([curves_section(keeper.history, keeper.best_row)] if task.automatic_optimization else []),
                Section("The model", tables=[Table.of("network", {task.recipe.model.name: model})]),
                Section("Recipe", listing=recipe_text(task.recipe)),
            ]
            metrics = write_report(run.report, run.path.name, type(task), predictor, dataset, scorers, more)
        else:
            metrics = summarise(scorers, card.threshold, dataset)
    training = {"best": keeper.history[keeper.best_row], "history": keeper.history}
    metrics = {"val": {}, "test": {}, **metrics, **findings.metrics, "model": model, "training": training}
    wanted = task.recipe.export
    if wanted is True or (wanted == "auto" and report and not task.recipe.data.fold and is_quick(metrics)):
        metrics["export"] = add_variants(run, type(task), predictor, dataset, scorers)
    log_final(keeper.loggers, metrics, keeper.history[-1]["step"])
    return metrics, scorers
