"""A report's section about the course of training."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from livestock_vision.report.page import Section, heading
from livestock_vision.report.plots import lines

_MOST_SCORES = 5


def curves_section(history: Sequence[Mapping[str, Any]], best_row: int) -> Section:
    epochs = [row["epoch"] for row in history]
    loss = np.array([row["loss"] for row in history], float)
    scores = {
        heading(name): (epochs, np.array([row["scores"][name] for row in history], float))
        for name in list(history[0]["scores"])[:_MOST_SCORES]
        if all((row["scores"][name] or 0) <= 1 for row in history)
    }
    last = history[-1]
    return Section(
        "Training",
        f"{last['step']} steps in {last['seconds']:.0f} s. The saved weights are those of epoch {epochs[best_row]}.",
        pictures=[
            lines({"training loss": (epochs, loss)}, "Loss on augmented training images.", xlabel="epoch"),
            lines(scores, "Scores on val. If they are still rising at the end, train longer.", xlabel="epoch"),
        ],
    )
