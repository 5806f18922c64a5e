"""Finding animals, or parts of them, as boxes."""

from pathlib import Path
from typing import Any

from torch import Tensor

from livestock_vision.data.box_augmentation import BoxAugmentation
from livestock_vision.data.box_canvas import canvas_for_boxes
from livestock_vision.data.box_labels import read_boxes
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.generated_sows import generate_sows
from livestock_vision.media.resize import Canvas
from livestock_vision.metrics.detection import DetectionScorer
from livestock_vision.models.catalogue import build_detector
from livestock_vision.models.detector import Detector
from livestock_vision.models.suppression import suppress
from livestock_vision.report.boxes import box_examples, errors_section, placement_section
from livestock_vision.report.page import Section
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Boxes
from livestock_vision.tasks.base import ONLY_FOR_POSES, Augmentation, Batch, Task


class DetectionTask(Task):
    """A batch holds `images`, `boxes` (B x N x 4, xyxy pixels) and `classes` (B x N, padded with -1)."""

    kind = "detection"
    labels = Boxes
    scorer = DetectionScorer
    unused = (
        *("data.sample", "data.square", "data.clip_frames", "data.balance", "optimizer.label_smoothing", "predict"),
        *("model.freeze", "model.components", "model.options", *ONLY_FOR_POSES),
    )
    network: Detector

    @classmethod
    def read(cls, root: Path, settings: DataSettings) -> Dataset:
        return read_boxes(root, settings)

    @classmethod
    def generate_sample(cls, folder: Path, settings: DataSettings) -> None:
        generate_sows(folder)

    @classmethod
    def choose_canvas(cls, train: Dataset, settings: DataSettings) -> Canvas:
        return canvas_for_boxes(train, settings.image_size)

    @classmethod
    def report(cls, scorer: DetectionScorer, dataset: Dataset, canvas: Canvas) -> list[Section]:
        names, labelled = dataset.classes.names, scorer.dataset.class_counts()
        curves = {name: scorer.curve(index) for index, name in enumerate(names) if labelled[index]}
        found = [boxes.above(scorer.threshold) for boxes in scorer.predictions]
        return [
            errors_section(curves, scorer.confusion(), names),
            *box_examples(scorer.dataset, found, scorer.mistakes(), canvas.scale),
            placement_section(dataset),
        ]

    def build_network(self, pretrained: bool) -> Detector:
        return build_detector(self.recipe.model, len(self.classes), pretrained)

    def augmentation(self, train: Dataset) -> Augmentation:
        settings = self.recipe.augment
        if settings.crop == "auto" and not self.network.learns_from_windows:
            settings = settings.model_copy(update={"crop": 1.0})
        return BoxAugmentation(settings, self.canvas, train, self.network.stride)

    def outputs(self, images: Tensor, batch: Batch | None = None) -> Any:
        return self.network(images, batch)

    def loss(self, outputs: Any, batch: Batch) -> Tensor:
        return self.network.loss(outputs, batch, self.progress)

    def decode(self, outputs: Any) -> dict[str, Tensor]:
        return suppress(*self.network.candidates(outputs), self.network.min_score)
