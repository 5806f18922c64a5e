"""How far a run has got, in epochs, steps or time, and the learning rate that follows from it."""

import math
import sys
import time
from dataclasses import dataclass
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from livestock_vision.settings import Recipe
from livestock_vision.tasks.base import Task

WARM_UP_STEPS = 20
_DECAY_SHARE = 0.7
# Where epochs or steps are set too, time takes the lead only once it is this far ahead of them,
# so that a generous max_time leaves the run repeatable.
_TIME_SLACK = 0.1
_VALIDATIONS = 10
_ROUNDING = 1e-9
_CUT, _CUTS_IN_PATIENCE = 5, 5
# Under a time budget alone, training goes on this many times as long as the last validation took.
_TRAINING_PER_VALIDATION = 15


@dataclass(frozen=True)
class Stint:
    """How much of a run is to be done now. One that stops short of its end is paused, and can be resumed."""

    until: float = 1.0
    """A share of the run, rounded up to whole epochs where its length is in epochs."""
    seconds: float = math.inf
    """For this stint. If it is to end the run, the rate anneals within them."""


class Schedule(Callback):
    """Warms the rate up, holds it, anneals it to the end of the run, and ends the run there."""

    def __init__(self, recipe: Recipe, default_epochs: int, stint: Stint) -> None:
        length = recipe.trainer
        self.seconds = length.max_time.total_seconds() if length.max_time else None
        self.steps = length.max_steps
        self.epochs = length.max_epochs or (None if self.seconds or self.steps else default_epochs)
        self.progress = self.elapsed = 0.0
        self.epochs_done = 0
        self.batches = 0
        self.epochs_trained = 0.0
        """Less than `epochs_done` where a pause cut an epoch short."""
        self.validate_at = 0.0
        self.stalled = 0
        """Epochs since the best score on val."""
        self.cuts = 0
        self.paused = False
        self._recipe = recipe
        self._stint = stint
        self._pause_at = math.inf
        self._started = 0.0
        own_pace = {"check_val_every_n_epoch", "val_check_interval"} & length.model_fields_set
        self._paces_validation = not (own_pace or recipe.optimizer.patience)

    def state_dict(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("progress", "elapsed", "epochs_done", "batches", "epochs_trained", "validate_at", "cuts")
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update({name: state_dict[name] for name in self.state_dict() if name in state_dict})

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._started = time.monotonic() - self.elapsed
        if not self.batches:
            self.batches, self.epochs_trained = int(self.epochs_done * trainer.num_training_batches), self.epochs_done
        if (deadline := self.elapsed + self._stint.seconds) < math.inf:
            if self._stint.until < 1:
                self._pause_at = deadline
            else:
                self.seconds = min(self.seconds or deadline, deadline)
        self.paused = self._stint.until - _ROUNDING <= self.progress < 1 and self._stint.until < 1
        trainer.should_stop = self.progress >= 1 or self.paused

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # A resumed run then draws the same random numbers as one that never stopped.
        torch.manual_seed(self._recipe.seed * 100_003 + self.epochs_done)

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        assert isinstance(pl_module, Task)
        pl_module.progress = self.progress
        if trainer.lr_scheduler_configs:
            return
        final = self._recipe.optimizer.final_lr
        warmed = max((trainer.global_step + 1) / WARM_UP_STEPS, self.progress * 10)
        factor = min(warmed, 1, final + (1 - final) * (1 - self.progress) / _DECAY_SHARE) / _CUT**self.cuts
        for optimizer in trainer.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * factor

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.batches += 1
        self.epochs_trained = self.batches / trainer.num_training_batches
        self.progress = max(
            self.epochs_trained / (self.epochs or math.inf), trainer.global_step / (self.steps or math.inf)
        )
        self._follow_clock(trainer)
        reached = self.progress >= self._stint.until - _ROUNDING and (not self.epochs or trainer.is_last_batch)
        self.paused = bool(reached or self.elapsed >= self._pause_at) and self.progress < 1 and self._stint.until < 1
        trainer.should_stop |= self.paused
        if self._paces_validation:
            trainer.check_val_every_n_epoch = 1 if self.progress >= self.validate_at or self.paused else sys.maxsize

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Validate after the first epoch, then about ten times in all, and at the end."""
        gap = 1 / _VALIDATIONS - _ROUNDING
        if self.seconds and not (self.epochs or self.steps):
            took = self._clock(trainer) - self.elapsed
            gap = max(gap, min(took * _TRAINING_PER_VALIDATION / self.seconds, 0.5))
        if not trainer.sanity_checking:
            self.validate_at = min(self.progress + gap, 1)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.epochs_done += 1
        if (patience := self._recipe.optimizer.patience) and self.stalled:
            self.cuts += self.stalled % math.ceil(patience / _CUTS_IN_PATIENCE) == 0
            self.progress = max(self.progress, self.stalled >= patience)
        self.stalled = 0
        self._follow_clock(trainer)

    def _clock(self, trainer: Trainer) -> float:
        """Where time steers the run, all its processes go by the first one's."""
        seconds = time.monotonic() - self._started
        return trainer.strategy.broadcast(seconds) if self.seconds or self._pause_at < math.inf else seconds

    def _follow_clock(self, trainer: Trainer) -> None:
        self.elapsed = self._clock(trainer)
        if self.seconds:
            slack = _TIME_SLACK if self.epochs or self.steps else 0
            self.progress = max(self.progress, (self.elapsed / self.seconds - slack) / (1 - slack))
        self.progress = min(self.progress, 1)
        trainer.should_stop |= self.progress >= 1
