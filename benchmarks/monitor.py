"""The monitor's targets.

    python benchmarks/monitor.py DATA --ears RUN --pigs RUN [--only fevers images tracking cameras year soak]

DATA holds videos/ and pose-formats/. --ears is a run of `fit pig_ear`, and --pigs a detector trained on pig-pen.
`cameras` needs mediamtx on the PATH.
"""

import argparse
import json
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import yaml
from processes import parser_for

import livestock_vision as lv
from livestock_vision.data import generated_week
from livestock_vision.data.generated_week import HOURS, START, Week
from livestock_vision.herd.hours import HOUR
from livestock_vision.inference.tracking import Tracker
from livestock_vision.media.images import write_png
from livestock_vision.media.video import read_video
from livestock_vision.monitor.batch import Batch, Reading
from livestock_vision.monitor.config import read_config
from livestock_vision.monitor.exports import publish
from livestock_vision.monitor.history import HISTORY_FILE, History
from livestock_vision.monitor.judge import Judge
from livestock_vision.structures.poses import bounds

# A dependency installs a package that is also named tests.
sys.path.insert(0, str(Path(__file__).parents[1]))
from tests import cameras as rtsp

Alerts = Iterable[tuple[str, float]]
"""Each animal, and the hour of the week."""


def write_config(folder: Path, sources: dict[str, Any]) -> Path:
    content = {"output": "out", "timezone": generated_week.ZONE.key, "sources": sources}
    (folder / "barn.yaml").write_text(yaml.safe_dump(content))
    return folder / "barn.yaml"


def robot(folder: Path, ears: Path) -> Path:
    source = {"folder": "rounds", "settle": "0s", "temperature": str(ears), "identify": {"pattern": "{animal}_*"}}
    (folder / "rounds").mkdir(exist_ok=True)
    return write_config(folder, {"robot": source})


def score(results: list[tuple[Week, Alerts]]) -> dict[str, Any]:
    """A fever's first alert within three days of its onset is its own. Every other alert is false, repeats too."""
    delays, false, fevers, days = [], 0, 0, 0
    for week, alerts in results:
        waiting = dict(week.onsets)
        for animal, hour in sorted(alerts):
            if 0 < hour - waiting.get(animal, np.inf) <= 72:
                delays.append(hour - waiting.pop(animal))
            else:
                false += 1
        fevers, days = fevers + len(week.onsets), days + 7 * len(week.names)
    return {
        "flagged in 12 h": f"{sum(delay <= 12 for delay in delays)} of {fevers}",
        "median hours": np.median(delays),
        "false": false,
        "false per 100 animal-days": round(100 * false / days, 2),
    }


def fever_alerts(history: History) -> Alerts:
    return list(map(tuple, history.run("SELECT animal, (time - ?) / 3600 FROM alerts WHERE kind = 'fever'", START)))


def through_images(week: Week, ears: Path, folder: Path, frames: int | None = None) -> tuple[np.ndarray, Alerts]:
    """What the monitor reads for each sow and hour, and its fever alerts."""
    folder.mkdir()
    config = robot(folder, ears)
    list(islice(week.write(folder / "rounds"), frames))
    lv.watch(config, once=True, say=lambda _: None)
    shutil.rmtree(folder / "rounds")
    with closing(History(folder / "out" / HISTORY_FILE)) as history:
        read = history.week("celsius", int(START // HOUR) + HOURS - 1)
        return read.values[[read.subjects.index(("robot", name)) for name in week.names]], fever_alerts(history)


def through_readings(week: Week, celsius: np.ndarray, config: Path) -> Alerts:
    places = zip(*np.nonzero(np.isfinite(celsius)), strict=True)
    readings = [Reading(START + HOUR * int(h), week.names[row], "celsius", celsius[row, h], 1) for row, h in places]
    with closing(History(Path(":memory:"))) as history:
        with history.changing():
            history.add("robot", "robot", Batch(readings))
        judge = Judge(history, read_config(config))
        while judge.step(lambda _: np.inf):
            pass
        return fever_alerts(history)


def over_threshold(week: Week, celsius: np.ndarray, limit: float) -> Iterator[tuple[str, float]]:
    """Three readings in a row over the limit, and no new alert until a day has passed under it."""
    for name, values in zip(week.names, celsius, strict=True):
        hours, last = np.flatnonzero(np.isfinite(values)), -np.inf
        for hour in hours[2:][np.convolve(values[hours] >= limit, np.ones(3), "valid") == 3]:
            if hour - last > 24:
                yield name, hour + 1
            last = hour


def fevers(options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    """No images: each true temperature gets an error drawn from those that the monitor made on 1,000 frames."""
    sample = Week.generate(999)
    read, _ = through_images(sample, options.ears, scratch / "errors", 1000)
    errors = np.array(
        [
            (read - sample.celsius)[row, int((t.timestamp() - START) // HOUR)]
            for row, t, _ in islice(sample.visits(), 1000)
        ]
    )
    weeks = [Week.generate(seed) for seed in range(options.first_seed, options.first_seed + 20)]
    seen = [(w, w.celsius + np.random.default_rng(w.seed).choice(errors, w.celsius.shape)) for w in weeks]
    result = {
        "no reading": np.isnan(errors).mean(),
        "errors, 1 25 50 75 99%": np.nanpercentile(errors, [1, 25, 50, 75, 99]).round(2).tolist(),
    }
    config = robot(scratch, options.ears)
    # Real ears read less steadily than generated ones.
    for noise in (0, 0.3, 0.5):
        noisy = [(w, values + np.random.default_rng([w.seed, 2]).normal(0, noise, values.shape)) for w, values in seen]
        result[f"monitor, {noise} °C more noise"] = score([(w, through_readings(w, v, config)) for w, v in noisy])
    return result | {f"over {c}": score([(w, over_threshold(w, v, c)) for w, v in seen]) for c in (37.5, 38, 38.5, 39)}


def images(options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    weeks = [Week.generate(seed) for seed in range(options.first_seed, options.first_seed + options.weeks)]
    return score([(week, through_images(week, options.ears, scratch / str(week.seed))[1]) for week in weeks])


def tracking(options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    """With the labelled boxes, and with those of a detector trained on every 25th frame."""
    import sleap_io

    clip = options.data / "pose-formats/sleap/clip.mp4"
    truth = [lv.Boxes.of(bounds(points)) for points in sleap_io.load_slp(str(clip.with_suffix(".slp")), False).numpy()]
    (labelled := scratch / "flies").mkdir()
    for frame in islice(read_video(clip), 3, None, 25):
        write_png(labelled / f"{frame.index}.png", frame.pixels[::2, ::2])
        boxes = np.c_[truth[frame.index].centres, truth[frame.index].sizes] / np.tile(frame.size, 2)
        (labelled / f"{frame.index}.txt").write_text("".join(f"0 {x} {y} {w} {h}\n" for x, y, w, h in boxes))
    run = lv.train(
        "pig_ear",
        {"data.root": labelled, "output": scratch / "run", "trainer.max_steps": options.steps, "data.image_size": 256},
    )
    detected, result = [prediction.boxes for prediction in lv.load(run.path).predict(clip)], {}
    for name, found in (("labelled", truth), ("detected", detected)):
        for step in (1, 12):
            tracker, numbers = Tracker(25 / step), [[], []]
            for true, boxes in zip(truth[::step], found[::step], strict=True):
                tracks = tracker.update(boxes)
                for animal, overlaps in enumerate(true.iou(boxes)):
                    numbers[animal] += [tracks[overlaps.argmax()]] if overlaps.max(initial=0) >= 0.5 else []
            switches = sum(int(np.count_nonzero(np.diff(own))) for own in numbers)
            result[f"{name}, every {step}"] = {
                "switches": switches,
                "found": sum(map(len, numbers)) / 2 / len(truth[::step]),
            }
    return result


def cameras(options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    """Each stream is a real pen's HEVC, 704 x 576 at 25 frames a second. The server shares the same cores."""
    port = rtsp.free_port()
    source = {"stream": f"rtsp://127.0.0.1:{port}/pen", "user": rtsp.USER, "password": rtsp.PASSWORD}
    config = write_config(scratch, {f"pen-{n}": source | {"detect": str(options.pigs)} for n in range(options.cameras)})
    with (
        rtsp.rtsp_camera(options.data / "videos/pen-day-1.mp4", port, scratch),
        psutil.Popen([sys.executable, "-m", "livestock_vision", "monitor", config]) as process,
    ):
        time.sleep(20)
        started, busy, memory = time.monotonic(), sum(process.cpu_times()[:2]), []
        for _ in range(5):
            time.sleep(options.seconds / 5)
            memory.append(process.memory_info().rss >> 20)
        cores = (sum(process.cpu_times()[:2]) - busy) / (time.monotonic() - started)
        process.send_signal(signal.SIGTERM)
    with closing(History(scratch / "out" / HISTORY_FILE)) as history:
        query = "SELECT sum(value) / sum(seconds) FROM readings WHERE measure = 'frames' GROUP BY source"
        rates = [rate for (rate,) in history.run(query)]
        frames, dropped = history.run("SELECT sum(frames), sum(dropped) FROM sources").fetchone()
    return {
        "cameras": len(rates),
        "least fps": min(rates),
        "frames": frames,
        "dropped": dropped,
        "cores": cores,
        "MB": memory,
    }


def year(options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    """1,000 animals in 10 pens, each with a temperature and a sighting for every hour."""
    config, first = read_config(robot(scratch, options.ears)), int(START // HOUR) - 8760
    config.output.mkdir()
    with closing(History(config.output / HISTORY_FILE)) as history:
        with history.changing():
            history.run(
                "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 8760000) INSERT INTO hours "
                "SELECT 'celsius', ? + i / 1000, 'pen ' || (i % 10), 'sow ' || (i % 1000), 37 + random() / 3e19, 1 "
                "FROM n",
                first,
            )
            history.run("INSERT INTO hours SELECT 'seen', hour, pen, animal, 1, 1 FROM hours")
            history.run(
                "INSERT INTO hours SELECT 'frames', hour, pen, '', 100, 100 FROM hours "
                "WHERE measure = 'seen' AND animal = 'sow 0'"
            )
            history.run(
                "INSERT INTO readings SELECT NULL, hour * 3600, 'robot', pen, animal, measure, value, seconds, NULL "
                "FROM hours"
            )
            history.run("INSERT INTO sources (name, heard) VALUES ('robot', 0)")
            history.run("INSERT INTO unjudged VALUES ('celsius', '', '', ?1), ('frames', '', '', ?1)", START - HOUR)
        result = {}
        for name, work in {
            "judge": lambda: Judge(history, config).step(lambda _: np.inf),
            "page": lambda: publish(history, config, True),
        }.items():
            started = time.perf_counter()
            work()
            result[f"{name} seconds"] = round(time.perf_counter() - started, 2)
    return result | {path.name: f"{path.stat().st_size >> 20} MB" for path in config.output.glob("*.*l*")}


def soak(options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    """Weeks of rounds, fed to a running monitor a day at a time. Its memory at the end of each week."""
    (frames := scratch / "frames").mkdir()
    pool, memory = list(islice(Week.generate(0).write(frames), 97)), []
    with psutil.Popen([sys.executable, "-m", "livestock_vision", "monitor", robot(scratch, options.ears)]) as process:
        for day in range(7 * options.weeks):
            for visit in range(day * 480, day * 480 + 480):
                name = f"{visit % 20}_{generated_week.time_of(visit // 20):%Y-%m-%d-%H-%M}-{visit % 20:02}.tiff"
                (scratch / "rounds" / name).hardlink_to(pool[visit % len(pool)])
            while process.poll() is None and files_read(scratch / "out" / HISTORY_FILE) < 480 * (day + 1):
                time.sleep(0.3)
            memory += [process.memory_info().rss >> 20] * (day % 7 == 6 or not day)
        process.send_signal(signal.SIGTERM)
    return {"frames": 480 * 7 * options.weeks, "MB after a day and each week": memory}


def files_read(path: Path) -> int:
    if not (path.parent / "index.html").exists():
        return 0
    with closing(History(path)) as history:
        return history.one("SELECT count(*) FROM files")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fevers, images, tracking, cameras, year, soak)}
    parser = parser_for(__doc__, *parts)
    for run in ("--ears", "--pigs"):
        parser.add_argument(run, type=lambda text: Path(text).resolve(), required=True)
    for number, default in {
        "--first-seed": 200,
        "--weeks": 4,
        "--cameras": 16,
        "--seconds": 60,
        "--steps": 600,
    }.items():
        parser.add_argument(number, type=int, default=default)
    arguments = parser.parse_args()
    for part in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            print(part, json.dumps(parts[part](arguments, Path(folder)), ensure_ascii=False), flush=True)
