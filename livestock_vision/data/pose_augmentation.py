"""Training samples for poses: one animal with its points, and a window of its frame for the finder."""

from dataclasses import replace

import albumentations
import numpy as np
from albumentations.augmentations.dropout.transforms import BaseDropout

from livestock_vision.data.box_augmentation import BoxAugmentation
from livestock_vision.data.colour_augmentation import check_extra, colour_transforms, reseed
from livestock_vision.data.crops import cut, placement
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.pose_canvas import framing, usual_length
from livestock_vision.data.skeletons import skeleton_of
from livestock_vision.data.warps import random_linear
from livestock_vision.errors import InputError
from livestock_vision.media.resize import Canvas, as_rgb, as_unit_rgb, resized
from livestock_vision.media.scale import render
from livestock_vision.settings import AugmentSettings
from livestock_vision.structures import Array, Frame, Poses
from livestock_vision.structures.poses import bounds

_SHIFT = 0.3
"""Of `augment.zoom`, as a share of the canvas."""
_SPARE_DETAIL = 1.2


class PoseAugmentation:
    """With no `finder`, the whole frame takes the place of an animal's box."""

    def __init__(
        self, settings: AugmentSettings, canvas: Canvas, train: Dataset, margin: float, finder: BoxAugmentation | None
    ) -> None:
        self.skeleton = skeleton_of(train)
        self.settings = settings if self.skeleton.swaps else settings.model_copy(update={"flip": 0})
        self.canvas = canvas
        self.finder = finder
        self._margin = margin
        self._usual = usual_length(train)
        transforms = colour_transforms(settings)
        for step in transforms:
            if not isinstance(step, albumentations.ImageOnlyTransform | albumentations.PixelDropout | BaseDropout):
                raise InputError(
                    f"augment.extra.{type(step).__name__} would move the picture from under its points. "
                    "Use augment.flip, augment.rotate and augment.zoom."
                )
        self._pipeline = albumentations.Compose(transforms)
        if settings.extra:
            check_extra(self, train, canvas, (canvas.width, canvas.height))

    @property
    def summary(self) -> str | None:
        turned = "Pictures are turned every way, as for a camera that looks down (augment.overhead)."
        return turned if self.settings.overhead else None

    def prepare(self, frame: Frame, item: Item) -> tuple[Array, ...]:
        """The frame in as much detail as its smallest animal needs, and as the finder sees it."""
        picture = render(frame, self.canvas.scale)
        if not self.finder:
            return (self.canvas.resize(picture),)
        assert isinstance(item.labels, Poses)
        zooms = [placement(box, self.canvas)[0] for box in framing(item.labels, self._usual, self._margin).xyxy]
        zoom = min(1, _SPARE_DETAIL * max(zooms, default=self.canvas.width / self._usual))
        width, height = (max(1, round(side * zoom)) for side in frame.size)
        return resized(picture, (width, height)), self.finder.canvas.resize(picture)

    def __call__(self, pictures: tuple[Array, ...], item: Item, rng: np.random.Generator) -> dict[str, Array]:
        assert isinstance(item.labels, Poses)
        size, boxes = np.array(item.image.size), framing(item.labels, self._usual, self._margin)
        linear = random_linear(self.settings, rng, self.settings.overhead is True, any_angle=True)
        if len(posed := np.flatnonzero(item.labels.labelled.any(axis=1))):
            xy = item.labels.xy[animal := rng.choice(posed)]
            outline = boxes.outlines[animal] if boxes.outlines is not None else xy
        else:
            # In an empty frame every point is known to be absent, which is the same as far outside.
            xy = np.full((len(self.skeleton), 2), np.nan if len(boxes) else -100.0 * size.max())
            outline = rng.uniform(0, size) + self._usual * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)]) / 2
        if self.finder:
            turn = linear / np.sqrt(abs(np.linalg.det(linear)))
            zoom, centre = placement(bounds(outline @ turn.T), self.canvas)
            centre = np.linalg.solve(turn, centre)
        else:
            zoom = self.canvas.zoom(item.image.size)[0]
            centre = np.array([self.canvas.width, self.canvas.height]) / 2 / zoom
        linear, sides = linear * zoom, np.array([self.canvas.width, self.canvas.height])
        centre = centre + np.linalg.solve(linear, rng.uniform(-1, 1, 2) * _SHIFT * self.settings.zoom * sides)
        detail = pictures[0].shape[1::-1] / size
        reseed(self._pipeline, rng)
        picture = self._pipeline(image=as_rgb(cut(pictures[0], linear / detail, centre * detail, self.canvas)))["image"]
        points = (xy - centre) @ linear.T + sides / 2
        if self.skeleton.swaps and np.linalg.det(linear) < 0:
            points = points[list(self.skeleton.swaps)]
        sample = {"images": as_unit_rgb(picture), "points": points.astype(np.float32)}
        if self.finder:
            window = self.finder(pictures[1], replace(item, labels=boxes), rng)
            sample |= {f"finder_{name}": value for name, value in window.items()}
        return sample
