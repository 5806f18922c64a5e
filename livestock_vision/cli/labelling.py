"""The verb for labelling: `suggest`."""

from pathlib import Path
from typing import Annotated

import typer

import livestock_vision as lv
from livestock_vision.cli.display import exit_codes, finish, results
from livestock_vision.console import console

verbs = typer.Typer()


@verbs.command()
def suggest(
    sources: Annotated[list[Path], typer.Argument(help="Videos, thermal recordings, images, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the frames and their labels.")],
    count: Annotated[int, typer.Option(help="How many frames to choose.")] = 50,
    model: Annotated[Path | None, typer.Option(help="A run. It pre-labels the frames; its own are skipped.")] = None,
    labelled: Annotated[
        list[Path] | None, typer.Option(help="A dataset whose frames are skipped. May be repeated.")
    ] = None,
    format: Annotated[str | None, typer.Option(help="coco (the default), yolo, voc or deeplabcut.")] = None,
    method: Annotated[str | None, typer.Option(help="kmeans, random, or with --model unsure.")] = None,
    seed: Annotated[int, typer.Option(help="Another seed chooses other frames.")] = 0,
) -> None:
    """Choose frames to label, and pre-label them. Exits with 1 if some inputs failed and the rest were used."""
    with exit_codes():
        with console.status("Choosing frames") as status:
            made = lv.suggest(sources, output, count, model, labelled or (), format, method, seed, status.update)
        for note in made.notes:
            console.print(note)
        results.print(made.summary)
    finish(made.faults)
