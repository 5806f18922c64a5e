"""What a file, or a minute of a live picture, adds to the history; and the names of the measures."""

from dataclasses import dataclass, field
from typing import NamedTuple

CELSIUS, COUNT, FRAMES, SEEN, LIMBS = "celsius", "head_count", "frames", "seen", "limb_movement"
PIXELS, METRES = "distance_pixels", "distance_metres"
CLASS, ZONE, SIGN = "class:", "zone:", "sign:"
"""Each is followed by a name. A sign is an abnormal class, timed for one animal even where it has no name."""
LEVELS = (CELSIUS, COUNT)
"""Pooled by their median. Every other measure adds up."""
VIEW = "view"
"""The topic of a plain picture. Other pictures have a measure as their topic."""


class Reading(NamedTuple):
    time: float
    animal: str
    """Empty for the pen."""
    measure: str
    value: float
    seconds: float
    """How long it was watched for. For a pen, that is summed over the animals."""


@dataclass
class Batch:
    readings: list[Reading] = field(default_factory=list)
    pictures: dict[tuple[str, str, float], tuple[float, bytes]] = field(default_factory=dict)
    """By animal, topic and the start of a stretch of time: a picture's own time, and its JPEG."""
    start: float | None = None
    end: float | None = None
    frames: int = 0
    dropped: int = 0
    sightings: int = 0
    unnamed: int = 0


def storable(text: str) -> str:
    """A file's name may hold bytes that are no text, and signs that would steer a terminal."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
