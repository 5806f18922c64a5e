"""`temperature`: a round of thermal files to a table of ears, a summary per animal, and pictures."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL import Image

from livestock_vision.errors import Faults, InputError
from livestock_vision.herd import summary as per_animal
from livestock_vision.herd.calibration import ESTIMATE_COLUMNS
from livestock_vision.herd.settings import MeasureSettings
from livestock_vision.herd.temperatures import MeasuredFrame, Reading, Round
from livestock_vision.inference.outputs import PictureFolder, ResultTable
from livestock_vision.media.sources import Sources
from livestock_vision.media.thermal.thermogram import Conditions
from livestock_vision.report.thermogram import draw_thermogram
from livestock_vision.settings import checked

_SURFACE = ("celsius", "skin_mean_celsius", "max_celsius", "min_celsius", "mean_celsius")
_BOX = ("x1", "y1", "x2", "y2")
_SENSOR_BOX = tuple(f"sensor_{side}" for side in _BOX)
COLUMNS = (
    *("file", "frame", "time", "animal", "round", "class", "status"),
    *_SURFACE,
    *("flags", "confidence", *_BOX, "box_on", *_SENSOR_BOX),
    *("drift_correction", *Conditions._fields, "scale", "offset", "camera"),
)


@dataclass
class RoundResult:
    table: Path
    summary: Path
    frames: int = 0
    ears: int = 0
    flags: Counter[str] = field(default_factory=Counter)
    """How many ears have each flag."""
    statuses: Counter[str] = field(default_factory=Counter)
    """How many rows have each status."""
    outside_range: int = 0
    """Rectal estimates from outside the calibration's range."""
    unassigned: int = 0
    """Ears with no animal, which the summary leaves out."""
    generated_model: bool = False
    faults: Faults = field(default_factory=Faults)


def measure_temperatures(sources: Sources, faults: Faults | None = None, **settings: Any) -> Iterator[dict[str, Any]]:
    """The rows that `temperature` writes, one at a time. Bad files are treated as in `Predictor.predict`."""
    found = Faults() if faults is None else faults
    measured = Round(sources, checked(MeasureSettings, settings), found)
    for frame in measured:
        yield from (row for row, _ in _rows(frame, measured))
    if faults is None:
        found.raise_if_any("The input")


def temperature(
    sources: Sources,
    output: str | Path,
    *,
    summary: str | Path | None = None,
    pictures: str | Path | None = None,
    on_progress: Callable[[int], None] | None = None,
    **settings: Any,
) -> RoundResult:
    """Write a row per ear to `output`, and a row per animal per round to `summary` (OUTPUT-summary.csv).

    Give `model` or `boxes`. docs/temperatures.md lists the other settings.
    """
    given, output = checked(MeasureSettings, settings), Path(output).expanduser()
    extra = ESTIMATE_COLUMNS if given.calibration else ()
    ears = ResultTable(output, (*COLUMNS, *extra), ESTIMATE_COLUMNS)
    summary_path = Path(summary).expanduser() if summary else output.with_stem(f"{output.stem}-summary")
    if summary_path.resolve() == output.resolve() or given.boxes in (output.resolve(), summary_path.resolve()):
        raise InputError("The table, the summary and the boxes each need a file of their own.")
    animals = ResultTable(summary_path, (*per_animal.COLUMNS, *extra), ESTIMATE_COLUMNS)
    result = RoundResult(ears.path, animals.path)
    measured = Round(sources, given, result.faults)
    result.generated_model = getattr(measured.finder, "generated", False)
    folder = PictureFolder(Path(pictures), measured.files) if pictures else None
    pooled = per_animal.Summary()
    with ears, animals:
        try:
            for frame in measured:
                rows = list(_rows(frame, measured))
                ears.write(_cells(row, ears.header) for row, _ in rows)
                for _, entry in rows:
                    pooled.add(frame.context, entry)
                result.statuses.update(row["status"] for row, _ in rows)
                result.outside_range += sum(entry.estimate.outside for _, entry in rows if entry.estimate)
                result.frames += 1
                result.ears += len(frame.readings)
                result.flags.update(flag for reading in frame.readings for flag in reading.flags)
                if folder:
                    with result.faults.collecting():
                        folder.save(_picture(frame), frame.thermogram.source, frame.thermogram.index)
                if on_progress:
                    on_progress(result.frames)
        finally:
            # After a stop too, so that the summary is never that of an earlier table.
            if result.frames:
                animals.write(_cells(row, animals.header) for row in pooled.rows())
    if not result.frames:
        result.faults.raise_if_any("Nothing was measured. The input")
    result.unassigned = pooled.unassigned
    return result


def _rows(frame: MeasuredFrame, measured: Round) -> Iterator[tuple[dict[str, Any], per_animal.Entry]]:
    thermogram, context, settings = frame.thermogram, frame.context, measured.settings
    shared: dict[str, Any] = dict.fromkeys((*COLUMNS, *(ESTIMATE_COLUMNS if measured.calibration else ()))) | {
        "file": thermogram.source.as_posix(),
        "frame": thermogram.index,
        "time": context.time,
        "animal": context.animal,
        "round": context.round or context.folder,
        "drift_correction": frame.drift,
        "camera": thermogram.camera,
        **thermogram.settings._asdict(),
        **({} if thermogram.stored is None else {"scale": settings.scale, "offset": settings.zero}),
    }
    if not frame.readings:
        status = "no ear" if frame.labelled else "no labels"
        yield shared | {"status": status, "flags": " ".join(frame.flags)}, per_animal.Entry(context.time)
    for reading in frame.readings:
        row: dict[str, Any] = shared | _reading_cells(reading) | {"box_on": "picture" if frame.on_picture else "sensor"}
        estimate = None
        if measured.calibration and not reading.flags:
            estimate = measured.calibration.estimate({"surface": row[measured.calibration.measure], **frame.climate})
            row |= estimate.cells()
        usable = None if reading.flags else row["celsius"]
        yield row, per_animal.Entry(context.time, reading.name, usable, thermogram.settings.emissivity, estimate)


def _reading_cells(reading: Reading) -> dict[str, Any]:
    found = reading.surface
    values = (found.celsius, found.skin_mean, found.maximum, found.minimum, found.mean) if found else ()
    return {
        "class": reading.name,
        "status": "flagged" if reading.flags else "ok",
        "flags": " ".join(reading.flags),
        "confidence": reading.confidence,
        **dict(zip(_SURFACE, values, strict=False)),
        **dict(zip((*_BOX, *_SENSOR_BOX), (*reading.box, *reading.sensor_box), strict=True)),
    }


def _cells(row: Mapping[str, Any], header: Sequence[str]) -> list[Any]:
    def cell(name: str, value: Any) -> Any:
        if isinstance(value, datetime):
            return value.isoformat(timespec="milliseconds" if value.microsecond else "seconds")
        return round(value, 3) if isinstance(value, float) and name not in ("scale", "offset") else value

    return [cell(name, row.get(name)) for name in header]


def _picture(frame: MeasuredFrame) -> Image.Image:
    boxes = [
        (r.sensor_box, " ".join([f"{r.surface.celsius:.1f} °C" if r.surface else "", *r.flags[:2]]), not r.flags)
        for r in frame.readings
    ]
    emissivity = frame.thermogram.settings.emissivity
    parts = [
        "Surface temperatures",
        f"emissivity {emissivity:g}" if emissivity else "as exported",
        None if frame.drift is None else f"corrected by {frame.drift:+.2f} °C",
        frame.context.animal,
        frame.thermogram.source.name,
    ]
    return draw_thermogram(frame.thermogram.celsius, boxes, ", ".join(filter(None, parts)))
