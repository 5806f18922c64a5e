"""Outputs with a file for each video: the video with its answers drawn, and DeepLabCut's table."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from livestock_vision.errors import InputError
from livestock_vision.files import writing
from livestock_vision.formats.deeplabcut import deeplabcut_writer
from livestock_vision.inference.card import ModelCard
from livestock_vision.inference.outputs import OutputFolder
from livestock_vision.media.frames import is_recording
from livestock_vision.media.video_writer import video_writer
from livestock_vision.report.overlay import draw
from livestock_vision.structures import Prediction


class PerVideo(ExitStack):
    """Each file is completed when the next video begins, or at a stop. Still images are passed over."""

    purpose: str
    suffix: str

    def __init__(self, folder: Path, files: Sequence[Path], card: ModelCard) -> None:
        super().__init__()
        if not (files := list(filter(is_recording, files))):
            raise InputError(f"The {self.purpose} are made from videos, and no source is one.")
        if folder.suffix.lower() == self.suffix:
            raise InputError(f"{folder}: give a folder for the {self.purpose}, which will hold one for each video.")
        self.card = card
        self._folder = OutputFolder(folder, files, self.purpose)
        self._source: Path | None = None

    def add(self, prediction: Prediction) -> None:
        if is_recording(source := prediction.frame.source):
            with writing(path := self._folder.path_for(source, self.suffix)):
                if source != self._source:
                    self.close()
                    path.parent.mkdir(parents=True, exist_ok=True)
                    self._source, self._add = source, self.open(path, prediction)
                self._add(prediction)

    def open(self, path: Path, first: Prediction) -> Callable[[Prediction], None]:
        raise NotImplementedError


class DrawnVideos(PerVideo):
    purpose, suffix = "videos", ".mp4"

    def open(self, path: Path, first: Prediction) -> Callable[[Prediction], None]:
        scale = self.card.canvas.scale
        add = self.enter_context(video_writer(path, draw(first, scale).size))
        return lambda prediction: add(draw(prediction, scale), prediction.frame.time)


class DeepLabCutTables(PerVideo):
    purpose, suffix = "DeepLabCut tables", ".csv"

    def __init__(self, folder: Path, files: Sequence[Path], card: ModelCard) -> None:
        if not card.classes.skeleton:
            raise InputError(f"DeepLabCut tables hold keypoints, and this model predicts {card.predicts}.")
        self._skeleton = card.classes.skeleton
        super().__init__(folder, files, card)

    def open(self, path: Path, first: Prediction) -> Callable[[Prediction], None]:
        several = bool(self.card.cropping and self.card.cropping.most > 1)
        add = self.enter_context(deeplabcut_writer(path, self._skeleton, several))
        return lambda prediction: add(prediction.frame.index, prediction.poses)
