"""From the paths that a user names to frames."""

import glob
from collections.abc import Iterable, Iterator
from pathlib import Path

from natsort import natsorted

from livestock_vision.errors import Faults
from livestock_vision.files import walk
from livestock_vision.media.images import is_image, read_image
from livestock_vision.media.video import is_video, read_video
from livestock_vision.structures import Frame

Sources = str | Path | Iterable[str | Path]


def find_media(sources: Sources, faults: Faults) -> list[Path]:
    """The files named, and the images and videos in the folders named, each once."""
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
                inside = [f for _, files in walk(match) for f in files if is_image(f) or is_video(f)]
                if not inside:
                    faults.add(match, "holds no images or videos")
                found += inside
    return list(dict.fromkeys(found))


def read_frames(path: Path) -> Iterator[Frame]:
    if is_video(path):
        yield from read_video(path)
    else:
        yield Frame(read_image(path), path)
