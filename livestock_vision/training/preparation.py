"""From a recipe to a task that is ready to train, and its dataset in splits."""

import shutil
from pathlib import Path

from lightning.pytorch import seed_everything

from livestock_vision.console import console
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.seen import THUMBNAILS_FILE
from livestock_vision.errors import listed
from livestock_vision.formats.annotations import SPLITS
from livestock_vision.settings import Recipe
from livestock_vision.tasks.base import Task
from livestock_vision.training.recipes import Overrides, check_used, load_recipe
from livestock_vision.training.run import Run

GENERATING = "No data.root is set, so this runs on a generated sample. For your own images add data.root=FOLDER."


def settings_for(task_type: type[Task], path: Path, *overrides: Overrides) -> Recipe:
    """A recipe over the task's own defaults."""
    recipe = load_recipe(path, *overrides, defaults=task_type.defaults)
    check_used(recipe, task_type.unused, task_type.defaults)
    return recipe


def generated_sample(task_type: type[Task], recipe: Recipe, run: Run) -> Path:
    console.print(GENERATING)
    if not run.sample.exists():
        scratch = run.path / ".sample"
        shutil.rmtree(scratch, ignore_errors=True)
        task_type.generate_sample(scratch, recipe.data)
        scratch.rename(run.sample)
    return run.sample


def read_data(task_type: type[Task], root: Path, recipe: Recipe) -> Dataset:
    with console.status("Checking images and labels"):
        dataset = task_type.read(root, recipe.data)
    dataset.check_one_depth()
    return dataset


def split_data(task_type: type[Task], recipe: Recipe, root: Path, resumed: Run | None = None) -> Dataset:
    """A run that a release with no thumbnails began split by other rules, and is resumed with the splits it wrote."""
    dataset = read_data(task_type, root, recipe)
    if resumed and not (resumed.path / THUMBNAILS_FILE).exists():
        as_written = recipe.data.model_copy(update={"split": "supplied"})
        dataset, recipe = resumed.as_recorded(dataset), recipe.model_copy(update={"data": as_written})
    with console.status("Finding what belongs together"):
        return task_type.split(dataset, recipe)


def sizes_note(dataset: Dataset) -> str:
    sizes = ", ".join(f"{len(dataset.subset(split))} {split}" for split in SPLITS)
    return (
        f"{'Generated images' if dataset.generated else 'Images'}: {sizes}. Classes: {listed(dataset.classes.names)}."
    )


def prepare(
    task_type: type[Task], recipe: Recipe, dataset: Dataset, pretrained: bool, quiet: bool = False
) -> tuple[Task, Dataset]:
    train = dataset.subset("train")
    canvas = task_type.choose_canvas(train, recipe.data)
    dataset.check_renders(canvas.scale)
    seed_everything(recipe.seed, verbose=False)
    task = task_type(recipe, dataset.classes, canvas)
    task.train_data, task.val_data = train, dataset.subset("val")
    task.setup_network(pretrained)

    notes = [sizes_note(dataset), *task.describe()]
    if scale := task.canvas.scale:
        notes.append(f"Pixel values are rendered from {scale.low:.6g} (black) to {scale.high:.6g} (white).")
    dataset = dataset.with_items(dataset.items, *notes)
    for note in () if quiet else dataset.notes:
        console.print(note)
    return task, dataset
