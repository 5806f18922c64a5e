"""Reading a folder of images with boxes, in YOLO, VOC or COCO format, into the dataset table."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from livestock_vision.data.classes import collect_classes
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.folder import DatasetFolder
from livestock_vision.data.layout import belong_apart
from livestock_vision.errors import Faults, count
from livestock_vision.files import folded, shared_depth
from livestock_vision.formats.annotations import Annotation
from livestock_vision.formats.coco import read_coco
from livestock_vision.formats.voc import read_voc
from livestock_vision.formats.yolo import read_yolo
from livestock_vision.media.images import ImageInfo
from livestock_vision.media.orientation import swaps_sides, upright_boxes
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Array, Boxes

# In order of preference: VOC and COCO always carry their class names.
_READERS = {"voc": read_voc, "coco": read_coco, "yolo": read_yolo}
MAX_OVERHANG = 0.1
"""How far, as a share of the image's side, a box may reach outside it and still be clipped."""
MAX_BOXES = 10_000
_BACKGROUND_SHARE = 0.25


def read_boxes(root: Path, settings: DataSettings) -> Dataset:
    folder = DatasetFolder(root)
    annotations: dict[Path, Annotation] = {}
    splits: dict[Path, set[str]] = {}
    formats: Counter[str] = Counter()
    unused = Faults()
    for name, read in _READERS.items():
        if settings.format in ("auto", name) and folder.images.keys() - annotations.keys():
            faults = Faults()
            found = _pair(read(folder.other_files, folder.index.stems, faults), folder, splits, faults)
            new = {image: found[image] for image in found.keys() - annotations.keys()}
            # A format that adds no image to an earlier one is a second copy of the labels, or no labels at all.
            (folder.faults if new else unused).extend(faults)
            annotations |= new
            formats += {name.upper(): len(new)}
    if not annotations and unused:
        folder.faults += unused
    elif not annotations:
        wanted = "YOLO .txt, Pascal VOC .xml or COCO .json" if settings.format == "auto" else settings.format
        folder.faults.add(folder.root, f"holds images but no labels ({wanted})")
    folder.notes += [f"Read {name} labels for {count(number, 'image')}." for name, number in formats.items()]
    stems = folder.index.stems
    beside = {file.suffix.lower() for file in folder.other_files if folded(file.stem) in stems}
    if settings.format == "auto" and (others := beside - {found.file.suffix.lower() for found in annotations.values()}):
        for suffix in sorted(others & {".txt", ".json"}):
            folder.notes.append(f"The images' {suffix} files were not used; data.format chooses the format.")

    in_order = [(image, annotations[image]) for image in folder.images if image in annotations]
    declared = {name: class_id for _, found in reversed(in_order) for name, class_id in found.ids.items()}
    classes = collect_classes(declared, {box.name for _, found in in_order for box in found.boxes})
    if len(formats) > 1 and len({name.isdecimal() for name in classes.names}) > 1:
        folder.faults.add(folder.root, "has YOLO labels with no class list beside labels with names; add classes.txt")
    position = {folded(name): index for index, name in enumerate(classes.names)}
    repairs: Counter[str] = Counter()
    labels = {
        image: _checked(found, folder.images[image], position, repairs, folder.faults) for image, found in in_order
    }
    folder.notes += [note.format(count(number, "box")) for note, number in repairs.items() if number]
    backgrounds = _backgrounds(folder, annotations, settings.unlabelled)
    return folder.dataset(labels | dict.fromkeys(backgrounds, Boxes.of()), classes, splits)


def _pair(
    annotations: Iterable[Annotation], folder: DatasetFolder, splits: dict[Path, set[str]], faults: Faults
) -> dict[Path, Annotation]:
    """Give each annotation its image, and note the splits that label files' names imply."""
    pairs: list[tuple[Path | None, Annotation]] = []
    for annotation in annotations:
        with faults.collecting():
            pairs.append((folder.index.find(annotation.file, annotation.image, annotation.split), annotation))
    # A label whose own image is gone must not take a namesake from further away than its neighbours' images.
    nearest: Counter[Path] = Counter()
    for image, annotation in pairs:
        depth = shared_depth(image, annotation.file) if image else 0
        nearest[annotation.file.parent] = max(nearest[annotation.file.parent], depth)

    def is_stray(label: Path, image: Path) -> bool:
        return shared_depth(image, label) < nearest[label.parent] or belong_apart(label, image)

    paired: dict[Path, Annotation] = {}
    for image, annotation in pairs:
        own_file = annotation.image.name == annotation.file.name
        if image is None or (own_file and is_stray(annotation.file, image)):
            place = annotation.file if own_file else f"{annotation.file}, {annotation.image}"
            faults.add(place, "a label with no image")
            continue
        first = paired.setdefault(image, annotation)
        if first is not annotation and [box[:2] for box in first.boxes] != [box[:2] for box in annotation.boxes]:
            faults.add(image, f"is labelled differently in {first.file} and in {annotation.file}; keep one")
        if annotation.split:
            splits.setdefault(image, set()).add(annotation.split)
    return paired


def _checked(
    annotation: Annotation, image: ImageInfo, position: dict[str, int], repairs: Counter[str], faults: Faults
) -> Boxes:
    """An annotation's boxes on the upright image: clipped, and without empty or repeated ones."""
    stated = annotation.boxes
    if len(stated) > MAX_BOXES:
        faults.add(annotation.file, f"has more than the limit of {MAX_BOXES:,} boxes for one image")
        return Boxes.of()
    fractions = _as_fractions(annotation, image, repairs, faults)
    overhang = np.maximum(-fractions, fractions - 1).max(axis=1)
    inside_out = (fractions[:, 2:] - fractions[:, :2]).min(axis=1) < 0
    for row in np.flatnonzero(~(overhang <= MAX_OVERHANG) | inside_out):
        rule = "; YOLO coordinates run from 0 to 1" if annotation.fractions else ""
        cause = "has a negative size" if inside_out[row] else "lies well outside the image"
        faults.add(f"{annotation.file}, {stated[row].place}", f"the box {cause}{rule}")
    xyxy = np.nan_to_num(fractions).clip(0, 1) * np.tile(image.size, 2)
    boxes = Boxes.of(xyxy, [position[folded(box.name)] for box in stated], crowd=[box.crowd for box in stated])
    boxes = replace(boxes, outlines=_outlines(annotation, boxes, image))
    solid = (boxes.sizes > 0.01).all(axis=1)
    first = sorted({stated[row][:2]: row for row in np.flatnonzero(solid)}.values())
    repairs["Clipped {} at the image's edge."] += int((solid & (overhang > 1e-4)).sum())
    repairs["Dropped {} of zero size."] += int((~solid).sum())
    repairs["Dropped {} listed twice."] += int(solid.sum()) - len(first)
    return boxes[np.array(first, int)]


def _outlines(annotation: Annotation, boxes: Boxes, image: ImageInfo) -> Array | None:
    """The polygons, if every box has one and they agree with the boxes as read."""
    stated = [box.outline for box in annotation.boxes if box.outline is not None]
    if not stated or len(stated) < len(boxes):
        return None
    points = (np.stack(stated) * (image.size if annotation.fractions else 1)).clip(0, image.size)
    agree = np.allclose(np.hstack([points.min(axis=1), points.max(axis=1)]), boxes.xyxy, atol=2)
    return points.astype(np.float32) if agree else None


def _as_fractions(annotation: Annotation, image: ImageInfo, repairs: Counter[str], faults: Faults) -> Array:
    xyxy = np.array([box.xyxy for box in annotation.boxes], float).reshape(-1, 4)
    if annotation.fractions or not len(xyxy):
        return xyxy
    if 0 < xyxy.max() <= 1.5 and (xyxy[:, 2:] > xyxy[:, :2]).all():
        faults.add(annotation.file, "has boxes within the first pixel; VOC and COCO boxes are in pixels, not fractions")
    drawn_on = annotation.size or image.size
    fractions = xyxy / np.tile(drawn_on, 2)
    if drawn_on == image.size:
        return fractions
    if swaps_sides(image.orientation) and drawn_on == image.size[::-1]:
        return upright_boxes(fractions, image.orientation)
    if np.isclose(drawn_on[0] / drawn_on[1], image.size[0] / image.size[1], rtol=0.01):
        repairs["Rescaled {} drawn on another size of the same image."] += len(xyxy)
    else:
        sizes = "{:g} x {:g}, but the image is {} x {}".format(*drawn_on, *image.size)
        faults.add(annotation.file, f"was drawn on an image of {sizes}")
    return fractions


def _backgrounds(folder: DatasetFolder, annotations: dict[Path, Annotation], choice: str) -> list[Path]:
    """The images with no label file that count as showing nothing. The others are left out.

    YOLO tools write no file for an empty frame, but neither does a labelling job that is half done.
    """
    unlabelled = [image for image in folder.images if image not in annotations]
    missing = Counter(image.parent for image in unlabelled)
    in_yolo = Counter(image.parent for image, annotation in annotations.items() if annotation.fractions)
    few = {place for place, n in missing.items() if n <= _BACKGROUND_SHARE * (n + in_yolo[place])}
    empty = [image for image in unlabelled if choice == "background" or (choice == "auto" and image.parent in few)]
    if empty:
        folder.notes.append(
            f"Took {count(len(empty), 'image')} with no label file as showing nothing, such as {empty[0].name}; "
            "data.unlabelled=skip leaves them out."
        )
    if skipped := sorted(set(unlabelled) - set(empty)):
        folder.notes.append(
            f"Left out {count(len(skipped), 'image')} with no label file, such as {skipped[0].name}; "
            "if they show nothing, set data.unlabelled=background."
        )
    return empty
