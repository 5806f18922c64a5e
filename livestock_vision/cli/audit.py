"""The verb that audits a dataset."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

import typer

import livestock_vision as lv
from livestock_vision.cli.display import exit_codes, results, show_table
from livestock_vision.console import console

verbs = typer.Typer()
_SHOWN = 3


@verbs.command()
def check(
    data: Annotated[Path, typer.Argument(help="A dataset's folder.")],
    settings: Annotated[
        list[str] | None, typer.Argument(help="key=value, such as data.classes=pig or task=identity.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A run, to rank the labels most likely to be wrong.")] = None,
    output: Annotated[Path | None, typer.Option(help="A folder for report.html. Default: runs/check-NAME.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, and write no page without --output.")] = False,
) -> None:
    """Audit a dataset: counts, broken files, duplicates and leaks. Exits with 1 on faults that would spoil a result."""
    with exit_codes():
        with console.status("Checking"):
            audit = lv.check(data, settings or [], model, output if output or as_json else _usual_output(data))
        if as_json:
            typer.echo(json.dumps(audit.as_json(), indent=2))
        else:
            results.print(audit.headline)
            for table in audit.tables():
                show_table(table)
            for note in (*audit.dataset.notes, *audit.plan):
                results.print(note)
            for finding in audit.findings:
                results.print(f"\n{finding.title}.", style="red" if finding.severity == "fault" else "yellow")
                results.print(finding.advice)
                _show_some(list(map(str, finding.cases[:_SHOWN])), len(finding.cases))
            if audit.suspects is not None:
                results.print(
                    "\nThe labels most likely to be wrong or missing:"
                    if audit.suspects
                    else "\nThe model agrees with every label."
                )
                _show_some([f"{each.item.name}: {each.reason}" for each in audit.suspects[:10]], len(audit.suspects))
            results.print(f"\n{audit.verdict} Report: {audit.page}")
    raise typer.Exit(1 if audit.faults else 0)


def _show_some(lines: list[str], total: int) -> None:
    for line in lines + [f"and {total - len(lines)} more"] * (total > len(lines)):
        results.print(f"  {line}")


def _usual_output(data: Path) -> Path:
    """From within the dataset, the page goes to a temporary folder."""
    root = data.expanduser().resolve()
    if Path.cwd().resolve().is_relative_to(root if root.is_dir() else root.parent):
        return Path(tempfile.mkdtemp(prefix="check-"))
    return Path("runs", f"check-{root.stem}")
