"""`train`: from a recipe to a finished run folder."""

from functools import partial
from pathlib import Path

from livestock_vision.console import console
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.seen import RECORD_FILE
from livestock_vision.errors import InputError
from livestock_vision.files import OUTPUT_MARKER, write_json
from livestock_vision.inference.card import FOLDS
from livestock_vision.settings import Recipe
from livestock_vision.tasks.base import Task
from livestock_vision.training.finishing import finish
from livestock_vision.training.folds import cross_validate
from livestock_vision.training.loop import fit_task, trainer_arguments
from livestock_vision.training.preparation import generated_sample, prepare, settings_for, split_data
from livestock_vision.training.recipes import RECIPE_FILE, Overrides, find_recipe, load_recipe
from livestock_vision.training.registry import find_task
from livestock_vision.training.run import Run, choose_run, claimed


def train(recipe: str | Path, overrides: Overrides = ()) -> Run:
    """Train, score, export and report. An unfinished run in the same output folder resumes.

    `recipe` is a YAML file, the name of a shipped one, or an unfinished run's folder.
    `overrides` maps dotted keys to values, or lists them as `key=value`.
    """
    path = find_recipe(recipe)
    settings = load_recipe(path, overrides)
    of_a_run = path.name == RECIPE_FILE and any(
        (path.parent / name).exists() for name in (RECORD_FILE, FOLDS, OUTPUT_MARKER)
    )
    # A run folder may come from anyone, so a module is imported only if the caller names it.
    if of_a_run and ":" in settings.task and load_recipe(path, {"task": "unset"}, overrides).task == "unset":
        raise InputError(
            f"{path.parent} was trained by {settings.task}, and code is never run on a run folder's word. "
            f"Repeat the command that started it, or add task={settings.task} in the folder that holds the module."
        )
    task_type = find_task(settings.task, beside=None if of_a_run else path.parent)
    settings = settings_for(task_type, path, overrides)
    if of_a_run and settings.output == load_recipe(path).output:
        settings = settings.model_copy(update={"output": path.parent})
    trainer_arguments(settings)
    if settings.data.fold and not settings.data.folds:
        raise InputError("data.fold picks one of data.folds, which is not set.")
    run = choose_run(settings, path.stem)
    settings = settings.model_copy(update={"output": run.path})
    try:
        if settings.data.folds and not settings.data.fold:
            cross_validate(task_type, settings, run, partial(_train_one, task_type))
        else:
            _train_one(task_type, settings, run)
    except KeyboardInterrupt:
        console.print(f"Stopped. Run the same command again to resume {run.path}.")
        raise
    return run


def _train_one(task_type: type[Task], recipe: Recipe, run: Run, dataset: Dataset | None = None) -> None:
    def ready(root: Path) -> tuple[Task, Dataset]:
        return prepare(task_type, recipe, dataset or split_data(task_type, recipe, root, resumed), not resumed)

    # Whatever can be refused is refused before the run folder is made.
    resumed = run if run.checkpoint.exists() else None
    prepared = ready(recipe.data.root) if recipe.data.root else None
    with claimed(run, recipe):
        task, used = prepared or ready(generated_sample(task_type, recipe, run))
        run.begin(recipe, used)
        write_json(run.metrics_file, finish(run, task, used, fit_task(task, run.checkpoint))[0])
