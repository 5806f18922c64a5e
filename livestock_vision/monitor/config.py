"""Reading a monitor's file. No message quotes a value, since any of them may be a password."""

import os
import re
from pathlib import Path

import yaml
from pydantic import SecretStr, ValidationError

from livestock_vision.errors import FileError, InputError
from livestock_vision.files import parse_yaml, read_text
from livestock_vision.monitor.settings import Config
from livestock_vision.settings import cause_of

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def read_config(path: str | Path) -> Config:
    """Paths in the file start from its own folder."""
    path = Path(path).expanduser()
    text = read_text(path, limit_mb=1)
    try:
        values = parse_yaml(text, path)
    except FileError as error:
        if error.__cause__ is None:
            raise
        mark = getattr(error.__cause__, "problem_mark", None)
        cause = "cannot be read as YAML; check the indentation, and put quotes around a value with { * # or : in it"
        raise FileError(f"{path}, line {mark.line + 1}" if mark else path, cause) from None
    if not isinstance(values, dict):
        raise FileError(path, "holds no settings; it needs at least sources")
    _refuse_repeats(yaml.compose(text, yaml.SafeLoader), path, set())
    try:
        config = Config.model_validate({"output": f"{path.stem}-monitor"} | values, context=path.parent)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join("..." if "://" in str(part) else str(part) for part in first["loc"] if part != "[key]")
        cause = "is needed" if first["type"] == "missing" else cause_of(first["msg"]).strip()
        raise FileError(path, f"{key}: {cause}" if key else cause) from None
    for name, source in config.sources.items():
        for place in source.places:
            if config.output.is_relative_to(place) or place.is_relative_to(config.output):
                raise FileError(path, f"the output and what {name} watches lie one in the other; choose another output")
    return config


def _refuse_repeats(node: yaml.Node | None, path: Path, seen: set[int]) -> None:
    """YAML would keep the last of two sources or stalls of one name, and say nothing."""
    if isinstance(node, yaml.MappingNode) and id(node) not in seen:
        seen.add(id(node))
        keys = set()
        for key, value in node.value:
            if (name := str(key.value).casefold()) in keys:
                raise FileError(f"{path}, line {key.start_mark.line + 1}", "repeats a name that is given above it")
            keys.add(name)
            _refuse_repeats(value, path, seen)


def revealed(secret: SecretStr | None, key: str) -> str:
    """The text, with each `${NAME}` taken from the environment."""

    def value(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise InputError(f"{key} needs the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    return _VARIABLE.sub(value, secret.get_secret_value()).strip() if secret else ""
