"""`evaluate`: score a finished run again, on its own test images or on other data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError, count
from livestock_vision.files import claim_folder, write_json
from livestock_vision.inference.loading import load
from livestock_vision.training.recipes import RECIPE_FILE, Overrides, flatten, load_recipe
from livestock_vision.training.registry import BUILT_IN, find_task
from livestock_vision.training.run import Run, check_outside
from livestock_vision.training.scoring import summarise, write_report

_READING_KEYS = ("data.root", "data.classes", "data.format", "data.skeleton", "data.unlabelled", "task")


def evaluate(
    run: str | Path, data: str | Path | None = None, overrides: Overrides = (), output: str | Path | None = None
) -> dict[str, Any]:
    """Scores in the shape of metrics.json, under `test`. The run folder is not changed.

    With no `data`, the run's own test images are scored. With `data`, its supplied test split is, or
    else all of it, less any image that the run trained or validated on. `output` is a folder for
    metrics.json and report.html.
    """
    predictor, folder = load(run), Run(Path(run).expanduser().resolve())
    if not (folder.path / RECIPE_FILE).is_file():
        raise InputError(f"{run} has no {RECIPE_FILE}; evaluate needs the whole run folder.")
    card, stored = predictor.card, folder.recipe
    defaults = {"task": card.task, **({"data.format": "auto", "data.skeleton": "auto"} if data else {})}
    recipe = load_recipe(folder.path / RECIPE_FILE, defaults, overrides)
    before = flatten(stored)
    for key, value in flatten(recipe).items():
        if key not in _READING_KEYS and value != before.get(key):
            raise InputError(f"evaluate cannot change {key}. It takes: {', '.join(_READING_KEYS)}.")
    # A module named by a file in the run folder is never imported; one named by the caller is.
    if recipe.task == card.task and card.task not in BUILT_IN:
        raise InputError(f"{run} was trained by a task of its own; name it here as task=my_module:MyTask.")
    task = find_task(recipe.task)

    root = Path(data).expanduser() if data else recipe.data.root or folder.sample
    if output:
        check_outside(Path(output), root)
    dataset = task.read(
        root, recipe.data.model_copy(update={"radiometric": card.canvas.radiometric and stored.data.radiometric})
    )
    dataset = task.align(dataset, recipe, predictor)
    dataset = _held_out(dataset, folder, own=not data and recipe.data.root == stored.data.root)
    dataset.check_renders(card.canvas.scale)
    scorers = {"test": task.score(predictor, dataset, card.threshold)}
    if not output:
        return summarise(scorers, card, dataset)
    claim_folder(target := Path(output).expanduser(), "evaluation")
    title = f"{folder.path.name} on {dataset.root.name}"
    metrics = write_report(target / "report.html", title, task, predictor, dataset, scorers)
    write_json(target / "metrics.json", metrics)
    return metrics


def _held_out(dataset: Dataset, run: Run, own: bool) -> Dataset:
    items, used, notes = dataset.items, run.images, []
    supplied = [item for item in items if item.split == "test"]
    if own:
        files = run.files("test")
        items = [item for item in items if item.file in files and item.image.digest.hex() in used["test"]]
        if gone := len(used["test"] - {item.image.digest.hex() for item in items}):
            notes.append(f"The dataset has lost or changed {count(gone, 'test image')} since training.")
    else:
        if supplied:
            notes.append("Scored the supplied test split. To score another, give its folder.")
        seen = used["train"] | used["val"]
        items = [item for item in supplied or items if item.image.digest.hex() not in seen]
        if left_out := len(supplied or dataset.items) - len(items):
            notes.append(f"Left out {count(left_out, 'image')} that the run trained or validated on.")
    if not items:
        cause = "none of the run's test images" if own else "no image that the run has not trained or validated on"
        raise InputError(f"{dataset.root} holds {cause}.")
    return dataset.with_items((replace(item, split="test") for item in items), *notes)
