"""From a sweep's recipe to the settings of each of its trials."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt

from livestock_vision.errors import InputError, count
from livestock_vision.settings import Duration, Name, Recipe, Seed, checked
from livestock_vision.training.recipes import Overrides, find_recipe, flatten, layers_of, pairs_in

MAX_TRIALS = 2000
RECIPE = "recipe"
"""The key with which a trial takes the settings of another recipe."""
_SPLITTING = ("split", "split_seed", "val_share", "test_share", "group_by", "folds", "fold")
_READING = ("root", "sample", "format", "classes", "skeleton", "unlabelled", "radiometric", "clip_frames")
SHARED = ("output", "predict.positive", *(f"data.{name}" for name in (*_READING, *_SPLITTING)))
"""The keys in which trials cannot differ."""
_GROUPS = {key.partition(".")[0] for key in flatten(Recipe()) if "." in key}
# A list for one of these is its value, so they are swept only through sweep.grid.
_TAKE_LISTS = {"data.classes", "data.group_by", "model.freeze", "trainer.devices", "trainer.logger"}
_MAY_HOLD_COMMAS = {"output", "data.root", "data.skeleton", "model.pretrained"}
_FLAGS = re.compile("(true|false)(, ?(true|false))+", re.IGNORECASE)


def _seeds(value: Any) -> Any:
    if isinstance(value, str) and "," in value:
        return value.split(",")
    return list(range(min(int(value), MAX_TRIALS + 1))) if isinstance(value, int | str) else value


class SweepSettings(BaseModel):
    """The keys under `sweep`, but for `grid` and `trials`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    seeds: Annotated[list[Seed], Field(min_length=1), BeforeValidator(_seeds)] | None = None
    score: Name | None = None
    max_time: Duration | None = None
    max_latency_ms: PositiveFloat | None = None
    address: Name | None = None
    cpus: PositiveInt = 1
    gpus: Annotated[float, Field(ge=0)] = 0
    workers_root: Name | None = None


@dataclass(frozen=True)
class Variant:
    """One of the things compared. It has a trial for each seed."""

    keys: dict[str, Any]
    """What the sweep set for it."""
    layers: list[Overrides]


def plan_sweep(path: Path, overrides: Overrides) -> tuple[SweepSettings, list[Variant]]:
    """Each entry of `sweep.trials`, with each combination of `sweep.grid`. A key in `overrides` holds for all."""
    base: dict[str, Any] = {}
    for layer in layers_of(path):
        base |= _dotted(layer)
    given = _dotted(dict(pairs_in(overrides)))
    is_sweep, seeds_given = any(key.startswith("sweep.") for key in base), "sweep.seeds" in given
    own = {key.removeprefix("sweep."): value for key, value in (base | given).items() if key.startswith("sweep.")}
    base, given = (
        {key: value for key, value in each.items() if not key.startswith("sweep.")} for each in (base, given)
    )
    grid = {key.removeprefix("grid."): _values(own.pop(key)) for key in list(own) if key.startswith("grid.")}
    entries = own.pop("trials", None) or [{}]
    if not isinstance(entries, list) or not all(isinstance(entry, Mapping) for entry in entries):
        raise InputError("sweep.trials is a list of maps, such as [{model.name: resnet18}, {recipe: papers/lenet5}].")
    entries = list(map(_dotted, entries))
    try:
        settings = checked(SweepSettings, {key: value for key, value in own.items() if key != "grid" or value})
    except InputError as error:
        raise InputError(f"sweep: {error}") from None

    for key, value in list(given.items()):
        values = (
            [value]
            if key in _TAKE_LISTS
            else _values(value, commas=key not in _MAY_HOLD_COMMAS or bool(_FLAGS.fullmatch(str(value))))
        )
        grid.pop(key, None)
        if key in (RECIPE, "model.name") and all(key in entry for entry in entries):
            # These pick among the entries, each of which keeps its other settings.
            named = [[e for e in entries if str(e[key]).casefold() == str(v).casefold()] or [{key: v}] for v in values]
            entries = [entry for found in named for entry in found]
            del given[key]
        elif (isinstance(value, list | tuple) and key not in _TAKE_LISTS) or len(values) > 1 or key == RECIPE:
            grid[key] = values
            del given[key]
    if "seed" in grid:
        settings = checked(SweepSettings, settings.model_dump() | {"seeds": grid.pop("seed")})
    elif "seed" in given and not seeds_given:
        settings = settings.model_copy(update={"seeds": None})

    if RECIPE in grid or any(RECIPE in entry for entry in entries):
        if "model.name" in grid.keys() | given.keys():
            raise InputError("This sweep compares recipes, which name their own models. Pick some with recipe=A,B.")
        if not is_sweep:
            # One model's recipe lends the others only its data.
            base = {key: value for key, value in base.items() if key in SHARED and value is not None}

    total = len(entries) * prod(map(len, grid.values())) * len(settings.seeds or [0])
    if not 0 < total <= MAX_TRIALS:
        raise InputError(f"The sweep has {count(total, 'trial')}; it needs from 1 to {MAX_TRIALS:,}.")
    return settings, list(_variants(path, base, entries, grid, given))


def _variants(
    path: Path, base: dict[str, Any], entries: list[dict[str, Any]], grid: dict[str, list[Any]], given: dict[str, Any]
) -> Iterator[Variant]:
    for entry, values in product(entries, product(*grid.values())):
        keys = {key: value for key, value in (entry | dict(zip(grid, values, strict=True))).items() if key not in given}
        own = {key: value for key, value in keys.items() if key != RECIPE}
        other = layers_of(find_recipe(str(keys[RECIPE]), beside=path.parent)) if RECIPE in keys else []
        yield Variant(keys, [*other, base, own, given])


def _values(value: Any, commas: bool = True) -> list[Any]:
    if isinstance(value, str) and commas:
        return [part.strip() for part in value.split(",")]
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _dotted(tree: Mapping[Any, Any], above: str = "") -> dict[str, Any]:
    """Groups are opened, down to the keys of a recipe."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        key = f"{above}{name}"
        if isinstance(value, Mapping) and key.removeprefix("sweep.grid.") in (*_GROUPS, "sweep", "sweep.grid"):
            flat |= _dotted(value, f"{key}.")
        else:
            flat[key] = value
    return flat
