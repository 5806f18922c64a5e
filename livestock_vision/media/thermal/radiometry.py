"""From a FLIR sensor's counts to temperatures."""

from typing import NamedTuple

import numpy as np

from livestock_vision.media.thermal.thermogram import KELVIN, Conditions
from livestock_vision.structures import Array


class Constants(NamedTuple):
    """One camera's Planck curve, and its model of the air."""

    r1: float
    b: float
    f: float
    o: float
    r2: float
    alpha1: float
    alpha2: float
    beta1: float
    beta2: float
    x: float

    def signal(self, celsius: float) -> float:
        return self.r1 / (self.r2 * (np.exp(np.divide(self.b, celsius + KELVIN)) - self.f)) - self.o

    def transmission(self, air: float, humidity: float, distance: float) -> float:
        """Once over the whole distance, as FLIR's own software takes it."""
        water = np.sqrt(humidity / 100 * np.exp(np.polyval([6.8455e-7, -0.00027816, 0.06939, 1.5587], air)))
        first = np.exp(-np.sqrt(distance) * (self.alpha1 + self.beta1 * water))
        second = np.exp(-np.sqrt(distance) * (self.alpha2 + self.beta2 * water))
        return self.x * first + (1 - self.x) * second


def to_celsius(counts: Array, constants: Constants, conditions: Conditions) -> Array:
    """Each count that occurs is worked out once, in float64. One that no temperature gives becomes NaN."""
    emissivity, reflected, air, humidity, distance, window, window_share = np.array(conditions, float)
    low, high = int(counts.min()), int(counts.max())
    table = np.empty(high + 1, np.float32)
    with np.errstate(all="ignore"):
        signal = np.arange(low, high + 1, dtype=float)
        # From the sensor outwards, each layer passes a share of what lies beyond and adds its own glow.
        air_share = constants.transmission(air, humidity, distance)
        for share, celsius in ((window_share, window), (air_share, air), (emissivity, reflected)):
            if share != 1:
                signal = (signal - (1 - share) * constants.signal(celsius)) / share
        kelvin = constants.b / np.log(constants.r1 / (constants.r2 * (signal + constants.o)) + constants.f)
        table[low:] = np.where((kelvin > 0) & (kelvin < 1e5), kelvin - KELVIN, np.nan)
    return table.take(counts)
