"""From what is seen in each frame to readings: one for each animal, measure and minute."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import median

from PIL import Image

from livestock_vision.herd.hours import HOUR, MINUTE
from livestock_vision.herd.movement import Movement
from livestock_vision.monitor import batch as names
from livestock_vision.monitor.batch import Batch, Reading
from livestock_vision.monitor.chain import Animal, Sighting
from livestock_vision.monitor.evidence import draw_ears, draw_view
from livestock_vision.monitor.settings import Source
from livestock_vision.report.page import Picture

_OFTEN = 0.25


class Tally:
    """For one source. `signs` are the classes that count as abnormal."""

    def __init__(self, source: Source, signs: Sequence[str], pictures: bool) -> None:
        self._source, self._signs, self._pictures = source, signs, pictures
        self._batch = Batch()
        self._since: float | None = None
        self._viewed: float | None = None
        self._values: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._seconds: dict[tuple[str, str], float] = defaultdict(float)
        self.restart()

    def restart(self) -> None:
        """Forget where each track was."""
        self._movement = Movement()
        self._lately: dict[str, dict[int, float]] = defaultdict(dict)
        self._nameless: dict[int, float] = {}

    def minute_over(self, now: float) -> bool:
        return self._since is not None and now // MINUTE != self._since // MINUTE

    def add(self, sighting: Sighting, seconds: float) -> None:
        """A frame, which stands for this many seconds."""
        batch, time, animals = self._batch, sighting.shot.time, sighting.animals
        if self.minute_over(time):
            self._close_minute()
        self._since = time if self._since is None else self._since
        batch.start, batch.end, batch.frames = batch.start or time, time, batch.frames + 1
        batch.sightings += len(animals)
        batch.unnamed += sum(animal.name is None for animal in animals)
        self._note("", names.FRAMES, 1, seconds)
        if self._source.finds_animals:
            self._note("", names.COUNT, len(animals), seconds)
        self._movement.next_frame(time)
        for animal in animals:
            for measure, value in self._measures(animal, seconds).items():
                # The pen has its animals' sums, and no temperature but that of an animal with no name.
                shared = self._source.finds_animals and measure != names.CELSIUS
                for subject in {animal.name or "", "" if shared else animal.name or ""}:
                    self._note(subject, measure, value, seconds)
            if any(not ear.flags for ear in animal.ears) and animal.name:
                self._keep(sighting, animal.name, names.CELSIUS, [animal], draw_ears)
            elif animal.name and sighting.shot.frames:
                self._keep(sighting, animal.name, names.VIEW, [animal], draw_view)
        if time // MINUTE != self._viewed:
            self._viewed = time // MINUTE
            self._keep(sighting, "", names.VIEW, animals, draw_view)
        unnamed = self._often_unnamed(animals, seconds) if self._signs else []
        for sign in self._signs:
            self._time_sign(sighting, unnamed, sign, seconds)

    def take(self) -> Batch:
        self._close_minute()
        batch, self._batch = self._batch, Batch()
        return batch

    def _measures(self, animal: Animal, seconds: float) -> dict[str, float]:
        found = {names.SEEN: seconds}
        found |= {names.CLASS + name: seconds for name in animal.classes}
        found |= {names.ZONE + name: seconds for name in animal.zones}
        if ears := [ear.surface.celsius for ear in animal.ears if ear.surface and not ear.flags]:
            # An ear that is half hidden reads too cold.
            found[names.CELSIUS] = max(ears)
        if animal.track:
            scale = self._source.pixels_per_metre
            found[names.METRES if scale else names.PIXELS] = self._movement.step(animal.track, animal.box) / (
                scale or 1
            )
            if animal.points is not None:
                found[names.LIMBS] = self._movement.limbs(animal.track, animal.box, animal.points)
        return found

    def _often_unnamed(self, animals: list[Animal], seconds: float) -> list[Animal]:
        """Now, or for much of the last minutes. A sign that is split between a name and the pen would alert neither."""
        fading, earlier = 0.5 ** (seconds / (3 * MINUTE)), self._nameless
        self._nameless = {
            animal.track: fading * earlier.get(animal.track, 0) + (1 - fading) * (not animal.name)
            for animal in animals
            if animal.track or len(animals) == 1
        }
        return [animal for animal in animals if not animal.name or earlier.get(animal.track, 0) > _OFTEN]

    def _time_sign(self, sighting: Sighting, unnamed: list[Animal], sign: str, seconds: float) -> None:
        """Of the animals with no name, only the one that has shown it most of late counts, so turns do not add up."""
        measure = names.SIGN + sign
        for animal in sighting.animals:
            if animal.name:
                self._note(animal.name, measure, seconds * (sign in animal.classes), seconds)
            if sign in animal.classes:
                self._keep(sighting, animal.name or "", measure, [animal], draw_view, 3 * MINUTE)
        if unnamed:
            fading, earlier = 0.5 ** (seconds / MINUTE), self._lately[sign]
            followed = max(unnamed, key=lambda animal: (earlier.get(animal.track, 0), sign in animal.classes))
            self._note("", measure, seconds * (sign in followed.classes), seconds)
            self._lately[sign] = {a.track: fading * earlier.get(a.track, 0) + (sign in a.classes) for a in unnamed}

    def _note(self, animal: str, measure: str, value: float, seconds: float) -> None:
        self._values[animal, measure].append(value)
        self._seconds[animal, measure] += seconds

    def _keep(
        self,
        sighting: Sighting,
        animal: str,
        topic: str,
        marked: list[Animal],
        draw: Callable[[Sighting, list[Animal]], Image.Image],
        every: float = HOUR,
    ) -> None:
        time = sighting.shot.time
        if self._pictures and (key := (animal, topic, time // every * every)) not in self._batch.pictures:
            self._batch.pictures[key] = time, Picture.of(draw(sighting, marked), "").content

    def _close_minute(self) -> None:
        for (animal, measure), seconds in self._seconds.items():
            values = self._values[animal, measure]
            value = median(values) if measure in names.LEVELS else sum(values)
            self._batch.readings.append(Reading(self._since or 0, animal, measure, value, seconds))
        self._since = None
        self._values.clear()
        self._seconds.clear()
