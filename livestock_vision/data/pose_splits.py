"""Splits for poses, and the skeleton that training then uses."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from livestock_vision.data.columns import default_column
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.skeletons import all_points, nearest_edges, poses_in, skeleton_of
from livestock_vision.data.splits import Splitter
from livestock_vision.errors import InputError, listed
from livestock_vision.formats.deeplabcut import FRAMES_FOLDER

_FEWEST_VIDEOS = 5


class PoseSplitter(Splitter):
    """DeepLabCut and SLEAP record which video each frame is from, which serves where metadata.csv says nothing."""

    def group(self, dataset: Dataset) -> tuple[Dataset, str | None]:
        videos = [_video(item, dataset.root) for item in dataset.items]
        if self.settings.group_by or default_column(dataset.items) or len(set(videos)) < _FEWEST_VIDEOS or "" in videos:
            return super().group(dataset)
        return dataset.with_items(replace(i, group=v) for i, v in zip(dataset.items, videos, strict=True)), "clip"

    def gaps(self, dataset: Dataset) -> list[str]:
        for split in ("train", "val"):
            if not any(poses.lengths[poses.labelled.any(axis=1)].any() for poses in poses_in(dataset.subset(split))):
                raise InputError(f"No animal in the {split} split of {dataset.root} has two points labelled.")
        absent = np.isfinite(all_points(dataset.subset("train"))).sum(axis=(0, 2)) == 0
        names = [name for name, lacking in zip(skeleton_of(dataset).names, absent, strict=True) if lacking]
        notes = [f"Train has no label for {listed(names)}, so the model's answers there mean nothing."] if names else []
        return [*super().gaps(dataset), *notes]


def _video(item: Item, root: Path) -> str:
    folder = PurePosixPath(item.file).parent
    return str(folder) if item.stored or (root / folder).parent.name == FRAMES_FOLDER else ""


def with_edges(dataset: Dataset) -> Dataset:
    if (skeleton := skeleton_of(dataset)).edges:
        return dataset
    classes = replace(dataset.classes, skeleton=replace(skeleton, edges=nearest_edges(dataset.subset("train"))))
    note = "The labels have no edges, so each point is joined to those nearest to it."
    return replace(dataset.with_items(dataset.items, note), classes=classes)
