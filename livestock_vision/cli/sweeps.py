"""The verb that compares models."""

from typing import Annotated

import typer

import livestock_vision as lv
from livestock_vision.cli.display import exit_codes, results, show_table
from livestock_vision.console import console
from livestock_vision.report.page import Table

verbs = typer.Typer()
_NOT_IN_A_NARROW_TERMINAL = ("parameters, M", "GFLOPs", "size, MB", "training, s", "95% interval", "status")


@verbs.command()
def sweep(
    recipe: Annotated[str, typer.Argument(help="A YAML file, or a shipped recipe (pig_ear_sweep, papers/tirpigear).")],
    settings: Annotated[
        list[str] | None,
        typer.Argument(help="key=value. Several values sweep a key: optimizer.lr=0.001,0.01 sweep.seeds=3."),
    ] = None,
) -> None:
    """Compare models on one split. Run it again to resume. Exits with 1 if some trials failed."""
    with exit_codes():
        done = lv.sweep(recipe, settings or [])
        header = done.table.header
        kept = [n for n, name in enumerate(header) if results.width >= 130 or name not in _NOT_IN_A_NARROW_TERMINAL]
        rows = [
            [f"{row[0]} ({row[1]})" if 1 not in kept and row[1] != "done" else row[0], *row[1:]]
            for row in done.table.rows
        ]
        table = Table([header[n] for n in kept], [[row[n] for n in kept] for row in rows])
        show_table(table, "Scores on generated data" if done.generated else None)
        for note in done.notes:
            results.print(note)
        for failure in done.failures:
            console.print(f"Failed: {failure}", style="red")
        results.print(f"Report: {done.report}")
        results.print(f"Next: livestock-vision predict {(done.recommended or done.winner).path} IMAGES_OR_VIDEO")
    raise typer.Exit(1 if done.failures else 0)
