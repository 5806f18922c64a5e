"""Opening a saved model."""

from pathlib import Path

from livestock_vision.errors import InputError
from livestock_vision.inference.card import CARD_FILE, FOLDS, ModelCard
from livestock_vision.inference.choice import FASTEST, choose
from livestock_vision.inference.pose_estimator import PoseEstimator
from livestock_vision.inference.predictor import Predictor
from livestock_vision.inference.recogniser import Recogniser
from livestock_vision.inference.variants import Variant
from livestock_vision.structures import Identity, Poses

# For the kinds of label that need more than the graph.
_PREDICTORS: dict[str, type[Predictor]] = {Identity.kind: Recogniser, Poses.kind: PoseEstimator}


def load(run: str | Path, variant: str = FASTEST) -> Predictor:
    """The model in a run folder, or in a copy of its `model` folder.

    `variant` is the fastest faithful one on this machine, or else onnx (as trained), float32, bf16 or int8.
    """
    model = model_folder(run)
    return open_model(model, choose(model, variant))


def open_model(model: Path, variant: Variant) -> Predictor:
    return _PREDICTORS.get(ModelCard.load(model).predicts, Predictor)(model, variant)


def model_folder(run: str | Path) -> Path:
    folder = Path(run).expanduser()
    for candidate in (folder / "model", folder):
        if (candidate / CARD_FILE).is_file():
            return candidate
    if (folder / FOLDS).is_dir():
        raise InputError(
            f"{folder} is a cross-validation, with a model for each fold. Give one, such as {folder / FOLDS / '1'}, "
            "or fit again without data.folds."
        )
    if (folder / "recipe.yaml").is_file():
        raise InputError(f"The run {folder} has no model yet. To resume it: livestock-vision fit {folder}")
    raise InputError(f"{folder} is not a run folder: it has no model/{CARD_FILE}.")
