"""One frame of temperatures, and the conditions that they were worked out for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

from livestock_vision.errors import FileError
from livestock_vision.structures import Array

KELVIN = 273.15
SKIN_EMISSIVITY = 0.98
MAX_THERMAL_PIXELS = 25_000_000


class Conditions(NamedTuple):
    """What lies between a surface and the sensor. None where a file does not say."""

    emissivity: float | None = None
    reflected_celsius: float | None = None
    air_celsius: float | None = None
    humidity: float | None = None
    """Relative, in per cent."""
    distance: float | None = None
    """In metres."""
    window_celsius: float | None = None
    window_transmission: float | None = None

    def stated(self) -> dict[str, float]:
        return {name: value for name, value in self._asdict().items() if value is not None}


@dataclass(frozen=True, eq=False)
class Thermogram:
    celsius: Array = field(repr=False)
    """float32, height x width, on the sensor's own grid. NaN where a pixel has no temperature."""
    time: datetime | None = None
    camera: str | None = None
    settings: Conditions = field(default_factory=Conditions)
    source: Path = Path()
    index: int = 0
    convert: Callable[[Conditions], Array] | None = field(default=None, repr=False)
    """Works the temperatures out again from the sensor's signal, where the file holds that."""
    stored: Array | None = field(default=None, repr=False)
    """The file's own numbers, where a stated scale turned them into temperatures."""

    def under(self, changes: Conditions) -> Self:
        """The same frame under other conditions."""
        settings = self.settings._replace(**changes.stated())
        if settings == self.settings:
            return self
        if self.convert is None:
            changed = next(name for name, value in changes.stated().items() if value != getattr(self.settings, name))
            cause = f"holds finished temperatures, so its {changed} cannot be changed; use the camera's own file"
            raise FileError(self.source, cause)
        return replace(self, celsius=self.convert(settings), settings=settings)

    def for_skin(self, changes: Conditions | None = None) -> Self:
        """Under `changes`, and with skin's emissivity if they give none and the file allows it.

        Finished temperatures pass over the climate, which a round may state for its calibration alone.
        """
        changes = changes or Conditions()
        if self.convert is None:
            return self.under(changes._replace(air_celsius=None, humidity=None))
        return self.under(changes._replace(emissivity=changes.emissivity or SKIN_EMISSIVITY))


def check_grid(source: Path | str, width: int, height: int) -> None:
    if not 0 < width * height <= MAX_THERMAL_PIXELS:
        raise FileError(source, f"has a grid of {width} x {height}; the limit is {MAX_THERMAL_PIXELS:,} pixels")
