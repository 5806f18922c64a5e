"""Lightning's loggers, named in a recipe."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import CSVLogger, Logger, MLFlowLogger, TensorBoardLogger
from lightning_utilities.core.imports import module_available

from livestock_vision.errors import InputError, suggest
from livestock_vision.settings import Recipe
from livestock_vision.training.recipes import flatten

# A recipe is data, so it cannot name a class to import.
_LOGGERS: dict[str, type[Logger]] = {"csv": CSVLogger, "mlflow": MLFlowLogger, "tensorboard": TensorBoardLogger}


def chosen_loggers(recipe: Recipe) -> dict[str, dict[str, Any]]:
    """Each logger's arguments, from a name, a list of names, or a map of names to arguments."""
    given = getattr(recipe.trainer, "logger", None) or {}
    if given is True:
        given = "tensorboard" if module_available("tensorboard") else "csv"
    names = given.split(",") if isinstance(given, str) else given
    if not isinstance(names, list | dict):
        raise InputError(f"trainer.logger: give one of {', '.join(_LOGGERS)}.")
    chosen = {str(name).strip().lower(): (given[name] or {}) if isinstance(given, dict) else {} for name in names}
    for name, arguments in chosen.items():
        if name not in _LOGGERS:
            raise InputError(f"trainer.logger: there is no logger {name!r}. {suggest(name, _LOGGERS)}")
        if name != "csv" and not module_available(name):
            raise InputError(f"trainer.logger={name} needs its package: pip install {name}")
        known = inspect.signature(_LOGGERS[name]).parameters.keys() - {"kwargs"}
        for key in (arguments if isinstance(arguments, dict) else {str(arguments): None}).keys() - known:
            raise InputError(f"trainer.logger: {name} has no argument {key}. {suggest(key, known)}")
    return chosen


def build_loggers(recipe: Recipe, folder: Path) -> list[Logger]:
    """Unless told otherwise, each writes in the run folder, where a resumed run carries on."""
    loggers = []
    for name, arguments in chosen_loggers(recipe).items():
        usual: dict[str, Any] = {"save_dir": folder, "name": name, "version": "" if name == "tensorboard" else None}
        if name == "mlflow":
            store = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{(folder / 'mlflow.db').as_posix()}"
            usual = {"experiment_name": "livestock_vision", "run_name": folder.name, "tracking_uri": store}
        try:
            loggers.append(logger := _LOGGERS[name](**usual | arguments))
            logger.log_hyperparams({key: str(value) for key, value in flatten(recipe).items() if "logger" not in key})
        # A logger's service may fail in any way.
        except Exception as error:
            raise InputError(f"trainer.logger: {name} cannot start ({error}).") from error
    return loggers


def log_final(loggers: list[Logger], metrics: Mapping[str, Any], step: int) -> None:
    """The saved model's scores."""
    scores = {f"final_{s}_{name}": v for s in ("val", "test") for name, v in metrics[s].items() if v is not None}
    for logger in loggers:
        logger.log_metrics(scores, step)
        logger.finalize("success")
