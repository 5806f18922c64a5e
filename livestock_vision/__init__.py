"""Turn farm images and video into measurements. Names load on first use, so importing this is quick."""

import importlib
from typing import TYPE_CHECKING, Any

from livestock_vision.environment import opt_out

opt_out()

if TYPE_CHECKING:
    from livestock_vision.errors import Faults, InputError
    from livestock_vision.inference.predictor import Predictor, load
    from livestock_vision.inference.results import write_predictions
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
    "evaluate": "training.evaluate",
    "load": "inference.predictor",
    "train": "training.train",
    "write_predictions": "inference.results",
}
__all__ = [
    "Boxes",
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
    "evaluate",
    "load",
    "train",
    "write_predictions",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
