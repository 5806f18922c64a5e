"""A finished run, set to judge a dataset's labels. Matching the two's classes is a task's work, and needs torch."""

from pathlib import Path

from livestock_vision.audit.suspects import Suspect, suspect_in
from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError
from livestock_vision.inference.loading import load
from livestock_vision.settings import Recipe
from livestock_vision.training.recipes import RECIPE_FILE
from livestock_vision.training.registry import BUILT_IN
from livestock_vision.training.run import Run


class Judge:
    def __init__(self, run: Path) -> None:
        self._predictor, folder = load(run), Run(run.expanduser())
        self._recipe = folder.recipe if (folder.path / RECIPE_FILE).is_file() else Recipe()
        self.task = self._predictor.card.task
        if self.task not in BUILT_IN:
            raise InputError(f"{run} names the task {self.task!r}, and code is never run on a run folder's word.")
        self.radiometric = self._predictor.card.canvas.radiometric

    def suspects(self, dataset: Dataset) -> list[Suspect]:
        """The most doubtful first."""
        predictor, labelled = self._predictor, dataset.class_counts().any()
        dataset = BUILT_IN[self.task].align(dataset, self._recipe, predictor)
        if labelled and not dataset.class_counts().any():
            raise InputError(f"The model knows none of the classes in {dataset.root}; give a run that learnt them.")
        dataset.check_renders(predictor.card.canvas.scale)
        found = (
            suspect_in(item, predictor.labels_in(dataset.frame(item)), predictor.classes, predictor.card.threshold)
            for item in dataset.items
        )
        return sorted(filter(None, found), key=lambda suspect: -suspect.doubt)
