"""Writing COCO, image by image, in flat memory."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from livestock_vision.files import replacing
from livestock_vision.structures import Array, Boxes, Classes, Poses


def write_coco(
    path: Path, images: Iterable[tuple[str, tuple[int, int], Boxes | Poses]], classes: Classes, made_by: str = ""
) -> None:
    """Write each image's name, width and height, and labels."""
    with replacing(path) as scratch, coco_writer(scratch, classes, made_by) as add:
        for image in images:
            add(*image)


def opening(made_by: str) -> str:
    """How a file that `coco_writer` wrote begins."""
    return "{" + f'"info": {_text({"description": made_by})},\n' * bool(made_by)


@contextmanager
def coco_writer(path: Path, classes: Classes, made_by: str = "") -> Iterator[Callable[..., None]]:
    """A function that adds an image, under the classes' own ids. Its other keywords go into the image's entry.

    `made_by` describes labels that a model made, which then carry their scores. A stop leaves a whole file.
    """
    image_ids, annotation_ids = count(1), count(1)

    def add(name: str, size: tuple[int, int], labels: Boxes | Poses, tracks: Array | None = None, **more: Any) -> None:
        image = {"id": next(image_ids), "file_name": name, "width": size[0], "height": size[1], **more}
        entries = [
            {"id": next(annotation_ids), "image_id": image["id"], **entry}
            for entry in _annotations(labels, classes, scored=bool(made_by))
        ]
        for entry, number in zip(entries, [] if tracks is None else tracks.tolist(), strict=False):
            entry["track_id"] = number
        file.write("," * (image["id"] > 1) + "\n" + _text(image))
        waiting.write("".join("," * (entry["id"] > 1) + "\n" + _text(entry) for entry in entries))

    points = classes.skeleton
    shared = {"keypoints": points.names, "skeleton": [[a + 1, b + 1] for a, b in points.edges]} if points else {}
    categories = [{"id": i, "name": name, **shared} for i, name in zip(classes.ids, classes.names, strict=True)]
    with (
        path.open("w", encoding="utf-8", errors="backslashreplace") as file,
        tempfile.TemporaryFile("w+", encoding="utf-8", dir=path.parent) as waiting,
    ):
        file.write(f'{opening(made_by)}"categories": {_text(categories)},\n"images": [')
        try:
            yield add
        finally:
            file.write('],\n"annotations": [')
            waiting.seek(0)
            shutil.copyfileobj(waiting, file)
            file.write("]}\n")


def _text(content: Any) -> str:
    return json.dumps(content, ensure_ascii=False, allow_nan=False)


def _annotations(labels: Boxes | Poses, classes: Classes, scored: bool) -> Iterator[dict[str, Any]]:
    for row, (x1, y1, x2, y2) in enumerate(labels.xyxy.tolist()):
        yield {
            "category_id": classes.ids[labels.classes[row]],
            "bbox": [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)],
            "area": round((x2 - x1) * (y2 - y1), 2),
            "iscrowd": int(labels.crowd[row]),
            "segmentation": [],
            **({"score": round(float(labels.scores[row]), 4)} if scored else {}),
            **(_keypoints(labels.xy[row]) if isinstance(labels, Poses) else {}),
        }


def _keypoints(xy: Array) -> dict[str, Any]:
    triples = [(0, 0, 0) if np.isnan(x) else (round(x, 2), round(y, 2), 2) for x, y in xy.tolist()]
    return {"keypoints": list(chain(*triples)), "num_keypoints": sum(seen > 0 for *_, seen in triples)}
