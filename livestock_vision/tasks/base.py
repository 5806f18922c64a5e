"""The base of every task."""

import math
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from livestock_vision.data.classes import align_classes, choose_classes
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.splits import Splitter
from livestock_vision.errors import InputError
from livestock_vision.inference.card import ModelCard
from livestock_vision.inference.predictor import Predictor
from livestock_vision.media.resize import Canvas
from livestock_vision.metrics.scorer import Scorer, Scores
from livestock_vision.models.optimizers import build_optimizer
from livestock_vision.report.page import Section
from livestock_vision.settings import DataSettings, Recipe
from livestock_vision.structures import Array, Classes, Labels
from livestock_vision.workers import in_order

Batch = dict[str, Tensor]
Sample = dict[str, Array]
Augmentation = Callable[[Any, Item, np.random.Generator], Sample]
"""From an item's fitted picture to one training sample: `images`, and whatever the loss needs."""
ONLY_FOR_POSES = ("data.skeleton", "data.crop_animals", "data.finder_size", "predict.animals")


@dataclass
class Findings:
    """What a task settled once its weights were final."""

    notes: list[str] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)


class Task(LightningModule):
    """Supplies a network, its loss, its decoding and its scores. The library does the rest.

    A task with no optimiser sets `automatic_optimization = False`, returns None from
    `configure_optimizers`, and overrides `training_step`, `default_epochs` and `export`.
    """

    kind: ClassVar[str]
    labels: ClassVar[type[Labels]]
    scorer: ClassVar[type[Scorer]]
    splitter: ClassVar[type[Splitter]] = Splitter
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Settings, by dotted key, that this task has unless a recipe gives others."""
    unused: ClassVar[tuple[str, ...]] = ()
    """Keys, or whole groups, that mean nothing to this task. Setting one is an error."""

    def __init__(self, recipe: Recipe, classes: Classes, canvas: Canvas) -> None:
        super().__init__()
        self.recipe = recipe
        self.classes = classes
        self.canvas = canvas
        self.progress = 0.0
        """How far the run has got, from 0 to 1."""
        self.train_data: Dataset
        self.val_data: Dataset
        self.val_scores: Scores = {}
        self._predictions: dict[int, Labels] = {}
        self._memory_format = torch.contiguous_format

    @classmethod
    def read(cls, root: Path, settings: DataSettings) -> Dataset:
        raise NotImplementedError

    @classmethod
    def split(cls, dataset: Dataset, recipe: Recipe) -> Dataset:
        """The dataset as it is trained on: with the recipe's classes, and in splits."""
        return cls.splitter(recipe.data)(choose_classes(dataset, recipe.data.classes))

    @classmethod
    def align(cls, dataset: Dataset, recipe: Recipe, predictor: Predictor) -> Dataset:
        """The dataset as a saved model is scored on it: with that model's classes."""
        return align_classes(choose_classes(dataset, recipe.data.classes, strict=False), predictor.classes)

    @classmethod
    def unenrolled(cls, dataset: Dataset, predictor: Predictor) -> Dataset:
        """Less the images that a saved model was given after training, on which it cannot be scored."""
        return dataset

    @classmethod
    def generate_sample(cls, folder: Path, settings: DataSettings) -> None:
        raise InputError("This task has no generated sample; set data.root to a folder of labelled images.")

    @classmethod
    def choose_canvas(cls, train: Dataset, settings: DataSettings) -> Canvas:
        raise NotImplementedError

    @classmethod
    def score(cls, predictor: Predictor, dataset: Dataset, threshold: float | None) -> Scorer:
        """A saved model's predictions against the truth."""

        def labels(item: Item) -> Labels:
            return predictor.predict_frame(dataset.frame(item, predictor.view), confidence=0).labels

        return cls.scorer(dataset, list(in_order(labels, dataset.items)), threshold)

    @classmethod
    def report(cls, scorer: Any, dataset: Dataset, canvas: Canvas) -> list[Section]:
        """Sections for the report, beyond the scores and training curves that every task gets."""
        return []

    @classmethod
    def explain(cls, scorer: Any, predictor: Predictor) -> list[Section]:
        """Sections for the report that need the saved model."""
        return []

    def build_network(self, pretrained: bool) -> nn.Module:
        """`pretrained` is False when a checkpoint is about to replace the weights."""
        raise NotImplementedError

    def augmentation(self, train: Dataset) -> Augmentation:
        """Loader workers receive a pickled copy, so return an object or a module-level function."""
        raise NotImplementedError

    def draw_weights(self) -> Array | None:
        """How often each training image is drawn, against the others. With none, once an epoch."""
        return None

    def describe(self) -> Iterator[str]:
        """What was decided for this run, for the terminal and the report."""
        yield f"The network sees {self.canvas.width} x {self.canvas.height} pixels."
        yield from filter(None, [getattr(self.augmentation(self.train_data), "summary", None)])

    def finish(self) -> Findings:
        """Called on the CPU with the best weights, before they are saved."""
        return Findings()

    def choose_threshold(self, val: Any) -> float:
        """The confidence below which a prediction is dropped, given the saved model's scorer on val."""
        return val.threshold

    def outputs(self, images: Tensor, batch: Batch | None = None) -> Any:
        """The network's raw outputs for B x 3 x H x W images. `batch` is given in training."""
        return self.network(images)

    def loss(self, outputs: Any, batch: Batch) -> Tensor:
        raise NotImplementedError

    def decode(self, outputs: Any) -> dict[str, Tensor]:
        """The named tensors that `labels.from_outputs` reads. This is exported with the network."""
        raise NotImplementedError

    def default_epochs(self, images: int) -> int:
        """When the recipe sets no length: 40 epochs, more for a tiny set, down to 10 for a large one."""
        return max(min(40, max(10, round(40_000 / images))), min(200, math.ceil(3_000 / images)))

    def configure_optimizers(self) -> Any:
        return build_optimizer(self.network, self.recipe.optimizer)

    def setup_network(self, pretrained: bool) -> None:
        """Build the network, and round the canvas up to its `stride` if it has one."""
        self.network = self.build_network(pretrained)
        stride = getattr(self.network, "stride", 1)
        width, height = (math.ceil(side / stride) * stride for side in (self.canvas.width, self.canvas.height))
        self.canvas = replace(self.canvas, width=width, height=height)

    def use_memory_format(self, memory_format: torch.memory_format) -> None:
        for task in (self, *self.parts().values()):
            task._memory_format = memory_format
        self.to(memory_format=memory_format)

    def _channels_first(self, images: Tensor) -> Tensor:
        return images.permute(0, 3, 1, 2).contiguous(memory_format=self._memory_format)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """The exported graph: from B x H x W x 3 RGB images, 0 to 1, to decoded predictions."""
        # In float32 on any device, so that validation sees what the saved graph will give.
        with torch.autocast(images.device.type, enabled=False):
            return self.decode(self.outputs(self._channels_first(images)))

    def batch_loss(self, batch: Batch) -> Tensor:
        return self.loss(self.outputs(self._channels_first(batch["images"]), batch), batch)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor | None:
        return self.batch_loss(batch)

    def validation_outputs(self, images: Tensor) -> dict[str, Tensor]:
        return self(images)

    def validation_labels(self, images: Tensor, items: list[Item]) -> list[Labels]:
        outputs = {name: value.cpu().numpy() for name, value in self.validation_outputs(images).items()}
        return [
            self.labels.from_outputs(
                {name: value[row] for name, value in outputs.items()}, self.canvas.zoom(size), size
            )
            for row, size in enumerate(item.image.size for item in items)
        ]

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        indices = batch["index"].tolist()
        labels = self.validation_labels(batch["images"], [self.val_data.items[index] for index in indices])
        self._predictions.update(zip(indices, labels, strict=True))

    def graph_outputs(self, fitted: Array) -> dict[str, Array]:
        """What the saved graph would give for one picture."""
        outputs = self(torch.from_numpy(self.canvas.pad(fitted)[None]).to(self.device))
        return {name: value[0].cpu().numpy() for name, value in outputs.items()}

    def on_validation_epoch_end(self) -> None:
        predictions, self._predictions = self._predictions, {}
        if self.trainer.world_size > 1:
            # They are keyed by image, so one that two processes were given counts once.
            parts: list[Any] = [None] * self.trainer.world_size
            torch.distributed.all_gather_object(parts, predictions)
            predictions = dict(sorted(ChainMap(*parts).items()))
        seen = self.val_data.with_items(self.val_data.items[index] for index in predictions)
        self.val_scores = self.scorer(seen, list(predictions.values())).scores()
        self.log_dict({f"val_{name}": value for name, value in self.val_scores.items() if value is not None})

    def pictures(self, dataset: Dataset) -> Iterator[Array]:
        """Each image fitted to the canvas, unaugmented, as prediction will see it."""
        return (self.canvas.fit(dataset.frame(item, self.canvas)) for item in dataset.items)

    @torch.no_grad()
    def apply_to(self, pictures: Iterable[Array], function: Callable[[Tensor], Tensor]) -> Tensor:
        """`function` of fitted pictures, B x 3 x H x W at a time."""
        results, padded = [], map(self.canvas.pad, pictures)
        while images := list(islice(padded, self.recipe.data.batch_size)):
            results.append(function(self._channels_first(torch.from_numpy(np.stack(images)).to(self.device))))
        return torch.cat(results)

    def card(self) -> ModelCard:
        return ModelCard(task=self.kind, predicts=self.labels.kind, classes=self.classes, canvas=self.canvas)

    def parts(self) -> dict[str, "Task"]:
        """Other models that this one needs. Each is saved in a folder of that name inside its own."""
        return {}

    def export(self, path: Path) -> None:
        """Write the graph that prediction runs, and whatever it needs beside it."""
        self.write_graph(path)

    def write_graph(self, path: Path) -> None:
        """Write `forward` as an ONNX graph for one image."""
        self.use_memory_format(torch.contiguous_format)
        example = torch.zeros(1, self.canvas.height, self.canvas.width, 3)
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            names = list(self(example))
            # The tracing exporter takes about a second, and needs no onnxscript as the dynamo one does.
            torch.onnx.export(
                self, (example,), path, input_names=["images"], output_names=names, opset_version=18, dynamo=False
            )
