"""`export`: add quicker variants to a run's model, and keep those that score as it does."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from livestock_vision.console import console
from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError
from livestock_vision.files import MB, write_json, writing
from livestock_vision.inference.card import GRAPH_FILE
from livestock_vision.inference.choice import fastest, runnable, this_machine, time_variants
from livestock_vision.inference.engines import Engine
from livestock_vision.inference.loading import load, open_model
from livestock_vision.inference.predictor import TRAINED, Predictor
from livestock_vision.inference.variants import FAST, FLOAT_FILE, INT8_FILE, LAYERS, ONNX, Record, Variant
from livestock_vision.metrics.scorer import Scorer
from livestock_vision.report.page import heading, put_second
from livestock_vision.report.variants import MOST_LOST, variants_section
from livestock_vision.structures import Array
from livestock_vision.tasks.base import Task
from livestock_vision.training.evaluate import own_images, read_for_run
from livestock_vision.training.recipes import Overrides
from livestock_vision.training.run import Run, holding

QUICK_SECONDS = 60
_SAMPLES, _SAMPLES_MB = 128, 512
_PASSES_TO_CALIBRATE = 6 * _SAMPLES


def export(run: str | Path, data: str | Path | None = None, overrides: Overrides = ()) -> dict[str, Any]:
    """Returns what metrics.json then holds under `export`. `data` is where the run's dataset lies, if it has moved."""
    predictor, folder = load(run, ONNX), Run(Path(run).expanduser().resolve())
    task, _, dataset = read_for_run(folder, predictor, data, overrides, same_data=True)
    if not folder.finished:
        raise InputError(f"The run {run} is not finished. To resume it: livestock-vision fit {run}")
    dataset = own_images(dataset, folder, "train", "val")
    # Animals may have been enrolled or removed since training.
    held_out = task.unenrolled(dataset.with_items(item for item in dataset.items if item.split != "train"), predictor)
    splits = {name: held_out.subset(name) for name in ("val", "test") if len(held_out.subset(name))}
    if "val" not in splits:
        raise InputError(f"Every val image of {run} has been enrolled, so none is left to score the variants on.")
    with holding(folder.path, "run"):
        scorers = {name: task.score(predictor, part, predictor.card.threshold) for name, part in splits.items()}
        exported = add_variants(folder, task, predictor, dataset, scorers)
        write_json(folder.metrics_file, folder.metrics | {"export": exported})
    return exported


def is_quick(metrics: Mapping[str, Any]) -> bool:
    passes = _PASSES_TO_CALIBRATE + len(LAYERS) * sum(metrics["images"].values())
    return passes * metrics["model"]["latency_ms"] / 1000 < QUICK_SECONDS


def add_variants(
    run: Run, task: type[Task], trained: Predictor, dataset: Dataset, scorers: Mapping[str, Scorer]
) -> dict[str, Any]:
    """`scorers` are the trained model's, on val and on any test. Earlier variants stay until the new ones are whole."""
    scratch, judged = run.model / f".{FAST}", scorers["val"].judged()
    rows: dict[str, dict[str, Any]] = {ONNX: {split: scorer.scores() for split, scorer in scorers.items()}}
    with writing(run.model), console.status("Exporting faster variants"):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            for name in LAYERS:
                row = rows[name] = {}
                if cause := _write(name, scratch, trained, dataset):
                    row["left_out"] = cause
                    continue
                predictor = open_model(run.model, Variant(name, scratch))
                for split, scorer in scorers.items():
                    row[split] = task.score(predictor, scorer.dataset, trained.card.threshold).scores()
                if cause := _loss(rows[ONNX]["val"], row["val"], judged):
                    row["left_out"] = cause
            latency_ms = time_variants(run.model, scratch, [name for name in rows if "left_out" not in rows[name]])
            _install(scratch, run.model, latency_ms)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    for name, milliseconds in latency_ms.items():
        rows[name]["latency_ms"] = milliseconds
    exported = {"predicts": fastest(latency_ms), "machine": this_machine(), "judged_by": judged, "variants": rows}
    if run.report.exists():
        put_second(run.report, variants_section(exported))
    return exported


def _loss(trained: Mapping[str, Any], variant: Mapping[str, Any], judged: Sequence[str]) -> str | None:
    if not (known := [name for name in judged if trained[name] is not None]):
        return "val gives no score to judge it by"
    for name in known:
        if not (lost := trained[name] - (variant[name] or 0)) <= MOST_LOST:
            return f"it loses {lost:.3f} {heading(name)} on val"
    return None


def _write(name: str, files: Path, trained: Predictor, dataset: Dataset) -> str | None:
    """Write a variant's files for each of the model's graphs, and see that it runs. Returns why not, if it cannot."""
    from livestock_vision.training import layers

    if name not in runnable():
        return "this processor cannot run it, so it was not scored"
    if not all(layers.has_layers(part.folder / GRAPH_FILE) for part in trained.parts):
        return "the model has no neural layers"
    folders = [files / part.folder.relative_to(trained.folder) for part in trained.parts]
    samples = _samples(trained.folder, dataset.subset("train")) if name == "int8" else []
    if not all(samples):
        return "the model finds no animal in the training images to calibrate on"
    try:
        for row, (part, folder) in enumerate(zip(trained.parts, folders, strict=True)):
            if not (folder / FLOAT_FILE).exists():
                layers.write_layers(part.folder / GRAPH_FILE, folder)
            if samples:
                layers.write_int8(folder, samples[row])
        time_variants(trained.folder, files, [name], seconds=0)
    except OSError:
        raise
    # A user's network may hold an operation that a converter lacks, and that must not cost the run.
    except Exception as error:
        return f"it cannot be converted ({' '.join(str(error).split())[-200:]})"
    return None


class _Recorder(Engine):
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.inputs: list[Array] = []

    def __call__(self, images: Array) -> dict[str, Array]:
        if len(self.inputs) < min(2 * _SAMPLES, _SAMPLES_MB * MB / images.nbytes):
            self.inputs.append(images)
        return self.engine(images)


def _samples(model: Path, train: Dataset) -> list[list[Array]]:
    """What each of the model's graphs is given, such as crops, as it predicts on training images."""
    predictor, recorders = open_model(model, TRAINED), []
    for part in predictor.parts:
        recorders.append(recorder := _Recorder(part.engine))
        part.engine = recorder
    items = train.sample(_SAMPLES).items
    # Shuffled, since a recorder may be full before the last.
    for row in np.random.default_rng(0).permutation(len(items)):
        predictor.labels_in(train.frame(items[row], predictor.view))
    return [recorder.inputs for recorder in recorders]


def _install(scratch: Path, model: Path, latency_ms: Mapping[str, float]) -> None:
    """Only the faithful variants' files are kept."""
    kept = {LAYERS[name][0] for name in latency_ms.keys() & LAYERS.keys()}
    for file in {FLOAT_FILE, INT8_FILE} - kept:
        for path in scratch.rglob(Path(file).with_suffix(".*").name):
            path.unlink()
    Record.of(model, scratch, this_machine(), latency_ms).save(scratch)
    shutil.rmtree(old := model / f".{FAST}-old", ignore_errors=True)
    if (model / FAST).exists():
        (model / FAST).rename(old)
    if kept:
        scratch.rename(model / FAST)
    shutil.rmtree(old, ignore_errors=True)
