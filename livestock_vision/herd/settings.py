"""The settings of a round of measurements. docs/temperatures.md explains each."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from livestock_vision.settings import Celsius, Fraction, Location, Names, ThermalSettings


def _corners(value: Any) -> Any:
    corners = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(corners, Sequence | np.ndarray) or len(corners) != 4:
        corners = (0, 0, 0, 0)
    if not (float(corners[0]) < float(corners[2]) and float(corners[1]) < float(corners[3])):
        raise ValueError("give the left, top, right and bottom in pixels, as x1,y1,x2,y2")
    return corners


class MeasureSettings(ThermalSettings):
    model: Location | None = None
    boxes: Location | None = None
    classes: Names = Field(default_factory=list)
    confidence: Fraction | None = None
    metadata: Location | None = None
    pattern: str | None = None
    reads: Location | None = None
    tolerance: Annotated[float, Field(ge=0)] = 3.0
    day_first: bool | None = None
    most_per_animal: Annotated[int, Field(ge=1)] = 2
    reference: Annotated[tuple[float, float, float, float], BeforeValidator(_corners)] | None = None
    reference_celsius: Celsius | None = None
    reference_emissivity: Annotated[float, Field(gt=0, le=1)] | None = None
    calibration: Location | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.model is None) == (self.boxes is None):
            raise ValueError("Give either a model (--model RUN) or labels (--boxes LABELS)")
        if (self.reference is None) != (self.reference_celsius is None):
            raise ValueError("A reference needs both its box (--reference) and its temperature (--reference-celsius)")
        if self.reference_emissivity and not self.reference:
            raise ValueError("A reference's emissivity needs a reference")
        if self.confidence is not None and not self.model:
            raise ValueError("A confidence applies only to a model")
        return self
