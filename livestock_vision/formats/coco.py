"""COCO: one JSON file for many images."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from livestock_vision.errors import Faults, FileError
from livestock_vision.files import parsing, read_json
from livestock_vision.formats.annotations import (
    Annotation,
    StatedBox,
    number,
    outline_of,
    split_in_name,
    stated_path,
    stated_size,
    visible_points,
)
from livestock_vision.formats.skeletons import check_point_count, stated_skeleton
from livestock_vision.structures import Array, Skeleton

MAX_FILE_MB = 1024


def read_coco(
    files: Sequence[Path], image_stems: set[str], faults: Faults, points: bool = False
) -> Iterator[Annotation]:
    """The images listed in the COCO files among `files`. Other JSON files are passed over.

    With `points`, so are the files and categories that have no keypoints.
    """
    paths = [path for path in files if path.suffix.lower() == ".json"]
    # COCO's own layout labels the same images again in files for other tasks.
    if not points and any(path.name.startswith("instances_") for path in paths):
        paths = [path for path in paths if not path.name.startswith(("captions_", "person_keypoints_"))]
    for path in paths:
        with faults.collecting(), parsing(path, "COCO", LookupError, TypeError, AttributeError):
            content = read_json(path, MAX_FILE_MB)
            if isinstance(content, dict) and {"images", "annotations"} <= content.keys():
                skeletons = _skeletons(path, content) if points else {}
                if skeletons or not points:
                    yield from _annotations(path, content, skeletons)


def _skeletons(path: Path, content: dict[str, Any]) -> dict[int, Skeleton]:
    """By category. COCO counts an edge's points from 1, and some tools from 0."""
    lengths = {int(e["category_id"]): len(e["keypoints"]) for e in content["annotations"] if e.get("keypoints")}
    skeletons = {}
    for entry in content.get("categories", ()):
        if (category := int(entry["id"])) in lengths or entry.get("keypoints"):
            place, edges = f"{path}, category {category}", np.array(entry.get("skeleton") or (), int).reshape(-1, 2)
            names = entry.get("keypoints") or Skeleton.numbered(check_point_count(place, lengths[category] // 3)).names
            skeletons[category] = stated_skeleton(place, list(map(str, names)), edges - edges.all())
    return skeletons


def _annotations(path: Path, content: dict[str, Any], skeletons: dict[int, Skeleton]) -> Iterable[Annotation]:
    names = {int(entry["id"]): str(entry["name"]).strip() for entry in content["categories"]}
    if not all(entry["name"] or entry["name"] == 0 for entry in content["categories"]):
        raise FileError(path, "a category has no name")
    ids = {name: class_id for class_id, name in sorted(names.items()) if class_id in (skeletons or names)}
    split = split_in_name(path)
    images: dict[str, Annotation] = {}
    for entry in content["images"]:
        if str(entry["id"]) in images:
            raise FileError(path, f"two images have the id {entry['id']}")
        size = stated_size(entry.get("width"), entry.get("height"))
        name = stated_path(entry["file_name"])
        images[str(entry["id"])] = Annotation(path, name, [], size, ids=ids, split=split)
    for position, entry in enumerate(content["annotations"], start=1):
        place = f"annotation {entry.get('id', position)}"
        image, category = str(entry["image_id"]), int(entry["category_id"])
        if image not in images or category not in names:
            missing = f"image {image}" if image not in images else f"category {category}"
            raise FileError(f"{path}, {place}", f"refers to {missing}, which the file does not list")
        if not skeletons:
            images[image].boxes.append(_box(path, entry, names[category], place))
        elif category in skeletons:
            images[image].boxes.append(_pose(path, entry, names[category], place, skeletons[category]))
    return images.values()


def _box(path: Path, entry: dict[str, Any], name: str, place: str) -> StatedBox:
    if len(entry.get("bbox") or ()) != 4:
        raise FileError(f"{path}, {place}", "needs a bbox of four numbers")
    x, y, width, height = map(number, entry["bbox"])
    return StatedBox(name, (x, y, x + width, y + height), place, bool(int(entry.get("iscrowd") or 0)), _outline(entry))


def _pose(path: Path, entry: dict[str, Any], name: str, place: str, skeleton: Skeleton) -> StatedBox:
    with parsing(f"{path}, {place}", "keypoints", TypeError):
        points = visible_points(list(map(number, entry.get("keypoints") or [0, 0] * len(skeleton))), len(skeleton))
    pose = StatedBox.of_points(points, skeleton, place, name)
    return _box(path, entry, name, place)._replace(points=points, skeleton=skeleton) if entry.get("bbox") else pose


def _outline(entry: dict[str, Any]) -> Array | None:
    """Run-length masks are not read, nor are four-point polygons, which many tools fill in from the box."""
    parts = entry.get("segmentation")
    polygons = [part for part in parts if isinstance(part, list)] if isinstance(parts, list) else []
    points = [value for polygon in polygons for value in polygon]
    return outline_of(points) if len(points) > 8 and len(points) % 2 == 0 else None
