"""Prediction, from files to results, against ultralytics' exports, timm and sleap-nn.

    python benchmarks/inference.py DATA [--sleap PYTHON] [--keep FOLDER] [--only detection cold classes pose hour]

DATA holds pig-pen, pig-posture, mouse-openfield and videos. PYTHON is as for pose.py. The models train first, for
a few minutes each; with --keep they stay in that folder for the next time. The machine must be otherwise idle.
"""

import json
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import av
import detection
import pose
from processes import Measured, measure, parser_for, scratch_or
from ultralytics_peer import settle_in
from ultralytics_predictor import EXPORTS

import livestock_vision as lv
from livestock_vision.workers import in_order

ROUNDS, TURNS = 2, 3
PIGS = ("pig_ear", "pig-pen", "data.classes=pig")
YOLO = ("model.name=yolo11n", "model.pretrained=false", "data.image_size=320")
RUNS = {
    "pen": (*PIGS, "trainer.max_time=0:0:2:0"),
    "yolo": (*PIGS, *YOLO, "trainer.max_time=0:0:3:0"),
    "posture": ("horse_colic", "pig-posture", "trainer.max_time=0:0:1:0"),
    "posture-one-view": ("horse_colic", "pig-posture", "trainer.max_time=0:0:1:0", "predict.views=1"),
}
PEER, TIMM = (str(Path(__file__).with_name(f"{name}_predictor.py")) for name in ("ultralytics", "timm"))
POSE_SECONDS = 120


def best_rate(count: Callable[[], int]) -> float:
    rates = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        rates.append(count() / (time.perf_counter() - started))
    return max(rates)


def bare_rate(model: lv.Predictor, source: Path) -> float:
    """The graph alone, on every core, on a picture that is ready."""
    canvas = model.card.canvas
    images = [canvas.pad(canvas.fit(next(model.predict(source)).frame))[None]] * 200
    return best_rate(lambda: sum(1 for _ in in_order(model.engine, images)))


class Bench:
    def __init__(self, data: Path, scratch: Path) -> None:
        self.data, self.scratch = data, scratch
        self.sources = data / "pig-pen/test/images", data / "videos/pen-day-1.mp4"
        self.table = scratch / "found.csv"

    def run(self, name: str) -> lv.Run:
        recipe, dataset, *settings = RUNS[name]
        if not (run := lv.Run(self.scratch / name)).finished:
            words = [recipe, f"data.root={self.data / dataset}", f"output={run.path}", "export=true", *settings]
            measure(["-m", "livestock_vision.fit", *words])
        return run

    def rate(self, model: lv.Predictor, source: Path) -> float:
        self.table.unlink(missing_ok=True)
        return best_rate(lambda: lv.write_predictions(model, source, self.table).frames)

    @cached_property
    def pigs(self) -> detection.Bench:
        return detection.Bench(self.data / "pig-pen", self.scratch)

    def peer(self, name: str, rounds: int, *sources: Path, confidence: float | None = None) -> Measured:
        settle_in(self.scratch / "peer-home")
        if not (exports := self.scratch / "exports").exists():
            measure([PEER, "export", str(exports), str(self.run("yolo").path), str(self.pigs.copy() / "data.yaml")])
        words = exports / name, rounds, confidence or self.run("yolo").metrics["threshold"], *sources
        return measure([PEER, "predict", *map(str, words)], exports / name / "result.json")

    def detection(self) -> None:
        """The sides take turns, since a shared machine's speed drifts. The peer's two fastest exports go on."""
        scores, rates = {}, defaultdict(list)
        for name in EXPORTS:
            scores[name] = self.pigs.peer_scores(self.peer(name, 1, self.sources[0], confidence=0.001))["map"]
            rates[name].append(self.peer(name, 2, *self.sources).result["rates"])
        fastest, models = sorted(rates, key=lambda name: -rates[name][0][0])[:2], {}
        for name, variant in (("yolo", "bf16"), ("yolo", "int8"), ("pen", "onnx"), ("pen", "int8")):
            if "left_out" not in (row := self.run(name).metrics["export"]["variants"][variant]):
                scores[side := f"ours, {name}, {variant}"] = row["test"]["map"]
                models[side] = lv.load(self.run(name).path, variant)
        for _ in range(TURNS):
            for name in fastest:
                rates[name].append(self.peer(name, 2, *self.sources).result["rates"])
            for side, model in models.items():
                rates[side].append([*(self.rate(model, s) for s in self.sources), bare_rate(model, self.sources[0])])
        print("\n| Side | Test mAP | Images/s | Video frames/s | Graph alone |\n|---|---|---|---|---|")
        for side, turns in rates.items():
            cells = " | ".join(f"{statistics.median(each):.0f}" for each in zip(*turns[-TURNS:], strict=True))
            print(f"| {'ultralytics, ' * (side in EXPORTS)}{side} | {scores[side]:.3f} | {cells} |", flush=True)

    def cold(self) -> None:
        image, sides = min(self.sources[0].iterdir()), {}
        for _ in range(5):
            self.table.unlink(missing_ok=True)
            for name in ("pen", "yolo"):
                sides.setdefault(f"ours, {name}", []).append(self.command(name, image).wall_seconds)
            for name in ("onnx", "openvino", "int8"):
                sides.setdefault(f"ultralytics, {name}", []).append(self.peer(name, 1, image).wall_seconds)
        print("\n| From a cold process to one image's CSV | Seconds |\n|---|---|")
        print("".join(f"| {name} | {statistics.median(seconds):.2f} |\n" for name, seconds in sides.items()))

    def command(self, run: str, source: Path) -> Measured:
        return measure(["-m", "livestock_vision", "predict", *map(str, (self.run(run).path, source, "-o", self.table))])

    def classes(self) -> None:
        images, result = self.data / "pig-posture/test", self.scratch / "timm.json"
        print("\n| Classifier | Images/s |\n|---|---|")
        for name, views in (("posture-one-view", 1), ("posture", 4)):
            model = lv.load((run := self.run(name)).path)
            canvas, network = model.card.canvas, run.recipe.model.name
            job = {"network": network, "size": [canvas.height, canvas.width], "views": views, "rounds": ROUNDS}
            rates = measure([TIMM, str(images), str(result), json.dumps(job)], result).result
            for side, rate in (rates | {f"ours, {model.variant}": self.rate(model, images)}).items():
                print(f"| {views} views, {side} | {rate:.0f} |", flush=True)

    def pose(self, sleap: str | None) -> None:
        bench = pose.Bench("mouse", self.data, self.scratch, POSE_SECONDS)
        print(pose.HEADER)
        bench.ours()
        bench.ours("ours-light", *pose.LIGHT)
        if sleap:
            bench.peer("sleap", sleap, json.dumps(pose.SLEAP["mouse"]))

    def hour(self) -> None:
        print("\n| Minutes of video | Frames | Whole command, s | Peak MB |\n|---|---|---|---|")
        for minutes in (6, 60):
            frames = repeated(self.sources[1], video := self.scratch / "long.mp4", 60 * minutes)
            self.table.unlink(missing_ok=True)
            done = self.command("pen", video)
            print(f"| {minutes} | {frames} | {done.wall_seconds:.0f} | {done.peak_mb:.0f} |", flush=True)


def repeated(clip: Path, output: Path, seconds: int) -> int:
    """The clip over and over, without encoding it again. Returns the number of frames."""
    offset = frames = 0
    with av.open(output, "w") as target:
        with av.open(clip) as source:
            stream, length = target.add_stream_from_template(source.streams.video[0]), source.streams.video[0].duration
            tick = source.streams.video[0].time_base
        while offset * tick < seconds:
            with av.open(clip) as source:
                for packet in filter(lambda packet: packet.size, source.demux(video=0)):
                    packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                    target.mux(packet)
                    frames += 1
            offset += length
    return frames


def main() -> None:
    parser = parser_for(__doc__, "detection", "cold", "classes", "pose", "hour")
    parser.add_argument("--sleap")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with scratch_or(arguments.keep) as scratch:
        bench = Bench(arguments.data, scratch)
        for part in arguments.only:
            getattr(bench, part)(*[arguments.sleap] * (part == "pose"))


if __name__ == "__main__":
    main()
