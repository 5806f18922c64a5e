"""What the trials came to: a row for each, a summary for each variant, and how each stands against the winner."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from livestock_vision.errors import count, listed
from livestock_vision.metrics.resampling import interval_of
from livestock_vision.report.page import Table, cell, heading
from livestock_vision.report.scores import FEWEST_GROUPS
from livestock_vision.structures import Array
from livestock_vision.sweeps.trials import Trial
from livestock_vision.sweeps.work import RESAMPLES_FILE, Outcome

DONE, STOPPED, FAILED = "done", "stopped", "failed"


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


@dataclass
class Result:
    """One variant. Its figures are means over the seeds that did not fail."""

    trials: Sequence[Trial]
    latency_ms: float | None = None

    @property
    def name(self) -> str:
        return self.trials[0].name

    @cached_property
    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.run.finished]

    @cached_property
    def metrics(self) -> list[dict[str, Any]]:
        return [trial.run.metrics for trial in self.finished]

    @property
    def status(self) -> str:
        return FAILED if not self.metrics else STOPPED if any(each["stopped"] for each in self.metrics) else DONE

    def value(self, *path: str) -> float | None:
        def found(node: Any) -> Any:
            for key in path:
                node = (node or {}).get(key)
            return node

        return mean(map(found, self.metrics))

    def resampled(self, score: str) -> Array | None:
        found = []
        for trial in self.finished:
            with np.load(trial.run.path / RESAMPLES_FILE) as stored:
                if score not in stored:
                    return None
                found.append(stored[score])
        return np.mean(found, axis=0) if found else None


class Comparison:
    """The winner is chosen on val. It is set against the others on test, which played no part in the choice."""

    def __init__(self, results: Sequence[Result], score: str, max_latency_ms: float | None) -> None:
        self.score, self._limit = score, max_latency_ms
        order = (DONE, STOPPED, FAILED)
        self.results = sorted(results, key=lambda each: (order.index(each.status), -(each.value("val", score) or 0)))
        self.scored = [each for each in self.results if each.metrics]
        self.winner = self.scored[0]
        self.split = list(self.winner.metrics[0]["images"])[-1]
        self.groups: int = self.winner.metrics[0]["groups"][self.split]
        self.main = list(self.winner.metrics[0]["intervals"][self.split])[:2] or [score]
        quick = [each for each in self.scored if (each.latency_ms or 0) <= (max_latency_ms or np.inf)]
        self.recommended = quick[0] if quick else None

    def interval(self, result: Result) -> list[float] | None:
        if len(result.metrics) == 1:
            return result.metrics[0]["intervals"][self.split].get(self.score)
        values = result.resampled(self.score)
        return None if values is None else interval_of(values, self.groups)

    def standing(self, result: Result) -> str:
        """By the 95% interval of the difference, with both scored on the same draws of groups."""
        if result is self.winner:
            return "winner"
        own, best = result.resampled(self.score), self.winner.resampled(self.score)
        if own is None or best is None or not (ends := interval_of(own - best, self.groups)):
            return ""
        return "worse" if ends[1] < 0 else "better" if ends[0] > 0 else "tied"

    def notes(self) -> list[str]:
        best, name = self.winner, heading(self.score)
        early = ", though stopped early" * (best.status == STOPPED)
        notes = [f"The winner on val is {best.name}{early}, with {name} {cell(best.value('val', self.score))}."]
        if not round(best.value("val", self.score) or 0, 3):
            return [f"Every model has a val {name} of 0, so there is no winner. Train them for longer."]
        standings = {
            word: [each.name for each in self.scored if self.standing(each) == word] for word in ("tied", "better")
        }
        if self.groups < FEWEST_GROUPS:
            few = f"{self.split.capitalize()} has {count(self.groups, 'group')}"
            notes.append(f"{few}, too few to tell the models apart; that takes {FEWEST_GROUPS}.")
        elif standings["tied"]:
            notes.append(f"On {self.split}, it cannot be told apart from {listed(standings['tied'], 40)}.")
        if standings["better"]:
            notes.append(f"On {self.split}, it is beaten by {listed(standings['better'], 40)}; val may be too small.")
        if self._limit and (choice := self.recommended):
            short = ", though it was stopped early" * (choice.status == STOPPED)
            notes.append(f"Within {self._limit:g} ms, take {choice.name}, at {choice.latency_ms:.1f} ms{short}.")
        elif self._limit:
            fastest = min(self.scored, key=lambda each: each.latency_ms or 0)
            notes.append(
                f"No model answers within {self._limit:g} ms; {fastest.name} takes {fastest.latency_ms:.1f} ms."
            )
        return notes

    def table(self) -> Table:
        """A row for each variant."""

        def row(each: Result) -> dict[str, Any]:
            ends, parameters = self.interval(each), each.value("model", "parameters")
            seconds = mean(Outcome.of(own).seconds for own in each.metrics)
            return {
                "status": each.status,
                f"val {heading(self.score)}": each.value("val", self.score),
                **{
                    f"{self.split} {heading(n)}": each.value(self.split, n)
                    for n in dict.fromkeys([*self.main, self.score])
                },
                "95% interval": ends and " to ".join(map(cell, ends)),
                "against the winner": self.standing(each) or None,
                "parameters, M": parameters and f"{parameters / 1e6:.2f}",
                "GFLOPs": _rounded(each.value("model", "gflops"), 2),
                "size, MB": _rounded(each.value("model", "size_mb"), 1),
                "training, s": _rounded(seconds, 0),
                "latency, ms": _rounded(each.latency_ms, 1),
            }

        rows = {each.name: row(each) for each in self.results}
        columns = [name for name in row(self.winner) if any(own[name] not in (None, "winner") for own in rows.values())]
        return Table(["model", *columns], [[name, *map(own.get, columns)] for name, own in rows.items()])

    def rows(self, failures: Mapping[str, str]) -> list[dict[str, Any]]:
        """For results.csv: a row for each trial, the best variant first."""
        keys = dict.fromkeys(key for each in self.results for key in each.trials[0].keys)
        rows = [self._row(each, trial, keys, failures) for each in self.results for trial in each.trials]
        columns = dict.fromkeys(column for row in rows for column in row)
        return [{column: row.get(column) for column in columns} for row in rows]

    def _row(self, result: Result, trial: Trial, keys: Iterable[str], failures: Mapping[str, str]) -> dict[str, Any]:
        metrics = trial.run.metrics if trial.run.finished else None
        status = FAILED if metrics is None else STOPPED if metrics["stopped"] else DONE
        row = {**{key: trial.keys.get(key) for key in keys}, "seed": trial.recipe.seed, "status": status}
        if metrics is None:
            return row | {"cause": failures.get(trial.run.path.name)}
        for split in metrics["images"]:
            for name, value in metrics[split].items():
                row[f"{split}_{name}"] = value
                if name in metrics["intervals"][split]:
                    low, high = metrics["intervals"][split][name] or (None, None)
                    row |= {f"{split}_{name}_low": low, f"{split}_{name}_high": high}
        last = metrics["training"]["history"][-1]
        sizes = {name: metrics["model"][name] for name in ("parameters", "gflops", "size_mb")}
        times = {"epochs": last["epoch"], "train_seconds": Outcome.of(metrics).seconds, "latency_ms": result.latency_ms}
        place = {"run": f"{trial.run.path.parent.name}/{trial.run.path.name}", "cause": None}
        return row | {"against_winner": self.standing(result) or None} | sizes | times | place


def _rounded(value: float | None, digits: int) -> str | None:
    return None if value is None else f"{value:.{digits}f}"
