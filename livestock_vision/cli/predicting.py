"""The verb `predict`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

import livestock_vision as lv
from livestock_vision.cli.display import RunFolder, exit_codes, finish, on_stop, results, warn_generated
from livestock_vision.console import console
from livestock_vision.errors import count, listed

verbs = typer.Typer()


@verbs.command()
def predict(
    run: RunFolder,
    sources: Annotated[list[Path], typer.Argument(help="Images, videos, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file to write.")] = Path("predictions.csv"),
    pictures: Annotated[Path | None, typer.Option(help="A folder for pictures with the answers drawn.")] = None,
    videos: Annotated[Path | None, typer.Option(help="A folder for each video with the answers drawn.")] = None,
    deeplabcut: Annotated[
        Path | None, typer.Option(help="A folder for each video's keypoints, as DeepLabCut's CSV.")
    ] = None,
    coco: Annotated[Path | None, typer.Option(help="A JSON file for the boxes or keypoints, as COCO.")] = None,
    every: Annotated[int, typer.Option(help="Take every nth frame of a video.")] = 1,
    rate: Annotated[float | None, typer.Option(help="Take this many frames for each second of a video.")] = None,
    track: Annotated[bool, typer.Option("--track", help="Number each animal through a video.")] = False,
    variant: Annotated[str, typer.Option(help="fastest, onnx (as trained), float32, bf16 or int8.")] = "fastest",
    confidence: Annotated[float | None, typer.Option(help="From 0 to 1. Default: the run's own threshold.")] = None,
    shortest_bout: Annotated[float, typer.Option(help="Seconds. Briefer changes of class are smoothed away.")] = 1.0,
) -> None:
    """Run a model over images and video. Exits with 1 if some inputs failed and the rest were written."""
    # SIGTERM, as a service manager sends it, acts as Ctrl-C does, so that outputs are closed whole.
    with exit_codes(), on_stop(signal.default_int_handler, signal.SIGTERM):
        predictor = lv.load(run, variant)
        if predictor.card.generated:
            warn_generated()
        with console.status("Predicting") as status:
            written = lv.write_predictions(
                predictor,
                sources,
                output,
                pictures,
                confidence,
                lambda n: status.update(f"{n} frames"),
                shortest_bout,
                videos,
                deeplabcut,
                coco,
                every,
                rate,
                track,
            )
        if written.unscaled:
            pictures_seen = count(written.unscaled, "ordinary picture")
            console.print(f"This model learnt on temperatures or 16-bit values, but was given {pictures_seen}.")
        found, tables = (
            count(written.found, written.noun),
            listed([str(path) for path in (output, written.bouts, pictures, videos, deeplabcut, coco) if path]),
        )
        results.print(f"Found {found} in {count(written.frames, 'frame')}, with {predictor.variant}; wrote {tables}.")
    finish(written.faults)
