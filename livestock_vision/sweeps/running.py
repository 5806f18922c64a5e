"""Getting every trial trained: in full, or under a time budget by halving. Nothing is done twice."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np

from livestock_vision.console import console
from livestock_vision.files import read_json, write_json
from livestock_vision.report.page import cell, heading
from livestock_vision.sweeps.halving import halve, rungs_for
from livestock_vision.sweeps.pools import Pool
from livestock_vision.sweeps.trials import Trial
from livestock_vision.sweeps.work import Job, Outcome
from livestock_vision.training.schedule import Stint

_RUNG_FILE = "rung-{}.json"


class Runner:
    def __init__(self, variants: Sequence[Sequence[Trial]], pool: Pool, score: str) -> None:
        """`variants` has the trials of each, one for each seed."""
        self._variants, self._pool, self._score = variants, pool, score
        self._trials = [trial for own in variants for trial in own]
        self.failures: dict[str, str] = {}
        """Causes, by the name of the trial's folder. A failed trial is tried again by the next sweep."""

    def in_full(self) -> None:
        self._all([Job(trial) for trial in self._trials])

    def within(self, seconds: float) -> None:
        """Each rung has an equal part of the time that is left, and each of its trials an equal part of that."""
        rungs, lock = rungs_for(len(self._variants)), threading.Lock()
        spent: dict[str, float] = {}
        left: dict[int, list[float]] = {}
        """For each rung, its seconds on all the pool's slots together, and its trials."""

        def step(trial: Trial, rung: int) -> float:
            (count, until), name = rungs[rung], trial.run.path.name
            with lock:
                unspent = (seconds * self._pool.slots - sum(spent.values())) / (len(rungs) - rung)
                share = left.setdefault(rung, [unspent, count * len(self._variants[0])])
                allowed = max(min(share[0] / max(share[1], 1), unspent / self._pool.slots), 1e-3)
                share[:] = share[0] - allowed, share[1] - 1
            outcome = self._at_rung(Job(trial, Stint(until, allowed)), rung)
            with lock:
                used = max(outcome.seconds - spent.get(name, 0), 0)
                share[0] += allowed - used
                spent[name] = spent.get(name, 0) + used
            return math.nan if outcome.cause else outcome.scores.get(self._score) or 0

        def advance(number: int, rung: int) -> float:
            reached[number] = rung, float(np.mean([step(trial, rung) for trial in self._variants[number]]))
            return reached[number][1]

        reached: dict[int, tuple[int, float]] = {}
        halve(len(self._variants), advance, self._pool.slots)
        # If the finalists all failed, the next best takes their place.
        for number in sorted(
            (n for n in reached if not math.isnan(reached[n][1])), key=reached.__getitem__, reverse=True
        ):
            if not math.isnan(advance(number, len(rungs) - 1)):
                break
        self._all([Job(trial, Stint(0), stop=True) for trial in self._trials])

    def _at_rung(self, job: Job, rung: int) -> Outcome:
        """What a rung gave is kept, so that a resumed sweep makes the same choices."""
        run = job.trial.run
        if (record := run.path / _RUNG_FILE.format(rung)).is_file():
            return Outcome(**read_json(record))
        if not (outcome := self._do(job)).cause:
            write_json(record, asdict(outcome))
        return outcome

    def _all(self, jobs: Sequence[Job]) -> None:
        if self._pool.slots == 1:
            list(map(self._do, jobs))
            return
        threads = ThreadPoolExecutor(self._pool.slots)
        try:
            list(threads.map(self._do, jobs))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _do(self, job: Job) -> Outcome:
        trial, run = job.trial, job.trial.run
        if run.path.name in self.failures:
            return Outcome({}, cause=self.failures[run.path.name])
        if run.finished:
            return Outcome.of(run.metrics)
        seed = f", seed {trial.recipe.seed}" * (len(self._variants[0]) > 1)
        title = f"Trial {self._trials.index(trial) + 1} of {len(self._trials)}, {trial.name}{seed}"
        aim = "stopped; saving it" if job.stop else f"to {job.stint.until:.0%}" if job.stint.until < 1 else "training"
        console.print(f"{title}: {aim}.", style="bold")
        outcome = self._pool.run(job)
        if outcome.cause:
            self.failures[run.path.name] = outcome.cause
            console.print(f"{title} failed: {outcome.cause}", style="red")
        elif self._pool.slots > 1:
            console.print(f"{title}: val {heading(self._score)} {cell(outcome.scores.get(self._score))}.")
        return outcome
