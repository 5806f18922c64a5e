"""What people open: the page, alerts.csv with its pictures, and the readings as CSV."""

from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from livestock_vision.errors import FileError
from livestock_vision.files import replacing
from livestock_vision.formats.tables import table_writer
from livestock_vision.herd.hours import HOUR
from livestock_vision.inference.outputs import ResultTable
from livestock_vision.monitor import batch
from livestock_vision.monitor.config import read_config
from livestock_vision.monitor.history import HISTORY_FILE, History
from livestock_vision.monitor.overview import overview
from livestock_vision.monitor.settings import Config
from livestock_vision.monitor.timezones import instant, iso
from livestock_vision.report.barn import write_barn_page

PAGE_FILE, ALERTS_FILE, EVIDENCE = "index.html", "alerts.csv", "evidence"
ALERT_COLUMNS = ("animal", "time", "kind", "pen", "topic", "message", "since", "ended", "ending", "delivery", "picture")
READING_COLUMNS = ("time", "pen", "animal", "measure", "value", "unit", "seconds_watched", "source", "file")
_UNITS = {
    batch.CELSIUS: "celsius",
    batch.COUNT: "animals",
    batch.FRAMES: "frames",
    batch.PIXELS: "pixels",
    batch.METRES: "metres",
    batch.LIMBS: "body lengths",
}


def publish(history: History, config: Config, generated: bool) -> None:
    """Each file is replaced whole, so a reader never sees half of one."""
    folder = config.output / EVIDENCE
    folder.mkdir(exist_ok=True)
    pictures = {number: folder / f"{number}.jpg" for (number,) in history.run("SELECT alert FROM evidence")}
    present = {path for path in folder.glob("*.jpg") if path.stem.isdecimal()}
    for path in present - set(pictures.values()):
        path.unlink()
    for number, path in pictures.items():
        if path not in present:
            with replacing(path) as scratch:
                scratch.write_bytes(history.one("SELECT jpeg FROM evidence WHERE alert = ?", number))
    write_barn_page(config.output / PAGE_FILE, overview(history, config, generated))
    # On Windows a spreadsheet locks the file that it shows. It is brought up to date once that is closed.
    table = config.output / ALERTS_FILE
    with suppress(PermissionError), replacing(table) as scratch, table_writer(scratch, ALERT_COLUMNS) as write:
        for alert in history.run("SELECT * FROM alerts ORDER BY time, kind, animal, id").fetchall():
            row = {**alert, "picture": f"{EVIDENCE}/{alert['id']}.jpg" if alert["id"] in pictures else None}
            row |= {name: iso(alert[name], config.timezone) for name in ("time", "since", "ended")}
            write([[row[name] for name in ALERT_COLUMNS]])


def export_history(config: str | Path, output: str | Path, hourly: bool = False, since: datetime | None = None) -> int:
    """Write a monitor's readings as CSV, also while it runs. Returns the number of rows."""
    settings = read_config(config)
    if not (path := settings.output / HISTORY_FILE).is_file():
        raise FileError(path, "no such file; the monitor has not run yet")
    for source in settings.sources.values():
        if source.folder and Path(output).expanduser().resolve().is_relative_to(source.folder):
            raise FileError(output, "lies in a watched folder; choose another place")
    start, written = instant(since, settings.timezone, 0) if since else -float("inf"), 0
    if hourly:
        query = f"SELECT hour * {HOUR} AS time, pen, animal, measure, value, seconds, NULL, NULL FROM hours"
    else:
        query = (
            "SELECT time, pen, animal, measure, value, seconds, readings.source, path FROM readings "
            "LEFT JOIN files ON file = files.id"
        )

    def rows(history: History) -> Iterator[list[Any]]:
        nonlocal written
        for at, pen, animal, measure, value, seconds, *origin in history.run(
            f"{query} WHERE time >= ? ORDER BY 1, 2, 3, 4", start
        ):
            written += 1
            amounts = round(value, 3), _UNITS.get(measure, "seconds"), round(seconds, 3)
            yield [iso(at, settings.timezone), pen, animal, measure, *amounts, *origin]

    with closing(History(path)) as history, ResultTable(Path(output), READING_COLUMNS) as table:
        table.write(rows(history))
    return written
