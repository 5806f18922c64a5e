"""The picture that goes with a reading, in case it leads to an alert."""

import numpy as np
from PIL import Image, ImageDraw

from livestock_vision.media.scale import Scale, render, spread_of
from livestock_vision.monitor.chain import Animal, Sighting
from livestock_vision.report.overlay import PALETTE, as_image, tagged_box
from livestock_vision.report.thermogram import draw_thermogram

_LONG_SIDE = 640


def draw_ears(sighting: Sighting, animals: list[Animal]) -> Image.Image:
    assert sighting.measured
    ears = [ear for animal in animals for ear in animal.ears]
    boxes = [(ear.sensor_box, f"{ear.surface.celsius:.1f} °C", not ear.flags) for ear in ears if ear.surface]
    thermogram = sighting.measured.thermogram
    return draw_thermogram(thermogram.celsius, boxes, ascii(thermogram.source.name)[1:-1])


def draw_view(sighting: Sighting, animals: list[Animal]) -> Image.Image:
    """The frame, with these animals marked."""
    if not sighting.shot.frames:
        return draw_ears(sighting, animals)
    frame = sighting.shot.frames[0]
    spread = spread_of(frame.pixels)
    image = as_image(render(frame, spread and Scale.fit([spread])), _LONG_SIDE)
    zoom = _LONG_SIDE / max(frame.size)
    for animal in animals:
        colour = PALETTE[animal.track % len(PALETTE)]
        words = [animal.name or (f"track {animal.track}" if animal.track else ""), *animal.classes, *animal.zones]
        tagged_box(image, (animal.box * zoom).tolist(), ", ".join(filter(None, words)), colour, 14)
        for point in () if animal.points is None else animal.points[np.isfinite(animal.points[:, 0])]:
            ImageDraw.Draw(image).circle((point * zoom).tolist(), 3, colour, "black")
    return image
