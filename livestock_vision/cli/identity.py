"""The verbs for identity: `gallery` and `study`."""

from pathlib import Path
from typing import Annotated

import typer

import livestock_vision as lv
from livestock_vision.cli.display import RunFolder, exit_codes, results, show_table
from livestock_vision.errors import InputError, count, listed
from livestock_vision.report.page import Table

verbs = typer.Typer()
gallery = typer.Typer(help="Change the animals that an identity model knows, with no training.", no_args_is_help=True)
verbs.add_typer(gallery, name="gallery")


def _recogniser(run: Path) -> "lv.Recogniser":
    model = lv.load(run)
    if not isinstance(model, lv.Recogniser):
        raise InputError(
            f"{run} is a {model.card.task} run, and has no gallery. The recipe pig_face trains one that has."
        )
    return model


@gallery.command()
def add(
    run: RunFolder,
    name: Annotated[str, typer.Argument(help="The animal's name or ear tag.")],
    sources: Annotated[list[Path], typer.Argument(help="Images or clips of that one animal, or folders of them.")],
    force: Annotated[bool, typer.Option("--force", help="Add to an animal pictures that do not match it.")] = False,
) -> None:
    """Enrol an animal, or add pictures of one that is enrolled."""
    with exit_codes():
        for note in _recogniser(run).enrol(name, sources, force):
            results.print(note)


@gallery.command()
def remove(run: RunFolder, names: Annotated[list[str], typer.Argument(help="The animals to remove.")]) -> None:
    """Remove animals, with their pictures."""
    with exit_codes():
        (model := _recogniser(run)).remove(*names)
        results.print(f"Removed {listed(names)}. The gallery has {count(len(model.animals), 'animal')}.")


@gallery.command("list")
def list_animals(run: RunFolder) -> None:
    """Show the enrolled animals."""
    with exit_codes():
        show_table(Table(["animal", "pictures"], list(_recogniser(run).animals.items())))


@verbs.command()
def study(
    name: Annotated[str, typer.Argument(help="trees, animals, models or components.")],
    settings: Annotated[
        list[str] | None, typer.Argument(help="key=value, such as data.root=faces output=study.")
    ] = None,
) -> None:
    """Repeat one study of the PCA and random forest paper, on a folder for each animal."""
    with exit_codes():
        found = lv.study(name, settings or [])
        show_table(found.summary)
        results.print(f"Report: {found.path / 'report.html'}\nTable: {found.path / 'results.csv'}")
