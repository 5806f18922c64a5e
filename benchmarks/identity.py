"""Recognising cows on other days, enrolling new ones, and the forest against plain scikit-learn.

    python benchmarks/identity.py COW_FACES [--only known new forest trees]

COW_FACES has a folder for each animal, and a metadata.csv with file, animal, day and split.
It takes about a quarter of an hour on two cores, which must be otherwise idle.
"""

import csv
import json
import statistics
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from processes import fit, measure, parser_for
from sklearn.ensemble import RandomForestClassifier

import livestock_vision as lv
from livestock_vision.inference.gallery import Gallery, Portrait, similarity
from livestock_vision.training.preparation import prepare, settings_for, split_data
from livestock_vision.training.recipes import find_recipe
from livestock_vision.training.studies import MOST_TREES, Features, grow_forests

TIME = "trainer.max_time=00:00:03:00"
HERD = 10_000
REFITTED = (1, 34, 67, 100)


def show(title: str, scores: dict[str, Any], *names: str) -> None:
    print(f"{title}: " + ", ".join(f"{name} {scores[name]:.3f}" for name in names), flush=True)


def known(data: Path, scratch: Path, seed: int) -> None:
    run = fit("pig_face", data, scratch, TIME, f"seed={seed}")
    show(f"All known ({run.wall_seconds:.0f} s in all)", run.result["test"], "accuracy", "top5_accuracy", "known_kept")


def new(data: Path, scratch: Path, seed: int) -> None:
    """A third of the animals, drawn at random, are left out of training; then each is enrolled from five pictures."""
    rows = list(csv.DictReader((data / "metadata.csv").read_text("utf-8").splitlines()))
    rng, animals = np.random.default_rng(seed), sorted({row["animal"] for row in rows})
    left_out = rng.permutation(animals)[: len(animals) // 3].tolist()
    without = json.dumps(dict.fromkeys(left_out))
    run = fit("pig_face", data, scratch, TIME, f"seed={seed}", f"data.classes={without}").folder

    def scored(title: str, *names: str) -> dict[str, Any]:
        metrics = lv.evaluate(run, data, {"data.classes": None})
        show(title, metrics["test"], "accuracy", "known_kept", *names)
        return metrics["per_class"]["test"]

    def enrol(names: list[str]) -> None:
        for name in names:
            files = [data / row["file"] for row in rows if row["animal"] == name and row["split"] == "train"]
            seconds.append(
                measure(
                    [
                        "-m",
                        "livestock_vision",
                        "gallery",
                        "add",
                        str(run),
                        name,
                        *map(str, rng.choice(files, 5, replace=False)),
                    ]
                ).wall_seconds
            )

    seconds: list[float] = []
    scored("None enrolled", "strangers_accepted")
    enrol(left_out[::2])
    scored("Half enrolled", "strangers_accepted")
    enrol(left_out[1::2])
    each = [row for name, row in scored("All enrolled").items() if name in left_out]
    top1 = np.average([row["recall"] for row in each], weights=[row["images"] for row in each])
    print(f"Top-1 of the enrolled alone: {top1:.3f}. `gallery add` takes {statistics.median(seconds):.1f} s.")
    matching(run, data / rows[0]["file"])


def matching(run: Path, picture: Path) -> None:
    """Against a gallery of random embeddings, five to an animal."""

    def milliseconds(function: Any) -> float:
        return 1000 * statistics.median(timeit.repeat(function, number=1, repeat=300))

    model = lv.load(run)
    (found,) = model.predict(picture)
    fitted, embedding = model.card.canvas.fit(found.frame), found.category.embedding
    before = milliseconds(lambda: model.predict_frame(found.frame))
    vectors = np.random.default_rng(0).normal(size=(5 * HERD, len(embedding)))
    portraits = (Portrait(f"{n // 5}", "", f"{n}".encode(), vector, bytes(3000)) for n, vector in enumerate(vectors))
    Gallery.create(run / "model/model.onnx", portraits)
    started = time.monotonic()
    model = lv.load(run)
    loading = time.monotonic() - started
    embed = milliseconds(lambda: lv.Predictor.outputs(model, fitted))
    match = milliseconds(lambda: similarity(embedding, model.gallery.centres).argmax())
    after = milliseconds(lambda: model.predict_frame(found.frame))
    print(f"With {HERD} animals: embedding {embed:.2f} ms, matching {match:.2f} ms, loading {loading:.1f} s.")
    print(f"A whole frame takes {after:.2f} ms, against {before:.2f} ms with the real gallery.")


def forest(data: Path, scratch: Path) -> None:
    """Whole commands, on the same images at the same size."""
    ours = fit("papers/pca_random_forest", data, scratch)
    canvas, result = lv.load(ours.folder).card.canvas, scratch / "plain.json"
    arguments = (
        Path(__file__).with_name("plain_forest.py"),
        data,
        ours.folder / "splits.csv",
        result,
        canvas.width,
        canvas.height,
    )
    plain = measure(list(map(str, arguments)), result)
    for name, run, fitting in (
        ("ours", ours, ours.result["fit_seconds"]),
        ("plain", plain, plain.result["fit_seconds"]),
    ):
        accuracy = run.result["test"]["accuracy"]
        print(f"PCA and forest, {name}: {run.wall_seconds:.1f} s, fitting {fitting:.1f} s, accuracy {accuracy:.3f}.")


def trees(data: Path) -> None:
    """Refitting is timed at four sizes, and a line through them gives the other 96."""
    recipe = settings_for(lv.ClassicalTask, find_recipe("papers/pca_random_forest"))
    features = Features(
        *prepare(lv.ClassicalTask, recipe, split_data(lv.ClassicalTask, recipe, data), pretrained=False)
    )
    started = time.monotonic()
    list(grow_forests(features))
    ours = time.monotonic() - started
    truth, pca = [item.labels.best for item in features.task.train_data.items], features.fit("pca_knn")[0][0]
    views = [
        (view(features.train), [view(x) for x, _ in features.held_out.values()]) for view in (np.array, pca.transform)
    ]

    def refit(size: int) -> float:
        started = time.monotonic()
        for train, held_out in views:
            for criterion in ("gini", "entropy"):
                model = RandomForestClassifier(size, criterion=criterion, n_jobs=-1, random_state=0).fit(train, truth)
                list(map(model.predict, held_out))
        return time.monotonic() - started

    line = np.polyfit(REFITTED, list(map(refit, REFITTED)), 1)
    refitting = np.polyval(line, np.arange(1, MOST_TREES + 1)).sum()
    print(f"The trees study: {ours:.1f} s, against {refitting:.0f} s refitting: {refitting / ours:.0f} times.")


def main() -> None:
    parser = parser_for(__doc__, "known", "new", "forest", "trees")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, part in {"known": known, "new": new}.items():
            if name in given.only:
                part(given.data, Path(folder), given.seed)
        if "forest" in given.only:
            forest(given.data, Path(folder))
        if "trees" in given.only:
            trees(given.data)


if __name__ == "__main__":
    main()
