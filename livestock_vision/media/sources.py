"""From the paths that a user names to files."""

import glob
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from natsort import natsorted

from livestock_vision.errors import Faults, InputError
from livestock_vision.files import absolute, walk
from livestock_vision.media.frames import is_recording, is_still
from livestock_vision.media.thermal.readers import own_picture, read_grids

Sources = str | Path | Iterable[str | Path]


def find_media(sources: Sources, faults: Faults, temperatures: bool = False) -> list[Path]:
    """The files named, and the images and videos in the folders named, each once.

    With `temperatures`, files in a folder that differ only in suffix are one frame, and the best is taken.
    """
    found: list[Path] = []
    for source in [sources] if isinstance(sources, str | Path) else sources:
        if not isinstance(source, str | PathLike):
            raise InputError(f"A source here is a file or a folder; got {type(source).__name__}.")
        path = Path(source).expanduser()
        # Windows shells pass wildcards on unexpanded.
        matches = [path] if path.exists() else [Path(p) for p in natsorted(glob.glob(str(path)))]  # noqa: PTH207
        if not matches:
            faults.add(source, "no such file or folder")
        for match in matches:
            if not match.is_dir():
                found.append(match)
                continue
            with faults.collecting():
                files = [file for _, listed in walk(match) for file in listed]
                inside = [f for f in files if is_still(f) or is_recording(f) or (temperatures and _is_spoilt_table(f))]
                if not inside:
                    others = ", ".join(sorted({file.suffix for file in files})[:5])
                    hint = f", only {others} files; another camera's format needs --readers before the verb"
                    faults.add(match, f"holds no images, videos or thermal files{hint if others else ''}")
                found += _once_each(inside, faults) if temperatures else inside
    once: dict[Path, Path] = {}
    for file in found:
        once.setdefault(absolute(file), file)
    return list(once.values())


def _is_spoilt_table(path: Path) -> bool:
    """An empty CSV file, or one that is not plain text, may be a failed export, and is to be named."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        return not (start := file.read(200)) or b"\0" in start


def _once_each(files: list[Path], faults: Faults) -> list[Path]:
    """One of each set of stills that differ only in suffix."""
    namesakes: dict[Path, list[Path]] = {}
    for file in files:
        namesakes.setdefault(file if is_recording(file) else file.with_suffix(""), []).append(file)
    best = (found[0] if len(found) == 1 else _best_of(found, faults) for found in namesakes.values())
    return [file for file in best if file]


def _best_of(namesakes: list[Path], faults: Faults) -> Path | None:
    """The camera's own file, then an export of temperatures, then a picture. None if all are damaged."""
    ranks = {}
    for file in namesakes:
        with faults.collecting():
            grid = next(read_grids(file), None)
            kind = 2 if grid is None else 0 if getattr(grid, "convert", None) else 1
            ranks[file] = (kind, not own_picture(file))
    return min(ranks, key=ranks.__getitem__, default=None)
