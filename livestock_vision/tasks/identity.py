"""Recognising individual animals, by an embedding that is matched against a gallery."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from livestock_vision.data.class_labels import categories
from livestock_vision.data.class_samples import MirrorAugmentation
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.strangers import stand_in_strangers
from livestock_vision.errors import InputError, count
from livestock_vision.inference.gallery import Gallery, Portrait, thumbnail
from livestock_vision.inference.predictor import Predictor
from livestock_vision.inference.recogniser import Recogniser
from livestock_vision.media.resize import Canvas
from livestock_vision.media.scale import render
from livestock_vision.metrics.identity import FEWEST_STRANGERS, IdentityScorer
from livestock_vision.models.classifiers.base import Classifier
from livestock_vision.models.classifiers.embedder import Whitening, with_cosine_head
from livestock_vision.report.page import Section
from livestock_vision.settings import Recipe
from livestock_vision.structures import Identity
from livestock_vision.tasks import class_findings, identity_findings
from livestock_vision.tasks.animals import AnimalsTask
from livestock_vision.tasks.base import Augmentation, Batch, Findings

_SHARPNESS = 16
_MARGIN = 0.2
_MIRRORED = 400


class IdentityTask(AnimalsTask):
    """The outputs are cosines, B x 2 animals: a mirror image is learnt as another animal, as markings have sides."""

    kind = "identity"
    labels = Identity
    scorer = IdentityScorer
    usual_area = 192 * 128
    defaults: ClassVar[dict[str, Any]] = {
        "data.batch_size": 32,
        "augment.zoom": 0.2,
        "augment.brightness": 0.35,
        "augment.grey": 0.3,
        "augment.overhead": False,
    }
    unused = (*AnimalsTask.unused, "model.components", "model.options", "optimizer.label_smoothing", "predict.majority")
    network: Classifier

    @classmethod
    def split(cls, dataset: Dataset, recipe: Recipe) -> Dataset:
        dataset = super().split(dataset, recipe)
        if len(set(categories(dataset.subset("val")))) < 2:
            raise InputError(f"Val needs two animals to set a threshold for strangers; add pictures to {dataset.root}.")
        return dataset

    @classmethod
    def unenrolled(cls, dataset: Dataset, predictor: Predictor) -> Dataset:
        assert isinstance(predictor, Recogniser)
        fresh = [item for item in dataset.items if item.image.digest not in predictor.gallery.owners]
        enrolled = len(dataset) - len(fresh)
        return dataset.with_items(fresh, *[f"Left out {count(enrolled, 'image')} in the gallery."] * bool(enrolled))

    @classmethod
    def score(cls, predictor: Predictor, dataset: Dataset, threshold: float | None) -> IdentityScorer:
        scorer = super().score(predictor, dataset, threshold)
        assert isinstance(scorer, IdentityScorer)
        if len(scorer.strangers) < (FEWEST_STRANGERS if threshold is None else 1):
            made_up = stand_in_strangers(dataset, predictor.card.canvas)
            scorer.stand_ins = np.array([predictor.outputs(picture)["scores"].max() for picture in made_up])
        return scorer

    @classmethod
    def report(cls, scorer: Any, dataset: Dataset, canvas: Canvas) -> list[Section]:
        return [identity_findings.strangers(scorer), class_findings.errors(scorer, probabilities=False)]

    @classmethod
    def explain(cls, scorer: Any, predictor: Predictor) -> list[Section]:
        assert isinstance(predictor, Recogniser)
        return [identity_findings.mistakes(scorer, predictor), *super().explain(scorer, predictor)]

    def setup_network(self, pretrained: bool) -> None:
        self.whitening: nn.Module = nn.Identity()
        super().setup_network(pretrained)

    def new_network(self) -> Classifier:
        if self.recipe.data.batch_size < 2:
            raise InputError("An identity model needs a data.batch_size of 2 or more.")
        return with_cosine_head(super().new_network(), 2 * len(self.classes), (self.canvas.width, self.canvas.height))

    def augmentation(self, train: Dataset) -> Augmentation:
        return MirrorAugmentation(self.recipe.augment, self.canvas, train, self.overhead)

    def loss(self, outputs: Any, batch: Batch) -> Tensor:
        """CosFace: the right identity must win by a margin."""
        handicap = _MARGIN * nn.functional.one_hot(batch["classes"], outputs.shape[1])
        return nn.functional.cross_entropy(_SHARPNESS * (outputs - handicap), batch["classes"])

    def features(self, images: Tensor) -> Tensor:
        return self.network.body(self.network.prepare(images)).flatten(1)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {"embedding": self.whitening(self.features(self._channels_first(images)))}

    def validation_outputs(self, images: Tensor) -> dict[str, Tensor]:
        """There is no gallery until training ends, so the directions that it learns stand in for one."""
        cosines = self.outputs(self._channels_first(images)).float()[:, : len(self.classes)]
        return {"scores": (1 + cosines) / 2, "embedding": cosines}

    def finish(self) -> Findings:
        """Whiten over the training pictures and over unfamiliar ones, or all new animals would look alike."""
        features = self.apply_to(self.pictures(self.train_data), self.features)
        mirrored = (picture[:, ::-1].copy() for picture in self.pictures(self.train_data.sample(_MIRRORED)))
        unfamiliar = self.apply_to(chain(stand_in_strangers(self.train_data, self.canvas), mirrored), self.features)
        self.whitening = Whitening(torch.cat([features, unfamiliar]))
        self._embeddings = self.whitening(features).numpy()
        return Findings()

    def choose_threshold(self, val: Any) -> float:
        return val.threshold_for(self.recipe.predict.strangers)

    def export(self, path: Path) -> None:
        """The graph, and a gallery of the training pictures beside it."""
        super().export(path)
        Gallery.create(path, self._portraits())

    def _portraits(self) -> Iterator[Portrait]:
        train, animals = self.train_data, categories(self.train_data)
        for row in np.argsort(animals, kind="stable"):
            item = train.items[row]
            small = thumbnail(render(train.frame(item), self.canvas.scale))
            yield Portrait(self.classes.names[animals[row]], item.name, item.image.digest, self._embeddings[row], small)
