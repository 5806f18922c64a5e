"""A report's sections about poses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from livestock_vision.data.dataset import Dataset
from livestock_vision.media.scale import Scale
from livestock_vision.report.examples import example_sections
from livestock_vision.report.page import Section, Table, heading
from livestock_vision.report.plots import bars, lines
from livestock_vision.structures import Array, Frame, Poses
from livestock_vision.structures.poses import bounds

Scores = Mapping[str, Mapping[str, float | None]]
_MOST_BARS = 20
_ROOM, _CLOSEST = 1.4, 0.2


def points_section(per_point: Scores, sigma: float) -> Section:
    errors = {name: row["pixel_error"] for name, row in per_point.items() if row["pixel_error"] is not None}
    worst = dict(sorted(errors.items(), key=lambda entry: -entry[1])[:_MOST_BARS])
    return Section(
        "Each point's error",
        "PCK is the share of labelled points found within 5% of the animal's length, the longer side of the box around "
        "its labelled points. Each point of a missed animal counts as wrong, and as off by that length. "
        f"OKS AP takes a sigma of {sigma} for every point.",
        tables=[Table.of("point", per_point)],
        pictures=[bars(worst, "The mean error, worst first.", xlabel="pixels")],
    )


def thresholds_section(by_matching: Mapping[str, Scores]) -> Section:
    merged: dict[str, dict[str, float | None]] = {}
    pictures = []
    for matching, table in by_matching.items():
        for threshold, row in table.items():
            merged.setdefault(threshold, {}).update({f"{matching} {name}": value for name, value in row.items()})
        curves = {
            heading(name): (list(map(float, table)), np.array([row[name] for row in table.values()], float))
            for name in next(iter(table.values()))
        }
        pictures.append(lines(curves, f"{matching.capitalize()} matching.", xlabel="threshold", ylim=(0, 1.02)))
    return Section(
        "Precision and recall of points",
        "A point whose confidence reaches the threshold is a detection. Under Euclidean matching it is right within "
        "the PCK radius of its label. Under vector matching its offset from its detected parent must be that near the "
        "labelled offset.",
        tables=[Table.of("threshold", merged)],
        pictures=pictures,
    )


def pose_examples(dataset: Dataset, found: Sequence[Poses], by_frame: Array, scale: Scale | None) -> list[Section]:
    """`by_frame` has each frame's mean error, missed animals and false animals."""
    captions = [f"{error:.1f} px, {missed:.0f} missed, {false:.0f} false" for error, missed, false in by_frame]
    badness = by_frame[:, 0] + by_frame[:, 0].mean() * by_frame[:, 2]
    return example_sections(dataset, found, badness, captions, scale, around_animals)


def around_animals(frame: Frame, found: Poses, truth: Poses) -> tuple[Frame, Poses, Poses]:
    """The part of the frame that holds every animal, since a small one is lost under its own points."""
    corners, size = np.concatenate([found.xyxy, truth.xyxy]).reshape(-1, 2), np.array(frame.size)
    if not len(corners):
        return frame, found, truth
    box = bounds(corners)
    sides = np.ceil(size * np.clip(_ROOM * ((box[2:] - box[:2]) / size).max(), _CLOSEST, 1))
    left, top = start = np.clip((box[:2] + box[2:] - sides) / 2, 0, size - sides).astype(int)
    pixels = frame.pixels[top : top + int(sides[1]), left : left + int(sides[0])]
    found, truth = (replace(poses, points=poses.points - (*start, 0)) for poses in (found, truth))
    return replace(frame, pixels=pixels), found, truth
