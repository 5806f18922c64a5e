"""Which frames have been labelled already, in any format and for any task."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from livestock_vision.data.folder import DatasetFolder
from livestock_vision.data.layout import ImageIndex, subjects
from livestock_vision.data.pairing import Reader, pair_labels
from livestock_vision.errors import Faults
from livestock_vision.files import absolute, common_folder, walk
from livestock_vision.formats import deeplabcut, deepposekit, sleap
from livestock_vision.formats.annotations import Annotation
from livestock_vision.formats.coco import read_coco
from livestock_vision.formats.voc import read_voc
from livestock_vision.formats.yolo import read_yolo
from livestock_vision.media.frames import ImageInfo, is_still
from livestock_vision.media.images import is_image

_PACKED: dict[str, Reader] = {"SLEAP": sleap.read_sleap, "DeepPoseKit": deepposekit.read_deepposekit}
_PACKS = (*sleap.SUFFIXES, *deepposekit.SUFFIXES)


def images_in(root: Path, sources: Sequence[Path], radiometric: bool) -> list[ImageInfo]:
    """A dataset's frames, less any `sources` among them that its label files have not got to."""
    folder = DatasetFolder(root, radiometric, packs=_PACKS)
    if any(file.suffix.lower() in _PACKS for file in folder.other_files):
        pair_labels(folder, _PACKED, "auto", "", "")
    offered = {absolute(source) if source.is_file() else source.resolve() for source in sources}
    stills = [path for path in folder.images if not offered.isdisjoint((path, *path.parents))]
    done = with_labels(list(folder.images), [folder.root]) if stills else set()
    # With no label files at all, the folders are the labels.
    waiting = set(stills) - done if done else set()
    return [image for path, image in folder.images.items() if path not in waiting]


def with_labels(stills: Sequence[Path], folders: Iterable[Path]) -> set[Path]:
    """The `stills` that a label file names, whether it lies near them or anywhere in `folders`."""
    if not stills:
        return set()
    faults, files = Faults(), {absolute(still) for still in stills}
    for top in {_top_of(parent) for parent in {file.parent for file in files}}:
        files.update(_near(top))
    for folder in folders:
        with faults.collecting():
            files.update(file for _, inside in walk(folder.resolve()) for file in inside)
    listed = sorted(files)
    index = ImageIndex(common_folder(listed), filter(is_still, listed))
    others, named = [file for file in listed if not is_image(file)], set()
    # Faults in the labels are for `fit` to name.
    for read in (read_voc, read_coco, read_yolo, deeplabcut.read_deeplabcut):
        for annotation in filter(_is_begun, read(others, index.stems, faults)):
            with faults.collecting():
                named.add(index.find(annotation.file, annotation.image, annotation.split))
    return {still for still in stills if absolute(still) in named}


def _top_of(folder: Path) -> Path:
    """`barn` for `barn/train/images`."""
    return next((above for above in (folder, *folder.parents) if subjects([above.name])), folder)


def _near(folder: Path) -> Iterator[Path]:
    """A folder's files, and those in its folders that are named for a split or a kind of file."""
    try:
        children = [child for child in folder.iterdir() if not child.name.startswith(".")]
    except OSError:
        return
    for child in children:
        if not child.is_dir():
            yield child
        elif not subjects([child.name]) and not child.is_symlink():
            yield from _near(child)


def _is_begun(annotation: Annotation) -> bool:
    """DeepLabCut keeps a blank row for a frame that nobody has got to."""
    return not annotation.boxes or any(not box.skeleton or not np.isnan(box.points).all() for box in annotation.boxes)
