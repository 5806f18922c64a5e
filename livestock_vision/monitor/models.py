"""The runs that a monitor's sources name, each opened once and checked against the step it is given to."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from livestock_vision.errors import InputError, suggest
from livestock_vision.files import spelt_as
from livestock_vision.herd.finders import ModelFinder
from livestock_vision.herd.temperatures import Thermometer
from livestock_vision.inference.loading import load
from livestock_vision.inference.predictor import Predictor
from livestock_vision.monitor.settings import Config, Temperature
from livestock_vision.structures import Boxes, Category, Identity, Poses

_STEPS = {Boxes.kind: "detect", Category.kind: "classify", Identity.kind: "identify", Poses.kind: "pose"}


class Models:
    def __init__(self) -> None:
        self.generated = False
        """Whether any of them was trained on generated data."""
        self._load, self._finder = cache(load), cache(ModelFinder)

    def for_step(self, step: str, run: Path) -> Predictor:
        predictor = self._load(run)
        if (suited := _STEPS[predictor.card.predicts]) != step:
            raise InputError(f"{run} is a model for {suited}, not for {step}.")
        self.generated |= predictor.card.generated
        return predictor

    def thermometer(self, settings: Temperature) -> Thermometer:
        finder = self._finder(settings.model, settings.confidence)
        if len(settings.classes or finder.classes.names) > 1:
            choices = ", ".join(finder.classes.names)
            raise InputError(f"A fever is judged on one part of the body; set temperature.classes to one of {choices}.")
        self.generated |= finder.generated
        return Thermometer(finder, settings)


def chosen(name: str, names: Sequence[str], key: str) -> str:
    """The name as the model spells it."""
    if (spelt := spelt_as(names)(name)) not in names:
        raise InputError(f"{key}: no model has {name!r}. {suggest(name, names) if names else ''}".strip())
    return spelt


def signs_of(classifiers: Mapping[str, list[Predictor]], config: Config) -> dict[str, list[str]]:
    """The abnormal classes that each source can see."""
    rule, own = config.alerts.abnormal, {name: [p.classes for p in models] for name, models in classifiers.items()}
    if rule is None or rule.classes is None:
        return {
            source: list({c.names[c.positive] for c in classes if rule and c.positive is not None})
            for source, classes in own.items()
        }
    names = {source: [n for c in classes for n in (*c.names, *dict(c.fine))] for source, classes in own.items()}
    # A single pass leaves out the live sources, whose models may know further classes.
    for name in rule.classes if len(classifiers) == len(config.sources) else ():
        chosen(name, [name for known in names.values() for name in known], "alerts.abnormal.classes")
    return {source: list(set(map(spelt_as(known), rule.classes)) & set(known)) for source, known in names.items()}
