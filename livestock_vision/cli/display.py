"""How commands show results and errors."""

import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from livestock_vision.console import console
from livestock_vision.errors import Faults, InputError
from livestock_vision.report import page
from livestock_vision.report.scores import score_notes, score_tables

results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
RunFolder = Annotated[Path, typer.Argument(help="A run folder made by fit.")]


@contextmanager
def exit_codes() -> Iterator[None]:
    """Bad input, or a disk that refuses, ends with one message and code 2; Ctrl-C with 130."""
    try:
        yield
    except (InputError, OSError) as error:
        console.print(f"Error: {error}", style="red")
        raise typer.Exit(2) from None
    except ModuleNotFoundError as error:
        console.print(f"Error: {error.name} is not installed. This needs the full install: pip install .", style="red")
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        raise typer.Exit(130) from None


@contextmanager
def on_stop(handler: Callable[..., object], *signals: signal.Signals) -> Iterator[None]:
    """Within the block, these signals call `handler`."""
    usual = {number: signal.signal(number, handler) for number in signals}
    try:
        yield
    finally:
        for number, earlier in usual.items():
            signal.signal(number, earlier)


def show_table(content: page.Table, title: str | None = None) -> None:
    columns = [
        Column(
            name,
            overflow="fold",
            min_width=max(map(len, name.split()), default=0),
            justify="right" if position else "left",
        )
        for position, name in enumerate(content.header)
    ]
    table = Table(*columns, title=title, box=box.SIMPLE)
    for row in content.rows:
        table.add_row(*map(page.cell, row))
    results.print(table)


def show_section(section: page.Section) -> None:
    for table in section.tables:
        show_table(table)
    for line in (section.text, *section.notes):
        results.print(line)


def show_scores(metrics: Mapping[str, Any]) -> None:
    first, *more = score_tables(metrics)
    show_table(first, "Scores on generated data" if metrics["generated"] else None)
    for table in more:
        show_table(table)
    for note in score_notes(metrics):
        results.print(note)


def warn_generated() -> None:
    console.print("This model was trained on generated data; do not rely on it for real animals.")


def finish(faults: Faults) -> None:
    """Name the inputs that failed, and exit with 1 if there are any."""
    for fault in faults:
        console.print(f"Failed: {fault}", style="red")
    raise typer.Exit(1 if faults else 0)
