"""model/model.json: what a saved graph needs around it."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from livestock_vision.data.crops import Cropping
from livestock_vision.errors import FileError
from livestock_vision.files import read_versioned, write_json
from livestock_vision.media.images import check_pixels
from livestock_vision.media.resize import Canvas
from livestock_vision.structures import LABEL_KINDS, Classes

FORMAT_VERSION = 1
CARD_FILE = "model.json"
GRAPH_FILE = "model.onnx"
FOLDS = "folds"
"""The folder in which a cross-validation keeps a run for each fold."""


class ModelCard(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    task: str
    """The built-in task that scores this model. A user's subclass is not needed to run it."""
    predicts: str
    classes: Classes
    canvas: Canvas
    threshold: float = 0.0
    """The confidence that gave the best result on val."""
    cropping: Cropping | None = None
    """Set where the graph reads one animal at a time, and a finder lies beside it."""
    generated: bool = False
    """Whether the model was trained on generated data."""

    def save(self, folder: Path) -> None:
        write_json(folder / CARD_FILE, self.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / CARD_FILE
        card = read_versioned(path, cls, FORMAT_VERSION)
        if card.predicts not in LABEL_KINDS:
            raise FileError(path, f"predicts {card.predicts}, which this release cannot read; upgrade it")
        check_pixels(path, card.canvas.width, card.canvas.height)
        return card
