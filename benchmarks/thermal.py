"""Reading FLIR files against flyr, and measuring long rounds.

    pip install flyr
    python benchmarks/thermal.py FOLDER

FOLDER holds FLIR radiometric JPEGs, at any depth.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import flyr
from processes import measure

import livestock_vision as lv

REPEATS = 5


def seconds_for(read: Callable[[Path], object], path: Path) -> float:
    started = time.perf_counter()
    read(path)
    return time.perf_counter() - started


def reading(paths: list[Path]) -> None:
    """From a path to an array of degrees, on the files that both can read. The sides take turns."""
    sides = {"ours": lambda path: lv.read_thermal(path).celsius, "flyr": lambda path: flyr.unpack(str(path)).celsius}
    times: dict[str, list[float]] = {name: [] for name in sides}
    for path in paths:
        try:
            runs = [[seconds_for(read, path) for read in sides.values()] for _ in range(REPEATS)]
        except Exception as error:
            print(f"Left out {path.name}: {type(error).__name__}")
            continue
        for name, seconds in zip(sides, zip(*runs, strict=True), strict=True):
            times[name].append(statistics.median(seconds))
    ratios = [theirs / ours for ours, theirs in zip(*times.values(), strict=True)]
    print(f"\n| Reader | Files/s, over {len(ratios)} files |\n|---|---|")
    print("".join(f"| {name} | {len(seconds) / sum(seconds):.0f} |\n" for name, seconds in times.items()))
    print(f"Ratio {sum(times['flyr']) / sum(times['ours']):.1f}; per file {min(ratios):.1f} to {max(ratios):.1f}.\n")


def rounds(paths: list[Path], scratch: Path) -> None:
    """The whole command, on the files of the commonest size repeated, with two boxes each."""
    sizes = {path: lv.read_thermal(path).celsius.shape for path in paths}
    size = statistics.mode(sizes.values())
    alike = [shutil.copy(path, scratch) for path in paths if sizes[path] == size]
    print(f"| Frames of {size[1]} x {size[0]} | Seconds | Frames/s | Peak MB |\n|---|---|---|---|")
    for frames in (1, 1000, 10_000):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for number in range(frames):
            os.link(alike[number % len(alike)], folder / f"sow{number // 10}_{number}.jpg")
            (folder / f"sow{number // 10}_{number}.txt").write_text("0 .4 .5 .2 .15\n0 .6 .5 .2 .15\n")
        words = [str(folder), "--boxes", str(folder), "--pattern", "sow{animal}_*", "-o", str(scratch / "ears.csv")]
        run = measure(["-m", "livestock_vision", "temperature", *words])
        print(f"| {frames} | {run.wall_seconds:.1f} | {frames / run.wall_seconds:.0f} | {run.peak_mb:.0f} |")


def is_radiometric(path: Path) -> bool:
    try:
        return lv.read_thermal(path).camera is not None
    except lv.InputError:
        return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    files = sorted(filter(is_radiometric, parser.parse_args().folder.rglob("*.jpg")))
    reading(files)
    with tempfile.TemporaryDirectory() as temporary:
        rounds(files, Path(temporary))
