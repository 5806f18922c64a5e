"""Giving a whole picture one class: a posture, a treatment, a sign of colic."""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from livestock_vision.data.class_labels import categories, read_categories
from livestock_vision.data.class_levels import align_categories, check_several, choose_categories, with_levels
from livestock_vision.data.class_samples import ClassAugmentation, canvas_for_classes, crops_from_overhead, draw_weights
from livestock_vision.data.class_splits import ClassSplitter
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.generated_horses import generate_horses
from livestock_vision.data.generated_pens import generate_pens
from livestock_vision.data.splits import Splitter
from livestock_vision.errors import InputError
from livestock_vision.inference.predictor import Predictor
from livestock_vision.media.resize import Canvas
from livestock_vision.metrics.calibration import fit_temperature
from livestock_vision.metrics.classification import MAJORITY, ClassScorer
from livestock_vision.models.catalogue import build_classifier, load_start
from livestock_vision.models.classifiers.base import Classifier
from livestock_vision.models.classifiers.decision import Decision, View, views
from livestock_vision.models.freezing import freeze, replace_statistics
from livestock_vision.report.page import Section
from livestock_vision.settings import DataSettings, ModelSettings, Recipe
from livestock_vision.structures import Array, Category
from livestock_vision.tasks import class_findings
from livestock_vision.tasks.base import ONLY_FOR_POSES, Augmentation, Batch, Findings, Task

_STEM_SHARE = 0.07
_FEWEST_DRAWS, _MOST_DRAWS = 5_000, 16_000
NEVER_FOR_CLASSES = ("data.format", "data.unlabelled", "augment.crop", *ONLY_FOR_POSES)


class ClassificationTask(Task):
    """A batch holds `images` and `classes` (B), and the outputs are logits (B x classes).

    Where `data.classes` merges classes, both are at the fine level.
    """

    kind = "classification"
    labels: ClassVar[type[Category]] = Category
    scorer: ClassVar[type[ClassScorer]] = ClassScorer
    splitter: ClassVar[type[Splitter]] = ClassSplitter
    usual_area: ClassVar[int] = 160 * 160
    """The pixels that the network sees when `data.image_size` is auto."""
    defaults: ClassVar[dict[str, Any]] = {
        "data.batch_size": 32,
        "optimizer.lr": 0.001,
        "augment.zoom": 0.2,
    }
    unused: ClassVar[tuple[str, ...]] = (*NEVER_FOR_CLASSES, "model.components", "model.options", "predict.strangers")

    @classmethod
    def read(cls, root: Path, settings: DataSettings) -> Dataset:
        return read_categories(root, settings)

    @classmethod
    def split(cls, dataset: Dataset, recipe: Recipe) -> Dataset:
        dataset = choose_categories(dataset, recipe.data.classes)
        check_several(dataset)
        return with_levels(cls.splitter(recipe.data)(dataset), recipe.predict)

    @classmethod
    def align(cls, dataset: Dataset, recipe: Recipe, predictor: Predictor) -> Dataset:
        return align_categories(dataset, recipe.data.classes, predictor.classes, strangers=False)

    @classmethod
    def generate_sample(cls, folder: Path, settings: DataSettings) -> None:
        (generate_pens if settings.sample == "pens" else generate_horses)(folder)

    @classmethod
    def choose_canvas(cls, train: Dataset, settings: DataSettings) -> Canvas:
        return canvas_for_classes(train, settings, cls.usual_area)

    @classmethod
    def report(cls, scorer: Any, dataset: Dataset, canvas: Canvas) -> list[Section]:
        return [class_findings.errors(scorer), class_findings.mistakes(scorer, canvas)]

    @classmethod
    def explain(cls, scorer: Any, predictor: Predictor) -> list[Section]:
        return [class_findings.heat_maps(scorer, predictor)]

    @property
    def output_count(self) -> int:
        """How many logits the network must give."""
        return len(self.classes.fine) or len(self.classes)

    @cached_property
    def overhead(self) -> bool:
        setting = self.recipe.augment.overhead
        return crops_from_overhead(self.train_data) if setting == "auto" else setting

    def new_network(self) -> Classifier:
        return build_classifier(self.recipe.model.name, self.output_count, (self.canvas.width, self.canvas.height))

    def build_network(self, pretrained: bool) -> nn.Module:
        network = self.new_network()
        load_start(network, self.recipe.model, pretrained)
        return network

    def setup_network(self, pretrained: bool) -> None:
        super().setup_network(pretrained)
        settings = self.recipe.model
        self.decision = Decision(self.classes, draw_weights(self.train_data, self.recipe.data.balance))
        self._views: list[View] = []
        if settings.name != ModelSettings().name:
            self._try_export()
        published = getattr(self.network, "published", False)
        self._from_scratch = not settings.pretrained or (settings.pretrained is True and not published)
        self._stages = settings.freeze if settings.freeze != "auto" else [_STEM_SHARE * (not self._from_scratch)]
        # The optimiser is built next, and must know every layer that any stage trains.
        self._freeze(min(self._stages))

    def _try_export(self) -> None:
        """Learn now, and not after training, that a network has a layer which ONNX lacks."""
        try:
            with tempfile.TemporaryDirectory() as folder:
                self.eval().write_graph(Path(folder, "trial.onnx"))
        except RuntimeError as error:
            cause = str(error).partition("\n")[0][:200]
            raise InputError(
                f"{self.recipe.model.name} cannot be saved as ONNX at this image size ({cause})."
            ) from error
        self.train()

    def _freeze(self, share: float) -> None:
        self._frozen = share
        if any(self._stages):
            if not isinstance(body := getattr(self.network, "body", None), nn.Module):
                raise InputError("model.freeze needs a network with a `body`, such as an lv.Classifier; set it to 0.")
            freeze(body, share)
            self.network.train()

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        """Each stage of `model.freeze` has an equal part of the run."""
        share = self._stages[min(int(self.progress * len(self._stages)), len(self._stages) - 1)]
        if share != self._frozen:
            self._freeze(share)
        replace_statistics(self.network)

    def describe(self) -> Iterator[str]:
        yield from super().describe()
        if self.classes.fine:
            yield f"Learning {len(self.classes.fine)} fine classes, and scoring both levels."
        if self._from_scratch and self.recipe.model.pretrained:
            yield "This network has no published weights, so it starts from random ones."

    def augmentation(self, train: Dataset) -> Augmentation:
        return ClassAugmentation(self.recipe.augment, self.canvas, train, self.overhead)

    def draw_weights(self) -> Array:
        weights = draw_weights(self.train_data, self.recipe.data.balance)
        return weights[categories(self.train_data)]

    def default_epochs(self, images: int) -> int:
        """40 epochs, within 5,000 to 16,000 draws, and never under 3."""
        draws = max(images, self.recipe.data.batch_size)
        return max(3, round(min(max(40 * draws, _FEWEST_DRAWS), _MOST_DRAWS) / draws))

    def outputs(self, images: Tensor, batch: Batch | None = None) -> Any:
        if len(self._views) < 2:
            return self.network(images)
        outputs = self.network(torch.cat([view(images) for view in self._views]))
        return outputs.reshape(len(self._views), -1, outputs.shape[1]).mean(dim=0)

    def loss(self, outputs: Any, batch: Batch) -> Tensor:
        return nn.functional.cross_entropy(
            outputs, batch["classes"], label_smoothing=self.recipe.optimizer.label_smoothing
        )

    def decode(self, outputs: Any) -> dict[str, Tensor]:
        return self.decision(outputs)

    def choose_threshold(self, val: Any) -> float:
        return MAJORITY * self.recipe.predict.majority

    def finish(self) -> Findings:
        """Average over views from here on, calibrate on val, and find the threshold for a sensitivity."""
        asked, square = self.recipe.predict, self.canvas.width == self.canvas.height
        self._views = views(self.recipe.augment.flip > 0, self.overhead, square)[: asked.views]
        logits = self.apply_to(self.pictures(self.val_data), self.outputs)
        truth = categories(self.val_data)

        def probabilities_at(temperature: float) -> Array:
            self.decision.temperature = temperature
            return self.decode(logits)["scores"].numpy()

        probabilities = probabilities_at(temperature := fit_temperature(probabilities_at, truth))
        findings = Findings(metrics={"temperature": temperature})
        if (positive := self.classes.positive) is not None:
            scores = probabilities[:, positive]
            threshold = class_findings.add_thresholds(findings, scores, self.val_data, positive, asked.sensitivity)
            if threshold is not None:
                self.decision.flag_from(positive, threshold)
        return findings
