"""Running Lightning's loop on a task."""

import inspect
import logging
import pickle
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.warnings import PossibleUserWarning
from torch import load as torch_load

from livestock_vision.console import console
from livestock_vision.errors import InputError, suggest
from livestock_vision.files import parsing
from livestock_vision.settings import Recipe
from livestock_vision.tasks.base import Task
from livestock_vision.training import hardware
from livestock_vision.training.keeper import Keeper
from livestock_vision.training.loaders import build_loaders
from livestock_vision.training.progress import TrainingProgress
from livestock_vision.training.schedule import Schedule

# The run folder, the schedule and the best weights depend on these.
_OURS = {"callbacks", "plugins", "default_root_dir", "enable_checkpointing", "barebones", "overfit_batches"}


def trainer_arguments(recipe: Recipe) -> dict[str, Any]:
    """The recipe's `trainer.*` over defaults for this machine, checked by Lightning before any work is done."""
    given = dict(recipe.trainer.model_extra or {})
    known = inspect.signature(Trainer).parameters.keys() - _OURS
    for key in given.keys() - known:
        if key in _OURS:
            raise InputError(f"trainer.{key} is set by the library, and cannot be changed in a recipe.")
        raise InputError(f"Unknown key trainer.{key}. {suggest(f'trainer.{key}', (f'trainer.{k}' for k in known))}")
    device = hardware.device_type(given.get("accelerator", "auto"))
    arguments = {
        "devices": 1,
        "precision": hardware.best_precision(device),
        "deterministic": "warn" if device == "cuda" else None,
        "gradient_clip_val": 10.0,
        "max_epochs": -1,
        "num_sanity_val_steps": 0,
        "logger": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "inference_mode": False,
        **given,
        "enable_progress_bar": False,
        # Inside a cluster's job, this is still one process on one device.
        "plugins": [LightningEnvironment()],
    }
    try:
        with _quiet_lightning():
            trainer = Trainer(**arguments)
    except (MisconfigurationException, ValueError, TypeError, RuntimeError, ImportError) as error:
        raise InputError(f"trainer: {error}") from error
    if trainer.world_size > 1:
        raise InputError("trainer.devices: a run trains on one device. To pick a GPU, write trainer.devices=[1].")
    if trainer.precision not in ("32-true", "bf16-mixed", "16-mixed"):
        raise InputError("trainer.precision must be 32, bf16-mixed or 16-mixed.")
    if not trainer.limit_train_batches:
        raise InputError("trainer.limit_train_batches=0 would train nothing.")
    return arguments


def fit_task(task: Task, arguments: dict[str, Any], checkpoint: Path) -> Keeper:
    """Train, from the checkpoint if there is one, and leave the task on the CPU with its best weights."""
    recipe = task.recipe
    schedule = Schedule(recipe, task.default_epochs(len(task.train_data)))
    keeper = Keeper(schedule, checkpoint, recipe.optimizer.ema)
    callbacks: list[Callback] = [schedule, keeper]
    if getattr(recipe.trainer, "enable_progress_bar", True):
        callbacks.append(TrainingProgress(keeper))
    if resuming := checkpoint.exists():
        with parsing(checkpoint, "a checkpoint; delete it to start again", RuntimeError, EOFError, pickle.PickleError):
            epoch = torch_load(checkpoint, "cpu", weights_only=True, mmap=False)["epoch"]
        console.print(f"Resuming after epoch {epoch + 1}.")
    if not task.automatic_optimization:
        arguments = arguments | {"gradient_clip_val": None}

    with _quiet_lightning():
        trainer = Trainer(**arguments, callbacks=callbacks, default_root_dir=checkpoint.parent)
        device = trainer.strategy.root_device.type
        console.print(f"Training {recipe.model.name} on {device} in {trainer.precision}.")
        task.use_memory_format(hardware.memory_format(device))
        workers = hardware.best_workers(device) if recipe.data.workers == "auto" else recipe.data.workers
        train, val = build_loaders(task, workers, lambda: schedule.epochs_done)
        with _interruptible(trainer), hardware.reusing_memory(device):
            trainer.fit(task, train, val, ckpt_path=checkpoint if resuming else None, weights_only=True)
            if not keeper.history or keeper.history[-1]["step"] != trainer.global_step:
                trainer.limit_val_batches = trainer.limit_val_batches or 1.0
                trainer.validate(task, val, verbose=False)
    task.cpu().float().eval().load_state_dict(keeper.best)
    return keeper


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Hide Lightning's banners, adverts and tips about choices that are made here on purpose."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        warnings.filterwarnings(
            "ignore", r".*(LeafSpec|returned `None`, this fit|resuming from a checkpoint|in eval mode)"
        )
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


@contextmanager
def _interruptible(trainer: Trainer) -> Iterator[None]:
    """On Ctrl-C or SIGTERM Lightning exits the process, and leaves Ctrl-C ignored. A library should do neither."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except (MisconfigurationException, ValueError) as error:
        # Some settings are checked only once Lightning knows the number of batches.
        if isinstance(error, MisconfigurationException) or "val_check_interval" in str(error):
            raise InputError(f"trainer: {error}") from error
        raise
    except SystemExit:
        if not trainer.interrupted:
            raise
        raise KeyboardInterrupt from None
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
