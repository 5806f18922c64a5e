"""Where the boxes to measure come from: a model, label files, or a table of predictions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from livestock_vision.data.box_checks import checked_boxes
from livestock_vision.data.box_labels import READERS
from livestock_vision.data.classes import classes_in
from livestock_vision.data.layout import PartialIndex, subjects
from livestock_vision.errors import Faults, FileError, InputError
from livestock_vision.files import common_folder, shared_depth, walk
from livestock_vision.formats.annotations import Annotation
from livestock_vision.formats.predictions import read_predictions
from livestock_vision.inference.loading import load
from livestock_vision.media.images import is_image, read_image
from livestock_vision.media.thermal.alignment import Alignment, align
from livestock_vision.media.thermal.readers import any_picture, own_picture
from livestock_vision.media.thermal.thermogram import Thermogram
from livestock_vision.structures import Array, Boxes, Classes, Frame


@dataclass
class View:
    """A frame as people see it: a radiometric JPEG's picture, or else the sensor's grid."""

    thermogram: Thermogram
    picture: Path | None
    """A finder sets this, before any use of the alignment, to what its boxes are drawn on."""

    @cached_property
    def alignment(self) -> Alignment:
        celsius = self.thermogram.celsius
        size = celsius.shape[1], celsius.shape[0]
        return align(self.picture, celsius) if self.picture else Alignment(size, size)


class Finder(Protocol):
    classes: Classes

    def find(self, file: Path, view: View) -> Boxes | None:
        """Boxes in the view's pixels. None where nothing says what the frame holds."""


class ModelFinder:
    def __init__(self, run: Path, confidence: float | None) -> None:
        self._predictor = load(run)
        if (kind := self._predictor.card.predicts) != Boxes.kind:
            raise InputError(f"{run} predicts a {kind} for a whole frame; measuring needs a detector's boxes.")
        self._confidence = confidence
        self.classes = self._predictor.card.classes
        self.generated = self._predictor.card.generated

    def find(self, file: Path, view: View) -> Boxes:
        frame = Frame(self._pixels(view), view.thermogram.source)
        return self._predictor.predict_frame(frame, self._confidence).boxes

    def _pixels(self, view: View) -> Array:
        """What the model learnt on: the camera's picture, the file's own numbers, or temperatures."""
        scale, thermogram = self._predictor.card.canvas.scale, view.thermogram
        if scale is None:
            view.picture = any_picture(thermogram.source)
            if not view.picture:
                cause = "has no picture, and the model was trained on pictures; train one on files like this"
                raise FileError(thermogram.source, cause)
            return read_image(view.picture)
        if thermogram.stored is not None and scale.covers(thermogram.stored):
            return thermogram.stored
        try:
            return view.alignment.as_picture(thermogram.celsius) if view.picture else thermogram.celsius
        except FileError:
            # This model has no need of the picture, so its boxes are given on the sensor's grid.
            view.picture = None
            return thermogram.celsius


def _may_label(label: Path, labels: Path, file: Path) -> bool:
    """`LABELS/pen1/a.txt` is not for a file outside pen1."""
    own = subjects(label.parent.relative_to(labels).parts) if label != labels else []
    return not own or not set(own).isdisjoint(subjects(file.parent.parts))


class LabelFinder:
    """Labels for files that are not being measured are passed over."""

    def __init__(self, labels: Path, files: Sequence[Path], faults: Faults) -> None:
        if not labels.exists():
            raise FileError(labels, "no such file or folder")
        listed = [file for _, inside in walk(labels) for file in inside] if labels.is_dir() else [labels]
        # Images among the labels keep their own labels, which so cannot go to a namesake elsewhere.
        measured = {file.with_suffix("") for file in files}
        others = [file for file in listed if is_image(file) and file.with_suffix("") not in measured]
        index = PartialIndex(common_folder([*listed, labels, *files]), [*files, *others])
        self._labels: dict[Path, dict[int | None, Annotation]] = {}
        self._conflicts: dict[Path, FileError] = {}
        unused, wanted = Faults(), set(files)
        for read in [read_predictions] if labels.suffix.lower() == ".csv" else READERS.values():
            if wanted - self._labels.keys():
                own_faults, earlier = Faults(), set(self._labels)
                for annotation in read(listed, index.stems, own_faults):
                    with own_faults.collecting():
                        file = index.find(annotation.file, annotation.image, annotation.split)
                        if file in wanted and file not in earlier and _may_label(annotation.file, labels, file):
                            self._add(file, annotation)
                (faults if len(self._labels) > len(earlier) else unused).extend(own_faults)
        if not self._labels:
            unused.raise_if_any(str(labels))
            raise InputError(f"{labels} has no YOLO, VOC or COCO labels for any of the files, such as {files[0].name}.")
        self.classes = classes_in([annotation for frames in self._labels.values() for annotation in frames.values()])

    def _add(self, file: Path, annotation: Annotation) -> None:
        frames = self._labels.setdefault(file, {})
        first = frames.setdefault(annotation.frame, annotation)
        nearer = shared_depth(file, annotation.file) - shared_depth(file, first.file)
        if nearer > 0:
            frames[annotation.frame] = annotation
            self._conflicts.pop(file, None)
        elif nearer == 0 and not annotation.agrees_with(first):
            self._conflicts[file] = FileError(file, f"is labelled differently in {first.file} and {annotation.file}")

    def find(self, file: Path, view: View) -> Boxes | None:
        if file in self._conflicts:
            raise self._conflicts[file]
        frames = self._labels.get(file, {})
        annotation = frames.get(view.thermogram.index) or frames.get(None)
        if annotation is None or not annotation.boxes:
            return Boxes.of() if annotation else None
        names_the_export = annotation.image.name == file.name and not own_picture(file)
        view.picture = None if annotation.on_sensor or names_the_export else any_picture(file)
        faults = Faults()
        boxes = checked_boxes(annotation, view.alignment.picture, view.alignment.exif, self.classes, Counter(), faults)
        if faults:
            raise faults[0]
        return boxes
