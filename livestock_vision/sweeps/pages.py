"""A sweep's page."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.inference.predictor import Predictor
from livestock_vision.metrics.resampling import size_thirds
from livestock_vision.models.catalogue import family_of
from livestock_vision.report.overlay import draw
from livestock_vision.report.page import Picture, Section, Table, heading, write_page
from livestock_vision.report.plots import lines, pareto
from livestock_vision.sweeps.results import STOPPED, Comparison, Result

_FRAMES, _SIDE, _MOST_CURVES = 3, 360, 7


def frames_to_show(dataset: Dataset) -> dict[str, Item]:
    """By caption: one for each size of object, or else a few at random."""
    if len(thirds := size_thirds(dataset)) > 1:
        return {name: dataset.items[np.flatnonzero(mask)[mask.sum() // 2]] for name, mask in thirds.items()}
    return {
        f"labelled {', '.join(dataset.classes.names[i] for i in item.labels.classes) or 'unknown'}" + " " * n: item
        for n, item in enumerate(dataset.sample(_FRAMES).items)
    }


def answers_of(name: str, predictor: Predictor, dataset: Dataset, shown: Mapping[str, Item]) -> list[Picture]:
    found = [(predictor.predict_frame(dataset.frame(item)), item.labels) for item in shown.values()]
    return [Picture.of(draw(each, predictor.card.canvas.scale, truth, _SIDE), name) for each, truth in found]


def write_sweep(
    path: Path,
    comparison: Comparison,
    dataset: Dataset,
    shown: Mapping[str, Item],
    answers: Mapping[str, Sequence[Picture]],
    failures: Sequence[str],
) -> None:
    scored = comparison.scored
    seeds = len(scored[0].trials)
    text = (
        f"Figures are means over {seeds} seeds. " * (seeds > 1)
        + "Latency is the median for one decoded frame, on the CPU that ran the sweep, after all training."
    )
    side_by_side = [
        Section(
            f"Predictions: {caption.strip()}",
            f"{item.name}. Labels are white; predictions are in colour.",
            pictures=[answers[each.name][position] for each in scored],
            small=True,
        )
        for position, (caption, item) in enumerate(shown.items())
    ]
    sections = [
        Section("Results", text, [comparison.table()], notes=comparison.notes()),
        *([Section("Failed trials", notes=failures)] if failures else []),
        Section(
            "What a score costs",
            "The line joins the models that no other beats on both axes.",
            pictures=list(_trade_offs(comparison)),
            large=True,
        ),
        *_by_size(comparison),
        *_curves(comparison),
        *side_by_side,
        Section("Data", notes=dataset.notes),
    ]
    write_page(path, f"{path.parent.name}: {len(comparison.results)} models compared", sections, dataset.generated)


def _label(result: Result) -> str:
    return result.name + " (stopped)" * (result.status == STOPPED)


def _trade_offs(comparison: Comparison) -> Iterator[Picture]:
    """On val, since a choice is made from them."""
    costs = {"latency, ms": [each.latency_ms for each in comparison.scored]}
    costs["size, MB"] = [each.value("model", "size_mb") for each in comparison.scored]
    for cost, values in costs.items():
        families: dict[str, dict[str, tuple[float, float]]] = {}
        for each, value in zip(comparison.scored, values, strict=True):
            point = max(value or 0, 0.01), each.value("val", comparison.score) or 0
            families.setdefault(_family(each), {})[_label(each)] = point
        score = f"val {heading(comparison.score)}"
        yield pareto(
            families, f"{score.capitalize()[0]}{score[1:]} against {cost.partition(',')[0]}.", xlabel=cost, ylabel=score
        )


def _family(result: Result) -> str:
    return family_of(result.trials[0].recipe.model.name).partition(".")[0]


def _by_size(comparison: Comparison) -> list[Section]:
    split, first = comparison.split, comparison.main[0]
    if not (sizes := comparison.winner.metrics[0]["by_size"].get(split)):
        return []
    rows = [
        [_label(each), *(each.value("by_size", split, size, first) for size in sizes)] for each in comparison.scored
    ]
    text = (
        f"{heading(first)} on {split}, in thirds by the side of each image's median object. "
        "Small objects are those at long range, and large ones those at close range."
    )
    return [Section("Scores by object size", text, [Table(["model", *sizes], rows)])]


def _curves(comparison: Comparison) -> list[Section]:
    """Families of one model share a plot."""
    families: dict[str, list[Result]] = {}
    for each in comparison.scored:
        if len(each.metrics[0]["training"]["history"]) > 1 or each.value("model", "parameters"):
            families.setdefault(_family(each), []).append(each)
    plots = {name: own for name, own in families.items() if len(own) > 1}
    plots["Other models" if plots else "All models"] = [own[0] for own in families.values() if len(own) == 1]
    pictures = []
    for family, results in plots.items():
        for start in range(0, len(results), _MOST_CURVES):
            histories = {
                each.name: each.metrics[0]["training"]["history"] for each in results[start : start + _MOST_CURVES]
            }
            for label, value in {
                "training loss": lambda row: row["loss"],
                f"val {heading(comparison.score)}": lambda row: row["scores"][comparison.score],
            }.items():
                series = {
                    name: ([row["epoch"] for row in rows], np.array(list(map(value, rows)), float))
                    for name, rows in histories.items()
                }
                pictures.append(lines(series, f"{family}: {label}.", xlabel="epoch", ylabel=label))
    return [
        Section("Training", "For the first seed. Losses are not comparable between families.", pictures=pictures)
    ] * bool(pictures)
