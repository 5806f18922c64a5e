"""`evaluate`: score a finished run again, on its own test images or on other data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from livestock_vision.data.copies import find_copies
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.leaks import causes, mask_of
from livestock_vision.data.seen import RECORD_FILE, THUMBNAILS_FILE, seen_images
from livestock_vision.errors import InputError, count
from livestock_vision.files import claim_folder, write_json
from livestock_vision.formats.tables import column_name
from livestock_vision.inference.loading import load
from livestock_vision.inference.predictor import Predictor
from livestock_vision.inference.variants import ONNX
from livestock_vision.settings import Recipe
from livestock_vision.tasks.base import Task
from livestock_vision.training.recipes import RECIPE_FILE, Overrides, flatten, load_recipe
from livestock_vision.training.registry import BUILT_IN, find_task
from livestock_vision.training.run import Run, check_outside
from livestock_vision.training.scoring import summarise, write_report

_READING_KEYS = ("data.root", "data.classes", "data.format", "data.skeleton", "data.unlabelled", "task")


def evaluate(
    run: str | Path,
    data: str | Path | None = None,
    overrides: Overrides = (),
    output: str | Path | None = None,
    variant: str = ONNX,
) -> dict[str, Any]:
    """Scores in the shape of metrics.json, under `test`. The run folder is not changed.

    With no `data`, the run's own test images are scored. With `data`, its supplied test split is, or
    else all of it, less the images that the run trained or validated on, and their kin.
    `output` is a folder for metrics.json and report.html. `variant` is as for `load`.
    """
    predictor, folder = load(run, variant), Run(Path(run).expanduser().resolve())
    task, recipe, dataset = read_for_run(folder, predictor, data, overrides)
    if output:
        check_outside(Path(output), dataset.root)
    own = not data and recipe.data.root == folder.recipe.data.root
    dataset = own_images(dataset, folder, "test").subset("test") if own else _unseen(task, dataset, recipe, folder)
    if not len(dataset := task.unenrolled(dataset, predictor)):
        raise InputError(f"{dataset.root} holds no image that the run has not trained or validated on, or enrolled.")
    card = predictor.card
    dataset.check_renders(card.canvas.scale)
    scorers = {"test": task.score(predictor, dataset, card.threshold)}
    if not output:
        return summarise(scorers, card.threshold, dataset)
    claim_folder(target := Path(output).expanduser(), "evaluation")
    title = f"{folder.path.name} on {dataset.root.name}"
    metrics = write_report(target / "report.html", title, task, predictor, dataset, scorers)
    write_json(target / "metrics.json", metrics)
    return metrics


def read_for_run(
    folder: Run, predictor: Predictor, data: str | Path | None, overrides: Overrides, same_data: bool = False
) -> tuple[type[Task], Recipe, Dataset]:
    """A dataset, by default the run's own, read as the run reads and with its model's classes.

    With `same_data`, `data` is the run's own dataset in another place.
    """
    run = folder.path
    if not (folder.path / RECIPE_FILE).is_file():
        raise InputError(f"{run} has no {RECIPE_FILE}; this needs the whole run folder.")
    card, stored = predictor.card, folder.recipe
    defaults = {
        "task": card.task,
        **({"data.format": "auto", "data.skeleton": "auto"} if data and not same_data else {}),
    }
    recipe = load_recipe(folder.path / RECIPE_FILE, defaults, overrides)
    before = flatten(stored)
    for key, value in flatten(recipe).items():
        if key not in _READING_KEYS and value != before.get(key):
            raise InputError(f"A finished run cannot change {key}. It takes: {', '.join(_READING_KEYS)}.")
    # A module named by a file in the run folder is never imported; one named by the caller is.
    if recipe.task == card.task and card.task not in BUILT_IN:
        raise InputError(f"{run} was trained by a task of its own; name it here as task=my_module:MyTask.")
    task = find_task(recipe.task)

    root = Path(data).expanduser() if data else recipe.data.root or folder.sample
    radiometric = card.canvas.radiometric and stored.data.radiometric
    dataset = task.read(root, recipe.data.model_copy(update={"radiometric": radiometric}))
    return task, recipe, task.align(dataset, recipe, predictor)


def own_images(dataset: Dataset, run: Run, *splits: str) -> Dataset:
    """The run's images that are unchanged, in its splits. Each of `splits` must have some."""
    digests, notes = run.images, list[str]()
    items = [
        item for item in run.as_recorded(dataset).items if item.image.digest.hex() in digests.get(item.split or "", ())
    ]
    for split in splits:
        if not (found := {item.image.digest.hex() for item in items if item.split == split}):
            raise InputError(f"{dataset.root} holds none of the run's {split} images.")
        if gone := len(digests[split] - found):
            notes.append(f"The dataset has lost or changed {count(gone, f'{split} image')} since training.")
    return dataset.with_items(items, *notes)


def _unseen(task: type[Task], dataset: Dataset, recipe: Recipe, run: Run) -> Dataset:
    """The supplied test split, or else everything, less what the run learnt from and its kin."""
    seen, images = seen_images(run.path), [item.image for item in dataset.items]
    if not seen:
        raise InputError(f"{run.path} has no {RECORD_FILE}; evaluate needs the whole run folder.")
    tested = {image.digest for image in seen["test"]}
    own_test = np.array([image.digest in tested for image in images])
    learnt = np.zeros(len(dataset), bool)
    learnt[find_copies(images, seen["train"] + seen["val"])[:, 0]] = True
    used = {image.digest for image in seen["train"] + seen["val"]}
    identical = np.array([image.digest in used for image in images])
    learnt &= identical | ~own_test

    wanted = np.array([item.split == "test" for item in dataset.items])
    notes = ["Scored the supplied test split. To score another, give its folder."] * bool(wanted.any())
    wanted |= not wanted.any()
    columns = {name for item in dataset.items for name in item.metadata} | {"file", "folder"}
    by = [name for name in recipe.data.group_by if column_name(name) in columns]
    grouped, leaks = task.splitter(recipe.data.model_copy(update={"group_by": by})).find_leaks(dataset)
    kin = leaks.between(wanted & ~learnt & ~own_test, learnt, identical)
    if left_out := int((wanted & learnt).sum()):
        notes.append(f"Left out {count(left_out, 'image')} that the run trained or validated on, or copies of those.")
    if not (run.path / THUMBNAILS_FILE).is_file():
        notes.append(f"The run has no {THUMBNAILS_FILE}, so it knows its own files, but not edited copies of them.")
    if kin:
        notes.append(f"Left out {causes({kind: len(pairs) for kind, pairs in kin.items()})} too.")
    rows = np.flatnonzero(wanted & ~learnt & ~mask_of(kin, len(dataset)))
    if not len(rows):
        raise InputError(f"{dataset.root} holds no image that the run has not trained or validated on, or on its kin.")
    return dataset.with_items((replace(grouped.items[row], split="test") for row in rows), *notes)
