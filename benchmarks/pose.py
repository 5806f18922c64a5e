"""Our pose model against sleap-nn, ultralytics and DeepLabCut: one split, one training time and one scorer.

    python benchmarks/pose.py DATA --sleap PYTHON --deeplabcut PYTHON [--only cattle mouse] [--keep FOLDER]

DATA holds cattle-pose and mouse-openfield. Each PYTHON is that of an environment with the peer installed;
sleap-nn's also needs transformers, onnx, onnxscript and onnxruntime. A peer with none is left out.
Each side trains for ten minutes on each dataset, DeepLabCut on its own mice only. The machine must be otherwise idle.
With --keep, results stay in that folder, and a side that has its result there is timed but not trained again.
"""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from processes import measure, parser_for, scratch_or

import livestock_vision as lv
from livestock_vision.data.dataset import Dataset, items_by
from livestock_vision.data.pose_canvas import poses_from_overhead
from livestock_vision.data.pose_labels import read_poses
from livestock_vision.formats.annotations import SPLITS
from livestock_vision.formats.tables import table_writer
from livestock_vision.media.video_writer import video_writer
from livestock_vision.report.overlay import as_image
from livestock_vision.settings import DataSettings

SECONDS = 600
FOLDERS = {"cattle": "cattle-pose", "mouse": "mouse-openfield"}
BLOCKS, VAL_BLOCKS, TEST_BLOCKS = 20, (6, 13), (3, 9, 15, 19)
LIGHT = ("data.image_size=96", "data.finder_size=128", "predict.views=1", "trainer.max_time=0:0:2:0")
HEADER = (
    "| Data | Side | Training, s | Pixel error | Median | PCK | OKS AP | Animals found | Frames/s |\n"
    + "|---" * 9
    + "|"
)
SLEAP = {
    "cattle": {"backbone": "resnet18", "scale": 0.25, "stride": 4, "sigma": 1.5, "rate": 3e-4},
    "mouse": {"backbone": "unet", "scale": 0.25, "stride": 2, "sigma": 2.5, "rate": 1e-3},
}


def split(dataset: Dataset, name: str) -> Dataset:
    """Each folder's files, in order, make 20 blocks. Cattle are tested on all of A, and mice on four blocks."""
    items = []
    for top, members in items_by(lambda item: item.file.partition("/")[0], dataset.items).items():
        for position, item in enumerate(members):
            block = position * BLOCKS // len(members)
            tested = top == "A" or (name == "mouse" and block in TEST_BLOCKS)
            items.append(replace(item, split="test" if tested else "val" if block in VAL_BLOCKS else "train"))
    return dataset.with_items(items)


class Bench:
    def __init__(self, name: str, data: Path, scratch: Path, seconds: int = SECONDS) -> None:
        self.name, self.scratch, self.seconds = name, scratch, seconds
        self.dataset = split(read_poses(data / FOLDERS[name], DataSettings()), name)
        self.video = self.write_video() if name == "mouse" else None

    def write_video(self) -> Path:
        """The recording itself is not public, so its labelled frames stand in, twice over."""
        if not (path := self.scratch / f"{self.name}.mp4").exists():
            with video_writer(path, size := self.dataset.items[0].image.size) as add:
                for item in 2 * self.dataset.items:
                    add(as_image(self.dataset.frame(item).pixels, max(size)), None)
        return path

    def linked_dataset(self) -> Path:
        """The dataset, with the split in a metadata.csv."""
        if not (root := self.scratch / f"{self.name}-data").exists():
            root.mkdir()
            for entry in self.dataset.root.iterdir():
                (root / entry.name).symlink_to(entry)
            with table_writer(root / "metadata.csv", ("file", "split")) as write:
                write((item.file, item.split) for item in self.dataset.items)
        return root

    def ours(self, side: str = "ours", *settings: str) -> None:
        if not (run := lv.Run(self.scratch / f"{self.name}-{side}")).finished:
            words = [
                f"data.root={self.linked_dataset()}",
                f"output={run.path}",
                f"trainer.max_time=0:0:0:{self.seconds}",
            ]
            measure(
                [
                    "-m",
                    "livestock_vision.fit",
                    "pig_pose",
                    "trainer.accelerator=cpu",
                    "data.split=supplied",
                    *words,
                    *settings,
                ]
            )
        model, rates = lv.load(run.path), {}
        if self.video:
            # The first prediction finishes loading.
            next(model.predict(self.video))
            started = time.monotonic()
            rates[model.variant] = sum(1 for _ in model.predict(self.video)) / (time.monotonic() - started)
        scorer = lv.KeypointTask.score(model, self.dataset.subset("test"), model.card.threshold)
        self.show(side, run.metrics["training"]["history"][-1]["seconds"], scorer, rates)

    def peer(self, peer: str, python: str, setting: str = "") -> None:
        folder = self.scratch / f"{self.name}-{peer}"
        words = [
            str(Path(__file__).with_name("pose_peers") / f"with_{peer}.py"),
            str(folder),
            str(self.seconds),
            setting,
        ]
        if not (result := folder / "result.json").exists():
            folder.mkdir()
            (folder / "job.json").write_text(json.dumps(self.job()))
            measure(words, python=python)
        if peer == "sleap" and self.video:
            measure(words, python=python)
        content, test = json.loads(result.read_text()), self.dataset.subset("test")
        shape = -1, len(test.classes.skeleton), 2
        found = [lv.Poses.of(np.reshape(points or [], shape)) for points in content["points"]["test"]]
        self.show(peer, content["seconds"], lv.PoseScorer(test, found, 0), content.get("rates", {}))

    def job(self) -> dict[str, Any]:
        skeleton, root = self.dataset.classes.skeleton, self.dataset.root
        return {
            "names": skeleton.names,
            "swaps": skeleton.swaps,
            "overhead": poses_from_overhead(self.dataset.subset("train")),
            "grey": self.name == "mouse",
            "video": self.video and str(self.video),
            "splits": {
                part: [
                    {"file": str(root / item.file), "size": item.image.size, "points": item.labels.xy[0].tolist()}
                    for item in self.dataset.subset(part).items
                ]
                for part in SPLITS
            },
        }

    def show(self, side: str, seconds: float, scorer: lv.PoseScorer, rates: dict[str, float]) -> None:
        scores, median = scorer.scores(), scorer.details()["median_pixel_error"]
        cells = [f"{scores[name]:.3f}" for name in ("pck", "oks_ap", "recall")]
        speed = "{1:.0f} ({0})".format(*max(rates.items(), key=lambda entry: entry[1])) if rates else ""
        row = [self.name, side, f"{seconds:.0f}", f"{scores['pixel_error']:.2f}", f"{median:.2f}", *cells, speed]
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    parser = parser_for(__doc__, *FOLDERS)
    parser.add_argument("--sleap")
    parser.add_argument("--deeplabcut")
    parser.add_argument("--peer-weights", default="yolo11n-pose.yaml", help="ultralytics' yolo11n-pose.pt")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    print(HEADER)
    with scratch_or(arguments.keep) as scratch:
        for name in arguments.only:
            bench = Bench(name, arguments.data, scratch)
            bench.ours()
            if bench.video:
                bench.ours("ours-light", *LIGHT)
            if arguments.sleap:
                bench.peer("sleap", arguments.sleap, json.dumps(SLEAP[name]))
            bench.peer("ultralytics", sys.executable, arguments.peer_weights)
            if arguments.deeplabcut and name == "mouse":
                bench.peer("deeplabcut", arguments.deeplabcut)


if __name__ == "__main__":
    main()
