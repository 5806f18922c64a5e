"""Writing predictions as they come: a CSV table, and pictures with the labels drawn."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from livestock_vision.errors import Faults, FileError
from livestock_vision.files import claim_folder, shared_depth, writing
from livestock_vision.formats.tables import table_writer
from livestock_vision.inference.predictor import Predictor
from livestock_vision.media.sources import Sources, find_media
from livestock_vision.media.video import is_video
from livestock_vision.report.overlay import draw
from livestock_vision.structures import LABEL_KINDS, Frame


@dataclass
class Written:
    frames: int = 0
    found: int = 0
    faults: Faults = field(default_factory=Faults)


def write_predictions(
    predictor: Predictor,
    sources: Sources,
    output: str | Path,
    pictures: str | Path | None = None,
    confidence: float | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> Written:
    """A row for each thing found, and one with empty cells for a frame with nothing in it."""
    output, written = Path(output).expanduser(), Written()
    columns = LABEL_KINDS[predictor.card.predicts].columns
    header = ("file", "frame", "time", *columns)
    _check_replaceable(output, header)
    files = find_media(sources, written.faults)
    picture_path = _picture_namer(Path(pictures).expanduser(), files) if pictures and files else None
    with ExitStack() as stack, writing(output):
        for prediction in predictor.predict(files, confidence, written.faults):
            frame = prediction.frame
            # An earlier table is replaced only once there is something to put in its place.
            if not written.frames:
                output.parent.mkdir(parents=True, exist_ok=True)
                write = stack.enter_context(table_writer(output, header))
            rows = list(prediction.labels.rows(prediction.classes))
            start = (frame.source.as_posix(), frame.index, None if frame.time is None else round(frame.time, 4))
            write((*start, *row) for row in rows or [(None,) * len(columns)])
            written.frames += 1
            written.found += len(rows)
            if picture_path:
                with writing(path := picture_path(frame)):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    draw(prediction, predictor.card.canvas.scale).save(path, quality=90)
            if on_progress:
                on_progress(written.frames)
    if not written.frames:
        written.faults.raise_if_any("Nothing was predicted. The input")
    return written


def _check_replaceable(output: Path, header: Sequence[str]) -> None:
    """A slip in the output's name must not destroy a user's own file."""
    if output.suffix.lower() != ".csv":
        raise FileError(output, "the output's name must end in .csv")
    if output.is_file():
        with writing(output), output.open("rb") as file:
            if file.readline(1000).strip() not in (b"", ",".join(header).encode()):
                raise FileError(output, "exists and is not a table of predictions; choose another name")


def _picture_namer(folder: Path, files: Sequence[Path]) -> Callable[[Frame], Path]:
    """Pictures keep their sources' folders below the deepest one that all share."""
    claim_folder(folder, "pictures")
    below_root = {file: Path(*file.parent.resolve().parts[1:], file.name) for file in files}
    shared = shared_depth(*below_root.values())
    for file in files:
        if file.resolve().is_relative_to(folder.resolve()):
            raise FileError(folder, f"holds the input {file.name}; choose another folder for the pictures")

    def name(frame: Frame) -> Path:
        path = folder.joinpath(*below_root[frame.source].parts[shared:])
        if is_video(frame.source):
            return path / f"{frame.index:06}.jpg"
        return path if path.suffix == ".jpg" else path.with_name(f"{path.name}.jpg")

    return name
