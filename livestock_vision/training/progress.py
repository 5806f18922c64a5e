"""Training's progress in the terminal."""

import time
from datetime import timedelta
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from livestock_vision.console import console
from livestock_vision.report.page import cell, heading
from livestock_vision.training.keeper import Keeper


class TrainingProgress(Callback):
    """A bar for the whole run, and a line for each validation, both with the time left."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._schedule = keeper.schedule
        columns = TextColumn("Training"), BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._task = self._bar.add_task("", total=1)
        self._start = (time.monotonic(), 0.0)

    def _time_left(self) -> str:
        started, done_before = self._start
        done = self._schedule.progress
        seconds = (time.monotonic() - started) * (1 - done) / (done - done_before) if done > done_before else None
        return "" if seconds is None else f"{timedelta(seconds=round(seconds))} left"

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start = (time.monotonic(), self._schedule.progress)
        self._bar.start()

    def on_train_batch_end(self, *_: Any) -> None:
        self._bar.update(self._task, completed=self._schedule.progress, description=self._time_left())

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            row = self._keeper.history[-1]
            scores = "  ".join(f"{heading(name)} {cell(value)}" for name, value in list(row["scores"].items())[:2])
            console.print(f"epoch {row['epoch']:>3}  loss {cell(row['loss'])}  val {scores}  {self._time_left()}")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.stop()

    def on_exception(self, *_: Any) -> None:
        self._bar.stop()
