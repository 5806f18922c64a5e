"""The verbs."""

import io
import runpy
import sys
from pathlib import Path
from typing import Annotated

import typer

import livestock_vision as lv
from livestock_vision.cli import audit, identity, labelling, monitoring, predicting, sweeps, thermal
from livestock_vision.cli.display import RunFolder, exit_codes, results, show_scores, show_section, show_table
from livestock_vision.console import console
from livestock_vision.report.page import Table
from livestock_vision.report.variants import variants_section

app = typer.Typer(
    help="Turn farm images and video into measurements.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        results.print(version("livestock-vision"))
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the release.")] = False,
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
        if "export" in metrics:
            show_section(variants_section(metrics["export"]))
        elif run.recipe.export == "auto":
            results.print(f"For faster variants, which take a while to score: livestock-vision export {run.path}")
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
    variant: Annotated[str, typer.Option(help="onnx (as trained), fastest, float32, bf16 or int8.")] = "onnx",
) -> None:
    """Score a finished run on its own test images, or on other labelled data."""
    with exit_codes():
        metrics = lv.evaluate(run, *_folder_and_settings(data), output, variant)
        for note in metrics["notes"]:
            console.print(note)
        show_scores(metrics)
        if output:
            results.print(f"Report: {output / 'report.html'}")


@app.command()
def export(
    run: RunFolder,
    data: Annotated[list[str] | None, typer.Argument(help="The run's dataset, if it has moved.")] = None,
) -> None:
    """Add faster variants of a run's model, and keep those that score as it does on val."""
    with exit_codes():
        show_section(variants_section(lv.export(run, *_folder_and_settings(data))))


def _folder_and_settings(given: list[str] | None) -> tuple[str | None, list[str]]:
    words = list(given or [])
    return words.pop(0) if words and ("=" not in words[0] or Path(words[0]).exists()) else None, words


app.add_typer(predicting.verbs)
app.add_typer(sweeps.verbs)
app.add_typer(audit.verbs)
app.add_typer(labelling.verbs)
app.add_typer(thermal.verbs)
app.add_typer(identity.verbs)
app.add_typer(monitoring.verbs)
