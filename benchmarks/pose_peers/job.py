"""What the peers' scripts share. They run in the peers' own environments, as: python SCRIPT FOLDER SECONDS

FOLDER holds job.json, which benchmarks/pose.py writes, and receives result.json.
Points in both count from the corner of the first pixel.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

FOLDER, SECONDS = Path(sys.argv[1]), float(sys.argv[2])
JOB = json.loads((FOLDER / "job.json").read_text())


class Clock:
    """Gives a peer the same kind of schedule as ours: its rate is held, then annealed to the end of the time."""

    def __init__(self) -> None:
        self.started = self.elapsed = 0.0

    def is_up(self, optimizer: Any, rate: float) -> bool:
        self.started = self.started or time.monotonic()
        self.elapsed = time.monotonic() - self.started
        for group in optimizer.param_groups:
            group["lr"] = rate * min(1, max(0.01, 2 * (1 - self.elapsed / SECONDS)))
        return self.elapsed >= SECONDS


def files(split: str) -> list[str]:
    return [frame["file"] for frame in JOB["splits"][split]]


def finish(seconds: float, points_in: Callable[[list[str]], list[Any]]) -> None:
    """`points_in` gives K x 2 points for each file, or None where no animal is found."""
    found = {split: points_in(files(split)) for split in ("val", "test")}
    (FOLDER / "result.json").write_text(json.dumps({"seconds": seconds, "points": found}))
