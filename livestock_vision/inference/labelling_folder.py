"""The folder that `suggest` writes: frames that any tool can show, their pre-labels, and a table of both."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from livestock_vision.data.candidates import Candidate, shown
from livestock_vision.data.skeletons import SKELETON_FILE
from livestock_vision.errors import FileError
from livestock_vision.files import absolute, claim_folder, folded, shared_depth, writing
from livestock_vision.formats.layouts import LAYOUTS, MODEL_LABELLED, UNLABELLED, Draft, Layout, write_skeleton
from livestock_vision.formats.tables import table_writer
from livestock_vision.inference.predictor import Predictor
from livestock_vision.media.images import JPEG_SUFFIXES, write_png
from livestock_vision.media.scale import Scale
from livestock_vision.media.thermal.readers import read_grids
from livestock_vision.structures import Category, Classes, Labels

TABLE_FILE = "suggestions.csv"
# A YOLO label file of such a name would be read as a list of classes or of a split's files.
_RESERVED = ("classes", "labels", "names", "_classes", "train", "trainval", "val", "valid", "test")
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$')
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Suggestion:
    file: Path
    source: Path
    frame: int | None
    """Its number in a recording, from 0."""
    time: float | None
    doubt: float | None
    """How unsure the model was, from 0 to 1."""
    labels: Labels | None
    """What the model found, if anything."""


def check_free(output: Path, protected: Iterable[Path]) -> None:
    """An earlier round may hold someone's corrections, so not even our own folders are written over."""
    for folder in protected:
        if folder.is_dir() and output.resolve().is_relative_to(folder.resolve()):
            raise FileError(output, f"lies inside {folder}, which is never written to; choose another folder")
    if output.exists() and not (output.is_dir() and all(path.name[0] == "." for path in output.iterdir())):
        raise FileError(output, "exists already and may hold corrections; choose a new or empty folder")


def write_folder(
    folder: Path,
    chosen: Sequence[tuple[Candidate, float | None, Labels | None]],
    layout: Layout,
    predictor: Predictor | None,
) -> list[Suggestion]:
    """`chosen` has each frame with the model's doubt and labels."""
    names, taken = _source_names({candidate.source for candidate, *_ in chosen}), set(_RESERVED)
    scale = predictor.card.canvas.scale if predictor else None
    frames, drafts = [], {}
    with writing(folder):
        for candidate, doubt, labels in chosen:
            source, sampled = candidate.source, candidate.sampled
            video = names[source] if sampled else _safe(absolute(source).parent.name)
            name = _class_of(labels, predictor.classes) if predictor and isinstance(labels, Category) else ""
            home = folder / (layout.blank if labels is None else layout.images).format(video=video, name=_safe(name))
            if labels is None and layout is LAYOUTS["folders"]:
                # The marker keeps `fit` from taking this folder for a class.
                claim_folder(home, f"{UNLABELLED} frames")
            home.mkdir(parents=True, exist_ok=True)
            stem = _untaken(f"{names[source]}_{sampled.index:06}" if sampled else names[source], taken)
            file = _save(candidate, home, stem, scale)
            drafts[file] = Draft(candidate.image.size, labels)
            index, time = (sampled.index, sampled.time) if sampled else (None, None)
            frames.append(Suggestion(file, source, index, time, doubt, labels))
        if predictor and any(frame.labels is not None for frame in frames):
            layout.write(folder, drafts, predictor.classes)
            if skeleton := predictor.classes.skeleton:
                write_skeleton(folder / SKELETON_FILE, skeleton)
        with table_writer(folder / TABLE_FILE, ("file", "source", "frame", "time", "doubt", "labels")) as write:
            write(_rows(frames, folder))
    return frames


def _class_of(labels: Category, classes: Classes) -> str:
    """As the dataset's own folders name it, before any were merged."""
    return labels.name(classes) if labels.fine_scores is None else classes.fine[labels.fine(classes)][0]


def _rows(frames: Sequence[Suggestion], folder: Path) -> Iterator[tuple[object, ...]]:
    for each in frames:
        numbers = (value and round(value, 4) for value in (each.frame, each.time, each.doubt))
        state = UNLABELLED if each.labels is None else MODEL_LABELLED
        yield each.file.relative_to(folder).as_posix(), each.source.as_posix(), *numbers, state


def _save(candidate: Candidate, folder: Path, stem: str, scale: Scale | None) -> Path:
    """Copy a file that tools show as we read it, or that holds temperatures. Write any other afresh, upright."""
    source, image, suffix = candidate.source, candidate.image, candidate.source.suffix.lower()
    jpeg = suffix in JPEG_SUFFIXES
    plain = not image.spread and image.orientation == 1
    if candidate.sampled and plain:
        return Path(shutil.copyfile(candidate.sampled.stored.path, folder / f"{stem}.jpg"))
    if (plain and (jpeg or suffix == ".png")) or (jpeg and _is_radiometric(source)):
        return Path(shutil.copyfile(source, folder / f"{stem}{'.jpg' if jpeg else suffix}"))
    frame = candidate.read()
    path = folder / f"{stem}{'.jpg' if jpeg and not image.spread else '.png'}"
    if image.spread:
        write_png(path, np.rint(shown(frame, scale) * 255).astype(np.uint8), frame.pixels)
    else:
        Image.fromarray(frame.pixels).save(path, quality=97, subsampling=0)
    return path


def _is_radiometric(path: Path) -> bool:
    try:
        return next(read_grids(path), None) is not None
    except FileError:
        return False


def _source_names(sources: Iterable[Path]) -> dict[Path, str]:
    """Each file's stem, after the folders that tell it from its namesakes."""
    namesakes: dict[str, list[Path]] = {}
    for source in sorted(sources):
        namesakes.setdefault(folded(source.stem), []).append(source)
    names: dict[Path, str] = {}
    taken: set[str] = set()
    for alike in namesakes.values():
        depth = shared_depth(*map(absolute, alike))
        for source in alike:
            names[source] = _untaken(_safe("-".join([*absolute(source).parent.parts[depth:], source.stem])), taken)
    return names


def _safe(name: str) -> str:
    """As one name of a file or folder, on any system."""
    return _UNSAFE.sub("_", name.encode(errors="replace")[-_LONGEST_NAME:].decode(errors="ignore")) or "_"


def _untaken(name: str, taken: set[str]) -> str:
    name = next(each for n in count(1) if folded(each := f"{n}-{name}" if n > 1 else name) not in taken)
    taken.add(folded(name))
    return name
