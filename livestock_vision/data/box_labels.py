"""Reading a folder of images with boxes, in YOLO, VOC or COCO format, into the dataset table."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from livestock_vision.data.box_checks import checked_boxes
from livestock_vision.data.classes import classes_in
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.folder import DatasetFolder
from livestock_vision.data.layout import belong_apart
from livestock_vision.errors import Faults, count
from livestock_vision.files import folded, shared_depth
from livestock_vision.formats.annotations import Annotation
from livestock_vision.formats.coco import read_coco
from livestock_vision.formats.voc import read_voc
from livestock_vision.formats.yolo import read_yolo
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Boxes

# In order of preference: VOC and COCO always carry their class names.
READERS = {"voc": read_voc, "coco": read_coco, "yolo": read_yolo}
_BACKGROUND_SHARE = 0.25


def read_boxes(root: Path, settings: DataSettings) -> Dataset:
    folder = DatasetFolder(root, settings.radiometric)
    annotations: dict[Path, Annotation] = {}
    splits: dict[Path, set[str]] = {}
    formats: Counter[str] = Counter()
    unused, stems = Faults(), folder.index.stems
    for name, read in READERS.items():
        if settings.format in ("auto", name) and folder.images.keys() - annotations.keys():
            faults = Faults()
            found = _pair(read(folder.other_files, stems, faults), folder, splits, faults)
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
    beside = {file.suffix.lower() for file in folder.other_files if folded(file.stem) in stems}
    if settings.format == "auto" and (others := beside - {found.file.suffix.lower() for found in annotations.values()}):
        for suffix in sorted(others & {".txt", ".json"}):
            folder.notes.append(f"The images' {suffix} files were not used; data.format chooses the format.")

    classes = classes_in([annotations[image] for image in reversed(folder.images) if image in annotations])
    if len(formats) > 1 and len({name.isdecimal() for name in classes.names}) > 1:
        folder.faults.add(folder.root, "has YOLO labels with no class list beside labels with names; add classes.txt")
    repairs: Counter[str] = Counter()
    labels = {
        path: checked_boxes(annotations[path], image.size, image.orientation, classes, repairs, folder.faults)
        for path, image in folder.images.items()
        if path in annotations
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
        if not first.agrees_with(annotation):
            faults.add(image, f"is labelled differently in {first.file} and in {annotation.file}; keep one")
        if annotation.split:
            splits.setdefault(image, set()).add(annotation.split)
    return paired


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
