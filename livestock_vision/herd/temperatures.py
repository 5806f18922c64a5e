"""From thermal files to a reading for each ear."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from livestock_vision.errors import Faults, FileError, InputError, suggest
from livestock_vision.files import absolute, folded
from livestock_vision.herd.calibration import Calibration
from livestock_vision.herd.camera_checks import drift_correction, implausible_settings
from livestock_vision.herd.context import Context, Contexts
from livestock_vision.herd.finders import Finder, LabelFinder, ModelFinder, View
from livestock_vision.herd.settings import MeasureSettings
from livestock_vision.herd.skin import BoxTemperatures, background_of, measure_box, pixel_bounds
from livestock_vision.media.sources import Sources, find_media
from livestock_vision.media.thermal.readers import conditions_in, own_picture, read_thermograms
from livestock_vision.media.thermal.thermogram import Conditions, Thermogram
from livestock_vision.structures import Boxes
from livestock_vision.workers import in_order


@dataclass(frozen=True)
class Reading:
    """One ear."""

    name: str
    confidence: float | None
    box: tuple[float, ...]
    sensor_box: tuple[int, int, int, int]
    surface: BoxTemperatures | None
    flags: tuple[str, ...]
    """Why the reading should not be relied on. Any flag keeps it out of the summary."""


@dataclass(frozen=True)
class MeasuredFrame:
    thermogram: Thermogram
    """Under the settings used, and corrected for drift."""
    context: Context
    readings: list[Reading]
    labelled: bool
    on_picture: bool
    drift: float | None
    climate: dict[str, float]
    """Air temperature and humidity as the user measured them, never a camera's defaults."""
    flags: tuple[str, ...]


def _climate(stated: Conditions) -> dict[str, float]:
    return {name: value for name, value in stated.stated().items() if name in ("air_celsius", "humidity")}


class Thermometer:
    """Measures the boxes that a finder gives, one frame at a time."""

    def __init__(self, finder: Finder, settings: MeasureSettings) -> None:
        self.finder = finder
        self.settings = settings
        names, wanted = finder.classes.names, set(map(folded, settings.classes))
        for name in wanted - set(map(folded, names)):
            raise InputError(f"There is no class {name!r} to measure. {suggest(name, names)}")
        self._new_class = np.array([i if not wanted or folded(n) in wanted else -1 for i, n in enumerate(names)], int)

    def measure(self, file: Path, thermogram: Thermogram, context: Context, stated: Conditions) -> MeasuredFrame:
        """`stated` are the conditions that the user gives, in place of the file's own."""
        thermogram = thermogram.for_skin(stated)
        view = View(thermogram, own_picture(thermogram.source))
        boxes = self.finder.find(file, view)
        flags = [*context.flags, *implausible_settings(thermogram.settings, stated)]
        drift = self._drift(view)
        if drift is not None:
            thermogram = replace(thermogram, celsius=thermogram.celsius + np.float32(drift), convert=None)
        elif self.settings.reference:
            flags.append("reference_hidden")
        found = Boxes.of() if boxes is None else boxes[~boxes.crowd].relabelled(self._new_class)
        readings = list(self._readings(found, view, thermogram, flags, context)) if len(found) else []
        climate = _climate(stated)
        return MeasuredFrame(
            thermogram, context, readings, boxes is not None, bool(view.picture), drift, climate, tuple(flags)
        )

    def _drift(self, view: View) -> float | None:
        settings = self.settings
        if settings.reference is None or settings.reference_celsius is None:
            return None
        as_reference = view.thermogram.under(Conditions(emissivity=settings.reference_emissivity))
        # The reference was located on the file's own picture or grid, wherever the ears were found.
        picture = own_picture(view.thermogram.source)
        alignment = (view if view.picture == picture else View(view.thermogram, picture)).alignment
        box = alignment.to_grid(np.array([settings.reference]))[0]
        return drift_correction(as_reference.celsius, box, settings.reference_celsius)

    def _readings(
        self, boxes: Boxes, view: View, thermogram: Thermogram, frame_flags: list[str], context: Context
    ) -> Iterator[Reading]:
        celsius, alignment = thermogram.celsius, view.alignment
        background, per_class = background_of(celsius), Counter(boxes.classes.tolist())
        # The frame ends at the picture's edge or the sensor's, whichever comes first.
        seen = alignment.to_grid(np.array([[0, 0, *alignment.picture]]))[0].clip(0, np.tile(alignment.grid, 2))
        for box, on_grid, index, score in zip(
            boxes.xyxy, alignment.to_grid(boxes.xyxy), boxes.classes, boxes.scores, strict=True
        ):
            bounds = pixel_bounds(on_grid, celsius.shape)
            inside = (on_grid[:2] < seen[2:]).all() and (on_grid[2:] > seen[:2]).all()
            surface = measure_box(celsius, bounds, background) if inside else None
            own = {
                "no_temperatures": surface is None,
                "cut_off": min(*(on_grid[:2] - seen[:2]), *(seen[2:] - on_grid[2:])) < 1,
                "several_animals": context.animal is not None and per_class[index] > self.settings.most_per_animal,
            }
            flags = (*(surface.flags if surface else ()), *(name for name in own if own[name]), *frame_flags)
            confidence = float(score) if self.settings.model else None
            yield Reading(self.finder.classes.names[index], confidence, tuple(box.tolist()), bounds, surface, flags)


class Round:
    """Everything that can be refused is refused on construction. Iterating gives the frames in order."""

    def __init__(self, sources: Sources, settings: MeasureSettings, faults: Faults) -> None:
        self.settings = settings
        self.faults = faults
        self.files = find_media(sources, faults, temperatures=True)
        if not self.files:
            faults.raise_if_any("The input")
            raise InputError("No files were given.")
        self._located = list(map(absolute, self.files))
        self.finder: Finder
        if settings.model:
            self.finder = ModelFinder(settings.model, settings.confidence)
        else:
            assert settings.boxes
            self.finder = LabelFinder(settings.boxes, self._located, faults)
        self._thermometer = Thermometer(self.finder, settings)
        self._contexts = Contexts(self._located, settings)
        self.calibration = Calibration.load(settings.calibration) if settings.calibration else None

    def __iter__(self) -> Iterator[MeasuredFrame]:
        told = set()
        for result in in_order(self._attempt, self._frames()):
            if isinstance(result, MeasuredFrame):
                yield result
            elif str(result) not in told:
                told.add(str(result))
                self.faults.append(result)
        if self._contexts.reads:
            with self.faults.collecting():
                self._contexts.reads.check_used()

    def _frames(self) -> Iterator[tuple[Path, Thermogram] | FileError]:
        """Read in one thread, which a user's reader may need."""
        for file, located in zip(self.files, self._located, strict=True):
            try:
                yield from ((located, thermogram) for thermogram in read_thermograms(file, self.settings))
            except FileError as fault:
                yield fault

    def _attempt(self, job: tuple[Path, Thermogram] | FileError) -> MeasuredFrame | FileError:
        try:
            return job if isinstance(job, FileError) else self._measure(*job)
        except FileError as fault:
            return fault

    def _measure(self, file: Path, thermogram: Thermogram) -> MeasuredFrame:
        stated = conditions_in(self.settings)._replace(**self._contexts.climate(file))
        for name in self.calibration.centres.keys() - {"surface", *_climate(stated)} if self.calibration else ():
            raise FileError(file, f"the calibration needs its {name}; state it, or give it in metadata.csv")
        return self._thermometer.measure(file, thermogram, self._contexts.of(file, thermogram), stated)
