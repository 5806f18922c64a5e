"""One stint of one trial, as a worker does it. A worker keeps its decoded pictures from one to the next."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from livestock_vision.data.cache import PictureStore
from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError
from livestock_vision.files import MB, write_json
from livestock_vision.metrics.resampling import groups_of, resamples
from livestock_vision.sweeps.trials import Trial
from livestock_vision.tasks.base import Task
from livestock_vision.training.finishing import finish
from livestock_vision.training.loop import fit_task
from livestock_vision.training.preparation import prepare
from livestock_vision.training.run import claimed
from livestock_vision.training.schedule import Stint

RESAMPLES_FILE = "resamples.npz"


@dataclass(frozen=True)
class Job:
    trial: Trial
    stint: Stint = Stint()  # noqa: RUF009 (it is frozen)
    stop: bool = False
    """Whether a trial that is paused is to be saved and scored as it is."""


@dataclass(frozen=True)
class Outcome:
    scores: dict[str, float | None]
    """The best on val so far."""
    seconds: float = 0.0
    """Of training, in all its stints."""
    cause: str = ""
    """Why it failed, if it did."""

    @classmethod
    def of(cls, metrics: Mapping[str, Any]) -> Self:
        """Of a finished trial. A forest is fitted before the loop's clock starts."""
        training = metrics["training"]
        return cls(
            training["best"]["scores"], round(training["history"][-1]["seconds"] + metrics.get("fit_seconds", 0), 2)
        )


def work(job: Job, dataset: Dataset) -> Outcome:
    try:
        return _work(job, dataset)
    # A trial may fail in any way, and that must cost one trial and not the sweep.
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        return Outcome({}, cause=cause if isinstance(error, InputError) else f"{type(error).__name__}: {cause}")
    finally:
        torch.cuda.empty_cache()


@cache
def _store(limit_mb: int) -> PictureStore:
    return PictureStore(limit_mb * MB)


def _work(job: Job, dataset: Dataset) -> Outcome:
    recipe, run, store = job.trial.recipe, job.trial.run, _store(job.trial.recipe.data.cache_mb)
    task, dataset = prepare(job.trial.task, recipe, dataset, not run.checkpoint.exists(), quiet=True)
    store.make_room((dataset.root, recipe.data.image_size))
    with claimed(run, recipe):
        run.begin(recipe, dataset)
        keeper = fit_task(task, run.checkpoint, job.stint, store)
        if job.stop or not keeper.schedule.paused:
            metrics, scorers = finish(run, task, dataset, keeper, report=False)
            last = list(scorers.values())[-1]
            np.savez(run.path / RESAMPLES_FILE, allow_pickle=False, **resamples(last, groups_of(last.dataset)))
            metrics["model"]["gflops"] = _gflops(task)
            write_json(run.metrics_file, metrics | {"stopped": keeper.schedule.paused})
            return Outcome.of(metrics)
    return Outcome(keeper.history[keeper.best_row]["scores"], keeper.history[-1]["seconds"])


@torch.no_grad()
def _gflops(task: Task) -> float | None:
    """For one pass of each network, with a multiplication and an addition counted as two."""
    if not task.automatic_optimization:
        return None
    with FlopCounterMode(display=False) as counter:
        for part in (task, *task.parts().values()):
            part(torch.zeros(1, part.canvas.height, part.canvas.width, 3))
    return round(counter.get_total_flops() / 1e9, 3)
