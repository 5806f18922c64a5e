"""A report's sections about boxes."""

from collections.abc import Mapping, Sequence

import numpy as np

from livestock_vision.data.dataset import Dataset
from livestock_vision.media.scale import Scale
from livestock_vision.report.examples import example_sections
from livestock_vision.report.page import Section, Table
from livestock_vision.report.plots import dots, lines
from livestock_vision.structures import Array, Boxes

_MOST_DOTS = 5000
_UNIT = (0, 1.02)


def errors_section(curves: Mapping[str, tuple[Array, Array]], confusion: Array, names: Sequence[str]) -> Section:
    used = np.flatnonzero((confusion.sum(axis=0) + confusion.sum(axis=1))[:-1]).tolist()
    rows = [[f"labelled {names[i]}", *confusion[i, [*used, -1]].tolist()] for i in used]
    rows.append(["not labelled", *confusion[-1, used].tolist(), ""])
    caption = "Precision against recall, as the confidence threshold falls."
    return Section(
        "Confusion, precision and recall",
        "A detection is right when it overlaps a labelled box of its class by half or more (IoU 0.5).",
        tables=[Table(["", *(f"found as {names[i]}" for i in used), "missed"], rows)],
        pictures=[lines(curves, caption, xlabel="recall", ylabel="precision", xlim=_UNIT, ylim=_UNIT)],
    )


def placement_section(dataset: Dataset) -> Section:
    """Where the labelled boxes lie and how large they are, by split."""
    places, sizes = {}, {}
    for split in dict.fromkeys(item.split for item in dataset.items):
        items = [item for item in dataset.items if item.split == split]
        shares = [i.labels.xyxy / np.tile(i.image.size, 2) for i in items if isinstance(i.labels, Boxes)]
        boxes = Boxes.of(np.concatenate(shares))
        boxes = boxes[:: len(boxes) // _MOST_DOTS + 1]
        places[split or "all"], sizes[split or "all"] = tuple(boxes.centres.T), tuple(boxes.sizes.T)
    return Section(
        "The labelled boxes",
        "As shares of the image's width and height. A model is least sure where train has few examples.",
        pictures=[
            dots(places, "Where their centres lie.", xlabel="across", ylabel="down", xlim=(0, 1), ylim=(1, 0)),
            dots(sizes, "How large they are.", xlabel="width", ylabel="height", xlim=(0, None), ylim=(0, None)),
        ],
    )


def box_examples(dataset: Dataset, found: Sequence[Boxes], mistakes: Array, scale: Scale | None) -> list[Section]:
    captions = [f"{missed} missed, {false} false" for missed, false in mistakes]
    return example_sections(dataset, found, mistakes.sum(axis=1), captions, scale)
