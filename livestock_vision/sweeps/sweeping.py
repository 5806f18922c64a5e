"""`sweep`: train every trial, compare them, and write the tables and the page."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from livestock_vision.console import console
from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError, suggest
from livestock_vision.files import replacing, write_text
from livestock_vision.formats.tables import table_writer
from livestock_vision.inference.loading import load
from livestock_vision.report.page import Picture, Table
from livestock_vision.report.typeset import as_latex, as_markdown
from livestock_vision.sweeps.pages import answers_of, frames_to_show, write_sweep
from livestock_vision.sweeps.plan import SweepSettings, plan_sweep
from livestock_vision.sweeps.pools import LocalPool, Pool
from livestock_vision.sweeps.results import Comparison, Result
from livestock_vision.sweeps.running import Runner
from livestock_vision.sweeps.trials import Trial, trials_of
from livestock_vision.training.preparation import generated_sample, sizes_note, split_data
from livestock_vision.training.recipes import Overrides, find_recipe
from livestock_vision.training.run import Run, check_outside, fingerprint, holding, write_splits
from livestock_vision.training.scoring import latency_ms

_TIMED_FRAMES = 15


@dataclass(frozen=True)
class Sweep:
    path: Path
    rows: list[dict[str, Any]]
    """What results.csv holds."""
    table: Table
    notes: list[str]
    winner: Run
    """The best on val; of its seeds, the best on val too."""
    recommended: Run | None
    """The best on val within `sweep.max_latency_ms`."""
    failures: list[str]
    generated: bool

    @property
    def report(self) -> Path:
        return self.path / "report.html"


def sweep(recipe: str | Path, overrides: Overrides = ()) -> Sweep:
    """Compare the recipe's variants on one split. Trials that `output` already holds are not trained again.

    In `overrides`, a list for a key that takes one value sweeps over it: `{"optimizer.lr": [0.001, 0.01]}`.
    """
    path = find_recipe(recipe)
    settings, variants = plan_sweep(path, overrides)
    trials = trials_of(variants, settings, path.parent)
    task, first = trials[0].task, trials[0].recipe
    score = _score(trials, settings)
    folder = first.output or Path("runs", path.stem if "sweep" in path.stem else f"{path.stem}-sweep").resolve()
    check_outside(folder, first.data.root)
    dataset = split_data(task, first, first.data.root) if first.data.root else None
    with holding(folder, "sweep"):
        if dataset is None:
            kind = "-".join([task.kind, first.data.sample, *["whole"] * (not first.data.crop_animals)])
            (home := folder / "samples" / kind).mkdir(parents=True, exist_ok=True)
            dataset = split_data(task, first, generated_sample(task, first, Run(home)))
        for note in (*dataset.notes, sizes_note(dataset)):
            console.print(note)
        context = _context(dataset, trials, settings, score)
        trials = [trial.placed(folder / "trials", first.data.root or dataset.root, context) for trial in trials]
        by_variant = [list(own) for _, own in groupby(trials, lambda trial: trial.name)]
        failures = _train(by_variant, dataset, settings, score, folder)
        return _finish(folder, list(map(Result, by_variant)), failures, dataset, settings, score)


def _score(trials: Sequence[Trial], settings: SweepSettings) -> str:
    scorer = trials[0].task.scorer
    choices = (*scorer.comparable, scorer.headline)
    own_headline = "headline" in vars(scorer) and "comparable" not in vars(scorer)
    if (score := (settings.score or choices[-own_headline]).lower()) not in choices:
        raise InputError(f"sweep.score: models cannot be ranked by {score!r}. {suggest(score, set(choices))}")
    return score


def _context(dataset: Dataset, trials: Sequence[Trial], settings: SweepSettings, score: str) -> list[Any]:
    """What a trial's result depends on besides its recipe. Under a budget, that includes its rivals."""
    data = [fingerprint(dataset), repr(dataset.classes), [(item.group, item.metadata) for item in dataset.items]]
    if not settings.max_time:
        return data
    rivals = [trial.placed(Path(), Path(), None).run.path.name for trial in trials]
    return [*data, settings.max_time.total_seconds(), score, rivals]


def _train(
    variants: Sequence[Sequence[Trial]], dataset: Dataset, settings: SweepSettings, score: str, folder: Path
) -> dict[str, str]:
    """Returns the causes of failures, by the name of the trial's folder."""
    finished = sum(trial.run.finished for own in variants for trial in own)
    if finished:
        console.print(f"{finished} of the {sum(map(len, variants))} trials are finished already.")
    if finished == sum(map(len, variants)):
        return {}
    with closing(_pool(dataset, settings)) as pool:
        runner = Runner(variants, pool, score)
        try:
            runner.within(settings.max_time.total_seconds()) if settings.max_time else runner.in_full()
        except KeyboardInterrupt:
            console.print(f"Stopped. Run the same command again to resume {folder}.")
            raise
    return runner.failures


def _pool(dataset: Dataset, settings: SweepSettings) -> Pool:
    if not settings.address:
        return LocalPool(dataset)
    from livestock_vision.sweeps.cluster import ClusterPool

    return ClusterPool(dataset, settings)


def _finish(
    folder: Path, results: list[Result], causes: dict[str, str], dataset: Dataset, settings: SweepSettings, score: str
) -> Sweep:
    trials = [trial for each in results for trial in each.trials]
    failures = [f"{trial.name}: {causes[trial.run.path.name]}" for trial in trials if trial.run.path.name in causes]
    if not any(each.metrics for each in results):
        raise InputError("\n  ".join(["Every trial failed:", *failures]))
    held_out = dataset.subset("test") if len(dataset.subset("test")) else dataset.subset("val")
    shown, frames = frames_to_show(held_out), list(map(held_out.frame, held_out.sample(_TIMED_FRAMES).items))
    answers: dict[str, list[Picture]] = {}
    with console.status("Timing the models"):
        for each in filter(lambda each: each.metrics, results):
            predictor = load(each.finished[0].run.path)
            answers[each.name] = answers_of(each.name, predictor, held_out, shown)
            each.latency_ms = latency_ms(predictor, frames)

    comparison = Comparison(results, score, settings.max_latency_ms)
    rows, table = comparison.rows(causes), comparison.table()
    with replacing(folder / "results.csv") as scratch, table_writer(scratch, list(rows[0])) as write:
        write(list(row.values()) for row in rows)
    caption = "Scores on generated data." * dataset.generated
    write_text(folder / "results.md", as_markdown(table, caption))
    write_text(folder / "results.tex", as_latex(table, caption))
    write_splits(folder, dataset.items)
    write_sweep(folder / "report.html", comparison, dataset, shown, answers, failures)

    def best_run(result: Result) -> Run:
        return max((trial.run for trial in result.finished), key=lambda run: run.metrics["val"][score] or 0)

    recommended = best_run(comparison.recommended) if comparison.recommended else None
    winner = best_run(comparison.winner)
    return Sweep(folder, rows, table, comparison.notes(), winner, recommended, failures, dataset.generated)
