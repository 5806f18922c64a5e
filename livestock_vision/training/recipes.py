"""Finding a recipe, applying overrides to it, and checking it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from livestock_vision.errors import FileError, InputError, suggest
from livestock_vision.files import parse_yaml, read_yaml
from livestock_vision.settings import Recipe, cause_of

Overrides = Mapping[str, Any] | Sequence[str] | None
RECIPE_FILE = "recipe.yaml"
MAX_EXTENDS = 10

_PACKAGE = Path(__file__).parent.parent
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_PATH_KEYS = ("output", "data.root", "data.skeleton", "model.pretrained")


def find_recipe(name: str | Path, beside: Path | None = None) -> Path:
    """A file, looked for first in `beside`; a run folder's own recipe; or a shipped recipe by its name."""
    path = Path(name).expanduser()
    # A wheel carries the recipes inside the package; a checkout has them in tasks/.
    folder = _PACKAGE / "_recipes" if (_PACKAGE / "_recipes").is_dir() else _PACKAGE.parent / "tasks"
    shipped = {file.relative_to(folder).with_suffix("").as_posix(): file for file in folder.rglob("*.yaml")}
    key = path.as_posix().removeprefix("tasks/").removesuffix(".yaml")
    for candidate in (beside and beside / path, path, shipped.get(key), path / RECIPE_FILE):
        if candidate and candidate.is_file():
            return candidate.resolve()
    raise InputError(f"{name} is neither a recipe file nor a shipped recipe. {suggest(key, shipped)}")


def load_recipe(path: Path, *overrides: Overrides, defaults: Overrides = ()) -> Recipe:
    """The recipe in a file, over `defaults`, with each set of overrides applied in turn."""
    return recipe_from([defaults, *layers_of(path), *overrides])


def recipe_from(layers: Sequence[Overrides]) -> Recipe:
    """The defaults, with each set of overrides applied in turn."""
    tree: dict[str, Any] = {}
    for key, value in (pair for given in layers for pair in pairs_in(given)):
        _set(tree, str(key), value)
    if "sweep" in tree:
        raise InputError("This recipe has a sweep, which compares several models: run it with livestock-vision sweep.")
    if isinstance(tree.get("trainer"), dict):
        tree["trainer"] = _typed(tree["trainer"])
    for group, name in (("augment", "extra"), ("model", "options")):
        if isinstance(tree.get(group), dict) and name in tree[group]:
            tree[group][name] = _typed(tree[group][name])
    try:
        return Recipe.model_validate(tree)
    except ValidationError as error:
        raise InputError("\n".join(_complaints(error))) from None


def check_used(recipe: Recipe, unused: Sequence[str], defaults: Overrides) -> None:
    """Refuse a setting that the task would ignore."""
    usual = flatten(recipe_from([defaults]))
    for key, value in flatten(recipe).items():
        if (key in unused or key.partition(".")[0] in unused) and value != usual.get(key):
            raise InputError(f"{key} has no effect on the task {recipe.task}; leave it out.")


def recipe_text(recipe: Recipe) -> str:
    return yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def flatten(recipe: Recipe) -> dict[str, Any]:
    """Every setting under its dotted key."""
    flat: dict[str, Any] = {}
    for key, value in recipe.model_dump(mode="json").items():
        flat |= {f"{key}.{name}": item for name, item in value.items()} if isinstance(value, dict) else {key: value}
    return flat


def layers_of(path: Path, depth: int = 0) -> list[dict[str, Any]]:
    """The recipes that a file extends, and then its own keys."""
    content = read_yaml(path) or {}
    if not isinstance(content, dict):
        raise FileError(path, "a recipe is a YAML map of keys, such as task, data and model")
    if not (base := content.pop("extends", None)):
        return [content]
    if depth == MAX_EXTENDS:
        raise FileError(path, f"extends more than {MAX_EXTENDS} recipes, or itself")
    return [*layers_of(find_recipe(str(base), path.parent), depth + 1), content]


def pairs_in(overrides: Overrides) -> Iterator[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        yield from overrides.items()
        return
    for text in overrides or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"Settings are written as key=value, such as data.root=barn; got {text!r}.")
        structured = value == "null" or (value.startswith(("[", "{")) and key not in _PATH_KEYS)
        yield key, parse_yaml(value, key) if structured else value


def _set(tree: dict[str, Any], key: str, value: Any) -> None:
    """A whole group, such as `data`, merges into what is there. Any other value replaces it."""
    if isinstance(getattr(Recipe(), key, None), type(None) | str | int) or "." in key:
        *groups, name = key.split(".")
        for group in groups:
            if not isinstance(tree.get(group), dict):
                tree[group] = {}
            tree = tree[group]
        tree[name] = deepcopy(value)
    elif isinstance(value, Mapping):
        for name, item in value.items():
            _set(tree, f"{key}.{name}", item)
    elif value is not None:
        tree[key] = value


def _typed(value: Any) -> Any:
    """Numbers and booleans, for the settings that are passed on to other libraries."""
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_typed, value))
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return int(value) if value.lstrip("+-").isdecimal() else float(value)
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


def _complaints(error: ValidationError) -> Iterator[str]:
    known = flatten(Recipe())
    causes: dict[str, list[str]] = {}
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"][:2]))
        if problem["type"] == "extra_forbidden":
            given = problem["input"]
            key += f".{next(iter(given))}" if isinstance(given, dict) and given and "." not in key else ""
            same_name = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
            yield f"Unknown key {key}. " + (f"Did you mean {same_name[0]}?" if same_name else suggest(key, known))
        else:
            cause = cause_of(problem["msg"])
            causes.setdefault(f"{key}={problem['input']}", []).append(cause)
    yield from (f"{setting}: {', or '.join(found)}." for setting, found in causes.items())
