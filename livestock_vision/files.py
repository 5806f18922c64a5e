"""Finding, reading and replacing files, within stated limits."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar
from unicodedata import normalize

import platformdirs
import yaml
from natsort import natsorted
from pydantic import BaseModel, ValidationError

from livestock_vision.errors import Faults, FileError

Model = TypeVar("Model", bound=BaseModel)

MB = 2**20
MAX_YAML_ALIASES = 20
OUTPUT_MARKER = ".livestock-vision"
"""A file of this name marks a folder as our own output, which is never read as a user's data."""

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "__pycache__", "$recycle.bin", "lost+found"}


def walk(
    root: Path, order: Callable[[Iterable[str]], list[str]] = natsorted, faults: Faults | None = None
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder under `root` with its files, in natural order, less hidden files and system clutter.

    With `faults`, a folder that cannot be listed is recorded there and passed over.
    """

    def refuse(error: OSError) -> None:
        with nullcontext() if faults is None else faults.collecting():
            raise FileError(error.filename, f"cannot be listed ({error.strerror})")

    def visible(names: list[str]) -> list[str]:
        return order(name for name in names if name[0] != "." and name.casefold() not in _CLUTTER)

    for top, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(top)
        loops = folder.is_symlink() and any(folder.samefile(above) for above in folder.parents)
        if folder != root and (loops or OUTPUT_MARKER in names):
            folders.clear()
            continue
        folders[:] = visible(folders)
        yield folder, [folder / name for name in visible(names)]


def folded(name: str) -> str:
    """Names compare equal across letter case and across the two ways that systems store accents."""
    return normalize("NFC", name).casefold()


def spelling_key(name: str) -> str:
    """The same for `Lying down`, `lying_down` and `lying-down.`, in letters of any width."""
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", " ", normalize("NFKC", name).casefold().strip().removesuffix("."))


def spelt_as(names: Iterable[str]) -> Callable[[str], str]:
    """A function that respells a name as `names` has it, and leaves any other name alone."""
    spellings = {spelling_key(name): name for name in names}
    return lambda name: spellings.get(spelling_key(name), name)


def shared_depth(*files: Path) -> int:
    """How many leading folders the files' paths have in common."""
    return len(os.path.commonprefix([file.parts[:-1] for file in files]))  # noqa: RUF071


def absolute(path: Path) -> Path:
    """With its folders resolved. A file that is a link keeps its own name, which its labels go by."""
    return path.parent.resolve() / path.name


def common_folder(files: Sequence[Path]) -> Path:
    """The deepest folder that holds all these absolute paths."""
    if not (depth := shared_depth(*files)):
        raise FileError(files[0], "the files and their tables must lie on one drive")
    return Path(*files[0].parts[:depth])


def cache_folder() -> Path:
    return platformdirs.user_cache_path("livestock_vision")


def check_size(path: Path, limit_mb: int) -> None:
    """Refuse anything but a regular file within the limit."""
    if not path.is_file():
        raise FileError(path, "no such file")
    if path.stat().st_size > limit_mb * MB:
        raise FileError(path, f"larger than the limit of {limit_mb} MB")


@contextmanager
def parsing(path: Path | str, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a parser's complaint into an error that names the file."""
    expected: tuple[type[Exception], ...] = (OSError, ValueError, *errors)
    try:
        yield
    except FileError:
        raise
    except UnicodeDecodeError:
        raise FileError(path, "not UTF-8 text; save it again as UTF-8 (in Excel, CSV UTF-8)") from None
    except RecursionError:
        raise FileError(path, "nested too deeply") from None
    except expected as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise FileError(path, f"cannot be read as {kind} ({detail})") from error


def read_text(path: Path, limit_mb: int = 16) -> str:
    check_size(path, limit_mb)
    with parsing(path, "text"):
        return path.read_text(encoding="utf-8-sig")


def read_json(path: Path, limit_mb: int = 16) -> Any:
    check_size(path, limit_mb)
    with parsing(path, "JSON"):
        return json.loads(path.read_bytes())


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, so that a class named `no` or a time of `10:00` stays as it was typed."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def parse_yaml(text: str, place: Path | str) -> Any:
    """YAML as nested dicts and lists of text and None."""
    with parsing(place, "YAML", yaml.YAMLError):
        if "*" in text and sum(isinstance(t, yaml.AliasToken) for t in yaml.scan(text)) > MAX_YAML_ALIASES:
            raise FileError(place, f"has more than {MAX_YAML_ALIASES} YAML aliases")
        return yaml.load(text, _TextLoader)


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path, limit_mb=1), path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once the block has written it whole."""
    scratch = path.with_name(f".{path.name}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def check_format(path: Path, content: Any, newest: int) -> dict[str, Any]:
    """Refuse a file of ours that has no format version, or one from a later release."""
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise FileError(path, "is damaged (it has no format_version)")
    if version > newest:
        raise FileError(path, f"has format {version}, and this release reads up to {newest}; upgrade livestock_vision")
    return content


def read_versioned(path: Path, kind: type[Model], newest: int) -> Model:
    """One of our JSON files, checked against its fields."""
    content = check_format(path, read_json(path), newest)
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise FileError(path, f"is damaged ({'.'.join(map(str, first['loc']))}: {first['msg']})") from error


def claim_folder(folder: Path, purpose: str) -> None:
    """Make `folder` ours to write in, unless it holds anything that we did not put there for this purpose."""
    marker = folder / OUTPUT_MARKER
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if marker.is_file() and read_text(marker) == purpose:
            return
        if any(not path.name.startswith(".") for path in folder.iterdir()):
            raise FileError(folder, f"already holds other files; choose a new or empty folder for the {purpose}")
        marker.write_text(purpose, encoding="utf-8")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(path, f"cannot be written ({error.strerror})") from error
