"""Turn farm images and video into measurements. Names load on first use, so importing this is quick."""

import importlib
from typing import TYPE_CHECKING, Any

from livestock_vision.environment import opt_out

opt_out()

if TYPE_CHECKING:
    from livestock_vision.errors import Faults, InputError
    from livestock_vision.herd.calibrate import calibrate
    from livestock_vision.herd.round_tables import measure_temperatures, temperature
    from livestock_vision.inference.predictor import Predictor, load
    from livestock_vision.inference.results import write_predictions
    from livestock_vision.media.thermal.readers import read_thermal, read_thermal_frames, thermal_reader
    from livestock_vision.media.thermal.thermogram import Conditions, Thermogram
    from livestock_vision.metrics.detection import DetectionScorer
    from livestock_vision.models.detector import Detector
    from livestock_vision.structures import Boxes, Frame, Prediction
    from livestock_vision.tasks.base import Task
    from livestock_vision.tasks.detection import DetectionTask
    from livestock_vision.training.evaluate import evaluate
    from livestock_vision.training.run import Run
    from livestock_vision.training.train import train

_MODULES = {
    "Boxes": "structures",
    "DetectionScorer": "metrics.detection",
    "DetectionTask": "tasks.detection",
    "Detector": "models.detector",
    "Faults": "errors",
    "Frame": "structures",
    "InputError": "errors",
    "Prediction": "structures",
    "Predictor": "inference.predictor",
    "Run": "training.run",
    "Task": "tasks.base",
    "Conditions": "media.thermal.thermogram",
    "Thermogram": "media.thermal.thermogram",
    "calibrate": "herd.calibrate",
    "measure_temperatures": "herd.round_tables",
    "temperature": "herd.round_tables",
    "read_thermal": "media.thermal.readers",
    "read_thermal_frames": "media.thermal.readers",
    "thermal_reader": "media.thermal.readers",
    "evaluate": "training.evaluate",
    "load": "inference.predictor",
    "train": "training.train",
    "write_predictions": "inference.results",
}
__all__ = [
    "Boxes",
    "Conditions",
    "DetectionScorer",
    "DetectionTask",
    "Detector",
    "Faults",
    "Frame",
    "InputError",
    "Prediction",
    "Predictor",
    "Run",
    "Task",
    "Thermogram",
    "calibrate",
    "evaluate",
    "load",
    "measure_temperatures",
    "read_thermal",
    "read_thermal_frames",
    "temperature",
    "thermal_reader",
    "train",
    "write_predictions",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
