"""From a finder's boxes to poses. Validation and prediction both go through here."""

from collections.abc import Callable, Mapping

import numpy as np

from livestock_vision.data.crops import Cropping, cut, placement, with_margin
from livestock_vision.media.resize import Canvas
from livestock_vision.structures import Array, Boxes, Poses
from livestock_vision.structures.poses import bounds

_LEAST_SCORE, _SURE_SCORE = 0.1, 0.3
_RIVALS, _RIVAL_SHARE = 2, 0.6
"""Past `most`, a few more boxes are tried if they score nearly as well, since their points may be clearer."""
_SAME_CROP = 0.7
_CLEAR_POINT = 0.2
_SAME_ANIMAL = 0.15
"""The median distance between two poses' points, as a share of the animal's length."""


def estimate(
    picture: Array,
    found: Mapping[str, Array],
    finder: Canvas,
    points_in: Callable[[Array], Array],
    canvas: Canvas,
    cropping: Cropping,
    points: int,
) -> Poses:
    """The poses in a rendered frame, best first. `found` is the finder's outputs, and `points_in` reads one crop."""
    size = picture.shape[1], picture.shape[0]
    # The boxes are not clipped to the frame, as those that the crops were trained on were not.
    boxes = Boxes.of(found["boxes"] / np.tile(finder.zoom(size), 2), found["classes"], found["scores"])
    boxes = boxes[(boxes.scores >= _LEAST_SCORE) & (boxes.centres < size).all(axis=1)][: cropping.most + _RIVALS]
    # A finder that has barely learnt sees faint animals everywhere, and each would cost a crop.
    boxes = boxes[(boxes.scores >= _SURE_SCORE) | (np.arange(len(boxes)) < cropping.usual + _RIVALS)]
    if len(boxes) > cropping.most:
        boxes = boxes.above(_RIVAL_SHARE * boxes.scores[cropping.most - 1])

    def read(box: Array) -> Array:
        zoom, centre = placement(box, canvas)
        result = points_in(cut(picture, zoom * np.eye(2), centre, canvas))
        return (result - (canvas.width / 2, canvas.height / 2, 0)) / (zoom, zoom, 1) + (*centre, 0)

    def refined(box: Array) -> Array:
        """Where the points show the box to be off, they are read again from their own box, if that is clearer."""
        first = read(box)
        if (clear := first[:, 2] >= _CLEAR_POINT).sum() < max(2, points / 2):
            return first
        own = with_margin(bounds(first[clear, :2]), cropping.margin)
        if Boxes.of(own).iou(Boxes.of(box)).item() >= _SAME_CROP:
            return first
        return max(first, read(own), key=lambda result: result[:, 2].mean())

    results = np.reshape([refined(box) for box in boxes.xyxy], (-1, points, 3)).clip(0, (*size, 1))
    poses = Poses.of(results, boxes.classes, np.sqrt(boxes.scores * results[..., 2].mean(axis=1)))
    kept: list[int] = []
    for row in np.argsort(-poses.scores, kind="stable").tolist():
        apart = np.median(np.linalg.norm(poses.xy[kept] - poses.xy[row], axis=2), axis=1)
        if (apart > _SAME_ANIMAL * poses.lengths[kept]).all():
            kept.append(row)
    poses = poses[np.array(kept[: cropping.most], int)]
    return Poses.of(poses.points, poses.classes, poses.scores)
