"""One source's models, in turn: detect, track, identify, and then classes, points and temperature for each animal."""

from dataclasses import dataclass, field, replace
from zoneinfo import ZoneInfo

import numpy as np

from livestock_vision.data.crops import with_margin
from livestock_vision.errors import FileError
from livestock_vision.herd.context import Context
from livestock_vision.herd.naming import Names, TrackNames, agreed, in_stalls, only_one
from livestock_vision.herd.skin import pixel_bounds
from livestock_vision.herd.temperatures import MeasuredFrame, Reading
from livestock_vision.herd.zones import contains
from livestock_vision.inference.predictor import Predictor
from livestock_vision.inference.tracking import Tracker
from livestock_vision.media.images import preview_image
from livestock_vision.media.thermal.readers import conditions_in, own_picture
from livestock_vision.monitor.models import Models, chosen
from livestock_vision.monitor.settings import Source
from livestock_vision.monitor.shots import Shot
from livestock_vision.monitor.tags import Tags
from livestock_vision.structures import Array, Boxes, Poses, Prediction
from livestock_vision.structures.poses import bounds

_SURE_POINT = 0.2
_MARGIN = 0.15
_SAME_ANIMAL = 0.3
_NO_ONE = Context(None, None, "", None, ())


@dataclass
class Animal:
    box: Array
    track: int = 0
    name: str | None = None
    classes: list[str] = field(default_factory=list)
    zones: list[str] = field(default_factory=list)
    points: Array | None = None
    """K x 2, and NaN where a point is unsure."""
    ears: list[Reading] = field(default_factory=list)


@dataclass(frozen=True)
class Sighting:
    shot: Shot
    animals: list[Animal]
    measured: MeasuredFrame | None


class Chain:
    def __init__(self, source: Source, models: Models, zone: ZoneInfo) -> None:
        self.source, self.tags = source, Tags(source.identify, zone)
        self._detector = models.for_step("detect", source.detect.model) if source.detect else None
        self._poser = models.for_step("pose", source.pose.model) if source.pose else None
        self._recogniser = models.for_step("identify", source.identify.model) if source.identify.model else None
        self.classifiers = [models.for_step("classify", step.model) for step in source.classify]
        self._thermometer = models.thermometer(source.temperature) if source.temperature else None
        self.predictors = list(filter(None, (self._detector, self._poser, self._recogniser, *self.classifiers)))
        self._wanted, self._point = [], None
        if self._detector and source.detect:
            names = self._detector.classes.names
            self._wanted = [
                names.index(chosen(name, names, "detect.classes")) for name in source.detect.classes or names
            ]
        if self._poser and source.pose and source.pose.point and (skeleton := self._poser.classes.skeleton):
            self._point = skeleton.names.index(chosen(source.pose.point, skeleton.names, "pose.point"))
        self.restart(False)

    def restart(self, moving: bool) -> None:
        """Forget all tracks. By default only `moving` pictures are tracked: stills may each show another stall."""
        tracked = self.source.finds_animals and (moving if self.source.track is None else self.source.track)
        self._tracker = Tracker(self.source.fps) if tracked else None
        self._track_names = TrackNames()

    def look(self, shot: Shot) -> Sighting:
        source, measured = self.source, None
        if self._thermometer and shot.thermogram and shot.file and source.temperature:
            measured = self._thermometer.measure(shot.file, shot.thermogram, _NO_ONE, conditions_in(source.temperature))
        size, ear_centres = _layout(shot, measured)
        for name, outline in (source.identify.stalls | source.zones).items():
            if (np.min(outline, axis=0) >= size).any():
                raise FileError(shot.file or "the picture", f"is {size[0]} x {size[1]}, so {name} lies outside it")
        boxes, poses = self._find(shot, size)
        if not np.isfinite(boxes.xyxy).all():
            raise FileError(shot.file or "the picture", "got a box from the model that is not a number")
        tracks = self._tracker.update(boxes) if self._tracker else np.zeros(len(boxes), int)
        animals = list(map(Animal, boxes.xyxy, tracks.tolist(), self._names(shot, boxes, tracks)))
        for animal, pose in zip(animals, poses, strict=True):
            animal.points = None if pose is None else np.where(pose[:, 2:] >= _SURE_POINT, pose[:, :2], np.nan)
            animal.classes = self._classes(shot, animal.box)
            animal.zones = self._zones(animal)
        if measured and source.temperature:
            for row, animal in enumerate(animals):
                own = [
                    ear for ear, at in zip(measured.readings, ear_centres, strict=True) if self._owner(boxes, at) == row
                ]
                too_many = ("several_animals",) * (len(own) > source.temperature.most_per_animal)
                animal.ears = [replace(ear, flags=ear.flags + too_many) for ear in own]
            if not self.predictors:
                animals = [animal for animal in animals if animal.ears]
        return Sighting(shot, animals, measured)

    def _find(self, shot: Shot, size: tuple[int, int]) -> tuple[Boxes, list[Array | None]]:
        """The animals and their points. With no model to find them, each stall or else the whole frame is one."""
        source, poses = self.source, None
        if self._poser and source.pose and (self._poser.card.cropping or not self._detector):
            poses = _predict(self._poser, shot, None, source.pose.confidence).poses
        if self._detector and source.detect:
            boxes = _predict(self._detector, shot, None, source.detect.confidence).boxes
            boxes = boxes[np.isin(boxes.classes, self._wanted)]
            return boxes, [self._points_in(shot, boxes, row, poses) for row in range(len(boxes))]
        if poses is not None:
            return Boxes.of([with_margin(box, _MARGIN) for box in poses.xyxy]), list(poses.points)
        boxes = Boxes.of([bounds(np.array(stall)) for stall in source.identify.stalls.values()] or [0, 0, *size])
        return boxes, [None] * len(boxes)

    def _points_in(self, shot: Shot, boxes: Boxes, row: int, poses: Poses | None) -> Array | None:
        """From the poses of the whole frame, or from a crop where the model reads only one animal."""
        if poses is not None:
            overlaps = boxes.iou(Boxes.of(poses.xyxy))
            best = int(overlaps[row].argmax()) if len(poses) else None
            mutual = best is not None and overlaps[:, best].argmax() == row and overlaps[row, best] >= _SAME_ANIMAL
            return poses.points[best] if mutual else None
        if self._poser and self.source.pose:
            box = with_margin(boxes.xyxy[row], _MARGIN)
            found = _predict(self._poser, shot, box, self.source.pose.confidence).poses
            corner = pixel_bounds(box, shot.frames[0].pixels.shape)[:2]
            return found.points[0] + (*corner, 0) if len(found) else None
        return None

    def _names(self, shot: Shot, boxes: Boxes, tracks: Array) -> Names:
        identify, everyone = self.source.identify, np.ones(len(boxes), bool)
        at_reader = contains(identify.reader, boxes.centres) if identify.reader else everyone
        placed = [only_one(self.tags.in_name(shot.file), everyone)]
        if identify.stalls:
            placed.append(in_stalls(identify.stalls, boxes.xyxy) if self.source.finds_animals else [*identify.stalls])
        told = [only_one(self.tags.read_at(shot.time), at_reader)]
        if self._recogniser:
            answers = [_predict(self._recogniser, shot, box, identify.confidence) for box in boxes.xyxy]
            told.append([answer.name if answer.category.sure else None for answer in answers])
        if not self._tracker:
            return agreed(*placed, *told)
        # On a track, one answer is not enough to name an animal, but it is enough to put a name in doubt.
        placed.append(self._track_names.update(boxes, tracks, agreed(*told)))
        return [name if sure else None for name, sure in zip(agreed(*placed, *told), agreed(*placed), strict=True)]

    def _classes(self, shot: Shot, box: Array) -> list[str]:
        names = []
        for classifier, step in zip(self.classifiers, self.source.classify, strict=True):
            answer = _predict(classifier, shot, box, step.confidence)
            names.append(answer.name)
            if answer.category.sure and answer.category.fine_scores is not None:
                names.append(answer.classes.fine[answer.category.fine(answer.classes)][0])
        return list(dict.fromkeys(names))

    def _zones(self, animal: Animal) -> list[str]:
        at = (animal.box[:2] + animal.box[2:]) / 2
        if self._point is not None:
            at = np.full(2, np.nan) if animal.points is None else animal.points[self._point]
        return [name for name, outline in self.source.zones.items() if contains(outline, at)]

    def _owner(self, boxes: Boxes, point: Array) -> int | None:
        """The one animal whose box or stall holds a point."""
        inside = ((point >= boxes.xyxy[:, :2]) & (point <= boxes.xyxy[:, 2:])).all(axis=1)
        if self.source.identify.stalls and not self.source.finds_animals:
            inside = np.array([contains(stall, point) for stall in self.source.identify.stalls.values()])
        return int(inside.argmax()) if inside.sum() == 1 else None


def _predict(predictor: Predictor, shot: Shot, box: Array | None, confidence: float | None) -> Prediction:
    frame = shot.frame(predictor.card.canvas.radiometric)
    if box is not None:
        left, top, right, bottom = pixel_bounds(box, frame.pixels.shape)
        frame = replace(frame, pixels=frame.pixels[top:bottom, left:right])
    return predictor.predict_frame(frame, confidence)


def _layout(shot: Shot, measured: MeasuredFrame | None) -> tuple[tuple[int, int], Array]:
    """The frame's size, and the centre of each ear in it. A radiometric JPEG is laid out as its picture is."""
    if measured is None:
        return shot.frames[0].size, np.zeros((0, 2))
    grid, picture = measured.thermogram.celsius.shape[::-1], own_picture(measured.thermogram.source)
    size = shot.frames[0].size if shot.frames else preview_image(picture, 1).size if picture else (grid[0], grid[1])
    if picture and measured.on_picture:
        return size, Boxes.of([ear.box for ear in measured.readings]).centres
    return size, Boxes.of([ear.sensor_box for ear in measured.readings]).centres * size / grid
