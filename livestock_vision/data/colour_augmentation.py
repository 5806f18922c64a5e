"""Changes to a training picture's pixels, and the user's own albumentations transforms."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import albumentations
import numpy as np

from livestock_vision.data.cache import PictureCache, PictureStore
from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError, suggest
from livestock_vision.media.resize import Canvas
from livestock_vision.settings import AugmentSettings
from livestock_vision.structures import Array


def colour_transforms(settings: AugmentSettings) -> list[Any]:
    """Brightness and contrast, grey, then `augment.extra` in its order."""
    transforms = [_build(name, arguments or {}) for name, arguments in settings.extra.items()]
    if settings.grey:
        transforms.insert(0, albumentations.ToGray(p=settings.grey))
    if limit := settings.brightness:
        transforms.insert(0, albumentations.RandomBrightnessContrast(limit / 2, limit, p=1))
    return transforms


def reseed(pipeline: Any, rng: np.random.Generator) -> None:
    """Without this, loader workers repeat one another's draws, in every epoch."""
    pipeline.set_random_seed(int(rng.integers(2**31)))


def check_extra(
    augment: Callable[..., dict[str, Array]], train: Dataset, canvas: Canvas, size: tuple[int, int]
) -> None:
    """Try the user's transforms on one picture before training starts."""
    picture = PictureCache(train, canvas, PictureStore(0), getattr(augment, "prepare", None))[train.items[0]]
    try:
        drawn = [augment(picture, train.items[0], np.random.default_rng(seed))["images"] for seed in range(8)]
    except Exception as error:
        raise InputError(f"augment.extra fails on a training window of {size}: {error}") from error
    if np.min(drawn) < -0.1 or np.max(drawn) > 1.1:
        raise InputError("augment.extra changes the range of pixel values. The network normalises its own input.")


def _build(name: str, arguments: dict[str, Any]) -> Any:
    known = {
        name: found
        for name, found in vars(albumentations).items()
        if inspect.isclass(found) and issubclass(found, albumentations.BasicTransform) and name != "Lambda"
    }
    if name not in known:
        raise InputError(f"augment.extra: albumentations has no transform {name}. {suggest(name, known)}")
    try:
        # albumentations only warns of an argument that it does not know.
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Argument.* not valid")
            return known[name](**arguments)
    except (ValueError, TypeError, UserWarning) as error:
        raise InputError(f"augment.extra.{name}: {error}") from error
