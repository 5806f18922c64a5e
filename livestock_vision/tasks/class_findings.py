"""What a classifier's scores show, as sections of its report."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest

import numpy as np

from livestock_vision.data.class_labels import categories
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.errors import count
from livestock_vision.inference.predictor import Predictor
from livestock_vision.media.resize import Canvas
from livestock_vision.metrics.calibration import allowed_errors, threshold_for
from livestock_vision.metrics.classification import ClassScorer, share
from livestock_vision.report.classes import confusion_picture, heat_section, portrait, reliability_picture, roc_picture
from livestock_vision.report.page import Picture, Section, Table
from livestock_vision.structures import UNKNOWN, Array
from livestock_vision.tasks.base import Findings

_MISTAKES = 15
_HEAT_MAPS = 10
_MOST_CURVES = 40
_SENSITIVITIES = (0.8, 0.9, 0.95, 0.99)


def errors(scorer: ClassScorer, probabilities: bool = True) -> Section:
    classes, pictures, tables = scorer.dataset.classes, [], []
    fine_names = [name for name, _ in classes.fine]
    levels = {
        "over images": (scorer.confusion, classes.names),
        "over clips": (scorer.clip_confusion(), classes.names),
        "between the fine classes": (fine := scorer.fine_confusion(), fine_names),
    }
    for what, (confusion, names) in levels.items():
        if confusion and confusion.counts.any():
            pictures.append(confusion_picture(confusion.counts, [names[i] for i in confusion.classes], what))
    if fine:
        tables.append(Table.of("fine class", fine.rows(fine_names)))
    shown = scorer.confusion.classes[:_MOST_CURVES]
    if curves := {classes.names[index]: curve for index in shown if (curve := scorer.curve(index))}:
        pictures.append(roc_picture(curves))
    if probabilities:
        pictures.append(reliability_picture(scorer.confidence, scorer.right))
    return Section("Confusion and curves", tables=tables, pictures=pictures)


def most_confident(scorer: ClassScorer, chosen: Array) -> list[int]:
    """Those of the `chosen` rows that the model is surest of, with one frame to a clip."""
    rows: dict[str, int] = {}
    for row in np.argsort(-scorer.confidence, kind="stable").tolist():
        if chosen[row]:
            rows.setdefault(scorer.dataset.items[row].file, row)
    return list(rows.values())


def caption(scorer: ClassScorer, row: int) -> str:
    names = (*scorer.dataset.classes.names, UNKNOWN)
    answer = f"{names[scorer.answers[row]]} {scorer.confidence[row]:.2f}"
    verdict = "rightly" if scorer.right[row] else f"but labelled {names[scorer.truth[row]]}"
    return f"{answer}, {verdict}. {scorer.dataset.items[row].name}"


def mistakes(scorer: ClassScorer, canvas: Canvas) -> Section:
    rows = most_confident(scorer, ~scorer.right)[:_MISTAKES]
    images = (portrait(scorer.dataset, scorer.dataset.items[row], canvas.scale) for row in rows)
    return Section(
        "The most confident mistakes",
        "Check the labels too: where the model is sure, it is often the label that is wrong." if rows else "None.",
        pictures=[Picture.of(image, caption(scorer, row)) for row, image in zip(rows, images, strict=True)],
        small=True,
    )


def heat_maps(scorer: ClassScorer, predictor: Predictor) -> Section:
    """For the surest answers of each class in turn."""

    def evidence(answer: int, picture: Array) -> float:
        """Log odds, which still move where a probability is all but 1."""
        scores = predictor.outputs(picture)["scores"].astype(float).clip(1e-30)
        return float(np.log(scores[answer] / np.delete(scores, answer).sum().clip(1e-30)))

    def shown() -> Iterator[tuple[Item, str, Callable[[Array], float]]]:
        by_class = [most_confident(scorer, scorer.answers == index) for index in np.unique(scorer.answers)[:_HEAT_MAPS]]
        rows = [row for turn in zip_longest(*by_class) for row in turn if row is not None]
        for row in rows[:_HEAT_MAPS]:
            yield scorer.dataset.items[row], caption(scorer, row), partial(evidence, scorer.answers[row])

    return heat_section(scorer.dataset, shown(), predictor.card.canvas)


def add_thresholds(findings: Findings, scores: Array, val: Dataset, index: int, asked: float | None) -> float | None:
    """Tabulate val's thresholds for one class, and return the one for the sensitivity `asked`."""
    name, positive = val.classes.names[index], categories(val) == index
    if not positive.any():
        return None
    thresholds = {
        level: threshold_for(level, scores[positive], scores[~positive])
        for level in sorted({*_SENSITIVITIES, *filter(None, [asked])})
    }
    rows = [
        [f"{level:g}", f"{t:.4g}", float((scores[positive] > t).mean()), share(scores[~positive] <= t)]
        for level, t in thresholds.items()
    ]
    table = Table(["sensitivity wanted", f"p_{name} above", "sensitivity on val", "specificity on val"], rows)
    text = f"Set predict.sensitivity to have the model use one, or apply it to the p_{name} column of predictions."
    findings.sections.append(Section(f"Thresholds for {name}", text, [table]))
    if asked is None:
        return None
    findings.metrics["sensitivity"] = {"class": name, "asked": asked, "threshold": thresholds[asked]}
    findings.notes.append(
        f"For a sensitivity of {asked:g}, the answer is {name} from a probability of {thresholds[asked]:.4g}."
    )
    cases = len({val.items[row].file for row in np.flatnonzero(positive)})
    if allowed_errors(cases, 1 - asked) < 0:
        findings.notes.append(
            f"Val has {count(cases, 'case')} of {name}, too few to promise that sensitivity on new ones."
        )
    return thresholds[asked]
