"""A model's labels in the folders that labelling tools open. None names a split, which would leave other data out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from livestock_vision.errors import InputError, listed, suggest
from livestock_vision.files import write_text
from livestock_vision.formats.coco_writer import write_coco
from livestock_vision.formats.deeplabcut import FRAMES_FOLDER, write_project
from livestock_vision.formats.tables import table_writer
from livestock_vision.formats.voc import write_voc
from livestock_vision.formats.yolo import write_data_yaml, write_yolo
from livestock_vision.structures import Boxes, Category, Classes, Identity, Poses, Skeleton

MODEL_LABELLED = "model-labelled"
UNLABELLED = "unlabelled"
_MADE_BY = f"{MODEL_LABELLED} by livestock_vision, for correction"
_SUBSET = "default"
"""CVAT's name for frames that are in no split."""


class Draft(NamedTuple):
    size: tuple[int, int]
    labels: Any
    """None where the model found nothing."""


Drafts = Mapping[Path, Draft]


def _labelled(drafts: Drafts) -> list[tuple[Path, tuple[int, int], Any]]:
    return [(image, *draft) for image, draft in drafts.items() if draft.labels is not None]


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _coco(folder: Path, drafts: Drafts, classes: Classes) -> None:
    # CVAT takes a category id of 0 for no label.
    ids = classes.ids if min(classes.ids) > 0 else tuple(range(1, len(classes) + 1))
    path = _made(folder / "annotations") / f"{'person_keypoints' if classes.skeleton else 'instances'}_{_SUBSET}.json"
    images = [(image.name, size, labels) for image, size, labels in _labelled(drafts)]
    write_coco(path, images, Classes(classes.names, ids, skeleton=classes.skeleton), _MADE_BY)


def _yolo(folder: Path, drafts: Drafts, classes: Classes) -> None:
    for image, size, labels in _labelled(drafts):
        write_yolo(_made(folder / "labels" / _SUBSET) / f"{image.stem}.txt", size, labels)
    write_data_yaml(folder / "data.yaml", {_SUBSET: f"images/{_SUBSET}"}, classes, _MADE_BY)


def _voc(folder: Path, drafts: Drafts, classes: Classes) -> None:
    for image, size, labels in _labelled(drafts):
        write_voc(_made(folder / "Annotations") / f"{image.stem}.xml", image.name, size, labels, classes, _MADE_BY)
    names = "".join(f"{image.stem}\n" for image, *_ in _labelled(drafts))
    write_text(_made(folder / "ImageSets" / "Main") / f"{_SUBSET}.txt", names)


def _deeplabcut(folder: Path, drafts: Drafts, classes: Classes) -> None:
    assert classes.skeleton
    most = max(len(labels) for *_, labels in _labelled(drafts))
    write_project(folder, {image: draft.labels for image, draft in drafts.items()}, classes.skeleton, most)


def write_skeleton(path: Path, skeleton: Skeleton) -> None:
    """skeleton.csv, which keeps the names and the left and right pairs that some formats lack."""
    names = skeleton.names
    columns = {"name": names, "parent": [names[parent] if parent >= 0 else "" for parent in skeleton.parents]}
    if skeleton.swaps is not None:
        columns["swap"] = [names[other] if other != point else "" for point, other in enumerate(skeleton.swaps)]
    with table_writer(path, list(columns)) as write:
        write(zip(*columns.values(), strict=True))


@dataclass(frozen=True)
class Layout:
    kinds: tuple[str, ...]
    """The kinds of label that it can hold."""
    images: str
    """Where a pre-labelled frame goes. It may mention the frame's `video` and its class's `name`."""
    write: Callable[[Path, Drafts, Classes], None] = lambda *_: None
    blank: str = UNLABELLED
    """Where a frame goes if the model found nothing in it, so that it is never read as showing nothing."""


_PER_VIDEO = f"{FRAMES_FOLDER}/{{video}}"
LAYOUTS = {
    "coco": Layout((Boxes.kind, Poses.kind), "images", _coco),
    "yolo": Layout((Boxes.kind, Poses.kind), f"images/{_SUBSET}", _yolo),
    "voc": Layout((Boxes.kind,), "JPEGImages", _voc),
    "deeplabcut": Layout((Poses.kind,), _PER_VIDEO, _deeplabcut, _PER_VIDEO),
    "folders": Layout((Category.kind, Identity.kind), "{name}"),
}


def layout_for(name: str | None, kind: str | None) -> Layout:
    """The layout of that name, or the first that holds this kind of labels. With no kind there are only frames."""
    fitting = [each for each, layout in LAYOUTS.items() if kind is None or kind in layout.kinds]
    name = (name or fitting[0]).lower()
    if name not in LAYOUTS:
        raise InputError(f"There is no format {name!r}. {suggest(name, LAYOUTS)}")
    if name not in fitting:
        raise InputError(
            f"The format {name} cannot hold this run's labels ({kind}); those that can: {listed(fitting)}."
        )
    images = "images" if name == "folders" else LAYOUTS[name].images
    return LAYOUTS[name] if kind else Layout((), images, blank=images)
