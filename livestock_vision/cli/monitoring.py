"""The verb that keeps watch."""

import signal
import threading
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

import livestock_vision as lv
from livestock_vision.cli.display import exit_codes, on_stop, results
from livestock_vision.errors import InputError, count

verbs = typer.Typer()


@verbs.command()
def monitor(
    config: Annotated[Path, typer.Argument(help="A YAML file of sources, models and alerts.")],
    once: Annotated[bool, typer.Option("--once", help="Read the files that are there, and stop.")] = False,
    export: Annotated[Path | None, typer.Option(help="Only write the history's readings to this CSV file.")] = None,
    hourly: Annotated[bool, typer.Option("--hourly", help="Export a row for each hour.")] = False,
    since: Annotated[datetime | None, typer.Option(help="Export from this time, by the farm's clock.")] = None,
) -> None:
    """Watch folders, videos and cameras, and raise alerts. Exits with 1 if some files failed."""
    with exit_codes():
        if export:
            results.print(f"Wrote {count(lv.export_history(config, export, hourly, since), 'reading')} to {export}.")
            return
        if hourly or since:
            raise InputError("--hourly and --since go with --export FILE.csv.")
        stop = threading.Event()
        with on_stop(lambda *_: stop.set(), signal.SIGINT, signal.SIGTERM):
            done = lv.watch(config, once, stop)
        dropped = f", dropped {done.dropped.total()}" * bool(done.dropped)
        results.print(f"Read {count(done.frames.total(), 'frame')}{dropped} and raised {count(done.alerts, 'alert')}.")
        if done.unread:
            results.print(f"Left for the next start: {count(done.unread, 'file')}.")
        if done.unsent:
            results.print(f"Still to go to the webhook: {count(done.unsent, 'alert')}.")
        results.print(f"Page: {done.page}")
    raise typer.Exit(1 if done.faults else 0)
