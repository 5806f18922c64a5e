"""A scikit-learn pipeline as a task: PCA and a random forest, or any estimator that ONNX can hold."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import onnx
import torch
from torch import Tensor, nn

from livestock_vision.data.class_labels import categories
from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError
from livestock_vision.inference.predictor import Predictor
from livestock_vision.media.resize import Canvas
from livestock_vision.metrics.classification import VoteScorer
from livestock_vision.models.classifiers.base import Grey
from livestock_vision.report.components import components_section
from livestock_vision.report.page import Section
from livestock_vision.structures import Array
from livestock_vision.tasks import class_findings
from livestock_vision.tasks.animals import AnimalsTask
from livestock_vision.tasks.base import Batch, Findings


class ClassicalTask(AnimalsTask):
    """Override `features` or `estimator`. scikit-learn is imported only when one of these tasks is built."""

    kind = "classical"
    scorer = VoteScorer
    usual_area = 64 * 64
    defaults: ClassVar[dict[str, Any]] = {
        "data.batch_size": 64,
        "model.name": "random_forest",
        "trainer.accelerator": "cpu",
        "trainer.precision": 32,
    }
    unused = (
        *AnimalsTask.unused,
        "data.balance",
        "model.freeze",
        "optimizer",
        "augment",
        "predict.strangers",
    )

    @classmethod
    def report(cls, scorer: Any, dataset: Dataset, canvas: Canvas) -> list[Section]:
        return [class_findings.errors(scorer, probabilities=False), class_findings.mistakes(scorer, canvas)]

    @classmethod
    def explain(cls, scorer: Any, predictor: Predictor) -> list[Section]:
        return []

    def features(self, images: Tensor) -> Tensor:
        """From B x 3 x H x W images to B x N numbers: grey pixels. It is exported, so it must be tensor code."""
        return Grey()(images).flatten(1)

    def estimator(self) -> Any:
        """An unfitted scikit-learn classifier or pipeline. PCA is put before it if `model.components` is set."""
        from livestock_vision.models.estimators import build_estimator

        return build_estimator(self.recipe.model.name, self.recipe.model.options, self.recipe.seed)

    def setup_network(self, pretrained: bool) -> None:
        from livestock_vision.models.estimators import check_convertible

        self.automatic_optimization = False
        self.network = nn.Identity()
        check_convertible(self.estimator(), len(self.classes))
        self.feature_count = self.features_of(self.train_data.with_items(self.train_data.items[:1])).shape[1]

    def components(self, asked: int) -> int:
        """As many of these as the training images have."""
        return min(asked, len(self.train_data) - 1, self.feature_count)

    def describe(self) -> Iterator[str]:
        yield f"Each image gives {self.feature_count} features, from {self.canvas.width} x {self.canvas.height} pixels."
        if (asked := self.recipe.model.components) > self.components(asked):
            yield f"PCA keeps {self.components(asked)} components, not {asked}: the training images allow no more."

    def features_of(self, dataset: Dataset) -> Array:
        return self.apply_to(self.pictures(dataset), self.features).float().cpu().numpy()

    def fit_pipeline(self, features: Array, estimator: Any, components: int) -> tuple[Any, float]:
        """A pipeline fitted to the training images' features, and the seconds that it took."""
        from livestock_vision.models.estimators import build_pipeline

        pipeline, started = (
            build_pipeline(estimator, self.components(components), self.recipe.seed),
            time.perf_counter(),
        )
        try:
            pipeline.fit(features, categories(self.train_data))
            seconds = time.perf_counter() - started
            pipeline.predict(features[:1])
        except ValueError as error:
            raise InputError(f"{type(estimator).__name__} cannot be fitted to these images: {error}") from error
        return pipeline, seconds

    def on_fit_start(self) -> None:
        """The whole fit, which a resumed run repeats, since a checkpoint holds no pickle."""
        features = self.features_of(self.train_data)
        self.pipeline, self.fit_seconds = self.fit_pipeline(features, self.estimator(), self.recipe.model.components)

    def default_epochs(self, images: int) -> int:
        return 1

    def configure_optimizers(self) -> None:
        return None

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self.trainer.should_stop = True

    def training_step(self, batch: Batch, batch_idx: int) -> None:
        return None

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """The first half of the exported graph."""
        return {"features": self.features(self._channels_first(images)).float()}

    def validation_outputs(self, images: Tensor) -> dict[str, Tensor]:
        from livestock_vision.models.estimators import answer

        labels, scores = answer(self.pipeline, self(images)["features"].cpu().numpy())
        return {"classes": torch.from_numpy(labels), "scores": torch.from_numpy(scores)}

    def finish(self) -> Findings:
        findings = Findings(metrics={"fit_seconds": self.fit_seconds})
        if self.recipe.model.components:
            findings.sections.append(components_section(self.pipeline[0], self.canvas))
        return findings

    def export(self, path: Path) -> None:
        from livestock_vision.models.estimators import join_graphs

        super().export(path)
        onnx.save(join_graphs(onnx.load(path), self.pipeline), path)
