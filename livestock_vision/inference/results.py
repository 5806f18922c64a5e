"""Writing predictions as they come: a CSV table, and pictures with the labels drawn."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from livestock_vision.errors import Faults
from livestock_vision.inference.bouts import SHORTEST_BOUT, Bout, find_bouts
from livestock_vision.inference.outputs import CocoFile, PictureFolder, ResultTable
from livestock_vision.inference.per_video import DeepLabCutTables, DrawnVideos, PerVideo
from livestock_vision.inference.predictor import Predictor
from livestock_vision.inference.tracked import track as tracked
from livestock_vision.media.frames import is_recording
from livestock_vision.media.sources import Sources, find_media
from livestock_vision.report.overlay import draw
from livestock_vision.structures import LABEL_KINDS, Category, Prediction

_TRACK = "track"


@dataclass
class Written:
    noun: str
    """What `found` counts."""
    frames: int = 0
    found: int = 0
    unscaled: int = 0
    """8-bit pictures given to a model that has a scale for deeper images."""
    bouts: Path | None = None
    """The table of bouts, if one was written."""
    faults: Faults = field(default_factory=Faults)


def write_predictions(
    predictor: Predictor,
    sources: Sources,
    output: str | Path,
    pictures: str | Path | None = None,
    confidence: float | None = None,
    on_progress: Callable[[int], None] | None = None,
    shortest_bout: float = SHORTEST_BOUT,
    videos: str | Path | None = None,
    deeplabcut: str | Path | None = None,
    coco: str | Path | None = None,
    every: int = 1,
    rate: float | None = None,
    track: bool = False,
) -> Written:
    """A row for each thing found, and one with empty cells for a frame with nothing in it.

    Where a model gives each frame one class, the bouts in videos go to OUTPUT-bouts.csv.
    `pictures`, `videos` and `deeplabcut` are folders for more outputs, and `coco` is a JSON file.
    `every` and `rate` are as for `Predictor.predict`, and `track` adds a column of track numbers.
    """
    kind, output = LABEL_KINDS[predictor.card.predicts], Path(output)
    written = Written(kind.noun)
    columns = (*kind.columns(predictor.classes), *[_TRACK] * track)
    with ResultTable(output, ("file", "frame", "time", *columns), [_TRACK]) as table:
        files = find_media(sources, written.faults)
        folder = PictureFolder(Path(pictures), files) if pictures and files else None
        writers: list[PerVideo | CocoFile] = [
            table.enter_context(writer(Path(place), files, predictor.card))
            for writer, place in ((DeepLabCutTables, deeplabcut), (DrawnVideos, videos))
            if place and files
        ]
        if coco:
            writers.append(table.enter_context(CocoFile(Path(coco), predictor.card)))

        def recorded(prediction: Prediction) -> Prediction:
            frame, rows = prediction.frame, _rows(prediction, track)
            start = (frame.source.as_posix(), frame.index, None if frame.time is None else round(frame.time, 4))
            table.write((*start, *row) for row in rows or [(None,) * len(columns)])
            written.frames += 1
            written.unscaled += bool(predictor.card.canvas.scale) and frame.at_least((1, 1)).itemsize == 1
            written.found += len(prediction.labels.classes)
            if folder:
                folder.save(draw(prediction, predictor.card.canvas.scale), frame.source, frame.index)
            for writer in writers:
                writer.add(prediction)
            if on_progress:
                on_progress(written.frames)
            return prediction

        stream = table.enter_context(closing(predictor.predict(files, confidence, written.faults, every, rate)))
        predictions = map(recorded, tracked(stream) if track else stream)
        if issubclass(kind, Category) and any(map(is_recording, files)):
            bouts = table.enter_context(ResultTable(output.with_stem(f"{output.stem}-bouts"), Bout.COLUMNS))
            written.bouts = _write_bouts(predictions, shortest_bout, bouts)
        else:
            deque(predictions, maxlen=0)
    if not written.frames:
        written.faults.raise_if_any("Nothing was predicted. The input")
    return written


def _write_bouts(predictions: Iterable[Prediction], shortest: float, table: ResultTable) -> Path | None:
    """A video's bouts are known only at its end, so a stop is taken as the end before it is passed on."""
    stop = path = None

    def until_stopped() -> Iterator[Prediction]:
        nonlocal stop
        try:
            yield from predictions
        except KeyboardInterrupt as interrupt:
            stop = interrupt

    for bout in find_bouts(until_stopped(), shortest):
        table.write([bout.row()])
        path = table.path
    if stop:
        raise stop
    return path


def _rows(prediction: Prediction, track: bool) -> list[tuple[Any, ...]]:
    rows = list(prediction.labels.rows(prediction.classes))
    if not (track and rows):
        return rows
    numbers = [None] if prediction.tracks is None else prediction.tracks.tolist()
    # A pose has a row for each of its points.
    return [(*row, numbers[position * len(numbers) // len(rows)]) for position, row in enumerate(rows)]
