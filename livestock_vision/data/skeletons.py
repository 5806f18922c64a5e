"""One skeleton for a dataset: from its label files, from a skeleton file, or from a saved model."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from livestock_vision.data.dataset import Dataset
from livestock_vision.data.folder import DatasetFolder
from livestock_vision.errors import InputError, listed, suggest
from livestock_vision.files import spelling_key
from livestock_vision.formats.annotations import Annotation
from livestock_vision.formats.deepposekit import NAME_BYTES
from livestock_vision.structures import Array, Poses, Skeleton

SKELETON_FILE = "skeleton.csv"


def poses_in(dataset: Dataset) -> list[Poses]:
    labels: list[Any] = [item.labels for item in dataset.items]
    return labels


def skeleton_of(dataset: Dataset) -> Skeleton:
    assert dataset.classes.skeleton
    return dataset.classes.skeleton


def all_points(dataset: Dataset) -> Array:
    """Animals x K x 2."""
    return np.concatenate([poses.xy for poses in poses_in(dataset)])


@lru_cache(maxsize=64)
def point_sources(wanted: Skeleton, labelled: Skeleton) -> tuple[int, ...]:
    """Where each point of `wanted` is in `labelled`, or -1. Points are matched by name, or failing names by order."""
    cut = tuple(name.encode()[:NAME_BYTES].decode(errors="ignore") for name in wanted.names)
    if len(wanted) == len(labelled) and (wanted.unnamed or labelled.unnamed or cut == labelled.names):
        return tuple(range(len(wanted)))
    position = {} if labelled.unnamed else {spelling_key(name): point for point, name in enumerate(labelled.names)}
    return tuple(position.get(spelling_key(name), -1) for name in wanted.names)


def common_skeleton(annotations: Iterable[Annotation], folder: DatasetFolder) -> Skeleton:
    """The fullest of the label files' skeletons. The others may lack points, as when a project gained some."""
    files = {box.skeleton: each.file for each in annotations for box in each.boxes if box.skeleton}
    if not files:
        if not folder.faults:
            folder.faults.add(folder.root, "its label files hold no animal with keypoints")
    else:
        fullest = max(files, key=lambda own: (len(own), not own.unnamed, bool(own.pairs), len(own.edges)))
        for skeleton, file in files.items():
            if odd := [skeleton.names[at] for at, source in enumerate(point_sources(skeleton, fullest)) if source < 0]:
                other = "another class" if file == files[fullest] else files[fullest]
                folder.faults.add(file, f"has the points {listed(odd)}, which {other} lacks; a run has one skeleton")
    if not files or any(-1 in point_sources(skeleton, fullest) for skeleton in files):
        folder.faults.raise_if_any(f"The dataset {folder.root}")
    return fullest


def with_skeleton(dataset: Dataset, skeleton: Skeleton, owner: str, partly: bool = False) -> Dataset:
    """The dataset with that skeleton's points, in its order. With `partly`, the labels may lack some of them."""
    own = skeleton_of(dataset)
    sources = point_sources(skeleton, own)
    if absent := [name for name, source in zip(skeleton.names, sources, strict=True) if source < 0]:
        if own.unnamed or skeleton.unnamed:
            raise InputError(f"{owner} has {len(skeleton)} points, but the labels in {dataset.root} have {len(own)}.")
        if not partly or len(absent) == len(skeleton):
            hint = suggest(absent[0], own.names)
            raise InputError(f"{owner} has the point {absent[0]}, which the labels in {dataset.root} lack. {hint}")
    unused = [name for point, name in enumerate(own.names) if point not in sources]
    notes = [f"The labels lack {listed(absent)}."] if absent else []
    notes += [f"Points are matched to {owner} by their order."] if own.unnamed != skeleton.unnamed else []
    notes += [f"Left out {listed(unused)}, which {owner} lacks."] if unused else []
    if skeleton.swaps is None and own.pairs and not absent and not unused:
        skeleton = skeleton.with_pairs([sources.index(point) for point in pair] for pair in own.pairs)
    labels = (poses.with_points(sources) for poses in poses_in(dataset))
    items = [replace(item, labels=poses) for item, poses in zip(dataset.items, labels, strict=True)]
    return replace(dataset.with_items(items, *notes), classes=replace(dataset.classes, skeleton=skeleton))


def nearest_edges(train: Dataset) -> tuple[tuple[int, int], ...]:
    """For labels that have no edges: the shortest tree through the points, by their mean distances."""
    xy = all_points(train)[:: len(train) // 500 + 1]
    apart = np.ma.masked_invalid(np.linalg.norm(xy[:, :, None] - xy[:, None], axis=3)).mean(axis=0).filled(0)
    return tuple((start, end) for start, end in np.argwhere(minimum_spanning_tree(apart).toarray()).tolist())
