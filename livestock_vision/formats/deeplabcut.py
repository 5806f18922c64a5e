"""DeepLabCut's tables: a project's labels, and predictions for the tools that read its output."""

import csv
import math
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import yaml

from livestock_vision.errors import Faults, FileError, listed
from livestock_vision.files import parsing, read_yaml, spelling_key, write_text
from livestock_vision.formats.annotations import PIXEL_CENTRE, Annotation, StatedBox, number, stated_path
from livestock_vision.formats.skeletons import stated_skeleton
from livestock_vision.formats.tables import read_rows, table_writer
from livestock_vision.structures import Poses, Skeleton

FRAMES_FOLDER = "labeled-data"
"""It has a folder for each video."""
_LEVELS = ("scorer", "individuals", "bodyparts", "coords")
_NO_ANIMAL = "single"
"""The individual that holds a project's landmarks, such as the corners of a pen."""
_SCORER = "livestock_vision"
_LABELLER = "model-labelled"
_DISPLAY = {"skeleton_color": "black", "pcutoff": 0.6, "dotsize": 8, "alphavalue": 0.7, "colormap": "rainbow"}


def is_result(path: Path) -> bool:
    """A project's models, its plots, its frames with the labels drawn on, and old copies of its labels."""
    drawn = path.parent.name == FRAMES_FOLDER and path.name.endswith("_labeled")
    return drawn or path.name.startswith(("dlc-models", "evaluation-results", "training-datasets"))


def read_deeplabcut(files: Sequence[Path], image_stems: set[str], faults: Faults) -> Iterator[Annotation]:
    """The CollectedData tables, or with none of those any table of that shape. Their .h5 twins hold pickles."""
    collected = [path for path in files if path.name.casefold().startswith("collecteddata")]
    tables = [path for path in collected or files if path.suffix.lower() == ".csv"]
    for path in collected:
        if path.suffix.lower() == ".h5" and not any(table.parent == path.parent for table in tables):
            faults.add(path, "is never opened, as it can hold code; save the labels in DeepLabCut again for the .csv")
    configs = {path.parent: path for path in files if path.name.casefold() == "config.yaml"}
    for path in tables:
        with faults.collecting():
            if collected or _looks_like_labels(path):
                yield from _annotations(path, next((configs[up] for up in path.parents if up in configs), None))


def _looks_like_labels(path: Path) -> bool:
    """Predictions, which have a likelihood for each point, are not labels."""
    with parsing(path, "a table"), path.open("rb") as file:
        start = file.read(100_000).lower()
    return b"bodyparts" in start and b"coords" in start and b"likelihood" not in start


def _annotations(path: Path, config: Path | None) -> Iterator[Annotation]:
    rows = [row for row in read_rows(path, "scorer", lambda cells: bool(cells) and cells[0] in _LEVELS) if any(row[1])]
    header = {cells[0].casefold(): cells for _, cells in rows[: len(_LEVELS)] if cells[0].casefold() in _LEVELS}
    with parsing(path, "a DeepLabCut table", LookupError):
        coords = [cell.casefold() for cell in header["coords"]]
        columns = [column for column in range(len(coords)) if coords[column : column + 2] == ["x", "y"]]
        owners = header.get("individuals", [""] * len(coords))
        places = {(owners[column], header["bodyparts"][column]): column for column in columns}
    if len(places) < len(columns) or not len(columns) == coords.count("x") == coords.count("y"):
        raise FileError(path, "each body part needs one x column, followed by one y column")
    names = list(dict.fromkeys(name for owner, name in places if owner != _NO_ANIMAL))
    animals = list(dict.fromkeys(owner for owner, _ in places if owner != _NO_ANIMAL))
    skeleton = stated_skeleton(path, names, _edges(config, names) if config else ())
    landmarks = [name for owner, name in places if owner == _NO_ANIMAL]
    notes = (f"Left out {listed(landmarks)}, which belong to no animal.",) if landmarks else ()
    for line, cells in rows[len(header) :]:
        place = f"line {line}"
        if any(cells[len(coords) :]) or not any(cells[: columns[0]]):
            raise FileError(f"{path}, {place}", "has more cells than the header" if cells[0] else "names no image")
        boxes = []
        for animal in animals:
            with parsing(f"{path}, {place}", "coordinates"):
                points = np.array([_point(cells, places.get((animal, name))) for name in names]) + PIXEL_CENTRE
            boxes.append(StatedBox.of_points(points, skeleton, place))
        yield Annotation(path, stated_path("/".join(filter(None, cells[: columns[0]]))), boxes, notes=notes)


def _point(cells: list[str], column: int | None) -> list[float]:
    x, y, *_ = [*([] if column is None else cells[column : column + 2]), "", ""]
    values = [math.nan if cell.casefold() in ("", "na") else number(cell) for cell in (x, y)]
    if math.isnan(values[0]) != math.isnan(values[1]):
        raise ValueError("a point has only one of x and y")
    return values


def _edges(config: Path, names: list[str]) -> list[list[int]]:
    """A new project's config.yaml comes with edges between made-up names, which many users leave in it."""
    content, position = read_yaml(config), {spelling_key(name): point for point, name in enumerate(names)}
    with parsing(config, "a DeepLabCut configuration", TypeError, AttributeError):
        edges = [(spelling_key(start), spelling_key(end)) for start, end in content.get("skeleton") or ()]
    return [[position[name] for name in edge] for edge in edges if position.keys() >= set(edge)]


@contextmanager
def deeplabcut_writer(path: Path, skeleton: Skeleton, several: bool) -> Iterator[Callable[[int, Poses], None]]:
    """A function that adds a frame's row. The header depends on the number of animals, so it is written last."""
    width = 3 * len(skeleton)
    most = 1

    def add(frame: int, poses: Poses) -> None:
        nonlocal most
        most = max([most, *poses.numbers.tolist()])
        cells: list[object] = ["" for _ in range(most * width)]
        for animal, points in zip(poses.numbers.tolist(), poses.points.astype(float), strict=True):
            values = (points - (PIXEL_CENTRE, PIXEL_CENTRE, 0)).round(4)
            cells[(animal - 1) * width : animal * width] = values.ravel().tolist()
        csv.writer(waiting, quoting=csv.QUOTE_NONNUMERIC).writerow([frame, *cells])

    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as waiting:
        try:
            yield add
        finally:
            first, *more = _header(_SCORER, most, skeleton, ("x", "y", "likelihood"), several)
            waiting.seek(0)
            with table_writer(path, first) as write:
                write(more)
                for frame, *cells in csv.reader(waiting, quoting=csv.QUOTE_NONNUMERIC):
                    write([[int(frame), *cells, *[""] * (most * width - len(cells))]])


def write_project(folder: Path, frames: Mapping[Path, Poses | None], skeleton: Skeleton, most: int) -> None:
    """A config.yaml, and a model's labels for `frames`, which lie in a folder for each video. `most` counts animals."""
    videos: dict[Path, list[list[object]]] = {}
    for frame, poses in frames.items():
        points = np.full((most, len(skeleton), 2), np.nan)
        if poses:
            points[: len(poses)] = poses.xy - PIXEL_CENTRE
        cells = ["" if math.isnan(value) else value for value in points.round(2).ravel().tolist()]
        videos.setdefault(frame.parent, []).append([FRAMES_FOLDER, frame.parent.name, frame.name, *cells])
    header = _header(_LABELLER, most, skeleton, ("x", "y"), several=most > 1)
    first, *more = [(level, "", "", *cells) for level, *cells in header]
    for video, rows in videos.items():
        with table_writer(video / f"CollectedData_{_LABELLER}.csv", first) as write:
            write([*more, *rows])
    names = list(skeleton.names)
    several = {"individuals": _animals(most), "uniquebodyparts": [], "multianimalbodyparts": names}
    config = {
        "Task": "suggested",
        "scorer": _LABELLER,
        "project_path": str(folder.resolve()),
        "multianimalproject": most > 1,
        "video_sets": {f"videos/{video.name}.mp4": {} for video in videos},
        **({**several, "bodyparts": "MULTI!"} if most > 1 else {"bodyparts": names}),
        "skeleton": [[names[start], names[end]] for start, end in skeleton.edges],
        **_DISPLAY,
    }
    write_text(folder / "config.yaml", yaml.safe_dump(config, allow_unicode=True, sort_keys=False))


def _animals(most: int) -> list[str]:
    return [f"animal_{number}" for number in range(1, most + 1)]


def _header(scorer: str, most: int, skeleton: Skeleton, values: Sequence[str], several: bool) -> list[tuple[str, ...]]:
    columns = product([scorer], _animals(most), skeleton.names, values)
    return [row for row in zip(_LEVELS, *columns, strict=True) if several or row[0] != "individuals"]
