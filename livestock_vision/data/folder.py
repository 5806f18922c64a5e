"""A dataset folder before its labels are read: its files, its checked images, its metadata and splits."""

import os
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from livestock_vision.data.clips import ClipSampler, SampledFrame
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.layout import ImageIndex, place_of
from livestock_vision.data.metadata import read_metadata
from livestock_vision.data.supplied_splits import SuppliedSplits, one_split
from livestock_vision.data.unpacking import Unpacker
from livestock_vision.errors import Faults, InputError, count
from livestock_vision.files import absolute, walk
from livestock_vision.formats.annotations import Annotation, split_in_name, split_named
from livestock_vision.media.frames import ImageInfo, inspect_image, is_recording, is_still
from livestock_vision.media.images import is_image
from livestock_vision.media.thermal.alignment import CANNOT_ALIGN
from livestock_vision.structures import Classes, Labels

_JOBS = 500


def _with_tables(file: Path) -> dict[Path, list[Path]]:
    """A listing of one label file, and of the tables beside it that say more about it."""
    tables = [other for other in file.parent.iterdir() if other.name.casefold() in ("metadata.csv", "skeleton.csv")]
    return {file.parent: [file, *tables]}


def _without(skip: Callable[[Path], bool], root: Path) -> dict[Path, list[Path]]:
    listing: dict[Path, list[Path]] = {}
    for folder, files in walk(root):
        if folder == root or (folder.parent in listing and not skip(folder)):
            listing[folder] = [file for file in files if not skip(file)]
    return listing


class FaultyDatasetError(InputError):
    """It carries what could be read, for an audit."""

    def __init__(self, folder: "DatasetFolder", dataset: Dataset) -> None:
        super().__init__(folder.faults.summary(f"The dataset {folder.root}"))
        self.folder, self.dataset = folder, dataset

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        """Only the message goes to another process."""
        return InputError, (str(self),)


class DatasetFolder:
    """Reads, and never writes. Faults gather in `faults` until `dataset` raises them together."""

    def __init__(
        self,
        root: Path,
        radiometric: bool,
        clip_frames: int | str | None = None,
        packs: Collection[str] = (),
        skip: Callable[[Path], bool] = lambda _: False,
    ) -> None:
        """With `clip_frames`, videos and thermal recordings are sampled, and count as images.

        `packs` are the suffixes of label files that bring their own frames. `root` may be one of those.
        `skip` tells the folders and files that a labelling tool keeps its own results in.
        """
        alone = root.is_file() and root.suffix.lower() in packs
        if not (root.is_dir() or alone):
            what = "is a file; give the folder that holds it" if root.exists() else "does not exist"
            raise InputError(f"The dataset {root} {what}.")
        listing = _with_tables(absolute(root)) if alone else _without(skip, root.resolve())
        self.root = root = next(iter(listing))
        self.faults = Faults()
        self.notes: list[str] = []
        self.formats: list[str] = []
        files = [file for inside in listing.values() for file in inside]
        # Temperatures exported beside a picture of the same name are that image again.
        pictured = {file.with_suffix("") for file in files if is_image(file)}
        images = [f for f in files if is_image(f) or (f.with_suffix("") not in pictured and is_still(f))]
        clips = list(filter(is_recording, files)) if clip_frames else []
        packed = [file for file in files if file.suffix.lower() in packs]
        if not (images := images + clips) and not packed:
            raise InputError(f"The dataset {root} holds no images (JPEG, PNG, TIFF, BMP, WebP or thermal files).")
        self.folders = list(listing)
        self._sampler = ClipSampler(clip_frames, len(clips)) if clip_frames and clips else None
        self._frames: dict[Path, list[SampledFrame]] = {}
        self.other_files = [file for file in files if not is_image(file)]
        self.images, self.unreadable = self._inspect(images, radiometric)
        self.index = ImageIndex(root, [*self.images, *self.unreadable, *packed])
        self._check_for_empty(listing, images + packed)
        self._unpacker = Unpacker()
        # One file named open_field_test.slp is not a test split.
        self._packs_are_splits = len(set(map(split_in_name, packed)) - {None}) > 1
        if any(fault.cause == CANNOT_ALIGN for fault in self.faults):
            self.faults.add(root, "remove the files that cannot be aligned, or set data.radiometric=false")

    def unpack(self, annotation: Annotation) -> Path:
        """Add an annotation's own frame to `images`."""
        path = self._unpacker.take(annotation)
        self.images[path] = self._unpacker.frames[path].image
        annotation.split = split_in_name(annotation.file) if self._packs_are_splits else None
        return path

    def dataset(
        self, labels: Mapping[Path, Labels], classes: Classes, splits_in_labels: Mapping[Path, Collection[str]]
    ) -> Dataset:
        """The table of the images that have `labels`."""
        supplied = SuppliedSplits(self.index, self.other_files, self.faults)
        self.notes += supplied.notes
        metadata = self.metadata
        items, listed_twice = [], 0
        for path, image in self.images.items():
            if path in labels:
                unpacked = self._unpacker.frames.get(path)
                source, stored = (unpacked.label_file, unpacked.stored) if unpacked else (path, None)
                row = metadata.get(source, {})
                splits = [row["split"]] if row.get("split") else supplied.of(source, splits_in_labels.get(path, ()))
                listed_twice += len(splits) > 1
                file = path.relative_to(self.root).as_posix()
                item = Item(file, image, labels[path], row, one_split(splits), stored=stored)
                items += [replace(item, image=f.image, sampled=f) for f in self._frames.get(path, ())] or [item]
        if listed_twice:
            self.notes.append(
                f"{count(listed_twice, 'image')} listed under two splits: each is used in one, "
                "train before test before val."
            )
        dataset = Dataset(self.root, items, classes, tuple(self.notes), tuple(self.formats))
        if self.faults:
            raise FaultyDatasetError(self, dataset)
        return dataset

    def _check_for_empty(self, folders: Collection[Path], images: list[Path]) -> None:
        """A folder of images, or a split, that holds no image usually means a copy that went wrong."""
        parents = {image.parent for image in images}
        filled = {above for parent in parents for above in (parent, *parent.parents)}
        splits = {self.index.split_of(parent) for parent in parents}
        named: list[Path] = []
        for folder in folders:
            if folder in filled or any(above in named for above in folder.parents):
                continue
            split = split_named(folder.name)
            lost_split = split is not None and split not in splits and splits != {None}
            if lost_split or folder.name.casefold() in ("images", "jpegimages"):
                named.append(folder)
                self.faults.add(folder, "holds no images; fill the folder or remove it")

    def _inspect(self, paths: list[Path], radiometric: bool) -> tuple[dict[Path, ImageInfo], list[Path]]:
        def inspect(path: Path) -> ImageInfo | None:
            with self.faults.collecting():
                if not (self._sampler and is_recording(path)):
                    return inspect_image(path, radiometric)
                self._frames[path] = self._sampler.sample(path)
                return self._frames[path][0].image
            return None

        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            # A job for each file would take more memory than its result.
            size = len(paths) // _JOBS + 1
            jobs = pool.map(lambda start: list(map(inspect, paths[start : start + size])), range(0, len(paths), size))
            found = dict(zip(paths, chain.from_iterable(jobs), strict=True))
        if self._sampler and self._frames:
            taken = count(sum(map(len, self._frames.values())), "frame")
            self.notes += [f"Took {taken} from {count(len(self._frames), 'clip')}.", *sorted(self._sampler.notes)]
        self.faults.sort(key=lambda fault: fault.place)
        # A set that comes in several label formats may repeat its images in each format's folder.
        once: dict[object, tuple[Path, ImageInfo]] = {}
        for path, image in found.items():
            if image:
                once.setdefault((place_of(path.parent, self.root), path.name, image.digest), (path, image))
        return dict(once.values()), [path for path, image in found.items() if not image]

    @cached_property
    def metadata(self) -> dict[Path, dict[str, str]]:
        for path in self.other_files:
            if path.name.casefold() == "metadata.csv" and path.parent == self.root:
                with self.faults.collecting():
                    rows, absent = read_metadata(path, self.index, self.faults)
                    if absent:
                        self.notes.append(
                            f"{path.name} names {count(len(absent), 'file')} not in the dataset, such as {absent[0]}."
                        )
                    return rows
        return {}
