"""`calibrate`: fit surface to rectal temperature for one farm, and keep the fit only if it earns its place."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from livestock_vision.errors import FileError, InputError, count, suggest
from livestock_vision.files import read_json, writing
from livestock_vision.herd.calibration import Calibration, Measure, term_value
from livestock_vision.herd.calibration_table import Pairs, read_pairs
from livestock_vision.report.calibration import write_calibration_report
from livestock_vision.structures import Array

BASELINE = "guessing the mean"
FEWEST_ANIMALS = 6
LEAST_GAIN = 0.2
"""The share by which a calibration must cut the error of guessing the mean."""
LEAST_HELPED = 2 / 3
"""The share of animals that it must guess better, so that one odd animal cannot carry it."""
_ANIMALS_PER_TERM = 4
_MOST_FOLDS = 100
# A model with more terms must cut the error by this share to be preferred.
_WORTH_A_TERM = 0.05


@dataclass(frozen=True)
class CalibrationResult:
    calibration: Calibration | None
    """None where no model beats guessing the mean."""
    errors: dict[str, float]
    """Each model's root mean square error on animals left out of its fit, in °C."""
    chosen: str
    verdict: str
    notes: list[str]
    report: Path | None


def calibrate(
    table: str | Path,
    output: str | Path | None = None,
    *,
    animal: str | None = None,
    surface: str | None = None,
    rectal: str | None = None,
    air: str | None = None,
    humidity: str | None = None,
    measure: str | None = None,
) -> CalibrationResult:
    """Compare linear and quadratic fits, with and without climate, by leaving each animal out in turn.

    The keywords name columns, where their own names do not tell. `measure` is the column of
    `temperature` that the table's surface values correspond to. With `output`, the calibration is saved
    there if it is good enough, and a page with the Bland-Altman plot beside it in any case.
    """
    path, target = Path(table).expanduser(), Path(output).expanduser() if output else None
    named = {"animal": animal, "surface": surface, "rectal": rectal, "air_celsius": air, "humidity": humidity}
    pairs = read_pairs(path, named)
    measure = _measure_of(pairs.columns["surface"], measure)
    animals = len(set(pairs.animals))
    if animals < FEWEST_ANIMALS:
        raise FileError(
            path,
            " ".join([f"has {count(animals, 'animal')}; a calibration takes at least {FEWEST_ANIMALS}.", *pairs.notes]),
        )
    if target:
        _check_replaceable(target)

    models = _models(pairs, animals)
    guesses = {name: _left_out_guesses(pairs, terms) for name, terms in models.items()}
    errors = {name: _rmse(guess - pairs.values["rectal"]) for name, guess in guesses.items()}
    fitted = sorted(models.keys() - {BASELINE}, key=lambda name: (len(models[name]), errors[name]))
    chosen = next(name for name in fitted if errors[name] * (1 - _WORTH_A_TERM) <= min(errors[n] for n in fitted))
    gain = np.square(guesses[BASELINE] - pairs.values["rectal"]) - np.square(guesses[chosen] - pairs.values["rectal"])
    helped = int((np.bincount(np.unique(pairs.animals, return_inverse=True)[1], gain) > 0).sum())
    share = 1 - errors[chosen] / errors[BASELINE] if errors[BASELINE] > 1e-6 else 0
    good = share > LEAST_GAIN and helped >= LEAST_HELPED * animals
    verdict = (
        f"The {chosen} fit is off by {errors[chosen]:.2f} °C on animals it has not seen, "
        f"against {errors[BASELINE]:.2f} °C for {BASELINE}: a gain of {share:.0%}. "
        f"It is the better guess for {helped} of {animals} animals."
    )
    if not good:
        verdict += (
            f" It needs a gain of {LEAST_GAIN:.0%}, and to be better for two animals in three, "
            "so there is no calibration: keep to surface temperatures."
        )
    calibration = _calibration(pairs, models[chosen], measure, errors[chosen], errors[BASELINE]) if good else None
    used = ", ".join(f"{role} = {column}" for role, column in pairs.columns.items())
    notes = [f"Read {count(len(pairs.animals), 'row')} of {count(animals, 'animal')}: {used}.", *pairs.notes]
    notes += [f"It applies to the {measure} column of temperature."] if good else []

    report = target.with_suffix(".html") if target else None
    if target and report:
        if not good and target.exists():
            notes.append(f"{target} is from an earlier table, and was left as it is.")
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            write_calibration_report(report, path.name, verdict, errors, notes, pairs.values, guesses[chosen])
            if calibration:
                calibration.save(target)
    return CalibrationResult(calibration, errors, chosen, verdict, notes, report)


def _measure_of(column: str, stated: str | None) -> str:
    known = get_args(Measure)
    if stated and stated not in known:
        raise InputError(f"There is no measure {stated!r}. {suggest(stated, known)}")
    by_name = (name for name in ("skin_mean", "mean", "max") if name in column)
    return stated or next((f"{name}_celsius" for name in by_name), "celsius")


def _check_replaceable(target: Path) -> None:
    if target.suffix.lower() != ".json":
        raise FileError(target, "the calibration's name must end in .json")
    if target.exists() and "rmse_of_guessing_the_mean" not in str(read_json(target)):
        raise FileError(target, "exists and is not a calibration; choose another name")
    page = target.with_suffix(".html")
    if page.exists() and b"<title>Calibration of " not in page.read_bytes():
        raise FileError(page, "exists and is not a calibration's page; choose another name")


def _models(pairs: Pairs, animals: int) -> dict[str, list[str]]:
    """The terms of each model that this many animals can support."""
    climate = [name for name in ("air_celsius", "humidity") if name in pairs.values]
    models = {BASELINE: [], "linear": ["surface"], "quadratic": ["surface", "surface_squared"]}
    for name in ("linear", "quadratic") if climate else ():
        models[f"{name} with climate"] = [*models[name], *climate]
    return {name: terms for name, terms in models.items() if len(terms) * _ANIMALS_PER_TERM <= max(animals, 4)}


def _centres(pairs: Pairs, terms: Sequence[str]) -> dict[Any, float]:
    return {name: round(float(pairs.values[name].mean()), 1) for name in pairs.values if name in terms}


def _design(pairs: Pairs, terms: Sequence[str]) -> Array:
    centres = _centres(pairs, terms)
    return np.column_stack([np.ones(len(pairs.animals)), *(term_value(term, pairs.values, centres) for term in terms)])


def _left_out_guesses(pairs: Pairs, terms: Sequence[str]) -> Array:
    """Each row's rectal temperature, from a fit that saw nothing of its animal."""
    design, rectal = _design(pairs, terms), pairs.values["rectal"]
    folds = np.unique(pairs.animals, return_inverse=True)[1] % _MOST_FOLDS
    guesses = np.empty(len(rectal))
    for fold in np.unique(folds):
        out = folds == fold
        guesses[out] = design[out] @ np.linalg.lstsq(design[~out], rectal[~out])[0]
    return guesses


def _rmse(differences: Array) -> float:
    return float(np.sqrt(np.mean(differences**2)))


def _calibration(pairs: Pairs, terms: Sequence[Any], measure: Any, error: float, baseline: float) -> Calibration:
    intercept, *weights = np.linalg.lstsq(_design(pairs, terms), pairs.values["rectal"])[0].round(6).tolist()
    centres = _centres(pairs, terms)
    return Calibration(
        measure=measure,
        intercept=intercept,
        coefficients=dict(zip(terms, weights, strict=True)),
        centres=centres,
        ranges={name: (round(pairs.values[name].min(), 2), round(pairs.values[name].max(), 2)) for name in centres},
        rmse=round(error, 3),
        rmse_of_guessing_the_mean=round(baseline, 3),
        animals=len(set(pairs.animals)),
        readings=len(pairs.animals),
    )
