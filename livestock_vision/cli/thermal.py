"""The verbs about temperatures."""

from pathlib import Path
from typing import Annotated, Any

import typer

import livestock_vision as lv
from livestock_vision.cli.display import exit_codes, finish, results, show_table, warn_generated
from livestock_vision.console import console
from livestock_vision.errors import count
from livestock_vision.report.page import Table

verbs = typer.Typer()


def _option(panel: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False)


@verbs.command()
def temperature(
    context: typer.Context,
    sources: Annotated[list[Path], typer.Argument(help="Thermal files, or folders of them.")],
    output: Annotated[Path, _option("Output", "A row per ear. Default: temperatures.csv.", "--output", "-o")] = Path(
        "temperatures.csv"
    ),
    summary: Annotated[Path | None, _option("Output", "A row per animal. Default: OUTPUT-summary.csv.")] = None,
    pictures: Annotated[Path | None, _option("Output", "A folder for thermograms with the values drawn.")] = None,
    model: Annotated[Path | None, _option("Ears", "A run that finds the ears.")] = None,
    boxes: Annotated[Path | None, _option("Ears", "YOLO, VOC or COCO labels, or a table from predict.")] = None,
    classes: Annotated[str | None, _option("Ears", "Measure only these, as ear,eye.")] = None,
    confidence: Annotated[float | None, _option("Ears", "From 0 to 1. Default: the best on val.")] = None,
    metadata: Annotated[Path | None, _option("Animals", "Default: a metadata.csv near the files.")] = None,
    pattern: Annotated[str | None, _option("Animals", "Of file names, such as sow_{animal}_*.")] = None,
    reads: Annotated[Path | None, _option("Animals", "A table of RFID or stall reads: animal and time.")] = None,
    tolerance: Annotated[float | None, _option("Animals", "Seconds from a frame to its read. Default: 3.")] = None,
    day_first: Annotated[
        bool | None, _option("Animals", "How to read a date like 01/02/2025.", "--day-first/--month-first")
    ] = None,
    most_per_animal: Annotated[int | None, _option("Animals", "Boxes of a class per animal. Default: 2.")] = None,
    emissivity: Annotated[float | None, _option("Camera", "Default: 0.98, for skin.")] = None,
    reflected_celsius: Annotated[float | None, _option("Camera", "Of the surroundings.")] = None,
    air_celsius: Annotated[float | None, _option("Camera", "Of the air.")] = None,
    humidity: Annotated[float | None, _option("Camera", "Relative, in per cent.")] = None,
    distance: Annotated[float | None, _option("Camera", "To the animal, in metres.")] = None,
    window_celsius: Annotated[float | None, _option("Camera", "Of a housing's window.")] = None,
    window_transmission: Annotated[float | None, _option("Camera", "Of that window; 1 for none.")] = None,
    scale: Annotated[float | None, _option("Camera", "Degrees per count, for files of whole numbers.")] = None,
    offset: Annotated[float | None, _option("Camera", "°C at a count of 0. Default: -273.15.")] = None,
    reference: Annotated[str | None, _option("Corrections", "x1,y1,x2,y2 of a reference in view.")] = None,
    reference_celsius: Annotated[float | None, _option("Corrections", "Its known temperature.")] = None,
    reference_emissivity: Annotated[float | None, _option("Corrections", "Default: as for skin.")] = None,
    calibration: Annotated[Path | None, _option("Corrections", "From calibrate; adds rectal estimates.")] = None,
) -> None:
    """Measure surface temperatures over a round. Exits with 1 if some files failed and the rest were written."""
    with exit_codes():
        with console.status("Measuring") as status:
            done = lv.temperature(**context.params, on_progress=lambda frames: status.update(f"{frames} frames"))
        if done.generated_model:
            warn_generated()
        for name in ("no ear", "no labels"):
            if done.statuses[name]:
                console.print(f"{count(done.statuses[name], 'frame')} with {name}.")
        if done.outside_range:
            console.print(
                f"{count(done.outside_range, 'estimate')} outside the calibration's range, so not to be trusted."
            )
        if done.flags:
            flags = ", ".join(f"{number} {flag}" for flag, number in done.flags.most_common())
            console.print(f"Flagged, and left out of the summary: {flags}.")
        if done.unassigned:
            ears = count(done.unassigned, "ear")
            console.print(f"The summary leaves out {ears} with no animal; see --metadata, --pattern and --reads.")
        measured = f"{count(done.ears, 'ear')} in {count(done.frames, 'frame')}"
        results.print(f"Measured {measured}; wrote {done.table} and {done.summary}.")
    finish(done.faults)


@verbs.command()
def calibrate(
    context: typer.Context,
    table: Annotated[Path, typer.Argument(help="A CSV table of animal, surface and rectal temperature.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to save.")] = Path("calibration.json"),
    animal: Annotated[str | None, _option("Columns", "Needed only where its name does not tell.")] = None,
    surface: Annotated[str | None, _option("Columns", "The camera's reading, in °C.")] = None,
    rectal: Annotated[str | None, _option("Columns", "The thermometer's reading, in °C.")] = None,
    air: Annotated[str | None, _option("Columns", "Air temperature, or none.")] = None,
    humidity: Annotated[str | None, _option("Columns", "Relative humidity, or none.")] = None,
    measure: Annotated[str | None, typer.Option(help="The column of temperature that surface stands for.")] = None,
) -> None:
    """Fit surface to rectal temperature for one farm. Exits with 2 if no fit beats guessing the mean."""
    with exit_codes():
        result = lv.calibrate(**context.params)
        for note in result.notes:
            console.print(note)
        show_table(Table(["model", "error (RMSE) on unseen animals, °C"], list(result.errors.items())))
        results.print(f"{result.verdict}\nReport: {result.report}")
        if result.calibration is None:
            raise typer.Exit(2)
        results.print(f"Saved {output}. Apply it with: temperature ... --calibration {output}")
