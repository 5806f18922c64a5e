"""Running Lightning's loop on a task."""

import inspect
import logging
import pickle
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.utilities.warnings import PossibleUserWarning
from torch import load as torch_load

from livestock_vision.console import console
from livestock_vision.data.cache import PictureStore
from livestock_vision.errors import InputError, suggest
from livestock_vision.files import parsing
from livestock_vision.settings import Recipe
from livestock_vision.tasks.base import Task
from livestock_vision.training import hardware
from livestock_vision.training.distributed import Rank, first_of
from livestock_vision.training.keeper import Keeper
from livestock_vision.training.loaders import build_loaders
from livestock_vision.training.loggers import build_loggers, chosen_loggers
from livestock_vision.training.progress import TrainingProgress
from livestock_vision.training.schedule import Schedule, Stint

# The run folder, the schedule and the best weights depend on these.
_OURS = {"callbacks", "plugins", "default_root_dir", "enable_checkpointing", "barebones", "overfit_batches"}


def trainer_arguments(recipe: Recipe) -> dict[str, Any]:
    """The recipe's `trainer.*` over defaults for this machine, checked by Lightning before any work is done."""
    return _checked_trainer(recipe)[0]


def _checked_trainer(recipe: Recipe) -> tuple[dict[str, Any], int]:
    """The arguments, and how many processes they ask for."""
    given = dict(recipe.trainer.model_extra or {})
    known = inspect.signature(Trainer).parameters.keys() - _OURS
    for key in given.keys() - known:
        if key in _OURS:
            raise InputError(f"trainer.{key} is set by the library, and cannot be changed in a recipe.")
        raise InputError(f"Unknown key trainer.{key}. {suggest(f'trainer.{key}', (f'trainer.{k}' for k in known))}")
    if (strategy := str(given.pop("strategy", "auto"))) not in ("auto", "single_device") and not strategy.startswith(
        "ddp"
    ):
        raise InputError(f"trainer.strategy={strategy}: only ddp is offered, and several trainer.devices imply it.")
    chosen_loggers(recipe)
    device = hardware.device_type(given.get("accelerator", "auto"))
    arguments = {
        "devices": 1,
        "precision": hardware.best_precision(device),
        "deterministic": "warn" if device == "cuda" else None,
        "gradient_clip_val": 10.0,
        "max_epochs": -1,
        "num_sanity_val_steps": 0,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "inference_mode": False,
        **given,
        "logger": False,
        "enable_progress_bar": False,
        **Rank().arguments(),
    }
    try:
        with _quiet_lightning():
            trainer = Trainer(**arguments)
    except (MisconfigurationException, ValueError, TypeError, RuntimeError, ImportError) as error:
        raise InputError(f"trainer: {error}") from error
    if trainer.num_nodes > 1:
        raise InputError("trainer.num_nodes: a run trains on one machine. A sweep can spread its trials over several.")
    if trainer.precision not in ("32-true", "bf16-mixed", "16-mixed"):
        raise InputError("trainer.precision must be 32, bf16-mixed or 16-mixed.")
    if not trainer.limit_train_batches:
        raise InputError("trainer.limit_train_batches=0 would train nothing.")
    return arguments, trainer.num_devices


def fit_task(task: Task, checkpoint: Path, stint: Stint | None = None, shared: PictureStore | None = None) -> Keeper:
    """Train, from the checkpoint if there is one, and leave the task on the CPU with its best weights.

    `stint` limits this call to a part of the run. `shared` keeps decoded pictures for other runs.
    """
    arguments, world = _checked_trainer(task.recipe)
    if resuming := checkpoint.exists():
        with parsing(checkpoint, "a checkpoint; delete it to start again", RuntimeError, EOFError, pickle.PickleError):
            epoch = torch_load(checkpoint, "cpu", weights_only=True, mmap=False)["epoch"]
        console.print(f"Resuming after epoch {epoch + 1}.")
    if not task.automatic_optimization:
        if world > 1:
            raise InputError("trainer.devices: this task has no optimiser, so it cannot be spread over devices.")
        arguments, stint = arguments | {"gradient_clip_val": None}, None
    fit = partial(_fit, task, arguments, checkpoint, resuming, stint or Stint())
    with first_of(world, fit) as rank:
        keeper = fit(rank, shared)
    task.cpu().float().eval().load_state_dict(keeper.best)
    return keeper


def _fit(
    task: Task,
    arguments: dict[str, Any],
    checkpoint: Path,
    resuming: bool,
    stint: Stint,
    rank: Rank,
    shared: PictureStore | None = None,
) -> Keeper:
    recipe = task.recipe
    schedule = Schedule(recipe, task.default_epochs(len(task.train_data)), stint)
    keeper = Keeper(schedule, checkpoint, recipe.optimizer.ema)
    keeper.loggers = [] if rank.number else build_loggers(recipe, checkpoint.parent)
    callbacks: list[Callback] = [schedule, keeper]
    if getattr(recipe.trainer, "enable_progress_bar", True):
        callbacks.append(TrainingProgress(keeper))
    arguments = arguments | rank.arguments() | {"logger": keeper.loggers or False}
    with _quiet_lightning():
        trainer = Trainer(**arguments, callbacks=callbacks, default_root_dir=checkpoint.parent)
        device = trainer.strategy.root_device.type
        several = f", as {rank.world} processes" * (rank.world > 1)
        console.print(f"Training {recipe.model.name} on {device} in {trainer.precision}{several}.")
        task.use_memory_format(hardware.memory_format(device))
        workers = hardware.best_workers(device, rank.world) if recipe.data.workers == "auto" else recipe.data.workers
        train, val = build_loaders(task, workers, lambda: schedule.epochs_done, rank, shared)
        with _interruptible(trainer), hardware.reusing_memory(device):
            trainer.fit(task, train, val, ckpt_path=checkpoint if resuming else None, weights_only=True)
            if not keeper.history or keeper.history[-1]["step"] != trainer.global_step:
                trainer.limit_val_batches = trainer.limit_val_batches or 1.0
                trainer.validate(task, val, verbose=False)
    return keeper


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Hide Lightning's banners, adverts and tips about choices that are made here on purpose."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        warnings.filterwarnings("ignore", ".*(LeafSpec|returned `None`, this fit|resuming from a checkpoint)")
        warnings.filterwarnings("ignore", ".*(in eval mode|find_unused_parameters|Grad strides|Experiment logs)")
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
