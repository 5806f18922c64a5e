"""Which image a label file means, and which split a folder means, in any usual layout."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from livestock_vision.errors import FileError
from livestock_vision.files import shared_depth
from livestock_vision.formats.annotations import split_named

# Folder names that tell what kind of file is inside, not which pictures: `JPEGImages`, `yolo_labels`.
_ROLE = r"(?:(?:jpe?g)?images?|imgs?|jpe?gs?|labels?|ann(?:otation)?s?|pascal|voc|coco|yolo|xml|json|txt|format)"
_ROLE_FOLDER = re.compile(rf"{_ROLE}(?:[-_ ]?{_ROLE})*(?:[-_ ]?\d+)?")


def folded(name: str) -> str:
    """Names compare equal across letter case and across the two ways that systems store accents."""
    return normalize("NFC", name).casefold()


@lru_cache(maxsize=4096)
def place_of(folder: Path, root: Path) -> tuple[str, ...]:
    """The folders from `root` down, less those that name a kind of file."""
    return tuple(part for part in folder.relative_to(root).parts if not _ROLE_FOLDER.fullmatch(folded(part)))


def split_of(folder: Path, root: Path) -> str | None:
    return next(filter(None, map(split_named, reversed(place_of(folder, root)))), None)


class ImageIndex:
    """Finds a dataset's images by the names that label files and lists give them."""

    def __init__(self, root: Path, images: Iterable[Path]) -> None:
        self.root = root
        self._by_path = {str(image): image for image in images}
        self._by_stem: dict[str, list[Path]] = {}
        self._by_place: dict[tuple[tuple[str, ...], str], list[Path]] = {}
        for image in self._by_path.values():
            stem = folded(image.stem)
            self._by_stem.setdefault(stem, []).append(image)
            self._by_place.setdefault((place_of(image.parent, root), stem), []).append(image)

    @property
    def stems(self) -> set[str]:
        return set(self._by_stem)

    def find(self, mentioned_in: Path, stated: PurePosixPath, split: str | None = None) -> Path | None:
        """The image that a file means by `stated`: the one of that name that lies nearest to it."""
        folder = mentioned_in.parent
        for base in (folder, self.root) if len(stated.parts) > 1 else (folder,):
            if exact := self._by_path.get(os.path.normpath(base / stated)):
                return exact
        name, stem = folded(stated.name), folded(stated.stem)
        stems = (name, stem, PurePosixPath(stem).stem) if stated.suffix.lower() in (".txt", ".xml") else (name, stem)
        stem = next((stem for stem in stems if stem in self._by_stem), "")
        beside = self._by_place.get((place_of(folder, self.root), stem)) if len(stated.parts) == 1 else None
        own_split = split_of(folder, self.root)
        candidates = [
            image
            for image in beside or self._by_stem.get(stem, [])
            if not own_split or split_of(image.parent, self.root) in (None, own_split)
        ]
        if len(candidates) > 1:
            return self._nearest(mentioned_in, stated, split, candidates)
        return candidates[0] if candidates else None

    def _nearest(self, source: Path, stated: PurePosixPath, split: str | None, images: Sequence[Path]) -> Path:
        context = {folded(part) for part in (*source.parent.parts, source.stem, *stated.parent.parts)}

        def nearness(image: Path) -> tuple[int, ...]:
            folders = {folded(part) for part in image.parent.parts}
            return (
                folded(image.name) in (folded(stated.name), folded(stated.stem)),
                split is not None and split_of(image.parent, self.root) == split,
                shared_depth(source, image),
                len(folders & context),
                -len(folders - context),
            )

        best, second = sorted(images, key=nearness, reverse=True)[:2]
        if nearness(best) == nearness(second):
            both = " or ".join(image.relative_to(self.root).as_posix() for image in (best, second))
            raise FileError(source, f"{stated} could mean {both}; rename or move one")
        return best
