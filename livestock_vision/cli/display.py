"""How commands show results and errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from livestock_vision.console import console
from livestock_vision.errors import InputError
from livestock_vision.report.page import cell, score_table

results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def exit_codes() -> Iterator[None]:
    """Bad input, or a disk that refuses, ends with one message and code 2; Ctrl-C with 130."""
    try:
        yield
    except (InputError, OSError) as error:
        console.print(f"Error: {error}", style="red")
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        raise typer.Exit(130) from None


def show_scores(metrics: Mapping[str, Any]) -> None:
    scores = score_table(metrics)
    columns = [Column(name, justify="right" if position else "left") for position, name in enumerate(scores.header)]
    table = Table(*columns, title="Scores on generated data" if metrics["generated"] else None, box=box.SIMPLE)
    for row in scores.rows:
        table.add_row(*map(cell, row))
    results.print(table)
