"""Changes to a training picture's pixels, and the user's own albumentations transforms."""

import inspect
import warnings
from typing import Any

import albumentations
import numpy as np

from livestock_vision.errors import InputError, suggest
from livestock_vision.settings import AugmentSettings


def colour_transforms(settings: AugmentSettings) -> list[Any]:
    """Brightness and contrast, then `augment.extra` in its order."""
    transforms = [_build(name, arguments or {}) for name, arguments in settings.extra.items()]
    if limit := settings.brightness:
        transforms.insert(0, albumentations.RandomBrightnessContrast(limit / 2, limit, p=1))
    return transforms


def reseed(pipeline: Any, rng: np.random.Generator) -> None:
    """Without this, loader workers repeat one another's draws, in every epoch."""
    pipeline.set_random_seed(int(rng.integers(2**31)))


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
