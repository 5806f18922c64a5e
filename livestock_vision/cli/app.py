"""The verbs."""

import io
import runpy
import sys
from pathlib import Path
from typing import Annotated

import typer

import livestock_vision as lv
from livestock_vision.cli import audit, identity, labelling, monitoring, sweeps, thermal
from livestock_vision.cli.display import RunFolder, exit_codes, finish, results, show_scores, show_table, warn_generated
from livestock_vision.console import console
from livestock_vision.errors import count, listed
from livestock_vision.report.page import Table

app = typer.Typer(
    help="Turn farm images and video into measurements.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def options(
    readers: Annotated[Path | None, typer.Option(help="A Python file of yours that adds thermal readers.")] = None,
) -> None:
    # Redirected output on Windows has a narrow encoding, which a file's name may not fit.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if readers:
        with exit_codes():
            runpy.run_path(str(readers))


@app.command()
def fit(
    recipe: Annotated[
        str,
        typer.Argument(help="A YAML file, a shipped recipe (pig_ear, pig_pose, pig_face, ...), or a run to resume."),
    ],
    settings: Annotated[
        list[str] | None, typer.Argument(help="key=value, such as data.root=barn output=runs/ears.")
    ] = None,
) -> None:
    """Train a model, score it and write its report. Run it again to resume after a stop."""
    with exit_codes():
        run = lv.train(recipe, settings or [])
        show_scores(metrics := run.metrics)
        if "folds" in metrics:
            results.print(f"Report: {run.report}")
            results.print("For a model to use, run this again without data.folds.")
            return
        show_table(Table.of("", {"model": metrics["model"]}))
        if threshold := metrics["threshold"]:
            results.print(f"Predictions need a confidence of {threshold:.3f}; predict --confidence sets another.")
        results.print(f"Report: {run.report}")
        source = run.sample if metrics["generated"] and run.sample.exists() else "IMAGES_OR_VIDEO"
        results.print(f"Next: livestock-vision predict {run.path} {source} --output found.csv")


@app.command()
def evaluate(
    run: RunFolder,
    data: Annotated[
        list[str] | None,
        typer.Argument(help="A labelled folder (default: the run's test images), then any data.classes=..."),
    ] = None,
    output: Annotated[Path | None, typer.Option(help="A folder for metrics.json and report.html.")] = None,
) -> None:
    """Score a finished run on its own test images, or on other labelled data."""
    with exit_codes():
        words = list(data or [])
        folder = words.pop(0) if words and ("=" not in words[0] or Path(words[0]).exists()) else None
        metrics = lv.evaluate(run, folder, words, output)
        for note in metrics["notes"]:
            console.print(note)
        show_scores(metrics)
        if output:
            results.print(f"Report: {output / 'report.html'}")


@app.command()
def predict(
    run: RunFolder,
    sources: Annotated[list[Path], typer.Argument(help="Images, videos, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file to write.")] = Path("predictions.csv"),
    pictures: Annotated[Path | None, typer.Option(help="A folder for pictures with the answers drawn.")] = None,
    videos: Annotated[Path | None, typer.Option(help="A folder for each video with the answers drawn.")] = None,
    deeplabcut: Annotated[
        Path | None, typer.Option(help="A folder for each video's keypoints, as DeepLabCut's CSV.")
    ] = None,
    confidence: Annotated[float | None, typer.Option(help="From 0 to 1. Default: the run's own threshold.")] = None,
    shortest_bout: Annotated[float, typer.Option(help="Seconds. Briefer changes of class are smoothed away.")] = 1.0,
) -> None:
    """Run a model over images and video. Exits with 1 if some inputs failed and the rest were written."""
    with exit_codes():
        predictor = lv.load(run)
        if predictor.card.generated:
            warn_generated()
        with console.status("Predicting") as status:
            written = lv.write_predictions(
                predictor,
                sources,
                output,
                pictures,
                confidence,
                lambda n: status.update(f"{n} frames"),
                shortest_bout,
                videos,
                deeplabcut,
            )
        if written.unscaled:
            pictures_seen = count(written.unscaled, "ordinary picture")
            console.print(f"This model learnt on temperatures or 16-bit values, but was given {pictures_seen}.")
        found, tables = (
            count(written.found, written.noun),
            listed([str(path) for path in (output, written.bouts, pictures, videos, deeplabcut) if path]),
        )
        results.print(f"Found {found} in {count(written.frames, 'frame')}; wrote {tables}.")
    finish(written.faults)


app.add_typer(sweeps.verbs)
app.add_typer(audit.verbs)
app.add_typer(labelling.verbs)
app.add_typer(thermal.verbs)
app.add_typer(identity.verbs)
app.add_typer(monitoring.verbs)
