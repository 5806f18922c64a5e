"""The page about a calibration."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from livestock_vision.report.page import Section, Table, write_page
from livestock_vision.report.plots import dots
from livestock_vision.structures import Array


def write_calibration_report(
    path: Path,
    table: str,
    verdict: str,
    errors: Mapping[str, float],
    notes: Sequence[str],
    values: Mapping[str, Array],
    estimates: Array,
) -> None:
    rectal = values["rectal"]
    difference = estimates - rectal
    bias, reach = float(difference.mean()), 1.96 * float(difference.std(ddof=1))
    agreement = dots(
        {"": ((estimates + rectal) / 2, difference)},
        f"Bland-Altman plot. The bias is {bias:+.2f} °C, and 95% of differences are expected "
        f"from {bias - reach:+.2f} to {bias + reach:+.2f} °C.",
        levels=(bias - reach, bias, bias + reach),
        xlabel="mean of estimate and thermometer, °C",
        ylabel="estimate less thermometer, °C",
    )
    scatter = dots(
        {"thermometer": (values["surface"], rectal), "estimate": (values["surface"], estimates)},
        "Rectal against surface temperature.",
        xlabel="surface, °C",
        ylabel="rectal, °C",
    )
    sections = [
        Section("Result", verdict, [Table(["model", "error (RMSE), °C"], list(errors.items()))], notes=notes),
        Section("Agreement", "Each estimate is from a fit that left that animal out.", pictures=[agreement, scatter]),
    ]
    write_page(path, f"Calibration of {table}", sections, generated=False)
