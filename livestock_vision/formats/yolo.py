"""YOLO: one text file per image, holding boxes, polygons or poses, with class names kept elsewhere."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml

from livestock_vision.errors import Faults, FileError, count
from livestock_vision.files import folded, parsing, read_text, read_yaml, write_text
from livestock_vision.formats.annotations import Annotation, StatedBox, number, outline_of, visible_points
from livestock_vision.formats.skeletons import check_point_count, stated_skeleton
from livestock_vision.structures import Boxes, Classes, Poses, Skeleton

MAX_CLASSES = 10_000
_CLASS_FILES = {"classes.txt", "labels.txt", "names.txt", "_classes.txt", "_darknet.labels"}
_LABEL_LINE = re.compile(rb"\s*\d+(?:\.0*)?(?:[ \t,;]+[-+.,\deE]+){4}")


@dataclass(frozen=True)
class _ClassList:
    file: Path
    names: dict[int, str]
    content: Mapping[str, Any] = field(default_factory=dict)
    """All of a data.yaml."""

    @cached_property
    def ids(self) -> dict[str, int]:
        return {name: index for index, name in sorted(self.names.items())}

    @cached_property
    def skeletons(self) -> dict[int, Skeleton]:
        """By class, from `kpt_shape`, and from `kpt_names` and `flip_idx` where it has them."""
        with parsing(self.file, "a description of keypoints", LookupError, TypeError):
            points = check_point_count(self.file, int(self.content["kpt_shape"][0]))
            given, swaps = self.content.get("kpt_names") or {}, self.content.get("flip_idx") or range(points)
            by_class = given if isinstance(given, dict) else dict.fromkeys(map(str, self.names), given)
            names = {
                index: by_class.get(str(index)) or by_class.get(name) or Skeleton.numbered(points).names
                for index, name in self.names.items()
            }
            if any(len(each) != points for each in (swaps, *names.values())):
                raise FileError(self.file, f"kpt_names and flip_idx must have the {points} entries that kpt_shape says")
            pairs = list(enumerate(map(int, swaps)))
            if any(pairs[other][1] != point for point, other in pairs):
                raise FileError(self.file, "flip_idx has a one-sided swap")
            return {index: stated_skeleton(self.file, own, (), pairs) for index, own in names.items()}


def data_yamls(files: Sequence[Path], faults: Faults) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The dataset descriptions among `files`, with `data.yaml` and its like first."""
    paths = [path for path in files if path.suffix.lower() in (".yaml", ".yml")]
    for path in sorted(paths, key=lambda path: path.stem.casefold() not in ("data", "dataset")):
        with faults.collecting():
            content = read_yaml(path)
            if isinstance(content, dict):
                content = {str(key).casefold(): value for key, value in content.items()}
                if content.keys() & {"names", "train"}:
                    yield path, content


def read_yolo(
    files: Sequence[Path], image_stems: set[str], faults: Faults, points: bool = False
) -> Iterator[Annotation]:
    """The YOLO label files among `files`, each named by the class list nearest above it.

    With `points`, only those whose data.yaml has a `kpt_shape`.
    """
    lists = _class_lists(files, faults)
    for folder in list(lists) if points else ():
        if "kpt_shape" not in lists[folder].content:
            del lists[folder]
    only = next(iter(lists.values())) if len({str(found.names) for found in lists.values()}) == 1 else None
    nearest = cache(lambda folder: next((lists[up] for up in (folder, *folder.parents) if up in lists), only))
    for path in files:
        if path.suffix.lower() == ".txt" and path.name.casefold() not in _CLASS_FILES:
            with faults.collecting():
                stem = folded(path.stem)
                if stem in image_stems or PurePosixPath(stem).stem in image_stems or _looks_like_labels(path):
                    classes = nearest(path.parent)
                    if classes or not points:
                        yield _annotation(path, classes, classes.skeletons if classes and points else {})


def _looks_like_labels(path: Path) -> bool:
    """Tells a label file that has lost its image from a README or a list of files."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(200).removeprefix(b"\xef\xbb\xbf")
    return bool(_LABEL_LINE.match(start)) or (not start and "label" in path.parent.name.casefold())


def _class_lists(files: Sequence[Path], faults: Faults) -> dict[Path, _ClassList]:
    """By folder. A data.yaml beats a list of names beside it."""
    lists: dict[Path, _ClassList] = {}
    for path, content in data_yamls(files, faults):
        names = content.get("names")
        if names is None:
            continue
        pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [names])
        named = {int(i): name.strip() for i, name in pairs if str(i).isdecimal() and isinstance(name, str)}
        if len(named) < (1 if isinstance(names, str) else len(names)):
            faults.add(path, "`names` must be a list of class names, or map numbers to names")
        lists.setdefault(path.parent, _ClassList(path, named, content))
    for path in files:
        if path.name.casefold() in _CLASS_FILES or path.suffix.lower() == ".names":
            with faults.collecting():
                lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
                lists.setdefault(path.parent, _ClassList(path, dict(enumerate(lines))))
    return lists


def _annotation(path: Path, classes: _ClassList | None, skeletons: dict[int, Skeleton]) -> Annotation:
    boxes = []
    for line_number, line in enumerate(read_text(path).splitlines(), start=1):
        if line.strip() and not line.lstrip().startswith("#"):
            place = f"line {line_number}"
            try:
                boxes.append(_box(line, place, classes, skeletons))
            except ValueError as error:
                raise FileError(f"{path}, {place}", str(error)) from None
    ids = classes.ids if classes else {box.name: int(box.name) for box in boxes}
    return Annotation(path, PurePosixPath(path.name), boxes, fractions=True, ids=ids)


def _box(line: str, place: str, classes: _ClassList | None, skeletons: dict[int, Skeleton]) -> StatedBox:
    cells = [cell.strip(",") for cell in line.replace(";", " ").split()]
    try:
        index, *values = map(number, cells if len(cells) > 1 else cells[0].split(","))
    except (ValueError, IndexError):
        raise ValueError("expected numbers: class, x, y, width, height") from None
    if not (index.is_integer() and 0 <= index < MAX_CLASSES):
        raise ValueError(f"the class must be a whole number from 0 to {MAX_CLASSES - 1}, not {index:g}")
    if classes and index not in classes.names:
        listed = count(len(classes.names), "class")
        raise ValueError(f"class {index:g} is not in {classes.file.name}, which lists {listed}, counted from 0")
    name = classes.names[int(index)] if classes else str(int(index))
    # A fifth value is a confidence, as in labels that a model wrote.
    if len(values) in (4, 5) or (len(values) > 5 and classes and "kpt_shape" in classes.content):
        x, y, width, height = values[:4]
        box = StatedBox(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2), place)
        if skeleton := skeletons.get(int(index)):
            points = visible_points(values[4:] or [0, 0] * len(skeleton), len(skeleton))
            return box._replace(points=points, skeleton=skeleton)
        return box
    if len(values) < 6 or len(values) % 2:
        raise ValueError(f"{count(len(values), 'number')} after the class make neither a box nor a polygon")
    xs, ys = values[::2], values[1::2]
    return StatedBox(name, (min(xs), min(ys), max(xs), max(ys)), place, outline=outline_of(values))


def write_yolo(path: Path, size: tuple[int, int], labels: Boxes | Poses) -> None:
    lines = []
    for row, box in enumerate(np.hstack([labels.centres, labels.sizes]) / np.tile(size, 2)):
        points = labels.xy[row] / size if isinstance(labels, Poses) else ()
        triples = ["0 0 0" if np.isnan(x) else f"{x:.6f} {y:.6f} 2" for x, y in points]
        lines.append(" ".join([str(labels.classes[row]), *(f"{value:.6f}" for value in box), *triples]) + "\n")
    write_text(path, "".join(lines))


def write_data_yaml(path: Path, subsets: Mapping[str, str], classes: Classes, made_by: str) -> None:
    """The points' names and pairs are left out, since CVAT would take their keys for subsets."""
    shape = {"kpt_shape": [len(classes.skeleton), 3]} if classes.skeleton else {}
    content = {**subsets, **shape, "names": dict(enumerate(classes.names))}
    write_text(path, f"# {made_by}\n{yaml.safe_dump(content, allow_unicode=True, sort_keys=False)}")
