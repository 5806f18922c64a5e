"""What the benchmarks share: their arguments, timing a whole command, and watching its memory."""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass
class Measured:
    result: Any
    wall_seconds: float
    peak_mb: float
    folder: Path
    """Where its result lies."""


def measure(
    arguments: list[str], result: Path | None = None, python: str = sys.executable, exits: tuple[int, ...] = (0,)
) -> Measured:
    """Run Python with these arguments, and read the JSON file `result` that it leaves."""
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile() as log:
        with psutil.Popen([python, *arguments], stdout=log, stderr=subprocess.STDOUT) as process:
            while process.poll() is None:
                with contextlib.suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(min(0.05, 0.005 + (time.monotonic() - started) / 100))
        if process.returncode not in exits:
            log.seek(0)
            raise SystemExit(log.read().decode(errors="replace"))
    return Measured(
        result and json.loads(result.read_text()),
        time.monotonic() - started,
        peak / 2**20,
        result.parent if result else Path(),
    )


def fit(recipe: str, data: Path, scratch: Path, *settings: str) -> Measured:
    """`fit` on the CPU, into a new folder in `scratch`. The result is its metrics.json."""
    output = Path(tempfile.mkdtemp(dir=scratch))
    words = [recipe, f"data.root={data}", "trainer.accelerator=cpu", f"output={output}", *settings]
    return measure(["-m", "livestock_vision.fit", *words], output / "metrics.json")


@contextlib.contextmanager
def scratch_or(keep: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        (scratch := (keep or Path(temporary)).resolve()).mkdir(parents=True, exist_ok=True)
        yield scratch


def parser_for(description: str | None, *parts: str) -> argparse.ArgumentParser:
    """A benchmark's usual arguments: its dataset, and `--only` to choose among its parts."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    return parser
