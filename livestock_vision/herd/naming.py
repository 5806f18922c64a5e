"""Which animal each box shows. Whatever leaves a doubt leaves it unknown."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from livestock_vision.files import folded
from livestock_vision.herd.context import distinct
from livestock_vision.herd.zones import Outline, share_inside
from livestock_vision.structures import Array, Boxes

Names = list[str | None]
_MOSTLY = 0.6
_TANGLED = 0.3
"""Boxes that overlap this much may have exchanged their tracks."""


def in_stalls(stalls: Mapping[str, Outline], xyxy: Array) -> Names:
    """A stall names the box that lies mostly in it, if that is its only box and the box's only stall."""
    inside = np.array([share_inside(outline, xyxy) >= _MOSTLY for outline in stalls.values()])
    alone, names = inside.sum(axis=1) == 1, list(stalls)
    return [names[own.argmax()] if own.sum() == 1 and alone[own.argmax()] else None for own in inside.T]


def only_one(name: str | None, candidates: Array) -> Names:
    """A name that is given to a whole frame goes to a box only if no other could be meant."""
    return [name if candidate and candidates.sum() == 1 else None for candidate in candidates]


def agreed(*answers: Sequence[str | None]) -> Names:
    """One name for each box from several ways of telling. None where they differ, or two boxes have the same."""
    claims = [distinct(*own) for own in zip(*answers, strict=True)]
    boxes = Counter(folded(name) for own in claims for name in own)
    return [own[0] if len(own) == 1 and boxes[folded(own[0])] == 1 else None for own in claims]


class TrackNames:
    """Carries a name along a track, from the second time in a row that it is given."""

    def __init__(self) -> None:
        self._heard: dict[int, tuple[str, int]] = {}

    def update(self, boxes: Boxes, tracks: Array, answers: Names) -> Names:
        """A track forgets its name when it misses a frame, or lies across another."""
        tangled = (boxes.iou(boxes) > _TANGLED).sum(axis=1) > 1
        heard = {}
        for track, answer, crossed in zip(tracks.tolist(), answers, tangled, strict=True):
            name, times = self._heard.get(track, ("", 0))
            if answer:
                name, times = answer, 1 + times * (folded(answer) == folded(name))
            if times and track and not crossed:
                heard[track] = name, times
        self._heard = heard
        # A name that is heard on another track too is in doubt on both.
        names = agreed([heard[track][0] if track in heard else None for track in tracks.tolist()])
        return [
            name if name and heard[track][1] > 1 else None for track, name in zip(tracks.tolist(), names, strict=True)
        ]
