"""From files and arrays to results, on every core."""

import json
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

import livestock_vision as lv
from livestock_vision.inference.feed import Sampling
from livestock_vision.media.frames import read_frames
from livestock_vision.media.images import read_image
from livestock_vision.media.resize import Canvas, resized
from livestock_vision.media.video import read_video
from livestock_vision.workers import in_order
from tests.builders import REPOSITORY, blob_frame, command, python, rows, save, scene, video, write
from tests.test_predict import PIXELS, TRUTH, finds_both


def test_results_keep_their_order_and_few_jobs_are_drawn_ahead():
    delays, drawn, threads = np.random.default_rng(0).uniform(0, 0.002, 300), count(), threading.active_count()
    results = in_order(lambda job: time.sleep(delays[job]) or job, drawn)
    assert [next(results) for _ in range(200)] == list(range(200))
    results.close()
    assert next(drawn) <= 240 and threading.active_count() == threads


@pytest.mark.parametrize("jobs", [lambda: (6 // n for n in (3, 2, 1, 0, 6)), lambda: [2, 3, 6, 0, 1]])
def test_a_failure_of_the_source_or_of_a_job_comes_after_all_that_went_before(jobs):
    kept = []
    with pytest.raises(ZeroDivisionError):
        kept.extend(in_order(lambda job: 6 // job, jobs()))
    assert kept == [3, 2, 1]


@given(st.integers(20, 700), st.integers(20, 700), st.integers(8, 200), st.integers(8, 200), st.booleans())
def test_resizing_keeps_a_spots_place(width, height, across, down, deep):
    y, x = np.mgrid[:height, :width] + 0.5
    spot = 255 * np.exp(-(((x / width - 0.45) / 0.12) ** 2) - ((y / height - 0.55) / 0.12) ** 2)
    small = resized(spot.astype(np.float32) if deep else spot.round().astype(np.uint8), (across, down)).astype(float)
    rows_, columns = np.mgrid[:down, :across] + 0.5
    centre = [(columns * small).sum() / small.sum() / across, (rows_ * small).sum() / small.sum() / down]
    assert small.shape == (down, across) and centre == pytest.approx([0.45, 0.55], abs=0.005)


@pytest.mark.parametrize("side", [600, 450, 320, 290, 170, 100, 37])
def test_shrinking_averages_noise_away_as_opencvs_exact_method_does(side):
    noise = np.random.default_rng(0).integers(0, 256, (640, 640), np.uint8)
    exact = cv2.resize(noise, (side, side), interpolation=cv2.INTER_AREA)
    assert resized(noise, (side, side)).std() == pytest.approx(exact.std(), rel=0.3)


@pytest.mark.parametrize(
    ("size", "orientation", "decoded"),
    [
        ((640, 480), 1, (160, 120)),
        ((480, 640), 6, (160, 120)),
        ((642, 480), 1, (321, 240)),
        ((641, 480), 1, (641, 480)),
    ],
)
def test_a_jpeg_is_decoded_small_and_its_frame_is_still_the_original(tmp_path, size, orientation, decoded):
    (exif := Image.Exif())[274] = orientation
    path, canvas = save(tmp_path / "a.jpg", np.asarray(scene(0).resize(size)), exif=exif, quality=95), Canvas(96, 96)
    whole, (frame,) = lv.Frame(read_image(path), path), read_frames(path, False, canvas)
    path.unlink()
    assert frame.at_least((96, 72)).shape[1::-1] == decoded and frame.size == whole.size
    assert np.abs(canvas.fit(frame).astype(int) - canvas.fit(whole)).mean() < 2
    assert np.array_equal(pickle.loads(pickle.dumps(frame)).pixels, whole.pixels)


def test_arrays_give_what_files_give_though_a_camera_reuses_its_buffer(run, tmp_path):
    model, rng = lv.load(run.path), np.random.default_rng(5)
    pictures, buffer = [blob_frame(rng)[0] for _ in range(12)], np.empty_like(PIXELS)

    def camera():
        for picture in pictures:
            buffer[:] = picture[..., ::-1]
            yield buffer[..., ::-1]

    files = [save(tmp_path / f"{number}.png", picture) for number, picture in enumerate(pictures)]
    for source in (camera(), np.stack(pictures)):
        for index, (found, expected) in enumerate(zip(model.predict(source), model.predict(files), strict=True)):
            assert found.frame.index == index
            np.testing.assert_allclose(found.boxes.xyxy, expected.boxes.xyxy, atol=0.01)
    assert finds_both(next(model.predict(PIXELS))) and finds_both(
        model.predict_frame(np.dstack([PIXELS, buffer[..., 0]]))
    )


@pytest.mark.parametrize("bad", [None, np.zeros(5), np.zeros((3, 9, 9)), np.zeros((0, 9)), np.zeros((9, 9), bool)])
def test_what_is_no_picture_is_refused(run, bad):
    with pytest.raises(lv.InputError, match="A frame is a numpy array"):
        lv.load(run.path).predict_frame(bad)


@pytest.mark.parametrize(("option", "frames"), [("--every=4", [0, 4, 8, 12, 16]), ("--rate=6", [0, 5, 10, 14, 18])])
def test_every_nth_frame_or_a_rate_that_holds_when_the_cameras_drops(run, tmp_path, option, frames):
    times = [n / 30 for n in range(10)] + [10 / 30 + n / 24 for n in range(10)]
    clip, image = video(tmp_path / "a.mp4", [PIXELS] * 20, times), save(tmp_path / "b.png", PIXELS)
    assert command("predict", run.path, clip, image, option, "-o", tmp_path / "o.csv")[0] == 0
    taken = list({(row["file"], row["frame"]): row for row in rows(tmp_path / "o.csv")}.values())
    assert [int(row["frame"]) for row in taken] == [*frames, 0]
    assert [float(row["time"]) for row in taken[:-1]] == pytest.approx([times[n] for n in frames], abs=1e-3)


@given(st.sampled_from([10, 12.5, 25, 29.97, 30]), st.floats(0.1, 60))
def test_a_rate_gives_that_many_frames_or_all_there_are(camera, rate):
    frames = [lv.Frame(PIXELS, Path(), n, round(n / camera, 3)) for n in range(round(20 * camera))]
    assert len(list(Sampling(rate=rate)(frames))) == pytest.approx(20 * min(rate, camera), abs=1.5)


@pytest.mark.parametrize(
    "options", [["--every=0"], ["--rate=0"], ["--rate=nan"], ["--every=2", "--rate=1"], ["--variant=x"]]
)
def test_bad_options_write_nothing(run, blobs, tmp_path, options):
    assert command("predict", run.path, blobs / "0.png", *options, "-o", tmp_path / "o.csv")[0] == 2
    assert not list(tmp_path.iterdir())


def test_a_video_that_the_model_cannot_read_is_one_fault_and_is_not_read_to_its_end(run, tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", np.zeros((500, 8, 8), np.float32))
    model, faults, seen = lv.load(run.path), lv.Faults(), []
    monkeypatch.setattr(model, "labels_in", lambda frame, real=model.labels_in: seen.append(1) or real(frame))
    assert len(list(model.predict([tmp_path / "a.npy", save(tmp_path / "b.png", PIXELS)], faults=faults))) == 1
    assert len(faults) == 1 and len(seen) < 100


def test_coco_holds_the_tables_boxes_and_replaces_no_labels(run, tmp_path):
    sources = video(tmp_path / "a.mp4", [PIXELS] * 2), save(tmp_path / "b.png", PIXELS)
    words = "predict", run.path, *sources, "-o", tmp_path / "o.csv", "--coco"
    assert [command(*words, tmp_path / "o.json")[0] for _ in range(2)] == [0, 0]
    coco, table = COCO(tmp_path / "o.json"), rows(tmp_path / "o.csv")
    assert [image.get("frame") for image in coco.imgs.values()] == [0, 1, None]
    for entry, row in zip(coco.anns.values(), table, strict=True):
        x, y, width, height = entry["bbox"]
        corners = [float(row[name]) for name in ("x1", "y1", "x2", "y2")]
        assert [x, y, x + width, y + height] == pytest.approx(corners, abs=0.02)
        assert (coco.cats[entry["category_id"]]["name"], entry["score"]) == (row["class"], float(row["confidence"]))
    labels = write(tmp_path / "labels.json", '{"images": []}')
    assert command(*words, labels)[0] == 2 and labels.read_text() == '{"images": []}'


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_a_stop_keeps_what_was_done(run, tmp_path, stop):
    clip, table = video(tmp_path / "a.mp4", [PIXELS] * 1500, codec="mpeg4"), tmp_path / "o.csv"
    words = "predict", run.path, clip, "-o", table, "--coco", tmp_path / "o.json", "--videos", tmp_path / "drawn"
    with subprocess.Popen([sys.executable, "-m", "livestock_vision", *words]) as process:
        while process.poll() is None and (not table.exists() or table.read_text().count("\n") < 400):
            time.sleep(0.02)
        process.send_signal(getattr(signal, stop))
    done, drawn = int(rows(table)[-1]["frame"]) + 1, []
    with lv.Faults().collecting():
        drawn.extend(frame.index for frame in read_video(tmp_path / "drawn/a.mp4"))
    assert done < 1500 and len(drawn) >= done - (1 if stop == "SIGTERM" else 120) > 0
    if stop == "SIGTERM":
        assert process.returncode == 130 and len(json.loads((tmp_path / "o.json").read_text())["images"]) >= done - 1


def test_the_example_for_stock_onnxruntime_finds_the_boxes(run, tmp_path):
    image = save(tmp_path / "a.png", PIXELS.repeat(3, 0).repeat(3, 1))
    lines = [
        line.split()
        for line in python(REPOSITORY / "examples/stock_onnxruntime.py", run.path, image).stdout.splitlines()
    ]
    found = {name: list(map(float, box)) for name, _, *box in lines[::-1]}
    assert lv.Boxes.of([found["red"], found["blue"]]).iou(lv.Boxes.of(TRUTH * 3)).diagonal().min() > 0.6


def test_track_numbers_follow_each_block_and_start_again_in_each_video(run, tmp_path):
    clips = [video(tmp_path / name, [np.roll(PIXELS, n % 3, 0) for n in range(9)]) for name in ("a.mp4", "b.mp4")]
    words = "predict", run.path, *clips, save(tmp_path / "c.png", PIXELS), "-o", tmp_path / "o.csv"
    assert command(*words)[0] == command(*words, "--track", "--videos", tmp_path / "drawn")[0] == 0
    seen = {(row["file"][-5:], row["class"], row["track"]) for row in rows(tmp_path / "o.csv")}
    assert len(seen) == 6 and {(file, number) for file, _, number in seen} == {
        *((file, number) for file in ("a.mp4", "b.mp4") for number in "12"),
        ("c.png", ""),
    }


def test_a_bad_frame_of_an_endless_camera_raises_at_once_or_is_recorded(run):
    model, faults = lv.load(run.path), lv.Faults()

    def camera():
        for index in range(200):
            yield PIXELS / 255 if index == 2 else PIXELS
        pytest.fail("the camera was drained")

    with pytest.raises(lv.InputError, match="holds float values"):
        list(model.predict(camera()))
    assert [found.frame.index for found in islice(model.predict(camera(), faults=faults), 4)] == [0, 1, 3, 4]
    assert [fault.place for fault in faults] == ["array, frame 2"]


@pytest.mark.parametrize("thinning", [{"every": 2}, {"rate": 5}])
def test_cameras_that_take_turns_are_each_thinned(run, thinning):
    frames = [lv.Frame(PIXELS, name, n, n / 10) for n in range(4) for name in "ab"]
    found = lv.load(run.path).predict(frames, **thinning)
    assert [(each.frame.source.name, each.frame.index) for each in found] == [("a", 0), ("b", 0), ("a", 2), ("b", 2)]


def test_a_loaded_model_no_longer_needs_its_folder(run, tmp_path):
    model = lv.load(shutil.copytree(run.model, tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    assert finds_both(next(model.predict(PIXELS)))
