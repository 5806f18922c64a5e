"""A report's pictures of predictions beside their labels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from livestock_vision.data.dataset import Dataset
from livestock_vision.media.scale import Scale
from livestock_vision.report.overlay import draw
from livestock_vision.report.page import Picture, Section
from livestock_vision.structures import Array, Frame, Labels, Prediction

Focus = Callable[[Frame, Any, Any], tuple[Frame, Labels, Labels]]
"""From a frame, its predictions and its labels, to the same for the part that is worth showing."""
_EXAMPLES = 6
_PICTURE_SIDE = 480


def example_sections(
    dataset: Dataset,
    found: Sequence[Labels],
    badness: Array,
    captions: Sequence[str],
    scale: Scale | None,
    focus: Focus | None = None,
) -> list[Section]:
    """The worst images, and a spread of those in the middle of the ranking."""

    def picture(index: int) -> Picture:
        item = dataset.items[index]
        whole = dataset.frame(item), found[index], item.labels
        frame, predicted, truth = focus(*whole) if focus else whole
        prediction = Prediction(frame, predicted, dataset.classes)
        return Picture.of(draw(prediction, scale, truth, _PICTURE_SIDE), f"{item.file}: {captions[index]}")

    ranking = np.argsort(-badness, kind="stable")
    worst = [index for index in ranking[:_EXAMPLES] if badness[index]]
    shown = [index for index in ranking if len(found[index].classes) or badness[index]] or list(ranking)
    typical = dict.fromkeys(shown[int(share * len(shown))] for share in np.linspace(0.3, 0.7, _EXAMPLES))
    key, noun = "Labels are white; predictions are in colour.", found[0].noun
    return [
        Section(
            "The worst predictions",
            f"{key} Check the labels too: a false {noun} is often one that no one labelled."
            if worst
            else f"No image has a missed or a false {noun}.",
            pictures=list(map(picture, worst)),
        ),
        Section("Typical predictions", key, pictures=list(map(picture, typical))),
    ]
