"""COCO: one JSON file for many images."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from livestock_vision.errors import Faults, FileError
from livestock_vision.files import parsing, read_json, write_json
from livestock_vision.formats.annotations import (
    Annotation,
    StatedBox,
    number,
    outline_of,
    split_named,
    stated_path,
    stated_size,
)
from livestock_vision.structures import Array, Boxes, Classes

MAX_FILE_MB = 1024


def read_coco(files: Sequence[Path], image_stems: set[str], faults: Faults) -> Iterator[Annotation]:
    """The images listed in the COCO files among `files`. Other JSON files are passed over."""
    paths = [path for path in files if path.suffix.lower() == ".json"]
    # COCO's own layout labels the same images again in files for other tasks.
    if any(path.name.startswith("instances_") for path in paths):
        paths = [path for path in paths if not path.name.startswith(("captions_", "person_keypoints_"))]
    for path in paths:
        with faults.collecting(), parsing(path, "COCO", LookupError, TypeError, AttributeError):
            content = read_json(path, MAX_FILE_MB)
            if isinstance(content, dict) and {"images", "annotations"} <= content.keys():
                yield from _annotations(path, content)


def _annotations(path: Path, content: dict[str, Any]) -> Iterable[Annotation]:
    names = {int(entry["id"]): str(entry["name"]).strip() for entry in content["categories"]}
    if not all(entry["name"] or entry["name"] == 0 for entry in content["categories"]):
        raise FileError(path, "a category has no name")
    ids = {name: class_id for class_id, name in sorted(names.items())}
    splits = {split_named(word) for word in re.split(r"[-_. ]", path.stem)} - {None}
    split = splits.pop() if len(splits) == 1 else None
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
        if len(entry.get("bbox") or ()) != 4:
            raise FileError(f"{path}, {place}", "needs a bbox of four numbers")
        x, y, width, height = map(number, entry["bbox"])
        crowd = bool(int(entry.get("iscrowd") or 0))
        xyxy = (x, y, x + width, y + height)
        images[image].boxes.append(StatedBox(names[category], xyxy, place, crowd, _outline(entry)))
    return images.values()


def _outline(entry: dict[str, Any]) -> Array | None:
    """Run-length masks are not read, nor are four-point polygons, which many tools fill in from the box."""
    parts = entry.get("segmentation")
    polygons = [part for part in parts if isinstance(part, list)] if isinstance(parts, list) else []
    points = [value for polygon in polygons for value in polygon]
    return outline_of(points) if len(points) > 8 and len(points) % 2 == 0 else None


def write_coco(path: Path, images: Iterable[tuple[str, tuple[int, int], Boxes]], classes: Classes) -> None:
    """Write each image's name, width and height, and boxes, under the classes' own ids."""
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (name, (width, height), boxes) in enumerate(images, start=1):
        listed.append({"id": image_id, "file_name": name, "width": width, "height": height})
        for (x1, y1, x2, y2), index, crowd in zip(boxes.xyxy.tolist(), boxes.classes, boxes.crowd, strict=True):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": classes.ids[index],
                    "bbox": [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)],
                    "area": round((x2 - x1) * (y2 - y1), 2),
                    "iscrowd": int(crowd),
                }
            )
    categories = [{"id": i, "name": name} for i, name in zip(classes.ids, classes.names, strict=True)]
    write_json(path, {"images": listed, "annotations": annotations, "categories": categories})
