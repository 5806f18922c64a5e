"""DeepPoseKit: one HDF5 file of pictures, each of one animal, with its points."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import h5py
import numpy as np

from livestock_vision.errors import Faults, FileError, count
from livestock_vision.files import parsing
from livestock_vision.formats.annotations import PIXEL_CENTRE, Annotation, StatedBox, check_frame_count
from livestock_vision.formats.skeletons import check_point_count, stated_skeleton
from livestock_vision.media.images import check_pixels
from livestock_vision.structures import Skeleton

SUFFIXES = (".h5", ".hdf5")
NAME_BYTES = 10
"""It cuts names to this length."""
_PARTS = ("images", "annotations", "annotated", "skeleton")


def read_deepposekit(files: Sequence[Path], image_stems: set[str], faults: Faults) -> Iterator[Annotation]:
    """Other HDF5 files are passed over."""
    for path in files:
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("CollectedData"):
            with faults.collecting(), parsing(path, "DeepPoseKit", LookupError, TypeError), h5py.File(path) as file:
                if all(part in file for part in _PARTS):
                    yield from _annotations(path, file)


def _annotations(path: Path, file: h5py.File) -> Iterator[Annotation]:
    """The file holds a guess for every point, so only frames in which all are marked as done are labels."""
    images, annotations, annotated, links = (file[part] for part in _PARTS)
    frames, points = check_frame_count(path, len(images)), check_point_count(path, len(links))
    shapes = (annotations.shape, annotated.shape, links.shape, images.shape[3:], images.dtype)
    if shapes not in [((frames, points, 2), (frames, points), (points, 2), (n,), np.uint8) for n in (1, 3)]:
        raise FileError(path, "its images, points and skeleton do not fit one another")
    check_pixels(path, *images.shape[2:0:-1])
    done = np.flatnonzero(annotated[:].all(axis=1)).tolist()
    if not done:
        raise FileError(path, f"none of its {frames} frames has every point marked as annotated; label some first")
    names = (
        [name.decode(errors="ignore") for name in file["skeleton_names"][:points]] if "skeleton_names" in file else []
    )
    parents, swaps = ([(other, point) for point, other in enumerate(column) if other >= 0] for column in links[:].T)
    # It never checks its pairs, and a fault in them cannot be mended here, so they are then taken as unknown.
    swaps = swaps if all((point, other) in swaps for other, point in swaps) else []
    skeleton = stated_skeleton(
        path, names if len(set(names)) == points else Skeleton.numbered(points).names, parents, swaps
    )
    unfinished = f"Left out {count(frames - len(done), 'frame')} of {path.name} whose points are not all annotated."
    for frame in done:
        box = StatedBox.of_points(annotations[frame] + PIXEL_CENTRE, skeleton, f"frame {frame}")
        # Its annotator stores a hidden point at a negative place, and its pictures in OpenCV's order of colours.
        box.points[(annotations[frame] < 0).any(axis=1)] = np.nan
        pixels = images[frame][..., ::-1].squeeze()
        notes = (unfinished,) if len(done) < frames else ()
        yield Annotation(path, PurePosixPath(path.as_posix(), "images"), [box], frame=frame, pixels=pixels, notes=notes)
