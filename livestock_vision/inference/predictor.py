"""A saved model."""

from collections.abc import Generator
from functools import partial
from pathlib import Path

from livestock_vision.errors import Faults, FileError, InputError
from livestock_vision.inference.card import CARD_FILE, GRAPH_FILE, ModelCard
from livestock_vision.inference.feed import Inputs, Job, Sampling, as_frame, feed
from livestock_vision.inference.variants import Variant
from livestock_vision.media.frames import read_frames
from livestock_vision.media.resize import Canvas
from livestock_vision.structures import LABEL_KINDS, Array, Classes, Frame, Labels, Prediction
from livestock_vision.workers import in_order

TRAINED = Variant()


class Predictor:
    """Needs no torch, and none of the code that trained the model. Several threads may use it at once."""

    def __init__(self, folder: Path, variant: Variant = TRAINED) -> None:
        self.folder = folder
        self.card = ModelCard.load(folder)
        self.variant = variant.name
        self.engine = variant.engine(folder)
        if self.engine.shape != [1, self.card.canvas.height, self.card.canvas.width, 3]:
            raise FileError(folder / CARD_FILE, f"is damaged (its canvas is not the input of {GRAPH_FILE})")

    @property
    def classes(self) -> Classes:
        return self.card.classes

    @property
    def parts(self) -> list["Predictor"]:
        """Itself, and the other models that it runs."""
        return [self]

    @property
    def view(self) -> Canvas | None:
        """The canvas, if the model sees no more of a frame than fits on that. A JPEG can then be decoded smaller."""
        return self.card.canvas

    def outputs(self, fitted: Array) -> dict[str, Array]:
        """The graph's outputs for a picture that is fitted to the canvas."""
        return {name: array[0] for name, array in self.engine(self.card.canvas.pad(fitted)[None]).items()}

    def labels_in(self, frame: Frame) -> Labels:
        """All that is found, however unsure."""
        canvas = self.card.canvas
        outputs = self.outputs(canvas.fit(frame))
        return LABEL_KINDS[self.card.predicts].from_outputs(outputs, canvas.zoom(frame.size), frame.size)

    def predict_frame(self, frame: Frame | Array, confidence: float | None = None) -> Prediction:
        """What is in one frame, at `confidence` or by default at the threshold chosen on val. It uses every core."""
        frame, threshold = as_frame(frame), self._threshold(confidence)
        return Prediction(frame, self.labels_in(frame).above(threshold), self.classes)

    def predict(
        self,
        sources: Inputs,
        confidence: float | None = None,
        faults: Faults | None = None,
        every: int = 1,
        rate: float | None = None,
    ) -> Generator[Prediction, None, None]:
        """One prediction per image or video frame, in order, from files, folders, arrays or frames.

        Of a video or a stream of arrays, it takes `every` nth frame, or `rate` frames a second.
        A bad file does not stop the rest. Its fault is added to `faults`, or, without that,
        raised as an `InputError` after the last prediction. For a bad array that is raised at once.
        """
        threshold, found = self._threshold(confidence), Faults() if faults is None else faults
        read = partial(read_frames, radiometric=self.card.canvas.radiometric, view=self.view)

        def answer(job: Job) -> Prediction | FileError:
            try:
                return self.predict_frame(job.read(), threshold)
            except FileError as fault:
                if job.given is None:
                    return fault
                if faults is None:
                    raise
                return FileError(f"{fault.place}, frame {job.given}", fault.cause)

        failed: set[str] = set()
        for result in in_order(answer, feed(sources, read, Sampling(every, rate), found, failed)):
            if isinstance(result, Prediction):
                if str(result.frame.source) not in failed:
                    yield result
            elif result.place not in failed:
                found.append(result)
                failed.add(result.place)
        if faults is None:
            found.raise_if_any("The input")

    def _threshold(self, confidence: float | None) -> float:
        if confidence is not None and not 0 <= confidence <= 1:
            raise InputError(f"The confidence must be from 0 to 1, not {confidence}.")
        return self.card.threshold if confidence is None else confidence
