"""SLEAP: a .slp file of labels, on frames that lie in it, in videos or in image files."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from livestock_vision.errors import Faults, FileError, count
from livestock_vision.files import folded, parsing, shared_depth
from livestock_vision.formats.annotations import PIXEL_CENTRE, Annotation, StatedBox, check_frame_count, stated_path
from livestock_vision.formats.skeletons import stated_skeleton
from livestock_vision.media.images import check_pixels, is_image
from livestock_vision.media.video import is_video, read_video
from livestock_vision.structures import Array

SUFFIXES = (".slp",)
_INSTALL = 'reading it needs sleap-io; in the folder of livestock_vision, run: pip install ".[sleap]"'


def is_result(path: Path) -> bool:
    """What training leaves beside a model: predictions, and the labels as they then were."""
    return path.name.startswith(("labels_gt.", "labels_pr.", "labels_train_gt", "labels_val_gt"))


def read_sleap(files: Sequence[Path], image_stems: set[str], faults: Faults) -> Iterator[Annotation]:
    """Only what a person labelled or confirmed is read, and not SLEAP's own predictions."""
    for path in files:
        if path.suffix.lower() in SUFFIXES:
            with faults.collecting(), parsing(path, "SLEAP labels", Exception):
                if not find_spec("sleap_io"):
                    raise FileError(path, _INSTALL)
                yield from _annotations(path, files)


def _annotations(path: Path, files: Sequence[Path]) -> Iterator[Annotation]:
    import sleap_io

    # Opening its videos would follow any address that the file names.
    labels = sleap_io.load_slp(path, open_videos=False)
    skeletons = {
        id(own): stated_skeleton(path, own.node_names, own.edge_inds, own.symmetry_inds) for own in labels.skeletons
    }
    by_video: dict[int, dict[int, list[StatedBox]]] = {}
    for frame in labels:
        if frame.user_instances or frame.is_negative:
            place = f"frame {frame.frame_idx}"
            by_video.setdefault(id(frame.video), {})[int(frame.frame_idx)] = [
                StatedBox.of_points(one.numpy() + PIXEL_CENTRE, skeletons[id(one.skeleton)], place)
                for one in frame.user_instances
            ]
    predicted = len(labels) - check_frame_count(path, sum(map(len, by_video.values())))
    if not by_video and sum(file.suffix.lower() in SUFFIXES for file in files) == 1:
        raise FileError(path, "holds no labels that a person made or confirmed")
    notes = (f"Left out {count(predicted, 'frame')} of {path.name} that no one labelled.",) if predicted else ()
    taken: dict[Path, str] = {}
    for number, video in enumerate(labels.videos):
        if not (frames := by_video.get(id(video))):
            continue
        names = video.filename if isinstance(video.filename, list) else [video.filename]
        if is_image(Path(names[0])):
            yield from (Annotation(path, stated_path(names[at]), boxes, notes=notes) for at, boxes in frames.items())
            continue
        if names == [str(path)]:
            source = video.source_video and video.source_video.filename
            stated = stated_path(source if isinstance(source, str) else f"{path}/video-{number}")
            pictures = _packed(path, video, sorted(frames))
        else:
            file = _locate(path, stated_path(names[0]), files)
            if taken.setdefault(file, names[0]) != names[0]:
                raise FileError(
                    path, f"its videos {taken[file]} and {names[0]} would both be {file}; restore their folders"
                )
            stated, pictures = stated_path(str(file.resolve())), _decoded(file, set(frames))
        for index, pixels in pictures:
            yield Annotation(path, stated, frames[index], frame=index, pixels=pixels, notes=notes)


def _packed(path: Path, video: Any, frames: list[int]) -> Iterator[tuple[int, Array]]:
    video.open()
    try:
        check_pixels(path, *video.shape[2:0:-1])
        yield from ((index, video[index].squeeze()) for index in frames)
    finally:
        video.close()


def _locate(path: Path, stated: PurePosixPath, files: Sequence[Path]) -> Path:
    """The stated file, or else, since projects are moved, the file of that name that lies nearest."""

    def nearness(file: Path) -> tuple[int, int]:
        ends = zip(reversed(file.parts), reversed(stated.parts), strict=False)
        return sum(1 for _ in takewhile(lambda names: folded(names[0]) == folded(names[1]), ends)), shared_depth(
            file, path
        )

    # Windows would connect to the machine that a path such as //host/share names.
    if stated.root != "//" and is_video(exact := path.parent / stated) and exact.is_file():
        return exact
    near = {file for file in (*files, path.parent / stated.name) if folded(file.name) == folded(stated.name)}
    found = sorted((file for file in near if is_video(file) and file.is_file()), key=nearness, reverse=True)
    if not found:
        raise FileError(
            path, f"its video {stated.name} is not beside it; put it there, or export a .pkg.slp from SLEAP"
        )
    if len(found) > 1 and nearness(found[0]) == nearness(found[1]):
        raise FileError(path, f"its video {stated} could be {found[0]} or {found[1]}; rename or move one")
    return found[0]


def _decoded(video: Path, wanted: set[int]) -> Iterator[tuple[int, Array]]:
    for frame in read_video(video):
        if frame.index in wanted:
            yield frame.index, frame.pixels
            wanted.remove(frame.index)
            if not wanted:
                return
    raise FileError(video, f"ends before frame {min(wanted)}, which is labelled")
