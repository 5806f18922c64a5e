"""The run folder: claiming one, what is in it, and telling whether it may resume."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.seen import read_record, save_seen
from livestock_vision.errors import FileError, InputError
from livestock_vision.files import claim_folder, read_json, replacing, write_text
from livestock_vision.formats.tables import read_table, table_writer
from livestock_vision.inference.card import FOLDS
from livestock_vision.settings import Recipe
from livestock_vision.training.recipes import RECIPE_FILE, flatten, load_recipe, recipe_text

# These change how fast a run goes, or what it prints, but not what it learns.
FREE_ON_RESUME = {"output", "export", "data.root", "data.workers", "data.cache_mb", "trainer.enable_progress_bar"}


@dataclass(frozen=True)
class Run:
    """A run folder. It is finished once it has metrics.json, which is written last."""

    path: Path

    @property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.metrics_file)

    @property
    def recipe(self) -> Recipe:
        return load_recipe(self.path / RECIPE_FILE)

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.ckpt"

    @property
    def sample(self) -> Path:
        return self.path / "generated-sample"

    @property
    def finished(self) -> bool:
        return self.metrics_file.exists()

    @property
    def images(self) -> dict[str, set[str]]:
        """The digests of each split's image files."""
        return {split: set(digests) for split, digests in read_record(self.path)["images"].items()}

    def changes(self, recipe: Recipe) -> list[str]:
        """The keys that keep `recipe` from resuming this run."""
        old, new = flatten(self.recipe), flatten(recipe)
        return sorted(key for key in (old.keys() | new.keys()) - FREE_ON_RESUME if old.get(key) != new.get(key))

    def begin(self, recipe: Recipe, dataset: Dataset) -> None:
        """Record the recipe and the splits, or check that a run being resumed still has the same."""
        if self.checkpoint.exists():
            self.check_unchanged(recipe, dataset)
        else:
            write_splits(self.path, dataset.items)
            save_seen(self.path, dataset, fingerprint(dataset))
        write_text(self.path / RECIPE_FILE, recipe_text(recipe))

    def check_unchanged(self, recipe: Recipe, dataset: Dataset) -> None:
        if changes := self.changes(recipe):
            raise FileError(self.path, f"cannot resume with another {', '.join(changes)}; set another output")
        if read_record(self.path)["data"] != fingerprint(dataset):
            raise FileError(self.path, "cannot resume, since its images or labels have changed; set another output")

    def as_recorded(self, dataset: Dataset) -> Dataset:
        """The items that splits.csv lists, in its splits and groups."""
        rows = {row["file"]: row for _, row in read_table(self.path / "splits.csv", ["file"])}
        listed = ((item, rows[item.file]) for item in dataset.items if item.file in rows)
        return dataset.with_items(replace(item, split=row["split"], group=row["group"]) for item, row in listed)


def write_splits(folder: Path, items: Iterable[Item]) -> None:
    with replacing(folder / "splits.csv") as scratch, table_writer(scratch, ("file", "split", "group")) as write:
        write({item.file: (item.file, item.split, item.group) for item in items}.values())


def fingerprint(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    for item in dataset.items:
        digest.update(repr((item.image.digest, item.split, list(item.labels.rows(dataset.classes)))).encode())
    digest.update(repr(dataset.classes.fine).encode() if dataset.classes.fine else b"")
    return digest.hexdigest()


def choose_run(recipe: Recipe, name: str) -> Run:
    """`output`; or else runs/NAME, numbered on past other runs, unless one is this recipe's and unfinished."""
    if recipe.output:
        run = Run(recipe.output)
    else:
        runs = (Run(Path("runs", f"{name}-{n}" if n > 1 else name).resolve()) for n in itertools.count(1))
        run = next(run for run in runs if _is_free(run, recipe))
    check_outside(run.path, recipe.data.root)
    _check_resumable(run, recipe)
    return run


def check_outside(output: Path, dataset: Path | None) -> None:
    # A project may be given by its configuration file.
    dataset = dataset.parent if dataset and dataset.suffix.lower() == ".yaml" else dataset
    if dataset and output.expanduser().resolve().is_relative_to(dataset.resolve()):
        raise InputError(f"The output {output} lies inside the dataset, which is never written to. Choose another.")


def _is_free(run: Run, recipe: Recipe) -> bool:
    if not run.path.exists():
        return True
    if run.finished or not (run.path / RECIPE_FILE).is_file():
        return False
    return not run.changes(recipe) and run.recipe.data.root == recipe.data.root


def _check_resumable(run: Run, recipe: Recipe) -> None:
    if run.finished:
        raise FileError(run.path, "holds a finished run, which is never overwritten; set another output")
    if (run.checkpoint.exists() or (run.path / FOLDS).exists()) and (changes := run.changes(recipe)):
        raise FileError(
            run.path,
            f"holds an unfinished run with another {', '.join(changes)}; "
            f"set another output, or resume it as it was with: livestock-vision fit {run.path}",
        )


@contextmanager
def holding(folder: Path, purpose: str) -> Iterator[None]:
    """Hold a folder against other processes."""
    claim_folder(folder, purpose)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=1)
    except Timeout:
        raise FileError(folder, "is being trained by another process; set another output") from None
    with lock:
        yield


@contextmanager
def claimed(run: Run, recipe: Recipe) -> Iterator[None]:
    with holding(run.path, "run"):
        _check_resumable(run, recipe)
        yield
