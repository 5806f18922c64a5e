"""Every verb, for every task, on a small generated dataset and on one of 3,000 images, against its floor.

    python benchmarks/verbs.py [--only detection classification identity keypoints classical] [--keep FOLDER]

Each command runs once, in a process of its own, which also times the Python calls that it makes. The floor is the
work that no program could leave out: decoding alone, the network alone, or the training steps alone, on every core.
It takes about a quarter of an hour on two cores, which must be otherwise idle.
"""

import argparse
import json
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from processes import measure, scratch_or

import livestock_vision as lv
from livestock_vision.data.generated_faces import generate_faces
from livestock_vision.data.generated_horses import generate_horses
from livestock_vision.data.generated_poses import generate_poses
from livestock_vision.data.generated_sows import generate_sows
from livestock_vision.formats.tables import read_table, table_writer
from livestock_vision.media.frames import read_frames
from livestock_vision.media.sources import find_media
from livestock_vision.workers import in_order

SEED = 7
TASKS: dict[str, tuple[str, Callable[..., None], tuple[int, int]]] = {
    "detection": ("pig_ear", generate_sows, (12, 375)),
    "classification": ("horse_colic", generate_horses, (6, 188)),
    "identity": ("pig_face", generate_faces, (4, 125)),
    "keypoints": ("pig_pose", lambda folder, pens, seed: generate_poses(folder, True, pens, seed), (10, 300)),
    "classical": ("papers/pca_random_forest", generate_faces, (4, 125)),
}
TIMED = """
import json, sys, time
import livestock_vision as lv
from livestock_vision.cli.app import app
seconds = []
def timed(function):
    def call(*arguments, **named):
        started = time.perf_counter()
        try:
            return function(*arguments, **named)
        finally:
            seconds.append(time.perf_counter() - started)
    return call
for name in sys.argv[2].split():
    owner = lv.Recogniser if name == "enrol" else lv
    setattr(owner, name, timed(getattr(owner, name)))
try:
    app(sys.argv[3:])
finally:
    open(sys.argv[1], "w").write(json.dumps(sum(seconds)))
"""
_SAMPLE = 100


def seconds_for(work: Callable[[Any], Any], jobs: Iterable[Any]) -> float:
    started = time.perf_counter()
    for _ in in_order(work, jobs):
        pass
    return time.perf_counter() - started


def network_seconds(run: Path, variant: str, files: list[Path]) -> float:
    """For one image: each of the model's graphs alone, as often as a sample of the images calls it."""
    model, calls, inputs = lv.load(run, variant), Counter(), {}

    def counted(engine: Any, images: Any) -> Any:
        calls[engine], inputs[engine] = calls[engine] + 1, images
        return engine(images)

    for part in model.parts:
        part.engine = partial(counted, part.engine)
    frames = sum(1 for _ in model.predict(files[:: len(files) // _SAMPLE + 1]))
    return sum(seconds_for(engine, [inputs[engine]] * number) for engine, number in calls.items()) / frames


class Bench:
    def __init__(self, task: str, size: int, scratch: Path) -> None:
        self.task, (self.recipe, generate, _) = task, TASKS[task]
        self.data, self.work = scratch / f"{task}-{size}", scratch / f"{task}-{size}-work"
        if not self.data.exists():
            generate(self.data, size, seed=SEED)
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()
        self.run, self.files = lv.Run(self.work / "run"), find_media(self.data, lv.Faults())
        self.decoding = seconds_for(lambda path: next(read_frames(path, False)), self.files)

    def time(self, calls: str, *words: object, floor: Callable[[], float] | None = None) -> None:
        result = self.work / "seconds.json"
        done = measure(["-c", TIMED, str(result), calls, *map(str, words)], result, exits=(0, 1))
        least = floor and floor()
        against = f"{least:.2f} | {done.result / least:.1f}" if least else "|"
        times = f"{done.wall_seconds:.1f} | {done.result:.2f} | {against} | {done.peak_mb:.0f}"
        print(f"| {self.task} | {words[0]} | {len(self.files)} | {times} |", flush=True)

    def network(self, variant: str = "fastest", *splits: str) -> float:
        images = sum(self.run.metrics["images"][split] for split in splits) or len(self.files)
        return images * network_seconds(self.run.path, variant, self.files)

    def all(self) -> None:
        run, data, out = self.run, self.data, self.work
        settings = f"data.root={data}", "trainer.max_epochs=1", "trainer.accelerator=cpu"
        self.time("check", "check", data, "--output", out / "check", floor=lambda: self.decoding)
        self.time("train", "fit", self.recipe, *settings, "export=false", f"output={run.path}", floor=self.fitting)
        if self.task != "classical":
            self.time("export", "export", run.path, floor=self.exporting)
        self.time("evaluate", "evaluate", run.path, floor=lambda: self.decoding + self.network("onnx", "test"))
        self.time("load write_predictions", "predict", run.path, data, "-o", out / "found.csv", floor=self.predicting)
        (footage := out / "unlabelled").mkdir()
        for number, file in enumerate(self.files):
            (footage / f"{number}{file.suffix}").hardlink_to(file)
        self.time("suggest", "suggest", footage, "-o", out / "next", floor=lambda: self.decoding)
        if self.task == "identity":
            generate_faces(out / "new", 1, seed=SEED + 1)
            self.time("load enrol", "gallery", "add", run.path, "new", out / "new")
        if self.task == "detection":
            ears = "--model", run.path, "-o", out / "ears.csv"
            self.time("temperature", "temperature", data, *ears, floor=self.predicting)
            barn = {"sources": {"robot": {"folder": str(data), "temperature": str(run.path), "settle": "0s"}}}
            (out / "barn.yaml").write_text(json.dumps(barn))
            self.time("watch", "monitor", out / "barn.yaml", "--once", floor=self.predicting)
            self.time("calibrate", "calibrate", self.pairs(), "--output", out / "farm.json")
            trials = "model.name=mobilenetv4_conv_small.e2400_r224_in1k", "data.image_size=96,128"
            self.time(
                "sweep", "sweep", "pig_ear_sweep", *settings, *trials, f"output={out / 'sweep'}", floor=self.sweeping
            )

    def fitting(self) -> float:
        metrics = self.run.metrics
        steps = metrics["training"]["history"][-1]["seconds"] + metrics.get("fit_seconds", 0)
        return self.decoding + steps + self.network("onnx", "val", "test")

    def exporting(self) -> float:
        """A variant that was not kept is counted as onnx."""
        variants = self.run.metrics["export"]["variants"].items()
        scored = ["onnx" if "left_out" in row else name for name, row in variants if "val" in row]
        return self.decoding + sum(self.network(name, "val", "test") for name in scored)

    def predicting(self) -> float:
        return self.decoding + self.network()

    def sweeping(self) -> float:
        trials = read_table(self.work / "sweep/results.csv", ["train_seconds"])
        return self.decoding + sum(float(row["train_seconds"]) for _, row in trials)

    def pairs(self) -> Path:
        """A generated pair of an ear's and a rectal temperature for each image."""
        rng = np.random.default_rng(SEED)
        rectal = rng.normal(39, 0.6, len(self.files))
        with table_writer(path := self.work / "pairs.csv", ("animal", "surface", "rectal")) as write:
            write((row // 8, value - rng.normal(2, 0.2), value) for row, value in enumerate(rectal.tolist()))
        return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--keep", type=Path, help="a folder that keeps the generated datasets")
    arguments = parser.parse_args()
    print(
        "| Task | Verb | Images | Command, s | In Python, s | Floor, s | Times the floor | Peak MB |\n"
        + "|---" * 8
        + "|"
    )
    with scratch_or(arguments.keep) as scratch:
        for task in arguments.only:
            for size in TASKS[task][2]:
                Bench(task, size, scratch).all()


if __name__ == "__main__":
    main()
