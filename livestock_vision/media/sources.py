"""From the paths that a user names to files."""

import glob
from collections.abc import Iterable
from pathlib import Path

from natsort import natsorted

from livestock_vision.errors import Faults, FileError
from livestock_vision.files import walk
from livestock_vision.media.frames import is_recording, is_still
from livestock_vision.media.images import JPEG_SUFFIXES
from livestock_vision.media.thermal.readers import read_grids

Sources = str | Path | Iterable[str | Path]


def find_media(sources: Sources, faults: Faults, temperatures: bool = False) -> list[Path]:
    """The files named, and the images and videos in the folders named, each once.

    With `temperatures`, files in a folder that differ only in suffix are one frame, and the best is taken.
    """
    found: list[Path] = []
    for source in [sources] if isinstance(sources, str | Path) else sources:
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
                inside = [f for _, files in walk(match) for f in files if is_still(f) or is_recording(f)]
                if not inside:
                    faults.add(match, "holds no images or videos")
                found += _once_each(inside) if temperatures else inside
    return list(dict.fromkeys(found))


def _once_each(files: list[Path]) -> list[Path]:
    """Of files that differ only in suffix: the camera's own, then an export of temperatures, then a picture."""
    namesakes: dict[Path, list[Path]] = {}
    for file in files:
        namesakes.setdefault(file.with_suffix(""), []).append(file)
    return [min(found, key=_preference) if len(found) > 1 else found[0] for found in namesakes.values()]


def _preference(path: Path) -> tuple[int, bool]:
    try:
        grid = next(read_grids(path), None)
    except FileError:
        return 2, False
    return (3 if grid is None else 0 if getattr(grid, "convert", None) else 1), path.suffix.lower() not in JPEG_SUFFIXES
