"""A sweep's trials: each one's recipe, and a folder that only the same recipe and data can have."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from livestock_vision.errors import InputError, listed
from livestock_vision.media.frames import digest_of
from livestock_vision.settings import Recipe
from livestock_vision.sweeps.plan import RECIPE, SHARED, SweepSettings, Variant
from livestock_vision.tasks.base import Task
from livestock_vision.training.loop import trainer_arguments
from livestock_vision.training.recipes import check_used, flatten, recipe_from
from livestock_vision.training.registry import find_task
from livestock_vision.training.run import FREE_ON_RESUME, Run


@dataclass(frozen=True)
class Trial:
    name: str
    """Its variant's, which trials that differ only in their seeds share."""
    keys: dict[str, Any]
    task: type[Task]
    recipe: Recipe

    @property
    def run(self) -> Run:
        assert self.recipe.output
        return Run(self.recipe.output)

    def placed(self, folder: Path, root: Path, context: object) -> "Trial":
        """With its data, and its own folder in `folder`. `context` is whatever else decides its result."""
        settings = {key: value for key, value in flatten(self.recipe).items() if key not in FREE_ON_RESUME}
        start = self.recipe.model.pretrained
        weights = _digests(start) if isinstance(start, Path) else None
        digest = hashlib.sha256(json.dumps([settings, weights, context], sort_keys=True).encode()).hexdigest()
        stem = re.sub(r"[^\w.-]+", "-", self.recipe.model.name)[:40].strip(".")
        data = self.recipe.data.model_copy(update={"root": root})
        recipe = self.recipe.model_copy(update={"output": folder / f"{stem}-{digest[:10]}", "data": data})
        return Trial(self.name, self.keys, self.task, recipe)


def _digests(start: Path) -> list[str]:
    """Of a weights file, or of those in a run folder."""
    return [digest_of(file).hex() for file in (sorted(start.rglob("*.safetensors")) if start.is_dir() else [start])]


def trials_of(variants: Sequence[Variant], settings: SweepSettings, beside: Path) -> list[Trial]:
    """Every one is checked before any is trained. Variants that come to the same recipe are one."""
    found: dict[str, tuple[dict[str, Any], type[Task], Recipe]] = {}
    for variant in variants:
        task = find_task(recipe_from(variant.layers).task, beside)
        recipe = recipe_from([task.defaults, *variant.layers])
        check_used(recipe, task.unused, task.defaults)
        keys = {"model.name": recipe.model.name} | {key: flatten(recipe).get(key, v) for key, v in variant.keys.items()}
        found.setdefault(recipe.model_dump_json(), (keys, task, recipe))
    chosen = list(found.values())
    _check_comparable([task for _, task, _ in chosen], [recipe for *_, recipe in chosen])
    # A cluster's workers may have devices that this machine lacks.
    for recipe in () if settings.address else {r.trainer.model_dump_json(): r for *_, r in chosen}.values():
        trainer_arguments(recipe)
    return [
        Trial(name, keys, task, recipe.model_copy(update={"seed": seed}))
        for name, (keys, task, recipe) in zip(_names([keys for keys, *_ in chosen]), chosen, strict=True)
        for seed in dict.fromkeys(settings.seeds or [recipe.seed])
    ]


def _check_comparable(tasks: Sequence[type[Task]], recipes: Sequence[Recipe]) -> None:
    flat = list(map(flatten, recipes))
    if differing := [key for key in SHARED if any(each[key] != flat[0][key] for each in flat)]:
        raise InputError(
            f"A sweep's trials share one split and one folder, so they cannot differ in {listed(differing)}."
        )
    if len({task.splitter for task in tasks}) > 1:
        raise InputError(f"The tasks {listed(sorted({task.kind for task in tasks}))} cannot be scored on one split.")
    if recipes[0].data.folds and not recipes[0].data.fold:
        raise InputError("A sweep has one split. Leave data.folds out, or pick one fold with data.fold.")


def _names(variants: Sequence[dict[str, Any]]) -> list[str]:
    """The model's name, and as many of the other keys as it takes to tell the variants apart."""

    def named(keys: Sequence[str]) -> list[tuple[str, ...]]:
        return [tuple(text(key, each[key]) for key in keys if key in each) for each in variants]

    def text(key: str, value: Any) -> str:
        return (
            str(value).removeprefix("papers/") if key in (RECIPE, "model.name") else f"{key.rpartition('.')[2]}={value}"
        )

    lead = RECIPE if all(RECIPE in each for each in variants) else "model.name"
    keys = [lead]
    for key in dict.fromkeys(key for each in variants for key in each):
        if len(set(named([*keys, key]))) > len(set(named(keys))):
            keys.append(key)
    # The default backbone's name ends in a long tag for its weights.
    short = [(first.partition(".")[0], *rest) for first, *rest in named(keys)]
    return [", ".join(parts) for parts in (short if len(set(short)) == len(variants) else named(keys))]
