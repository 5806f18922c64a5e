"""Opening a saved model."""

from pathlib import Path

from livestock_vision.errors import InputError
from livestock_vision.inference.card import CARD_FILE, FOLDS, ModelCard
from livestock_vision.inference.pose_estimator import PoseEstimator
from livestock_vision.inference.predictor import Predictor
from livestock_vision.inference.recogniser import Recogniser
from livestock_vision.structures import Identity, Poses

# For the kinds of label that need more than the graph.
_PREDICTORS: dict[str, type[Predictor]] = {Identity.kind: Recogniser, Poses.kind: PoseEstimator}


def load(run: str | Path) -> Predictor:
    """The model in a run folder, or in a copy of its `model` folder."""
    folder = Path(run).expanduser()
    for candidate in (folder / "model", folder):
        if (candidate / CARD_FILE).is_file():
            return _PREDICTORS.get(ModelCard.load(candidate).predicts, Predictor)(candidate)
    if (folder / FOLDS).is_dir():
        raise InputError(
            f"{folder} is a cross-validation, with a model for each fold. Give one, such as {folder / FOLDS / '1'}, "
            "or fit again without data.folds."
        )
    if (folder / "recipe.yaml").is_file():
        raise InputError(f"The run {folder} has no model yet. To resume it: livestock-vision fit {folder}")
    raise InputError(f"{folder} is not a run folder: it has no model/{CARD_FILE}.")
