"""Finding animals, and the named points of each."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from livestock_vision.data.box_augmentation import BoxAugmentation
from livestock_vision.data.classes import choose_classes
from livestock_vision.data.crops import Cropping
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.generated_poses import generate_poses
from livestock_vision.data.pose_augmentation import PoseAugmentation
from livestock_vision.data.pose_canvas import (
    as_boxes,
    canvas_for_finder,
    canvas_for_poses,
    poses_from_overhead,
    usual_length,
)
from livestock_vision.data.pose_labels import read_poses
from livestock_vision.data.pose_splits import PoseSplitter, with_edges
from livestock_vision.data.skeletons import poses_in, skeleton_of, with_skeleton
from livestock_vision.errors import FileError, InputError
from livestock_vision.formats.annotations import ANIMAL
from livestock_vision.inference.card import ModelCard
from livestock_vision.inference.pose_estimator import FINDER
from livestock_vision.inference.predictor import Predictor
from livestock_vision.inference.top_down import estimate
from livestock_vision.media.resize import Canvas
from livestock_vision.media.scale import render
from livestock_vision.metrics.oks import OKS_SIGMA
from livestock_vision.metrics.poses import MATCHINGS, PoseScorer
from livestock_vision.models.catalogue import build_pose_network
from livestock_vision.models.freezing import replace_statistics
from livestock_vision.models.optimizers import build_optimizer
from livestock_vision.models.poses.base import PoseNetwork
from livestock_vision.report.page import Section
from livestock_vision.report.poses import points_section, pose_examples, thresholds_section
from livestock_vision.settings import MAX_ANIMALS, DataSettings, ModelSettings, Recipe
from livestock_vision.structures import Array, Labels, Poses
from livestock_vision.tasks.base import Augmentation, Batch, Findings, Task
from livestock_vision.tasks.detection import DetectionTask

_DRAWS, _SAMPLE_DRAWS = 30_000, 8_000
_LONE_ANIMAL_THRESHOLD = 0.25


class KeypointTask(Task):
    """A batch holds `images`, each of one animal, and `points` (B x K x 2 pixels, NaN where not labelled).

    A detector, `finder`, trains in the same steps, and tells prediction where to crop.
    """

    kind = "keypoints"
    labels = Poses
    scorer = PoseScorer
    splitter = PoseSplitter
    defaults: ClassVar[dict[str, Any]] = {"data.batch_size": 16, "augment.zoom": 0.2, "augment.rotate": 20}
    unused = (
        *(
            "data.sample",
            "data.square",
            "data.clip_frames",
            "data.balance",
            "optimizer.label_smoothing",
            "augment.crop",
        ),
        *(
            "model.freeze",
            "model.components",
            "predict.positive",
            "predict.sensitivity",
            "predict.majority",
            "predict.strangers",
        ),
    )
    network: PoseNetwork
    finder: DetectionTask | None

    @classmethod
    def read(cls, root: Path, settings: DataSettings) -> Dataset:
        return read_poses(root, settings)

    @classmethod
    def split(cls, dataset: Dataset, recipe: Recipe) -> Dataset:
        dataset = choose_classes(dataset, recipe.data.classes)
        crowded = [item.file for item in dataset.items if len(item.labels.classes) > 1]
        if not recipe.data.crop_animals and (crowded or len(dataset.classes) > 1):
            found = f"{crowded[0]} has several" if crowded else "the labels have several classes"
            raise InputError(
                f"data.crop_animals=false suits one animal a frame, of one class, but {found}. Set it to true."
            )
        return with_edges(cls.splitter(recipe.data)(dataset))

    @classmethod
    def align(cls, dataset: Dataset, recipe: Recipe, predictor: Predictor) -> Dataset:
        known = predictor.classes
        assert known.skeleton
        dataset = with_skeleton(dataset, known.skeleton, "the model", partly=True)
        # Three of the formats have no classes, so a name cannot be held against them.
        if len(known) == len(dataset.classes) == 1 and ANIMAL in (*known.names, *dataset.classes.names):
            return replace(dataset, classes=known)
        return super().align(dataset, recipe, predictor)

    @classmethod
    def generate_sample(cls, folder: Path, settings: DataSettings) -> None:
        generate_poses(folder, several=settings.crop_animals)

    @classmethod
    def choose_canvas(cls, train: Dataset, settings: DataSettings) -> Canvas:
        return canvas_for_poses(train, settings, Cropping.margin)

    @classmethod
    def report(cls, scorer: PoseScorer, dataset: Dataset, canvas: Canvas) -> list[Section]:
        found = [poses.above(scorer.threshold) for poses in scorer.predictions]
        return [
            points_section(scorer.per_point(), OKS_SIGMA),
            *pose_examples(scorer.dataset, found, scorer.by_frame(), canvas.scale),
            thresholds_section({matching: scorer.by_peak_threshold(matching) for matching in MATCHINGS}),
        ]

    @cached_property
    def _most_labelled(self) -> int:
        return max(map(len, poses_in(self.train_data) + poses_in(self.val_data)))

    @cached_property
    def cropping(self) -> Cropping:
        most = self.recipe.predict.animals
        if most == "auto":
            most = 1 if self._most_labelled == 1 else MAX_ANIMALS
        return Cropping(most, usual=self._most_labelled)

    @cached_property
    def _boxes(self) -> Dataset:
        return as_boxes(self.train_data, usual_length(self.train_data), self.cropping.margin)

    def build_network(self, pretrained: bool) -> PoseNetwork:
        size = self.canvas.width, self.canvas.height
        return build_pose_network(self.recipe.model, skeleton_of(self.train_data), size, pretrained)

    def build_finder(self, pretrained: bool) -> DetectionTask:
        """Our own detector, from what `model.pretrained` names if that fits it, or else from published weights."""
        canvas, start = canvas_for_finder(self._boxes, self.recipe.data.finder_size), self.recipe.model.pretrained

        def built(weights: Path | bool) -> DetectionTask:
            finder = DetectionTask(
                self.recipe.model_copy(update={"model": ModelSettings(pretrained=weights)}), self._boxes.classes, canvas
            )
            finder.setup_network(pretrained)
            return finder

        for path in (start / "model" / FINDER, start / FINDER, start) if isinstance(start, Path) else ():
            with suppress(FileError):
                return built(path)
        return built(bool(start))

    def setup_network(self, pretrained: bool) -> None:
        if self.recipe.predict.views > 2:
            raise InputError("predict.views: a pose model has at most 2, a picture and its mirror image.")
        super().setup_network(pretrained)
        self.finder = self.build_finder(pretrained) if self.recipe.data.crop_animals else None
        self._mirrors = False

    def parts(self) -> dict[str, Task]:
        return {FINDER: self.finder} if self.finder else {}

    def card(self) -> ModelCard:
        return super().card().model_copy(update={"cropping": self.cropping if self.finder else None})

    def configure_optimizers(self) -> Any:
        return build_optimizer(self, self.recipe.optimizer)

    def augmentation(self, train: Dataset) -> Augmentation:
        settings, windows = self.recipe.augment, None
        if settings.overhead == "auto":
            settings = settings.model_copy(update={"overhead": poses_from_overhead(train)})
        if self.finder:
            windows = BoxAugmentation(settings, self.finder.canvas, self._boxes, self.finder.network.stride)
        return PoseAugmentation(settings, self.canvas, train, self.cropping.margin, windows)

    def draw_weights(self) -> Array | None:
        """A draw is of one animal."""
        return (
            np.array([max(1, len(poses)) for poses in poses_in(self.train_data)]) if self._most_labelled > 1 else None
        )

    def default_epochs(self, images: int) -> int:
        """300 draws of each animal, up to 30,000 in all, and never under 3 epochs."""
        draws = min(
            300 * sum(map(len, poses_in(self.train_data))), _SAMPLE_DRAWS if self.train_data.generated else _DRAWS
        )
        return max(3, round(draws / max(images, self.recipe.data.batch_size)))

    def describe(self) -> Iterator[str]:
        if self.finder:
            animals = "The one animal of a frame is" if self.cropping.most == 1 else "Animals are"
            size = f"{self.finder.canvas.width} x {self.finder.canvas.height}"
            yield f"{animals} found at {size} pixels, and cropped from the full-size frame."
        yield from super().describe()

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        replace_statistics(self)

    def batch_loss(self, batch: Batch) -> Tensor:
        loss = super().batch_loss(batch)
        if not self.finder:
            return loss
        # Finding is the easier job, and the more so with one animal a frame, so it gets a part of the batch.
        rows = max(2, len(batch["images"]) // (4 if self._most_labelled == 1 else 2))
        own = {
            name.removeprefix("finder_"): value[:rows] for name, value in batch.items() if name.startswith("finder_")
        }
        self.finder.progress = self.progress
        return loss + self.finder.batch_loss(own)

    def outputs(self, images: Tensor, batch: Batch | None = None) -> Any:
        return self.network(torch.cat([images, images.flip(3)]) if self._mirrors else images)

    def loss(self, outputs: Any, batch: Batch) -> Tensor:
        return self.network.loss(outputs, batch["points"])

    def decode(self, outputs: Any) -> dict[str, Tensor]:
        maps = self.network.maps(outputs)
        if self._mirrors:
            straight, mirrored = maps.chunk(2)
            maps = (straight + mirrored.flip(3)[:, list(skeleton_of(self.train_data).swaps or ())]) / 2
        return {"points": self.network.peaks(maps)}

    def validation_labels(self, images: Tensor, items: list[Item]) -> list[Labels]:
        if not (finder := self.finder):
            return super().validation_labels(images, items)
        points = len(skeleton_of(self.val_data))

        def points_in(crop: Array) -> Array:
            return self.graph_outputs(crop)["points"]

        def poses(item: Item) -> Poses:
            picture = render(self.val_data.frame(item), self.canvas.scale)
            found = finder.graph_outputs(finder.canvas.resize(picture))
            return estimate(picture, found, finder.canvas, points_in, self.canvas, self.cropping, points)

        return list(map(poses, items))

    def finish(self) -> Findings:
        """Average each picture with its mirror image from here on, if training saw those."""
        mirrored = skeleton_of(self.train_data).swaps and self.recipe.augment.flip
        self._mirrors = bool(mirrored) and self.recipe.predict.views == 2
        return Findings()

    def choose_threshold(self, val: Any) -> float:
        """Where every frame shows its animal, val cannot tell how low an empty one scores, nor one in another barn."""
        lone = all(len(poses) == 1 for poses in poses_in(self.val_data))
        return min(val.threshold, _LONE_ANIMAL_THRESHOLD) if lone else val.threshold
