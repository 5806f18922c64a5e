"""Giving a folder's images their labels, from whichever formats it has."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from livestock_vision.data.folder import DatasetFolder
from livestock_vision.data.layout import belong_apart
from livestock_vision.errors import Faults, InputError, count
from livestock_vision.files import shared_depth
from livestock_vision.formats.annotations import Annotation

Reader = Callable[[Sequence[Path], set[str], Faults], Iterable[Annotation]]
_BACKGROUND_SHARE = 0.25


@dataclass
class Paired:
    annotations: dict[Path, Annotation] = field(default_factory=dict)
    splits: dict[Path, set[str]] = field(default_factory=dict)
    """The splits that label files' names imply."""
    formats: Counter[str] = field(default_factory=Counter)
    """How many images each format labelled."""


def pair_labels(
    folder: DatasetFolder, readers: Mapping[str, Reader], choice: str, wanted: str, otherwise: str
) -> Paired:
    """Each image takes its labels from the first of `readers` that has any.

    `wanted` describes them all, and `otherwise` says what to do with labels of another kind.
    """
    paired, unused = Paired(), Faults()
    if choice not in ("auto", *map(str.lower, readers)):
        raise InputError(f"data.format={choice} does not suit this task, which reads {wanted}.")
    for name, read in readers.items():
        if choice in ("auto", name.lower()) and (
            not paired.formats or folder.images.keys() - paired.annotations.keys()
        ):
            faults = Faults()
            found = _pair(read(folder.other_files, folder.index.stems, faults), folder, paired.splits, faults)
            new = {image: found[image] for image in found if image not in paired.annotations}
            # A format that adds no image to an earlier one is a second copy of the labels, or no labels at all.
            (folder.faults if new else unused).extend(faults)
            paired.annotations |= new
            paired.formats += {name: len(new)}
    if not paired.annotations and unused:
        folder.faults += unused
    elif not paired.annotations:
        held = "images but no labels" if folder.images else "no labels"
        folder.faults.add(folder.root, f"holds {held} ({wanted if choice == 'auto' else choice}); {otherwise}")
    folder.formats += paired.formats
    folder.notes += [f"Read {name} labels for {count(number, 'image')}." for name, number in paired.formats.items()]
    return paired


def _pair(
    annotations: Iterable[Annotation], folder: DatasetFolder, splits: dict[Path, set[str]], faults: Faults
) -> dict[Path, Annotation]:
    """Give each annotation its image, and note the splits that label files' names imply."""
    pairs: list[tuple[Path | None, Annotation]] = []
    for annotation in annotations:
        with faults.collecting():
            if annotation.pixels is None:
                pairs.append((folder.index.find(annotation.file, annotation.image, annotation.split), annotation))
            else:
                pairs.append((folder.unpack(annotation), annotation))
    # A label whose own image is gone must not take a namesake from further away than its neighbours' images.
    nearest: Counter[Path] = Counter()
    for image, annotation in pairs:
        depth = shared_depth(image, annotation.file) if image and annotation.frame is None else 0
        nearest[annotation.file.parent] = max(nearest[annotation.file.parent], depth)

    def is_stray(label: Path, image: Path) -> bool:
        return shared_depth(image, label) < nearest[label.parent] or belong_apart(label, image)

    paired: dict[Path, Annotation] = {}
    for image, annotation in pairs:
        own_file = annotation.frame is None and annotation.image.name == annotation.file.name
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


def backgrounds(folder: DatasetFolder, annotations: dict[Path, Annotation], choice: str) -> list[Path]:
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
