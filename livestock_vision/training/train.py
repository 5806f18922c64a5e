"""`train`: from a recipe to a finished run folder."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from lightning.pytorch import seed_everything

from livestock_vision.console import console
from livestock_vision.data.classes import choose_classes
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.splits import split_dataset
from livestock_vision.errors import InputError
from livestock_vision.files import write_json
from livestock_vision.formats.annotations import SPLITS
from livestock_vision.inference.card import ModelCard
from livestock_vision.report.page import Section
from livestock_vision.report.training import curves_section
from livestock_vision.settings import Recipe
from livestock_vision.tasks.base import Task
from livestock_vision.training.export import save_model
from livestock_vision.training.keeper import Keeper
from livestock_vision.training.loop import fit_task, trainer_arguments
from livestock_vision.training.recipes import RECIPE_FILE, Overrides, find_recipe, load_recipe, recipe_text
from livestock_vision.training.registry import find_task
from livestock_vision.training.run import Run, choose_run, claimed
from livestock_vision.training.scoring import score, write_report


def train(recipe: str | Path, overrides: Overrides = ()) -> Run:
    """Train, score, export and report. An unfinished run in the same output folder resumes.

    `recipe` is a YAML file, the name of a shipped one, or an unfinished run's folder.
    `overrides` maps dotted keys to values, or lists them as `key=value`.
    """
    path = find_recipe(recipe)
    settings = load_recipe(path, overrides)
    of_a_run = path.name == RECIPE_FILE and (path.parent / "run.json").is_file()
    if of_a_run and settings.output == load_recipe(path).output:
        settings = settings.model_copy(update={"output": path.parent})
    # A run folder may come from anyone, so a module is imported only if the caller names it.
    if of_a_run and ":" in settings.task and load_recipe(path, {"task": "unset"}, overrides).task == "unset":
        raise InputError(
            f"{path.parent} was trained by {settings.task}, and code is never run on a run folder's word. "
            f"Repeat the command that started it, or add task={settings.task} in the folder that holds the module."
        )
    task_type = find_task(settings.task, beside=None if of_a_run else path.parent)
    arguments = trainer_arguments(settings)
    run = choose_run(settings, path.stem)
    settings = settings.model_copy(update={"output": run.path})

    # Whatever can be refused is refused before the run folder is made.
    prepared = _prepare(task_type, settings, settings.data.root, run) if settings.data.root else None
    with claimed(run, settings):
        task, dataset = prepared or _prepare(task_type, settings, _generate(task_type, run), run)
        run.begin(settings, dataset)
        try:
            keeper = fit_task(task, dataset, arguments, run.checkpoint)
            _finish(run, task, dataset, keeper)
        except KeyboardInterrupt:
            console.print(f"Stopped. Run the same command again to resume {run.path}.")
            raise
    return run


def _generate(task_type: type[Task], run: Run) -> Path:
    console.print("No data.root is set, so this runs on a generated sample. For your own images add data.root=FOLDER.")
    if not run.sample.exists():
        scratch = run.path / ".sample"
        shutil.rmtree(scratch, ignore_errors=True)
        task_type.generate_sample(scratch)
        scratch.rename(run.sample)
    return run.sample


def _prepare(task_type: type[Task], recipe: Recipe, root: Path, run: Run) -> tuple[Task, Dataset]:
    with console.status("Checking images and labels"):
        dataset = choose_classes(task_type.read(root, recipe.data), recipe.data.classes)
        dataset.check_one_depth()
        dataset = split_dataset(dataset, recipe.data)
    canvas = task_type.choose_canvas(dataset.subset("train"), recipe.data)
    dataset.check_renders(canvas.scale)
    seed_everything(recipe.seed, verbose=False)
    task = task_type(recipe, dataset.classes, canvas)
    task.setup_network(pretrained=not run.checkpoint.exists())
    dataset = dataset.with_items(dataset.items, *_describe(task, dataset))
    for note in dataset.notes:
        console.print(note)
    return task, dataset


def _describe(task: Task, dataset: Dataset) -> Iterable[str]:
    sizes = ", ".join(f"{len(dataset.subset(split))} {split}" for split in SPLITS)
    kind = "Generated images" if dataset.generated else "Images"
    yield f"{kind}: {sizes}. Classes: {', '.join(dataset.classes.names)}."
    yield f"The network sees {task.canvas.width} x {task.canvas.height} pixels."
    yield from filter(None, [getattr(task.augmentation(dataset.subset("train")), "summary", None)])
    if scale := task.canvas.scale:
        yield f"Pixel values are rendered from {scale.low:.6g} (black) to {scale.high:.6g} (white)."


def _finish(run: Run, task: Task, dataset: Dataset, keeper: Keeper) -> None:
    """Scores come from the saved graph, so they are the ones that prediction will give."""
    with console.status("Saving, scoring and reporting"):
        card = ModelCard(
            task=task.kind,
            predicts=task.labels.kind,
            classes=task.classes,
            canvas=task.canvas,
            generated=dataset.generated,
        )
        predictor = save_model(task, card, run.model)
        scorers = {"val": score(type(task), predictor, dataset.subset("val"), threshold=None)}
        card = card.model_copy(update={"threshold": scorers["val"].threshold})
        card.save(run.model)
        if len(test := dataset.subset("test")):
            scorers["test"] = score(type(task), predictor, test, card.threshold)
        more = [curves_section(keeper.history, keeper.best_row), Section("Recipe", listing=recipe_text(task.recipe))]
        metrics = write_report(run.report, run.path.name, type(task), card, dataset, scorers, more)
        training = {"best": keeper.history[keeper.best_row], "history": keeper.history}
        write_json(run.metrics_file, {"val": {}, "test": {}, **metrics, "training": training})
