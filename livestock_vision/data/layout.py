"""Which image a label file means, and which split a folder means, in any usual layout."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath

from livestock_vision.errors import FileError
from livestock_vision.files import absolute, folded, shared_depth
from livestock_vision.formats.annotations import split_named

# Folder names that tell what kind of file is inside, not which pictures: `JPEGImages`, `yolo_labels`.
_ROLE = r"(?:(?:jpe?g)?images?|imgs?|jpe?gs?|labels?|ann(?:otation)?s?|pascal|voc|coco|yolo|xml|json|txt|format)"
_ROLE_FOLDER = re.compile(rf"{_ROLE}(?:[-_ ]?{_ROLE})*(?:[-_ ]?\d+)?")


_SPLIT_TOKEN = re.compile(r"(?<![a-z])(?:train(?:ing)?|val(?:id(?:ation)?)?|test(?:ing)?)(?![a-z])")


def _is_role(name: str) -> bool:
    return bool(_ROLE_FOLDER.fullmatch(folded(name)))


@lru_cache(maxsize=4096)
def place_of(folder: Path, root: Path) -> tuple[str, ...]:
    """The folders from `root` down, less those that name a kind of file."""
    return tuple(part for part in folder.relative_to(root).parts if not _is_role(part))


def set_name(folder: Path, root: Path) -> str:
    """`round-7` for `round-7/train/images`: the folders from `root` down, less kinds of file and splits."""
    return "/".join(part for part in place_of(folder, root) if not split_named(part))


def home_of(file: str, root: Path) -> str:
    """The `set_name` of the folder of a file, which is given by its path below `root`."""
    return _home(file.rpartition("/")[0], root)


@lru_cache(maxsize=4096)
def _home(folder: str, root: Path) -> str:
    return set_name(root / folder, root)


def subjects(parts: Iterable[str]) -> list[str]:
    """The folder names that tell one set of pictures from another: a pen, a camera, a round."""
    return [folded(part) for part in parts if part != ".." and not _is_role(part) and not split_named(part)]


def belong_apart(label: Path, image: Path) -> bool:
    """`pen2/labels` and `pen1/images` are parts of two datasets, whatever names their files share."""
    depth = shared_depth(label, image)
    return _apart(label.parts[depth:-1], image.parts[depth:-1])


@lru_cache(maxsize=4096)
def _apart(*sides: tuple[str, ...]) -> bool:
    first, second = (set(subjects(parts)) for parts in sides)
    return all(any(map(_is_role, parts)) for parts in sides) and bool(first and second and not first & second)


class ImageIndex:
    """Finds a dataset's images by the names that label files and lists give them."""

    def __init__(self, root: Path, images: Iterable[Path]) -> None:
        self.root = root
        self._by_path = {str(image): image for image in images}
        self._splits: dict[Path, str | None] = {root: None}
        self._by_stem: dict[str, list[Path]] = {}
        self._by_place: dict[tuple[tuple[str, ...], str], list[Path]] = {}
        self._by_folder: dict[tuple[str, str], list[Path]] = {}
        for image in self._by_path.values():
            stem = folded(image.stem)
            self._by_stem.setdefault(stem, []).append(image)
            self._by_place.setdefault((place_of(image.parent, root), stem), []).append(image)
            self._by_folder.setdefault((folded(image.parent.name), stem), []).append(image)

    @property
    def stems(self) -> set[str]:
        return set(self._by_stem)

    def split_of(self, folder: Path) -> str | None:
        """By the innermost name that tells: `valid`, `test-294`, or `pig_val` beside `pig_train`."""
        if folder not in self._splits:
            split, name = split_named(folder.name), folded(folder.name)
            if not split and (token := _SPLIT_TOKEN.search(name)):
                alike = [_SPLIT_TOKEN.sub("*", folded(other.name)) for other in folder.parent.iterdir()]
                split = split_named(token[0]) if alike.count(_SPLIT_TOKEN.sub("*", name)) > 1 else None
            self._splits[folder] = split or self.split_of(folder.parent)
        return self._splits[folder]

    def find(self, mentioned_in: Path, stated: PurePosixPath, split: str | None = None) -> Path | None:
        """The image that a file means by `stated`: the one of that name that lies nearest to it."""
        folder = mentioned_in.parent
        for base in (folder, self.root) if len(stated.parts) > 1 else (folder,):
            if exact := self._by_path.get(os.path.normpath(os.path.join(base, stated))):  # noqa: PTH118 (much quicker)
                return exact
        name, stem = folded(stated.name), folded(stated.stem)
        # `a.jpg.txt` labels `a.jpg`.
        stems = (name, stem, PurePosixPath(stem).stem if stated.name == mentioned_in.name else stem)
        stem = next((stem for stem in stems if stem in self._by_stem), "")
        if len(stated.parts) == 1:
            near = self._by_place.get((place_of(folder, self.root), stem))
        else:
            near = self._by_folder.get((folded(stated.parent.name), stem))
        own_split = self.split_of(folder)
        candidates = [
            image
            for image in near or self._by_stem.get(stem, [])
            if (not own_split or self.split_of(image.parent) in (None, own_split))
            and not _contradicts(mentioned_in, stated, image)
        ]
        if len(candidates) > 1:
            return self._nearest(mentioned_in, stated, split, candidates)
        return candidates[0] if candidates else None

    def _nearest(self, source: Path, stated: PurePosixPath, split: str | None, images: Sequence[Path]) -> Path:
        def words(*parts: str) -> set[str]:
            """Folder names, and the numbers in them, which pair `labels2` with `images2`."""
            return {word for part in parts for word in (folded(part), *re.findall(r"\d+", part))}

        context = words(*source.relative_to(self.root).parent.parts, *stated.parent.parts) | {folded(source.stem)}

        def nearness(image: Path) -> tuple[int, ...]:
            folders = words(*image.relative_to(self.root).parent.parts)
            return (
                folded(image.name) in (folded(stated.name), folded(stated.stem)),
                split is not None and self.split_of(image.parent) == split,
                shared_depth(source, image),
                len(folders & context),
                -len(folders - context),
            )

        best, second = sorted(images, key=nearness, reverse=True)[:2]
        if nearness(best) == nearness(second):
            both = " or ".join(image.relative_to(self.root).as_posix() for image in (best, second))
            raise FileError(source, f"{stated} could mean {both}; rename or move one")
        return best


class PartialIndex(ImageIndex):
    """An index of only some of the files that a table may speak of. Cameras reuse their file names."""

    def find(self, mentioned_in: Path, stated: PurePosixPath, split: str | None = None) -> Path | None:
        """A path that leads to a file means that file, or an export of it, and never a namesake."""
        if stated.name != mentioned_in.name:
            for base in (mentioned_in.parent, Path.cwd()):
                if os.path.isfile(path := base / stated):  # noqa: PTH113 (this form never raises)
                    meant = absolute(path)
                    beside = self._by_folder.get((folded(meant.parent.name), folded(meant.stem)), [])
                    return self._by_path.get(str(meant)) or next((f for f in beside if f.parent == meant.parent), None)
        return super().find(mentioned_in, stated, split)


def _contradicts(source: Path, stated: PurePosixPath, image: Path) -> bool:
    """`cam2/1.jpg` is not `cam1/1.jpg`. An absolute path is from another machine, and tells nothing."""
    if len(stated.parts) == 1 or stated.is_absolute() or ":" in stated.parts[0]:
        return False
    said, found = subjects(stated.parent.parts), subjects(image.parent.parts[shared_depth(source, image) :])
    return any(a != b for a, b in zip(reversed(said), reversed(found), strict=False))
