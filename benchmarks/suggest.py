"""Suggested frames against random ones: the same number, the same training, five seeds.

    python benchmarks/suggest.py PIG_PEN [--only first second memory] [--keep FOLDER]

PIG_PEN is a Roboflow YOLO export with train, valid and test; its classes are merged into one. Frames are chosen from
train with its labels hidden, and then get their true labels. A second round adds to the first round's random frames.
It takes about half an hour on one core.
"""

import shutil
import tempfile
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from processes import measure, parser_for
from scipy import stats

import livestock_vision as lv
from livestock_vision.media.images import read_image

COUNT = 20
SEEDS = range(5)
TRAINING = {
    "data.classes": "pig",
    "data.split": "supplied",
    "data.image_size": 192,
    "data.workers": 0,
    "trainer.accelerator": "cpu",
    "trainer.max_steps": 300,
    "trainer.check_val_every_n_epoch": 20,
}
SCORES = [(split, score) for split in ("val", "test") for score in ("map50", "map")]
BASELINE = "plain random"


class Bench:
    def __init__(self, data: Path, scratch: Path) -> None:
        self.data = data
        self.scratch = scratch
        self.images = sorted((data / "train" / "images").iterdir())

    def choose(self, method: str, seed: int, earlier: Sequence[Path] = (), run: Path | None = None) -> list[Path]:
        rest = [image for image in self.images if image not in earlier]
        if method == BASELINE:
            return [rest[row] for row in np.random.default_rng([seed, len(earlier)]).permutation(len(rest))[:COUNT]]
        with tempfile.TemporaryDirectory() as name:
            for folder, images in (("pool", rest), ("labelled", earlier)):
                Path(name, folder).mkdir()
                for image in images:
                    shutil.copyfile(image, Path(name, folder, image.name))
            labelled = [Path(name, "labelled")] if earlier else []
            made = lv.suggest(Path(name, "pool"), Path(name, "out"), COUNT, run, labelled, method=method, seed=seed)
        assert len(made.frames) == COUNT
        return [self.images[0].with_name(frame.source.name) for frame in made.frames]

    def train(self, method: str, seed: int, second: bool = False) -> lv.Run:
        run = lv.Run(self.scratch / f"{method}-{seed}-{1 + second}")
        if run.finished:
            return run
        earlier = self.choose(BASELINE, seed) if second else []
        images = earlier + self.choose(method, seed, earlier, self.train(BASELINE, seed).path if second else None)
        with tempfile.TemporaryDirectory() as name:
            (train := Path(name, "train")).mkdir()
            for image in images:
                shutil.copy(image, train)
                shutil.copy(self.data / "train" / "labels" / f"{image.stem}.txt", train)
            for part in ("valid", "test", "data.yaml"):
                Path(name, part).symlink_to(self.data / part)
            return lv.train("pig_ear", {**TRAINING, "data.root": name, "output": run.path, "seed": seed})

    def compare(self, methods: Sequence[str], second: bool) -> None:
        """Mean and standard deviation over the seeds, and a 95% interval for the paired gain over the baseline."""
        rows = {}
        for method in (BASELINE, *methods):
            runs = [self.train(method, seed, second).metrics for seed in SEEDS]
            rows[method] = np.array([[run[split][score] for split, score in SCORES] for run in runs])
        print(f"| {COUNT * (1 + second)} frames | {' | '.join(map(' '.join, SCORES))} |\n|---|---|---|---|---|")
        for method, scores in rows.items():
            print(f"| {method} |", *(f"{each.mean():.3f} ± {each.std(ddof=1):.3f} |" for each in scores.T))
        for method in methods:
            gains = (rows[method] - rows[BASELINE]).T
            spans = [stats.ttest_1samp(gain, 0).confidence_interval() for gain in gains]
            print(f"| gain of {method} |", *(f"{(a + b) / 2:+.3f} ({a:+.3f} to {b:+.3f}) |" for a, b in spans))

    def memory(self) -> None:
        """The training frames as a video of one frame a second, over and over."""
        print("| Video, hours | Frames | Peak MB | Whole command, s |\n|---|---|---|---|")
        for hours in (1, 10):
            with tempfile.TemporaryDirectory() as name:
                self._film(video := Path(name, "pen.mkv"), hours * 3600)
                run = measure(["-m", "livestock_vision", "suggest", str(video), "--output", f"{name}/out"])
            print(f"| {hours} | {hours * 3600} | {run.peak_mb:.0f} | {run.wall_seconds:.0f} |")

    def _film(self, path: Path, frames: int) -> None:
        packets = [image.read_bytes() for image in self.images]
        with av.open(str(path), "w") as container:
            stream = container.add_stream("mjpeg", rate=1)
            stream.height, stream.width = read_image(self.images[0]).shape[:2]
            stream.pix_fmt = "yuvj420p"
            for number in range(frames):
                packet = av.Packet(packets[number % len(packets)])
                packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1), number, number
                container.mux(packet)


def main() -> None:
    parser = parser_for(__doc__, "first", "second", "memory")
    parser.add_argument("--keep", type=Path, help="a folder for the runs; those already in it are not trained again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data, arguments.keep or Path(scratch))
        if "first" in arguments.only:
            bench.compare(["kmeans"], second=False)
        if "second" in arguments.only:
            bench.compare(["kmeans", "unsure"], second=True)
        if "memory" in arguments.only:
            bench.memory()


if __name__ == "__main__":
    main()
