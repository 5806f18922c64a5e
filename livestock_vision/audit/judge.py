"""A finished run, set to judge a dataset's labels. Matching the two's classes is a task's work, and needs torch."""

from pathlib import Path

from livestock_vision.audit.suspects import Suspect, suspect_in
from livestock_vision.data.dataset import Dataset
from livestock_vision.inference.loading import load
from livestock_vision.settings import Recipe
from livestock_vision.tasks.animals import AnimalsTask
from livestock_vision.training.recipes import RECIPE_FILE
from livestock_vision.training.registry import find_task
from livestock_vision.training.run import Run


class Judge:
    def __init__(self, run: Path) -> None:
        self._predictor, folder = load(run), Run(run.expanduser())
        self._recipe = folder.recipe if (folder.path / RECIPE_FILE).is_file() else Recipe()
        self.task = self._predictor.card.task
        self.radiometric = self._predictor.card.canvas.radiometric

    def suspects(self, dataset: Dataset) -> list[Suspect]:
        """The most doubtful first."""
        predictor, task = self._predictor, find_task(self.task)
        # Scoring leaves a gallery's own pictures out, but their labels may be wrong too.
        dataset = (AnimalsTask if issubclass(task, AnimalsTask) else task).align(dataset, self._recipe, predictor)
        dataset.check_renders(predictor.card.canvas.scale)
        found = (
            suspect_in(item, predictor.labels_in(dataset.frame(item)), predictor.classes, predictor.card.threshold)
            for item in dataset.items
        )
        return sorted(filter(None, found), key=lambda suspect: -suspect.doubt)
