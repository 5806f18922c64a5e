"""`study`: the comparisons of the PCA and random forest paper, each from one reading of the images."""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from livestock_vision.console import console
from livestock_vision.data.class_labels import categories
from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError, suggest
from livestock_vision.files import claim_folder, replacing
from livestock_vision.formats.tables import table_writer
from livestock_vision.metrics.classification import MAJORITY, Confusion, share
from livestock_vision.models.estimators import answer, build_estimator
from livestock_vision.report.classes import confusion_picture
from livestock_vision.report.components import components_section
from livestock_vision.report.page import Section, Table, heading, write_page
from livestock_vision.report.plots import bars, lines
from livestock_vision.structures import Array
from livestock_vision.tasks.classical import ClassicalTask
from livestock_vision.training.preparation import GENERATING, prepare, settings_for, split_data
from livestock_vision.training.recipes import Overrides, find_recipe, flatten, load_recipe
from livestock_vision.training.run import check_outside

MOST_TREES = 100
_RECIPE = "papers/pca_random_forest"
_MODELS = ("svm", "knn", "random_forest", "pca_svm", "pca_knn", "pca_random_forest")
_SCORES = ("accuracy", "macro_precision", "macro_recall", "macro_f1")
_PRECISION = 'The paper\'s "accuracy" is macro precision.'

Rows = list[dict[str, Any]]
Result = tuple[Rows, Rows, list[Section]]
"""Every row, the few that sum them up, and the report's sections."""


@dataclass(frozen=True)
class Study:
    path: Path
    rows: Rows
    """What results.csv holds."""
    summary: Table


class Features:
    """Each split's features and true classes. Animals that train lacks are left out."""

    def __init__(self, task: ClassicalTask, dataset: Dataset) -> None:
        self.task = task
        known = dataset.with_items(item for item in dataset.items if len(item.labels.classes))
        parts = {split: part for split in ("val", "test") if len(part := known.subset(split))}
        self.train = task.features_of(task.train_data)
        self.held_out = {split: (task.features_of(part), categories(part)) for split, part in parts.items()}
        self.last = list(parts)[-1]

    def fit(self, name: str) -> tuple[Any, float]:
        """One of the paper's six models, with the study's own number of components."""
        model, recipe = load_recipe(find_recipe(f"papers/{name}")).model, self.task.recipe
        estimator = build_estimator(model.name, model.options, recipe.seed)
        return self.task.fit_pipeline(self.train, estimator, recipe.model.components if model.components else 0)


def _scores(truth: Array, answers: Array) -> dict[str, Any]:
    scores = Confusion(truth, answers).scores()
    return {name: scores[name] for name in _SCORES}


def _table(rows: Rows) -> Table:
    return Table(list(map(heading, rows[0])), [list(row.values()) for row in rows])


def grow_forests(features: Features) -> Iterator[dict[str, Any]]:
    """A forest's first n trees are the forest that n would have grown, so one forest gives every size."""
    task = features.task
    for components, criterion in product((0, task.recipe.model.components), ("gini", "entropy")):
        options = {"n_estimators": MOST_TREES, "criterion": criterion}
        pipeline, _ = task.fit_pipeline(
            features.train, build_estimator("random_forest", options, task.recipe.seed), components
        )
        for split, (values, truth) in features.held_out.items():
            values = pipeline[0].transform(values) if components else values
            votes = np.zeros((len(truth), len(task.classes)))
            for trees, tree in enumerate(pipeline[-1], start=1):
                votes += tree.predict_proba(values)
                row = {
                    "components": task.components(components),
                    "criterion": criterion,
                    "split": split,
                    "trees": trees,
                }
                yield row | _scores(truth, votes.argmax(axis=1))


def _trees(features: Features) -> Result:
    rows = list(grow_forests(features))
    curves: dict[tuple[str, str], Rows] = {}
    for row in rows:
        curves.setdefault((row["split"], f"{'PCA, ' * bool(row['components'])}{row['criterion']}"), []).append(row)
    sections = []
    for split in features.held_out:
        own = {name: curve for (where, name), curve in curves.items() if where == split}
        sizes = range(1, MOST_TREES + 1)
        pictures = [
            lines(
                {name: (sizes, [row[score] for row in curve]) for name, curve in own.items()},
                f"{heading(score)} on {split}",
                xlabel="trees",
                ylabel=heading(score),
            )
            for score in _SCORES
        ]
        sections.append(Section(f"Scores against trees, on {split}", _PRECISION, pictures=pictures))
    chosen = {
        name: np.argmax([row["accuracy"] for row in curve]) for (split, name), curve in curves.items() if split == "val"
    }
    best = [curves[features.last, name][position] for name, position in chosen.items()]
    return rows, best, [Section("The size that is most accurate on val", tables=[_table(best)]), *sections]


def _models(features: Features) -> Result:
    (values, truth), rows = features.held_out[features.last], []
    for name in _MODELS:
        pipeline, seconds = features.fit(name)
        started = time.perf_counter()
        answers = pipeline.predict(values)
        times = {"train_ms": round(1000 * seconds), "test_ms": round(1000 * (time.perf_counter() - started), 1)}
        rows.append({"model": name, **_scores(truth, answers), **times})
    pictures = [
        bars({row["model"]: row[column] for row in rows}, caption, xlabel=heading(column))
        for column, caption in {
            "accuracy": f"Accuracy on {features.last}.",
            "train_ms": f"Time to fit {len(features.train)} images.",
            "test_ms": f"Time to answer {len(truth)} images.",
        }.items()
    ]
    text = f"On {features.last}. {_PRECISION} Times are scikit-learn's, PCA included and reading excluded."
    return rows, rows, [Section("Six models", text, [_table(rows)], pictures)]


def _animals(features: Features) -> Result:
    (values, truth), names = features.held_out[features.last], features.task.classes.names
    rows, summary, sections = [], [], []
    for name in ("random_forest", "pca_random_forest"):
        answers, votes = answer(features.fit(name)[0], values)
        confusion, majority = Confusion(truth, answers), votes.max(axis=1) >= MAJORITY
        rows += [{"model": name, "animal": animal, **row} for animal, row in confusion.rows(names).items()]
        voted = {"coverage": share(majority), "accuracy_when_answered": share((answers == truth)[majority])}
        summary.append({"model": name, **_scores(truth, answers), **voted})
        picture = confusion_picture(confusion.counts, [names[i] for i in confusion.classes], f"on {features.last}")
        sections.append(Section(name, tables=[Table.of("animal", confusion.rows(names))], pictures=[picture]))
    text = f"On {features.last}. {_PRECISION} Coverage is the share of images on which over half of the trees agree."
    return rows, summary, [Section("All animals", text, [_table(summary)]), *sections]


def _components(features: Features) -> Result:
    pca = features.fit("pca_knn")[0][0]
    explained = pca.explained_variance_ratio_.cumsum().tolist()
    rows = [{"components": number, "explained_variance": part} for number, part in enumerate(explained, start=1)]
    summary = [row for row in rows if row["components"] in (1, 10, 30, 100, len(rows))]
    return rows, summary, [components_section(pca, features.task.canvas)]


STUDIES: dict[str, Callable[[Features], Result]] = {
    "trees": _trees,
    "animals": _animals,
    "models": _models,
    "components": _components,
}


def study(name: str, overrides: Overrides = ()) -> Study:
    """Write results.csv and report.html into `output`. `overrides` may set data.*, seed and model.components."""
    if name not in STUDIES:
        raise InputError(f"There is no study named {name!r}. {suggest(name, STUDIES)}")
    recipe = settings_for(ClassicalTask, path := find_recipe(_RECIPE), overrides)
    usual = flatten(settings_for(ClassicalTask, path))
    for key, value in flatten(recipe).items():
        if value != usual.get(key) and not key.startswith(("data.", "seed", "output", "model.components")):
            raise InputError(f"A study cannot change {key}. It takes data.*, seed, output and model.components.")
    if recipe.data.folds:
        raise InputError("A study has one split, and takes no data.folds.")
    if not recipe.model.components:
        raise InputError("A study compares models with and without PCA, so model.components must be above 0.")
    output = recipe.output or Path("runs", f"study-{name}").resolve()
    check_outside(output, recipe.data.root)
    with tempfile.TemporaryDirectory() as scratch:
        if not (root := recipe.data.root):
            console.print(GENERATING)
            ClassicalTask.generate_sample(root := Path(scratch), recipe.data)
        task, dataset = prepare(ClassicalTask, recipe, split_data(ClassicalTask, recipe, root), pretrained=False)
        assert isinstance(task, ClassicalTask)
        claim_folder(output, f"study of {name}")
        with console.status("Fitting and scoring"):
            rows, summary, sections = STUDIES[name](Features(task, dataset))
        sections.append(Section("Data", notes=dataset.notes))
        write_page(
            output / "report.html",
            f"A study of {name}, on {root.name if recipe.data.root else 'generated faces'}",
            sections,
            dataset.generated,
        )
    with replacing(output / "results.csv") as table, table_writer(table, list(rows[0])) as write:
        write(list(row.values()) for row in rows)
    return Study(output, rows, _table(summary))
