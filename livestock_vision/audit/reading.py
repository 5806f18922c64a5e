"""Reading a dataset for an audit: as whichever kind it is, and as far as its faults allow."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from livestock_vision.audit.findings import Finding, reading_faults
from livestock_vision.data import box_labels, pose_labels
from livestock_vision.data.class_labels import ANIMAL_COLUMNS, read_categories
from livestock_vision.data.class_levels import choose_categories
from livestock_vision.data.class_splits import ClassSplitter, IdentitySplitter
from livestock_vision.data.classes import choose_classes
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.folder import FaultyDatasetError
from livestock_vision.data.pose_splits import PoseSplitter
from livestock_vision.data.splits import Splitter
from livestock_vision.errors import Faults, InputError, suggest
from livestock_vision.files import folded, walk
from livestock_vision.settings import ClassChoice, DataSettings
from livestock_vision.structures import Boxes, Category


class Kind(NamedTuple):
    """How a task reads and splits, without the task, which needs torch."""

    read: Callable[[Path, DataSettings], Dataset]
    choose: Callable[[Dataset, ClassChoice], Dataset]
    splitter: type[Splitter]


KINDS = {
    "detection": Kind(box_labels.read_boxes, choose_classes, Splitter),
    "keypoints": Kind(pose_labels.read_poses, choose_classes, PoseSplitter),
    "classification": Kind(read_categories, choose_categories, ClassSplitter),
    "identity": Kind(partial(read_categories, columns=ANIMAL_COLUMNS), choose_categories, IdentitySplitter),
}
KINDS["classical"] = KINDS["identity"]
_PROBED = 50
_ALSO_SUIT = {("classification", "identity"), ("classification", "classical"), ("keypoints", "detection")}


def read_any(root: Path, task: str | None, settings: DataSettings) -> tuple[str, Dataset, list[Finding]]:
    """The task, whatever could be read, and the faults in the rest."""
    name = task.lower() if task else _kind_of(root)
    if name not in KINDS:
        raise InputError(f"check has no task {task!r}. {suggest(name, KINDS)}")
    try:
        dataset, found = KINDS[name].read(root, settings), []
    except FaultyDatasetError as error:
        folder, dataset = error.folder, error.dataset
        found = reading_faults(folder)
        if (
            not task
            and name == "classification"
            and any(row.get("animal") for row in folder.metadata.values())
            and not len(dataset)
        ):
            return read_any(root, "identity", settings)
        if not len(dataset):
            bare = (
                Item(path.relative_to(folder.root).as_posix(), image, Boxes.of())
                for path, image in folder.images.items()
            )
            return name, replace(dataset, items=list(bare), formats=()), found
    if not task and name == "classification" and _classes_are_animals(dataset):
        name = "identity"
    elif not task and name == "classification":
        dataset = dataset.with_items(
            dataset.items, "Took the classes as states. If they are animals, add task=identity."
        )
    return name, KINDS[name].choose(dataset, settings.classes), found


def check_suits(root: Path, task: str) -> None:
    """Refuse a run that gives another kind of labels than the dataset has. Keypoints come with boxes."""
    found = _kind_of(root)
    if root.exists() and task != found and (found, task) not in _ALSO_SUIT:
        raise InputError(f"The run is for {task}, but {root} has labels for {found}.")


def _kind_of(root: Path) -> str:
    """By the first label that a reader finds, with a sample of the many files that VOC and YOLO have."""
    if not root.is_dir():
        return "keypoints" if root.suffix.lower() in (*pose_labels.PACKS, ".yaml") else "detection"
    by_suffix: dict[str, list[Path]] = {}
    for _, files in walk(root, sorted):
        for file in files:
            by_suffix.setdefault(file.suffix.lower(), []).append(file)
    if ".slp" in by_suffix:
        return "keypoints"
    stems = {folded(file.stem) for suffix, files in by_suffix.items() if suffix != ".txt" for file in files}
    probed = [file for files in by_suffix.values() for file in files[:: len(files) // _PROBED + 1]]
    for name, readers in (("keypoints", pose_labels.READERS), ("detection", box_labels.READERS)):
        faults = Faults()
        if any(next(iter(read(probed, stems, faults)), None) for read in readers.values()):
            return name
    # Label files that are all broken are still label files.
    return "detection" if faults else "classification"


def _classes_are_animals(dataset: Dataset) -> bool:
    return all(
        isinstance(item.labels, Category)
        and folded(item.metadata.get("animal", "")).lstrip("0") == folded(item.labels.name(dataset.classes)).lstrip("0")
        for item in dataset.items
    )
