"""A saved model, run by onnxruntime."""

from collections.abc import Iterator
from pathlib import Path

import onnxruntime

from livestock_vision.errors import Faults, FileError, InputError
from livestock_vision.files import check_size, parsing
from livestock_vision.inference.card import CARD_FILE, GRAPH_FILE, ModelCard
from livestock_vision.media.frames import read_frames
from livestock_vision.media.sources import Sources, find_media
from livestock_vision.structures import LABEL_KINDS, Array, Classes, Frame, Labels, Prediction

MAX_GRAPH_MB = 2048


class Predictor:
    """Needs no torch, and none of the code that trained the model."""

    def __init__(self, folder: Path, alone: bool = True) -> None:
        """A graph that is not `alone` takes turns with another, so its threads must not spin while they wait."""
        self.card = ModelCard.load(folder)
        graph = folder / GRAPH_FILE
        check_size(graph, MAX_GRAPH_MB)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.add_session_config_entry("session.force_spinning_stop", "0" if alone else "1")
        with parsing(graph, "an ONNX model", Exception):
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name
        if self._session.get_inputs()[0].shape != [1, self.card.canvas.height, self.card.canvas.width, 3]:
            raise FileError(folder / CARD_FILE, f"is damaged (its canvas is not the input of {GRAPH_FILE})")
        self._outputs = [output.name for output in self._session.get_outputs()]

    @property
    def classes(self) -> Classes:
        return self.card.classes

    def outputs(self, fitted: Array) -> dict[str, Array]:
        """The graph's outputs for a picture that is fitted to the canvas."""
        arrays = self._session.run(None, {self._input: self.card.canvas.pad(fitted)[None]})
        return {name: array[0] for name, array in zip(self._outputs, arrays, strict=True)}

    def labels_in(self, frame: Frame) -> Labels:
        """All that is found, however unsure."""
        canvas = self.card.canvas
        outputs = self.outputs(canvas.fit(frame))
        return LABEL_KINDS[self.card.predicts].from_outputs(outputs, canvas.zoom(frame.size), frame.size)

    def predict_frame(self, frame: Frame, confidence: float | None = None) -> Prediction:
        """What is in one frame, at `confidence` or by default at the threshold chosen on val."""
        threshold = self.card.threshold if confidence is None else confidence
        return Prediction(frame, self.labels_in(frame).above(threshold), self.classes)

    def predict(
        self, sources: Sources, confidence: float | None = None, faults: Faults | None = None
    ) -> Iterator[Prediction]:
        """One prediction per image or video frame, in order, from files and folders.

        A bad file does not stop the rest. Its fault is added to `faults`, or, without that,
        raised as an `InputError` after the last prediction.
        """
        if confidence is not None and not 0 <= confidence <= 1:
            raise InputError(f"The confidence must be from 0 to 1, not {confidence}.")
        found = Faults() if faults is None else faults
        for path in find_media(sources, found):
            with found.collecting():
                for frame in read_frames(path, self.card.canvas.radiometric):
                    yield self.predict_frame(frame, confidence)
        if faults is None:
            found.raise_if_any("The input")
