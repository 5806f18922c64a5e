"""One farm's relation of surface to rectal temperature, as a small JSON file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, FiniteFloat, model_validator

from livestock_vision.files import read_versioned, write_json

FORMAT_VERSION = 1
ESTIMATE_COLUMNS = ("rectal_estimate_celsius", "rectal_error_celsius", "calibration")
Input = Literal["surface", "air_celsius", "humidity"]
Term = Literal["surface", "surface_squared", "air_celsius", "humidity"]
Measure = Literal["celsius", "max_celsius", "mean_celsius", "skin_mean_celsius"]


class Estimate(NamedTuple):
    celsius: float
    error: float
    outside: bool

    def cells(self) -> dict[str, Any]:
        values = (self.celsius, self.error, "outside_range" if self.outside else "in_range")
        return dict(zip(ESTIMATE_COLUMNS, values, strict=True))


def term_value(term: str, inputs: Mapping[str, Any], centres: Mapping[Any, float]) -> Any:
    """Inputs are taken from their centres, which keeps the coefficients small and readable."""
    name = term.removesuffix("_squared")
    return (inputs[name] - centres[name]) ** (1 if name == term else 2)


class Calibration(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    formula: str = "rectal = intercept + sum of coefficient * (input - centre), squared for surface_squared"
    measure: Measure
    """The column of `temperature` that stands for the surface."""
    intercept: FiniteFloat
    coefficients: dict[Term, FiniteFloat]
    centres: dict[Input, FiniteFloat]
    ranges: dict[Input, tuple[FiniteFloat, FiniteFloat]]
    rmse: FiniteFloat
    """On animals left out of the fit."""
    rmse_of_guessing_the_mean: FiniteFloat
    animals: int
    readings: int

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if not {term.removesuffix("_squared") for term in self.coefficients} == set(self.centres) == set(self.ranges):
            raise ValueError("its coefficients, centres and ranges name different inputs")
        return self

    def estimate(self, inputs: Mapping[str, float]) -> Estimate:
        change = sum(weight * term_value(term, inputs, self.centres) for term, weight in self.coefficients.items())
        outside = any(not low <= round(inputs[name], 2) <= high for name, (low, high) in self.ranges.items())
        return Estimate(self.intercept + change, self.rmse, outside)

    def save(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json"))

    @classmethod
    def load(cls, path: Path) -> Self:
        return read_versioned(path, cls, FORMAT_VERSION)
