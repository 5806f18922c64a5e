"""The weights worth keeping: a running average, the best on val, and a checkpoint after every epoch."""

import math
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger
from torch import Tensor

from livestock_vision.errors import InputError
from livestock_vision.files import replacing
from livestock_vision.tasks.base import Task
from livestock_vision.training.schedule import Schedule

# The average reaches back over about 1/_AVERAGE_REACH of the steps so far, so it suits runs of any length.
_AVERAGE_REACH = 12
_AVERAGE_EVERY = 4


def _copy(module: LightningModule, device: str | None = None) -> dict[str, Tensor]:
    return {name: value.to(device or value.device, copy=True) for name, value in module.state_dict().items()}


def _check_finite(module: LightningModule) -> None:
    if not all(weight.isfinite().all() for weight in module.parameters()):
        raise InputError("Training diverged: the weights are no longer numbers. Start again with a lower optimizer.lr.")


class Keeper(Callback):
    """Validation sees the averaged weights; training carries on from its own."""

    def __init__(self, schedule: Schedule, checkpoint: Path, average: bool) -> None:
        self.schedule = schedule
        self.checkpoint = checkpoint
        self.history: list[dict[str, Any]] = []
        """A row for each validation: epoch, step, seconds, the mean training loss, and `scores`."""
        self.best_row = -1
        self.best: dict[str, Tensor] = {}
        self.loggers: list[Logger] = []
        self._averaging = average
        self._average: dict[str, Tensor] = {}
        self._own: dict[str, Tensor] = {}
        self._losses: list[Tensor] = []

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "best_row": self.best_row, "best": self.best, "average": self._average}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history, self.best_row = state_dict["history"], state_dict["best_row"]
        self.best, self._average = state_dict["best"], state_dict["average"]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._average = {name: value.to(pl_module.device) for name, value in self._average.items()}

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any) -> None:
        if outputs and "loss" in outputs:
            self._losses.append(outputs["loss"].detach() * trainer.accumulate_grad_batches)
        step = trainer.global_step
        if not self._averaging or not step or (step % _AVERAGE_EVERY and not trainer.should_stop):
            return
        self._average = self._average or _copy(pl_module)
        weight = min(1.0, max(_AVERAGE_EVERY * _AVERAGE_REACH / step, 1e-3))
        for name, value in pl_module.state_dict().items():
            if value.is_floating_point():
                self._average[name].lerp_(value, weight)
            else:
                self._average[name].copy_(value)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._average:
            self._own = _copy(pl_module)
            pl_module.load_state_dict(self._average)
        # Each process has normalisation statistics of its own, and those of the first are the ones that are saved.
        for buffer in pl_module.buffers() if trainer.world_size > 1 else ():
            torch.distributed.broadcast(buffer, 0)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Task)
        if not trainer.sanity_checking:
            self._record(trainer, pl_module)
        if self._own:
            pl_module.load_state_dict(self._own)
            self._own = {}

    def _record(self, trainer: Trainer, task: Task) -> None:
        loss = torch.stack(self._losses).mean().item() if self._losses else math.nan
        row = {
            "epoch": math.ceil(self.schedule.epochs_trained),
            "step": trainer.global_step,
            "seconds": round(self.schedule.elapsed, 1),
            "loss": loss if math.isfinite(loss) else None,
            "scores": task.val_scores,
        }
        self._losses = []
        self.history.append(row)
        for logger in self.loggers if row["loss"] is not None else ():
            logger.log_metrics({"train_loss": loss}, trainer.global_step)
        scores = [row["scores"][task.scorer.headline] or 0 for row in self.history]
        if scores[-1] >= scores[self.best_row]:
            self.best_row, self.best = len(self.history) - 1, _copy(task, "cpu")
        # A network that has yet to score has not stalled.
        first_best = self.history[scores.index(max(scores))]
        self.schedule.stalled = row["epoch"] - first_best["epoch"] if max(scores) else 0

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        _check_finite(pl_module)
        # Every process must ask for a checkpoint, but only the first writes one.
        with replacing(self.checkpoint) if trainer.is_global_zero else nullcontext(self.checkpoint) as scratch:
            trainer.save_checkpoint(scratch, weights_only=False)
