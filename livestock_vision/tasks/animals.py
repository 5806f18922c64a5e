"""What the tasks that tell individual animals apart have in common."""

from pathlib import Path
from typing import ClassVar

from livestock_vision.data.class_labels import ANIMAL_COLUMNS, read_categories
from livestock_vision.data.class_levels import align_categories, choose_categories, with_strangers
from livestock_vision.data.class_splits import IdentitySplitter
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.generated_faces import generate_faces
from livestock_vision.inference.predictor import Predictor
from livestock_vision.settings import DataSettings, Recipe
from livestock_vision.tasks.classification import NEVER_FOR_CLASSES, ClassificationTask


class AnimalsTask(ClassificationTask):
    """Each class is one animal, and is scored on days that train does not have."""

    splitter = IdentitySplitter
    unused: ClassVar[tuple[str, ...]] = (
        *NEVER_FOR_CLASSES,
        "data.sample",
        "predict.positive",
        "predict.sensitivity",
        "predict.views",
    )

    @classmethod
    def read(cls, root: Path, settings: DataSettings) -> Dataset:
        return read_categories(root, settings, ANIMAL_COLUMNS)

    @classmethod
    def split(cls, dataset: Dataset, recipe: Recipe) -> Dataset:
        return with_strangers(cls.splitter(recipe.data)(choose_categories(dataset, recipe.data.classes)))

    @classmethod
    def align(cls, dataset: Dataset, recipe: Recipe, predictor: Predictor) -> Dataset:
        return align_categories(dataset, recipe.data.classes, predictor.classes, strangers=True)

    @classmethod
    def generate_sample(cls, folder: Path, settings: DataSettings) -> None:
        generate_faces(folder)
