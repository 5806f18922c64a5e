"""Reading a folder of images with boxes, in YOLO, VOC or COCO format, into the dataset table."""

from collections import Counter
from pathlib import Path

from livestock_vision.data.box_checks import checked_boxes
from livestock_vision.data.classes import classes_in
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.folder import DatasetFolder
from livestock_vision.data.pairing import Reader, backgrounds, pair_labels
from livestock_vision.errors import count
from livestock_vision.files import folded
from livestock_vision.formats.coco import read_coco
from livestock_vision.formats.voc import read_voc
from livestock_vision.formats.yolo import read_yolo
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Boxes

# In order of preference: VOC and COCO always carry their class names.
READERS: dict[str, Reader] = {"VOC": read_voc, "COCO": read_coco, "YOLO": read_yolo}


def read_boxes(root: Path, settings: DataSettings) -> Dataset:
    folder = DatasetFolder(root, settings.radiometric)
    paired = pair_labels(
        folder,
        READERS,
        settings.format,
        "YOLO .txt, Pascal VOC .xml or COCO .json",
        "for keypoints, use the recipe pig_pose",
    )
    annotations, stems = paired.annotations, folder.index.stems
    beside = {file.suffix.lower() for file in folder.other_files if folded(file.stem) in stems}
    if settings.format == "auto" and (others := beside - {found.file.suffix.lower() for found in annotations.values()}):
        for suffix in sorted(others & {".txt", ".json"}):
            folder.notes.append(f"The images' {suffix} files were not used; data.format chooses the format.")

    classes = classes_in([annotations[image] for image in reversed(folder.images) if image in annotations])
    if len(paired.formats) > 1 and len({name.isdecimal() for name in classes.names}) > 1:
        folder.faults.add(folder.root, "has YOLO labels with no class list beside labels with names; add classes.txt")
    repairs: Counter[str] = Counter()
    labels = {
        path: checked_boxes(annotations[path], image.size, image.orientation, classes, repairs, folder.faults)
        for path, image in folder.images.items()
        if path in annotations
    }
    folder.notes += [note.format(count(number, "box")) for note, number in repairs.items() if number]
    empty = backgrounds(folder, annotations, settings.unlabelled)
    return folder.dataset(labels | dict.fromkeys(empty, Boxes.of()), classes, paired.splits)
