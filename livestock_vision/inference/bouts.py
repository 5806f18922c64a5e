"""From a class for each frame of a video to bouts: stretches of one class, with flickers smoothed away."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from livestock_vision.errors import InputError
from livestock_vision.structures import Prediction

SHORTEST_BOUT = 1.0


@dataclass
class Bout:
    COLUMNS: ClassVar = ("file", "start", "end", "class", "first_frame", "last_frame", "agreement")

    source: Path
    start: float
    end: float
    """Seconds. A bout ends where the next starts."""
    name: str
    first_frame: int
    last_frame: int
    agreement: float = 1.0
    """The share of its frames that were themselves given this class."""
    answers: int = 0
    """How many of its frames the model was shown."""

    @property
    def frames(self) -> int:
        return self.last_frame - self.first_frame + 1

    def row(self) -> tuple[Any, ...]:
        times = round(self.start, 4), round(self.end, 4)
        return self.source.as_posix(), *times, self.name, self.first_frame, self.last_frame, round(self.agreement, 3)


def find_bouts(predictions: Iterable[Prediction], shortest: float = SHORTEST_BOUT) -> Iterator[Bout]:
    """Each video's bouts, once its last frame has come. Frames with no time, such as images, are passed over.

    Of all ways to label the video, this is the one that overrules the least time, where each change of
    class costs half of `shortest`. So an interruption of under `shortest` seconds is absorbed.
    """
    if not 0 <= shortest < math.inf:
        raise InputError(f"The shortest bout must be 0 seconds or more, not {shortest}.")
    timed = (prediction for prediction in predictions if prediction.frame.time is not None)
    for _, video in groupby(timed, lambda prediction: prediction.frame.source):
        runs = _runs(video)
        for name, pairs in groupby(zip(_smoothed(runs, shortest / 2), runs, strict=True), lambda pair: pair[0]):
            joined = [run for _, run in pairs]
            first, last = joined[0], joined[-1]
            answers = sum(run.answers for run in joined)
            agreement = sum(run.answers for run in joined if run.name == name) / answers
            yield Bout(
                first.source, first.start, last.end, name, first.first_frame, last.last_frame, agreement, answers
            )


def _runs(video: Iterable[Prediction]) -> list[Bout]:
    """Unbroken runs of one answer. The last frame is taken to last as long as the one before it."""
    runs: list[Bout] = []
    time = gap = 0.0
    for prediction in video:
        frame = prediction.frame
        # A camera's clock may step back.
        gap = max((frame.time or 0) - time, 0) if runs else 0
        time = time + gap if runs else frame.time or 0.0
        if runs:
            runs[-1].end = time
        if not runs or runs[-1].name != prediction.name:
            runs.append(Bout(frame.source, time, time, prediction.name, frame.index, frame.index))
        runs[-1].last_frame = frame.index
        runs[-1].answers += 1
    runs[-1].end += gap
    return runs


def _smoothed(runs: list[Bout], change_cost: float) -> list[str]:
    """Viterbi's algorithm, over runs."""
    names = np.array(list(dict.fromkeys(run.name for run in runs)), object)
    costs, steps = np.zeros(len(names)), []
    for run in runs:
        cheapest = int(costs.argmin())
        stays = costs <= costs[cheapest] + change_cost
        steps.append((stays, cheapest))
        costs = np.minimum(costs, costs[cheapest] + change_cost) + (names != run.name) * (run.end - run.start + 1e-9)
    path = [int(costs.argmin())]
    for stays, cheapest in steps[:0:-1]:
        path.append(path[-1] if stays[path[-1]] else cheapest)
    return names[path[::-1]].tolist()
