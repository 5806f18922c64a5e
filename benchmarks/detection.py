"""Our detector against ultralytics' trainer: both sides in one go, scored by one evaluator.

    python benchmarks/detection.py PIG_PEN [--only accuracy speed memory]

PIG_PEN is a Roboflow YOLO export with train, valid and test; its classes are merged into one.
It takes about half an hour on two cores, which must be otherwise idle.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from processes import Measured, fit, measure, parser_for

import livestock_vision as lv
from livestock_vision.data.box_labels import read_boxes
from livestock_vision.data.classes import choose_classes
from livestock_vision.settings import DataSettings

PEER_SECONDS = 600
PEER_RECIPE = {"flipud": 0.5}
OUR_SECONDS = 300
RISING_BUDGETS = (15, 30, 45, 60, 90, 150)
SPEED_EPOCHS = 3
CACHE_MB = 256


class Bench:
    def __init__(self, data: Path, scratch: Path) -> None:
        self.data = data
        self.scratch = scratch
        self.dataset = choose_classes(read_boxes(data, DataSettings()), "pig")

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def copy(self, times: int = 1) -> Path:
        """The dataset with each training image repeated. ultralytics writes into what it is given."""
        root = self.folder()
        for path in self.data.rglob("*.*"):
            relative = path.relative_to(self.data)
            (root / relative.parent).mkdir(parents=True, exist_ok=True)
            for number in range(times if relative.parts[0] == "train" else 1):
                shutil.copyfile(path, root / relative.with_stem(path.stem + "-again" * number))
        return root

    def ours(self, *settings: str) -> Measured:
        return fit("pig_ear", self.data, self.scratch, "data.classes=pig", *settings)

    def peer(self, **settings: Any) -> Measured:
        result, script = self.folder() / "result.json", Path(__file__).with_name("ultralytics_peer.py")
        return measure([str(script), str(self.copy()), str(result), json.dumps(settings)], result)

    def peer_scores(self, peer: Measured) -> dict[str, Any]:
        test = self.dataset.subset("test")
        found = (np.reshape(peer.result["boxes"][Path(item.file).name], (-1, 6)) for item in test.items)
        return lv.DetectionScorer(test, [lv.Boxes.of(rows[:, :4], scores=rows[:, 4]) for rows in found]).scores()

    def accuracy(self, weights: Path | None, seed: int) -> None:
        def row(name: str, seconds: float, run: Measured, scores: dict[str, Any]) -> None:
            print(f"| {name} | {seconds:.0f} | {run.wall_seconds:.0f} | {scores['map50']:.3f} | {scores['map']:.3f} |")

        def ours_for(seconds: int) -> float:
            run = self.ours(f"trainer.max_time=00:00:00:{seconds}", f"seed={seed}")
            row("ours", seconds, run, run.result["test"])
            return run.result["test"]["map"]

        print("| Side | Training, s | Whole command, s | Test mAP50 | Test mAP |\n|---|---|---|---|---|")
        start = {"model": str(weights.resolve())} if weights else {}
        peer = self.peer(time=PEER_SECONDS / 3600, seed=seed, **PEER_RECIPE, **start)
        scores = self.peer_scores(peer)
        row(f"ultralytics YOLO11n, {'pretrained' if weights else 'from scratch'}", peer.result["seconds"], peer, scores)
        enough = next((seconds for seconds in RISING_BUDGETS if ours_for(seconds) >= scores["map"]), None)
        ours_for(OUR_SECONDS)
        ratio = f"{peer.result['seconds'] / enough:.1f} times less" if enough else f"over {RISING_BUDGETS[-1]} s"
        print(f"\nTraining time to the peer's mAP: {ratio}.\n")

    def speed(self) -> None:
        """YOLO11n at 320, batch 16. The first epoch fills the caches and is not counted."""
        images = len(self.dataset.subset("train")) * (SPEED_EPOCHS - 1)
        rates = {}
        for name, rect in (("ultralytics, 320 x 320 mosaics", False), ("ultralytics, whole frames (rect)", True)):
            seconds = self.peer(epochs=SPEED_EPOCHS, rect=rect, close_mosaic=0).result["epoch_seconds"]
            rates[name] = images / sum(seconds[1:])
        best_peer = max(rates.values())
        same = ["model.name=yolo11n", "model.pretrained=false", "data.image_size=320", "data.batch_size=16"]
        same += [f"trainer.max_epochs={SPEED_EPOCHS}", "trainer.limit_val_batches=1", "optimizer.name=adamw"]
        for name, crop in (("ours, whole frames", "1"), ("ours, windows (the default)", "auto")):
            history = self.ours(*same, f"augment.crop={crop}").result["training"]["history"]
            rates[name] = images / (history[-1]["seconds"] - history[0]["seconds"])
        print("| Side | Images/s | Against the peer's best |\n|---|---|---|")
        print("".join(f"| {name} | {rate:.1f} | {rate / best_peer:.2f} |\n" for name, rate in rates.items()))

    def memory(self) -> None:
        print(f"| Training images | Peak MB, data.cache_mb={CACHE_MB} | Whole command, one epoch, s |\n|---|---|---|")
        for times in (1, 10):
            run = self.ours(f"data.root={self.copy(times)}", f"data.cache_mb={CACHE_MB}", "trainer.max_epochs=1")
            print(f"| {times * len(self.dataset.subset('train'))} | {run.peak_mb:.0f} | {run.wall_seconds:.0f} |")


def main() -> None:
    parser = parser_for(__doc__, "accuracy", "speed", "memory")
    parser.add_argument("--peer-weights", type=Path, help="ultralytics' yolo11n.pt, for the peer to start from")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data, Path(scratch))
        if "accuracy" in arguments.only:
            bench.accuracy(arguments.peer_weights, arguments.seed)
        if "speed" in arguments.only:
            bench.speed()
        if "memory" in arguments.only:
            bench.memory()


if __name__ == "__main__":
    main()
