"""Turn farm images and video into measurements. Names load on first use, so importing this is quick."""

import importlib
from typing import TYPE_CHECKING, Any

from livestock_vision.environment import opt_out

opt_out()

if TYPE_CHECKING:
    from livestock_vision.audit.checking import check
    from livestock_vision.errors import Faults, InputError
    from livestock_vision.herd.calibrate import calibrate
    from livestock_vision.herd.round_tables import measure_temperatures, temperature
    from livestock_vision.inference.bouts import Bout, find_bouts
    from livestock_vision.inference.loading import load
    from livestock_vision.inference.predictor import Predictor
    from livestock_vision.inference.recogniser import Recogniser
    from livestock_vision.inference.results import write_predictions
    from livestock_vision.inference.suggesting import suggest
    from livestock_vision.inference.tracked import track
    from livestock_vision.media.thermal.readers import read_thermal, read_thermal_frames, thermal_reader
    from livestock_vision.media.thermal.thermogram import Conditions, Thermogram
    from livestock_vision.metrics.classification import ClassScorer
    from livestock_vision.metrics.detection import DetectionScorer
    from livestock_vision.metrics.poses import PoseScorer
    from livestock_vision.models.classifiers.base import Classifier
    from livestock_vision.models.detector import Detector
    from livestock_vision.models.poses.base import PoseNetwork
    from livestock_vision.monitor.exports import export_history
    from livestock_vision.monitor.starting import watch
    from livestock_vision.structures import Boxes, Category, Frame, Poses, Prediction, Skeleton
    from livestock_vision.sweeps.sweeping import sweep
    from livestock_vision.tasks.base import Task
    from livestock_vision.tasks.classical import ClassicalTask
    from livestock_vision.tasks.classification import ClassificationTask
    from livestock_vision.tasks.detection import DetectionTask
    from livestock_vision.tasks.identity import IdentityTask
    from livestock_vision.tasks.keypoints import KeypointTask
    from livestock_vision.training.evaluate import evaluate
    from livestock_vision.training.export import export
    from livestock_vision.training.run import Run
    from livestock_vision.training.studies import study
    from livestock_vision.training.train import train

_MODULES = {
    "Boxes": "structures",
    "KeypointTask": "tasks.keypoints",
    "PoseNetwork": "models.poses.base",
    "PoseScorer": "metrics.poses",
    "Poses": "structures",
    "Skeleton": "structures",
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
    "check": "audit.checking",
    "suggest": "inference.suggesting",
    "evaluate": "training.evaluate",
    "export": "training.export",
    "load": "inference.loading",
    "Bout": "inference.bouts",
    "find_bouts": "inference.bouts",
    "Recogniser": "inference.recogniser",
    "Category": "structures",
    "ClassScorer": "metrics.classification",
    "Classifier": "models.classifiers.base",
    "ClassicalTask": "tasks.classical",
    "ClassificationTask": "tasks.classification",
    "IdentityTask": "tasks.identity",
    "study": "training.studies",
    "sweep": "sweeps.sweeping",
    "track": "inference.tracked",
    "train": "training.train",
    "export_history": "monitor.exports",
    "watch": "monitor.starting",
    "write_predictions": "inference.results",
}
__all__ = [
    "Bout",
    "Boxes",
    "Category",
    "ClassScorer",
    "ClassicalTask",
    "ClassificationTask",
    "Classifier",
    "Conditions",
    "DetectionScorer",
    "DetectionTask",
    "Detector",
    "Faults",
    "Frame",
    "IdentityTask",
    "InputError",
    "KeypointTask",
    "PoseNetwork",
    "PoseScorer",
    "Poses",
    "Prediction",
    "Predictor",
    "Recogniser",
    "Run",
    "Skeleton",
    "Task",
    "Thermogram",
    "calibrate",
    "check",
    "evaluate",
    "export",
    "export_history",
    "find_bouts",
    "load",
    "measure_temperatures",
    "read_thermal",
    "read_thermal_frames",
    "study",
    "suggest",
    "sweep",
    "temperature",
    "thermal_reader",
    "track",
    "train",
    "watch",
    "write_predictions",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
