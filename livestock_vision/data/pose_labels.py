"""Reading a folder of images with keypoints, in any of five formats, into the dataset table."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from livestock_vision.data.box_checks import MAX_BOXES, MAX_OVERHANG, drawn_as
from livestock_vision.data.classes import classes_in, positions
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.folder import DatasetFolder
from livestock_vision.data.pairing import Reader, backgrounds, pair_labels
from livestock_vision.data.sides import with_sides
from livestock_vision.data.skeletons import SKELETON_FILE, common_skeleton, point_sources, skeleton_of, with_skeleton
from livestock_vision.errors import Faults, count, listed
from livestock_vision.files import folded
from livestock_vision.formats import deeplabcut, deepposekit, sleap
from livestock_vision.formats.annotations import PIXEL_CENTRE, Annotation, split_named
from livestock_vision.formats.coco import read_coco
from livestock_vision.formats.skeletons import PIG_SKELETON, read_skeleton
from livestock_vision.formats.yolo import read_yolo
from livestock_vision.media.frames import ImageInfo
from livestock_vision.media.orientation import upright_boxes, upright_points
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Classes, Poses

READERS: dict[str, Reader] = {
    "COCO": partial(read_coco, points=True),
    "DeepLabCut": deeplabcut.read_deeplabcut,
    "YOLO": partial(read_yolo, points=True),
    "SLEAP": sleap.read_sleap,
    "DeepPoseKit": deepposekit.read_deepposekit,
}
PACKS = (*sleap.SUFFIXES, *deepposekit.SUFFIXES)
_WANTED = "COCO keypoints, YOLO pose with kpt_shape in its data.yaml, DeepLabCut .csv, SLEAP .slp or DeepPoseKit .h5"


def read_poses(root: Path, settings: DataSettings) -> Dataset:
    root = root.parent if root.name.casefold() == "config.yaml" and root.is_file() else root
    folder = DatasetFolder(root, settings.radiometric, packs=PACKS, skip=_is_result)
    paired = pair_labels(
        folder, READERS, settings.format, _WANTED, "for boxes with no keypoints, use the recipe pig_ear"
    )
    annotations = paired.annotations
    folder.notes += dict.fromkeys(note for annotation in annotations.values() for note in annotation.notes)
    skeleton = common_skeleton(annotations.values(), folder)
    classes = replace(classes_in(list(annotations.values())), skeleton=skeleton)
    repairs: Counter[str] = Counter()
    labels = {
        path: _checked(annotations[path], image, classes, repairs, folder.faults)
        for path, image in folder.images.items()
        if path in annotations
    }
    folder.notes += [note.format(count(number, "animal")) for note, number in repairs.items() if number]
    # A table has a row for every frame that was taken out for labelling, whether or not anyone got to it.
    blank = [path for path, poses in labels.items() if annotations[path].boxes and not len(poses)]
    if blank and settings.unlabelled != "background":
        labels = {path: labels[path] for path in labels.keys() - set(blank)}
        folder.notes.append(
            f"Left out {count(len(blank), 'image')} with no point labelled, such as {blank[0].name}; "
            "if they show no animal, set data.unlabelled=background."
        )
    nothing = Poses.of(np.zeros((0, len(skeleton), 2)))
    labels |= dict.fromkeys(backgrounds(folder, annotations, settings.unlabelled), nothing)
    dataset = folder.dataset(labels, classes, paired.splits)
    dataset = dataset.with_items(_with_own_split(item, folder) for item in dataset.items)
    settled = False
    if file := _skeleton_file(settings.skeleton, folder.other_files, folder.root):
        dataset = with_skeleton(dataset, chosen := read_skeleton(file), str(file))
        settled = chosen.swaps is not None
    skeleton, sides = with_sides(skeleton_of(dataset), settled)
    dataset = dataset.with_items(dataset.items, f"Points: {listed(skeleton.names, most=40)}.", sides)
    return replace(dataset, classes=replace(dataset.classes, skeleton=skeleton))


def _is_result(path: Path) -> bool:
    return deeplabcut.is_result(path) or sleap.is_result(path)


def _with_own_split(item: Item, folder: DatasetFolder) -> Item:
    """A DeepLabCut video named test1 is not a test split."""
    video = (folder.root / item.file).parent
    if video.parent.name != deeplabcut.FRAMES_FOLDER or item.metadata.get("split") or not split_named(video.name):
        return item
    return replace(item, split=folder.index.split_of(video.parent) if video != folder.root else None)


def _skeleton_file(choice: str | Path, files: Iterable[Path], root: Path) -> Path | None:
    if choice == "auto":
        return next((file for file in files if file.parent == root and file.name.casefold() == SKELETON_FILE), None)
    return PIG_SKELETON if choice == "pig" else Path(choice)


def _checked(
    annotation: Annotation, image: ImageInfo, classes: Classes, repairs: Counter[str], faults: Faults
) -> Poses:
    """On the upright image, in the dataset's order of points, and without empty or repeated animals."""
    assert classes.skeleton
    stated = annotation.boxes
    if len(stated) > MAX_BOXES:
        faults.add(annotation.file, f"has more than the limit of {MAX_BOXES:,} animals for one image")
        stated = []
    points = np.full((len(stated), len(classes.skeleton), 2), np.nan)
    for row, animal in enumerate(stated):
        points[row, list(point_sources(animal.skeleton, classes.skeleton))] = animal.points
    points[np.isnan(points).any(axis=2)] = np.nan
    if not annotation.fractions and 0 < np.nan_to_num(points).max(initial=0) <= 1 + PIXEL_CENTRE:
        faults.add(
            annotation.file, "has all its points within the first pixel; this format is in pixels, not fractions"
        )
    drawn_on, turn = drawn_as(annotation, image.size, image.orientation, repairs, faults)
    points = upright_points(points / drawn_on, turn)
    for row, point in np.argwhere((np.abs(points - 0.5) > 0.5 + MAX_OVERHANG).any(axis=2)):
        rule = "; YOLO coordinates run from 0 to 1" if annotation.fractions else ""
        place = f"{annotation.file}, {stated[row].place}, {classes.skeleton.names[point]}"
        faults.add(place, f"the point lies well outside the image{rule}")
    poses = Poses.of(points.clip(-1, 2) * image.size, [positions(classes)[folded(animal.name)] for animal in stated])
    boxes = upright_boxes(np.reshape([animal.xyxy for animal in stated], (-1, 4)) / np.tile(drawn_on, 2), turn)
    bare = poses.labelled.sum(axis=1) == 0
    poses.xyxy[bare] = boxes[bare].clip(0, 1) * np.tile(image.size, 2)
    poses.crowd[:] = bare & np.array([animal.crowd for animal in stated], bool)
    poses = poses[~bare | (poses.sizes > 0).all(axis=1)]
    first = sorted({poses.points[row].tobytes() + poses.xyxy[row].tobytes(): row for row in range(len(poses))}.values())
    repairs["Dropped {} listed twice."] += len(poses) - len(first)
    return poses[np.array(first, int)]
