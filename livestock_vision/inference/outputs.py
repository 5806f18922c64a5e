"""Tables and pictures that are written as results come, and that never replace a user's own files."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from PIL import Image

from livestock_vision.errors import FileError, InputError
from livestock_vision.files import MB, absolute, claim_folder, shared_depth, writing
from livestock_vision.formats.coco_writer import coco_writer, opening
from livestock_vision.formats.tables import header_text, table_writer
from livestock_vision.inference.card import ModelCard
from livestock_vision.media.frames import is_recording
from livestock_vision.structures import LABEL_KINDS, Prediction
from livestock_vision.structures.base import Instances

_MADE_BY = "Predictions of a livestock_vision model"


class ResultTable(ExitStack):
    """A CSV file. An earlier one of the same kind is replaced once there is something to put in its place."""

    def __init__(self, path: Path, header: Sequence[str], optional: Sequence[str] = ()) -> None:
        """`optional` are last columns that a table of this kind may have or lack."""
        super().__init__()
        self.path = path.expanduser()
        self.header = header
        self._write: Any = None
        if self.path.suffix.lower() != ".csv":
            raise FileError(self.path, "the output's name must end in .csv")
        if self.path.is_file():
            with writing(self.path), self.path.open("rb") as file:
                first_line = file.readline(MB).decode(errors="replace")
            usual = [name for name in header if name not in optional]
            if first_line.strip() not in {header_text(names) for names in ([], usual, [*usual, *optional])}:
                raise FileError(self.path, "exists and is not an earlier table of this kind; choose another name")

    def write(self, rows: Iterable[Sequence[Any]]) -> None:
        with writing(self.path):
            if self._write is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._write = self.enter_context(table_writer(self.path, self.header))
            self._write(rows)


class CocoFile(ExitStack):
    """Boxes or poses as COCO. Like a table, it replaces only an earlier file of its own kind."""

    def __init__(self, path: Path, card: ModelCard) -> None:
        super().__init__()
        self._path = path = path.expanduser()
        self._add: Callable[..., None] | None = None
        if not issubclass(LABEL_KINDS[card.predicts], Instances):
            raise InputError("COCO holds boxes or keypoints, and this model gives one answer for a whole frame.")
        if path.suffix.lower() != ".json":
            raise FileError(path, "the COCO file's name must end in .json")
        if path.is_file():
            with writing(path), path.open("rb") as file:
                if file.readline(MB).strip() not in (b"", opening(_MADE_BY).strip().encode()):
                    raise FileError(path, "exists and is not an earlier file of predictions; choose another name")

    def add(self, prediction: Prediction) -> None:
        frame = prediction.frame
        place = {"frame": frame.index, "time": frame.time} if frame.index or is_recording(frame.source) else {}
        with writing(self._path):
            if not self._add:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._add = self.enter_context(coco_writer(self._path, prediction.classes, _MADE_BY))
            self._add(frame.source.as_posix(), frame.size, prediction.labels, prediction.tracks, **place)


class OutputFolder:
    """What is made from each source keeps its folders below the deepest one that all share."""

    def __init__(self, folder: Path, files: Sequence[Path], purpose: str) -> None:
        self._folder = folder = folder.expanduser()
        claim_folder(folder, purpose)
        inside = folder.resolve()
        for file in files:
            if file.resolve().is_relative_to(inside):
                raise FileError(folder, f"holds the input {file.name}; choose another folder for the {purpose}")
        self._below_root = {file: Path(*absolute(file).parts[1:]) for file in files}
        self._shared = shared_depth(*self._below_root.values())

    def path_for(self, source: Path, suffix: str = "") -> Path:
        """The suffix is added to any other, so that `a.avi` and `a.mov` stay apart."""
        path = self._folder.joinpath(*self._below_root[source].parts[self._shared :])
        return path if path.suffix == suffix else path.with_name(path.name + suffix)


class PictureFolder(OutputFolder):
    def __init__(self, folder: Path, files: Sequence[Path]) -> None:
        super().__init__(folder, files, "pictures")

    def save(self, picture: Image.Image, source: Path, frame: int) -> None:
        many = frame or is_recording(source)
        path = self.path_for(source) / f"{frame:06}.jpg" if many else self.path_for(source, ".jpg")
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path, quality=90)
