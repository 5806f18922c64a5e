"""Splits that a dataset brings: in a data.yaml, in lists of files, or as folder names."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from livestock_vision.data.layout import ImageIndex
from livestock_vision.errors import Faults, count
from livestock_vision.files import folded, read_text
from livestock_vision.formats.annotations import split_named, stated_path
from livestock_vision.formats.yolo import data_yamls


def one_split(splits: Collection[str]) -> str | None:
    """An image listed under several: what is trained on is not held out, and what is tested on is not val."""
    return next((split for split in ("train", "test", "val") if split in splits), None)


class SuppliedSplits:
    def __init__(self, index: ImageIndex, files: Sequence[Path], faults: Faults) -> None:
        self._index = index
        self._listed: dict[Path, set[str]] = {}
        self._by_folder: dict[Path, tuple[set[str], set[str]]] = {}
        self.notes: list[str] = []
        lists = dict(_split_lists(files))
        # Faults in a YAML file are for the YOLO reader to name, if its labels are needed.
        described: set[Path] = set()
        for path, content in data_yamls(files, Faults()):
            if path.parent not in described:
                described.add(path.parent)
                lists |= self._follow(path, content)
        for path, splits in lists.items():
            with faults.collecting():
                lines = list(filter(str.strip, read_text(path, limit_mb=256).splitlines()))
                images = [index.find(path, stated_path(line)) for line in lines]
                for image in filter(None, images):
                    self._listed.setdefault(image, set()).update(splits)
                if absent := images.count(None):
                    first = lines[images.index(None)].strip()
                    self.notes.append(
                        f"{path.name} lists {count(absent, 'image')} not in the dataset, such as {first}."
                    )

    def of(self, image: Path, in_labels: Collection[str] = ()) -> Collection[str]:
        """Every split that the image is listed under. Lists beat label files' names, which beat folders."""
        if (folder := image.parent) not in self._by_folder:
            above = next((self._listed[path] for path in image.parents if path in self._listed), set())
            self._by_folder[folder] = above, set(filter(None, [self._index.split_of(folder)]))
        above, named = self._by_folder[folder]
        return self._listed.get(image, above) or in_labels or named

    def _follow(self, yaml: Path, content: dict[str, object]) -> dict[Path, set[str]]:
        """Record the folders that a data.yaml names, and return the lists that it names."""
        lists: dict[Path, set[str]] = {}
        for key, entries in content.items():
            if split := split_named(key):
                for entry in entries if isinstance(entries, list) else [entries]:
                    if isinstance(entry, str) and (path := _locate(yaml.parent, content.get("path"), entry)):
                        (lists if path.is_file() else self._listed).setdefault(path, set()).add(split)
                    elif entry:
                        self.notes.append(f"{yaml.name} gives {entry} for {split}, which is not in the dataset.")
        return lists


def _locate(folder: Path, base: object, entry: str) -> Path | None:
    """An entry's place below the YAML's folder, whatever machine or folder it was written for."""
    stated = stated_path(base if isinstance(base, str) else "") / stated_path(entry)
    parts = [part for part in stated.parts if part not in ("..", "/", "//") and ":" not in part]
    own = stated_path(entry)
    shortest = 1 if own.is_absolute() or ":" in entry or ".." in own.parts else len(own.parts)
    return next(filter(None, (_descend(folder, parts[start:]) for start in range(len(parts) - shortest + 1))), None)


def _descend(path: Path, names: Sequence[str]) -> Path | None:
    """Follow names down from a folder, in whatever letter case they have on disk."""
    for name in names:
        found = [child for child in path.iterdir() if folded(child.name) == folded(name)] if path.is_dir() else []
        if not found:
            return None
        path = max(found, key=lambda child: child.name == name)
    return path


def _split_lists(files: Sequence[Path]) -> Iterator[tuple[Path, set[str]]]:
    """Darknet's and VOC's train.txt, val.txt and test.txt."""
    for path in files:
        if path.suffix.lower() != ".txt" or path.parent.name in ("Segmentation", "Layout", "Action"):
            continue
        if path.stem.casefold() == "trainval" and not path.with_stem("train").exists():
            yield path, {"train"}
        elif path.stem.isalpha() and (split := split_named(path.stem)):
            yield path, {split}
