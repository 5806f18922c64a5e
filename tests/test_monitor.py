"""From files to readings: times, names, and each measurement against what was drawn."""

import os
import shutil
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image

import livestock_vision as lv
from tests import barns
from tests.barns import BLUE, GREEN, RED, START, config, pen, query, robot, stamp, thermal, totals
from tests.builders import command, rows, save, snapshot, video, write


def watch(path):
    return lv.watch(path, once=True, say=lambda _: None)


def film(folder, frames, name="2025-05-05-00-00-00.mkv"):
    """Two frames a second."""
    (folder / "in").mkdir(exist_ok=True)
    return video(folder / "in" / name, frames, [number / 2 for number in range(len(frames))])


def temperatures(folder):
    return query(folder, "SELECT animal, value FROM readings WHERE measure = 'celsius' ORDER BY time, animal")


def test_a_fever_in_a_folder_of_rounds_is_raised_once_with_its_picture(tmp_path):
    barns.rounds(tmp_path / "in")
    path, before = robot(tmp_path, timezone="asia/tokyo"), snapshot(tmp_path / "in")
    code, output = command("monitor", path, "--once")
    assert code == 0 and output.count("ALERT") == 1 and "a: fever. 1.5 °C above" in output
    (alert,) = rows(tmp_path / "out/alerts.csv")
    assert list(alert.values())[:3] == ["a", "2025-05-06T19:00:00+09:00", "fever"]
    assert alert["since"] == "2025-05-06T12:00:00+09:00" and Image.open(tmp_path / "out" / alert["picture"]).width > 600
    assert query(tmp_path, "SELECT min(time) FROM readings") == [(START.timestamp() - 9 * 3600,)]
    assert query(tmp_path, "SELECT time FROM evidence") == [(START.timestamp() + (42 - 9) * 3600,)]

    assert "Read 0 frames and raised 0 alerts" in command("monitor", path, "--once")[1]
    assert snapshot(tmp_path / "in") == before
    assert command("monitor", path, "--export", tmp_path / "all.csv", "--since", "2025-05-06")[0] == 0
    exported = [row for row in rows(tmp_path / "all.csv") if row["measure"] == "celsius" and row["animal"] == "a"]
    assert [float(row["value"]) for row in exported] == [36] * 4 + [37.5] * 4
    assert exported[0]["file"] == "a_2025-05-06-00-00-00.tiff"

    watch(robot(tmp_path, keep_pictures="0d", gone=["A"]))
    assert query(tmp_path, "SELECT * FROM evidence") == query(tmp_path, "SELECT * FROM pictures") == []
    assert not list((tmp_path / "out/evidence").iterdir())
    assert [(row["ending"], row["picture"]) for row in rows(tmp_path / "out/alerts.csv")] == [("no longer watched", "")]


def test_the_temperature_is_that_of_the_temperature_verb(shared, tmp_path):
    ears = barns.ear_finder(tmp_path)
    shutil.copytree(shared / "thermal/piglets", tmp_path / "in")
    for extra in sorted((tmp_path / "in").glob("*.jpg"))[3:]:
        extra.unlink()
    expected = {}
    for row in lv.measure_temperatures(sorted((tmp_path / "in").glob("*.jpg")), model=ears, most_per_animal=3):
        if row["status"] == "ok":
            expected[row["file"]] = max(row["celsius"], expected.get(row["file"], 0))
    watch(config(tmp_path, {"folder": "in", "files": "*.JPG", "temperature": {"model": ears, "most_per_animal": 3}}))
    assert expected and sorted(value for _, value in temperatures(tmp_path)) == pytest.approx(sorted(expected.values()))


def test_a_video_gives_head_count_postures_zones_and_distance(tmp_path):
    # For ten seconds, green walks 2 pixels a frame, and blue lies at the feeder and leaves the view at half time.
    film(tmp_path, [pen((GREEN, 4 + 2 * n, 4), *[(BLUE, 70, 28)] * (n < 10)) for n in range(20)])
    source = {"video": "in", "detect": barns.pig_finder(tmp_path), "classify": barns.posture_model(tmp_path)}
    source |= {"zones": {"feeder": [[60, 24], [96, 24], [96, 48], [60, 48]]}, "pixels_per_metre": 10}
    code, _ = command("monitor", config(tmp_path, source | {"identify": barns.face_model(tmp_path)}))
    found = totals(tmp_path)
    assert code == 0 and found.pop(("", "distance_metres")) == pytest.approx(3.8, abs=0.3)
    whole_pen = {"frames": 20, "head_count": 1.5, "seen": 15, "class:standing": 10, "class:lying": 5, "zone:feeder": 5}
    # Blue is named from her second frame, and the stranger never.
    blue = {"seen": 4.5, "class:lying": 4.5, "zone:feeder": 4.5, "distance_metres": 0}
    assert found == {("", k): v for k, v in whole_pen.items()} | {("Blue", k): v for k, v in blue.items()}


def test_a_zone_can_go_by_a_keypoint(tmp_path):
    film(tmp_path, [pen((RED, 40, 16))] * 4)
    source = {
        "video": "in",
        "detect": barns.pig_finder(tmp_path),
        "zones": {"right": "52,0,96,48", "left": "0,0,52,48"},
    }
    watch(config(tmp_path, source | {"pose": {"model": barns.pose_model(tmp_path), "point": "Nose"}}))
    found = totals(tmp_path)
    assert found["", "zone:right"] == 2 and ("", "zone:left") not in found and found["", "limb_movement"] == 0


def test_a_lasting_class_alerts_for_one_animal_but_not_when_two_take_turns(tmp_path):
    source = {"folder": "in", "detect": barns.pig_finder(tmp_path), "classify": barns.posture_model(tmp_path)}
    source |= {"track": True}
    for frame in range(60):
        # Rolling changes sides every 20 seconds for ten minutes, and then stays on the left.
        left, right = (RED, GREEN) if frame % 2 or frame >= 30 else (GREEN, RED)
        save(tmp_path / f"in/{stamp(seconds=20 * frame)}.png", pen((left, 4, 4), (right, 76, 28)))
    watch(config(tmp_path, source, alerts={"abnormal": {"classes": "Rolling", "lasting": "5 min"}}))
    (alert,) = rows(tmp_path / "out/alerts.csv")
    assert (alert["kind"], alert["topic"], alert["animal"]) == ("abnormal", "rolling", "") and alert["picture"]
    assert "2025-05-05T00:11" < alert["time"] < "2025-05-05T00:16"


@pytest.mark.parametrize(("unknown_every", "alerted"), [(2, ""), (15, "horse")])
def test_a_lasting_class_is_one_alert_though_the_name_comes_and_goes(tmp_path, unknown_every, alerted):
    for frame in range(45):
        name = "horse_" if frame % unknown_every else ""
        save(tmp_path / f"in/{name}{stamp(seconds=20 * frame)}.png", pen((RED, 4, 4)))
    source = {"folder": "in", "classify": barns.posture_model(tmp_path), "identify": {"pattern": "{animal}_*"}}
    watch(config(tmp_path, source, alerts={"abnormal": {"classes": "rolling"}}))
    assert [row["animal"] for row in rows(tmp_path / "out/alerts.csv")] == [alerted]


def test_stalls_part_the_ears_of_one_frame(tmp_path):
    thermal(tmp_path / f"in/{stamp()}.tiff", 36, 37, 38)
    stalls = {"007": [0, 0, 32, 48], "8": [32, 0, 96, 48], "9": [64, 0, 96, 48]}
    watch(robot(tmp_path, source={"identify": {"stalls": stalls}}))
    assert temperatures(tmp_path) == [("007", 36), ("8", 37)]


def test_a_doubtful_name_puts_a_reading_on_no_record(tmp_path):
    reads = "Time;RFID\n" + "".join(
        f"05.05.2025 00:00:{s};{n}\n" for s, n in ((10, "SOW"), (20, "x"), (30, "y"), (32, "z"))
    )
    write(tmp_path / "reads.csv", reads)
    files = {f"sow_{stamp()}": [33], f"SOW_{stamp(seconds=10)}": [34], f"sow_{stamp(seconds=20)}": [35]}
    files |= {stamp(seconds=21): [36], stamp(seconds=31): [37], f"sow_{stamp(seconds=50)}": [38, 38, 38]}
    for name, ears in files.items():
        thermal(tmp_path / f"in/{name}.tiff", *ears)
    watch(robot(tmp_path, source={"identify": {"pattern": "{animal}_*", "reads": "reads.csv"}}))
    assert temperatures(tmp_path) == [("sow", 33), ("sow", 34), ("", 35), ("x", 36), ("", 37)]


def test_a_name_for_a_whole_frame_goes_to_no_one_of_two(tmp_path):
    save(tmp_path / f"in/alone_{stamp()}.png", pen((RED, 4, 4)))
    save(tmp_path / f"in/pair_{stamp(seconds=9)}.png", pen((RED, 4, 4), (BLUE, 60, 4)))
    watch(
        config(tmp_path, {"folder": "in", "detect": barns.pig_finder(tmp_path), "identify": {"pattern": "{animal}_*"}})
    )
    assert {animal for animal, _ in totals(tmp_path)} == {"", "alone"}


def test_a_read_at_the_feeder_stays_with_its_track(tmp_path):
    film(tmp_path, [pen((RED, 4 + 4 * n, 4), (BLUE, 70, 28)) for n in range(12)])
    write(tmp_path / "reads.csv", "animal,start,end\n14,2025-05-05 00:00:00,2025-05-05 00:00:01\n")
    identify = {"reads": "reads.csv", "tolerance": 0, "reader": [0, 0, 30, 24]}
    watch(config(tmp_path, {"video": "in", "detect": barns.pig_finder(tmp_path), "identify": identify}))
    found = totals(tmp_path)
    assert found["14", "seen"] == 5.5 and found["14", "distance_pixels"] == pytest.approx(44, abs=2)


def test_the_hour_that_comes_twice_is_told_by_the_files_date(tmp_path):
    moments = [datetime(2025, 10, 26, hour, 30, tzinfo=UTC).timestamp() for hour in (0, 1)]
    for sow, moment in zip("ab", moments, strict=True):
        os.utime(thermal(tmp_path / f"in/{sow}_2025-10-26-02-30-00.tiff", 36), (moment + 5, moment + 5))
    watch(robot(tmp_path, timezone="Europe/Copenhagen"))
    assert query(tmp_path, "SELECT time FROM readings WHERE measure = 'celsius' ORDER BY animal") == [
        (m,) for m in moments
    ]
    lv.export_history(tmp_path / "barn.yaml", tmp_path / "hours.csv", hourly=True)
    times = [row["time"] for row in rows(tmp_path / "hours.csv") if row["measure"] == "celsius"]
    assert times == ["2025-10-26T02:00:00+02:00", "2025-10-26T02:00:00+01:00"]


def test_a_recording_from_the_hour_that_comes_twice_goes_by_its_start(tmp_path):
    (tmp_path / "in").mkdir()
    start = datetime(2025, 10, 26, 0, 30, tzinfo=UTC).timestamp()
    clip = video(tmp_path / "in/2025-10-26-02-30-00.mkv", [pen()] * 2, [0, 3600])
    os.utime(clip, (0, start + 3600))
    watch(config(tmp_path, {"video": "in", "detect": barns.pig_finder(tmp_path)}, timezone="Europe/Copenhagen"))
    assert query(tmp_path, "SELECT min(time) FROM readings") == [(start,)]


def test_a_time_comes_from_the_camera_or_else_from_the_files_date(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2025:05:05 00:00:00"
    save(tmp_path / "in/photo.jpg", pen(), exif=exif)
    os.utime(film(tmp_path, [pen()] * 8, "clip.mkv"), (0, START.timestamp() + 7200))
    save(tmp_path / "in/2099-01-01-00-00-00.png", pen())
    (fault,) = watch(config(tmp_path, {"folder": "in", "detect": barns.pig_finder(tmp_path)})).faults
    times = np.ravel(query(tmp_path, "SELECT time FROM readings WHERE measure = 'frames' ORDER BY time"))
    assert times - START.timestamp() == pytest.approx([0, 7196], abs=0.6) and "set the camera's clock" in fault.cause


def test_the_page_says_when_a_cameras_animals_are_off_its_week(tmp_path):
    source = {"temperature": barns.ear_finder(tmp_path), "settle": "0s"}
    for days in (0, 9):
        thermal(tmp_path / f"{days}/{stamp(days=days)}.tiff", 36)
    watch(config(tmp_path, {}, sources={name: source | {"folder": name} for name in "09"}))
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert "0</h3><p>its pictures are dated before" in page and "9</h3><p>working" in page


def test_a_file_counts_once_whatever_becomes_of_it(tmp_path):
    path = robot(tmp_path)
    first, latest = thermal(tmp_path / f"in/a_{stamp()}.tiff", 36), thermal(tmp_path / "in/b_latest.tiff", 37)
    watch(path)
    os.utime(latest, (1.7e9, 1.7e9))
    (tmp_path / "in/done").mkdir()
    first.rename(tmp_path / "in/done" / first.name)
    assert watch(path).frames.total() == 0
    thermal(latest, 38)
    watch(path)
    assert temperatures(tmp_path) == [("a", 36), ("b", 37), ("b", 38)]


def test_a_copy_counts_once_and_a_corrected_name_moves_the_reading(tmp_path):
    path, file = robot(tmp_path), thermal(tmp_path / f"in/a_{stamp()}.tiff", 36)
    watch(path)
    for sow in "ba":
        file = file.rename(file.with_name(f"{sow}_{stamp()}.tiff"))
        watch(path)
        assert temperatures(tmp_path) == [(sow, 36)]
    shutil.copy(file, file.with_stem(f"{file.stem} (1)"))
    watch(path)
    assert query(tmp_path, "SELECT animal, seconds FROM hours WHERE measure = 'celsius'") == [("a", 1)]


def test_a_file_that_is_copied_again_is_no_longer_shown_as_failed(tmp_path):
    path, file = robot(tmp_path), thermal(tmp_path / f"in/a_{stamp()}.tiff", 36)
    whole = file.read_bytes()
    for content in (whole, b"", whole):
        file.write_bytes(content)
        watch(path)
        assert ("Files that failed" in (tmp_path / "out/index.html").read_text("utf-8")) == (not content)
    assert temperatures(tmp_path) == [("a", 36)]


def test_a_recording_that_was_cut_short_is_replaced_by_the_whole(tmp_path):
    noise = np.random.default_rng(0).integers(0, 90, (40, 48, 96, 3), np.uint8)
    clip = film(tmp_path, list(noise), "clip.mkv")
    whole, path = clip.read_bytes(), config(tmp_path, {"folder": "in", "detect": barns.pig_finder(tmp_path)})
    for _ in range(2):
        clip.write_bytes(whole[: len(whole) // 2])
        assert watch(path).faults and 0 < totals(tmp_path)["", "frames"] < 40
        clip.write_bytes(whole)
        assert not watch(path).faults and totals(tmp_path)["", "frames"] == 40
    assert query(tmp_path, "SELECT sum(value) FROM hours WHERE measure = 'frames'") == [(40,)]


def test_patterns_a_tolerance_and_a_fixed_zone_are_taken_as_people_write_them(tmp_path):
    for second, suffix in enumerate(("tiff", "tif")):
        thermal(tmp_path / f"in/{stamp(seconds=second)}.{suffix}", 36)
    write(tmp_path / "reads.csv", "time,animal\n2025-05-05 00:00:50,a\n")
    source = {"identify": {"reads": "reads.csv", "tolerance": "1m"}, "timezone": "UTC+1"}
    assert "no file's name fits" in command("monitor", robot(tmp_path, source=source | {"files": "tiff"}), "--once")[1]
    watch(robot(tmp_path, source=source | {"files": "*.tiff, *.tif"}))
    assert temperatures(tmp_path) == [("a", 36)] * 2
    assert query(tmp_path, "SELECT min(time) FROM readings") == [(START.timestamp() - 3600,)]


SOURCE = "sources:\n  cam:\n    folder: in\n    detect: pigs\n"
STREAM = "sources:\n  cam:\n    detect: pigs\n    stream: "


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no settings"),
        ("name: x", "sources: is needed"),
        (SOURCE + "    clasify: x", "sources.cam: unknown setting clasify. Did you mean classify?"),
        (SOURCE + "    settle: 5", "sources.cam.settle: give a time with its unit"),
        (SOURCE + "    zones: {a: [0.1, 0.1, 0.5, 0.5]}", "sources.cam.zones.a: give pixels"),
        (SOURCE + "    zones: {a: [400, 300, 100, 80]}", "as [left, top, right, bottom]"),
        (SOURCE + "    classify: pigs", "is a model for detect, not for classify"),
        (SOURCE + "    identify: {pattern: '{round}'}", "needs {animal}"),
        (SOURCE + "  Cam: {}", "line 5: repeats a name"),
        (SOURCE + "timezone: Europe/Copenhagn", "Did you mean Europe/Copenhagen?"),
        (SOURCE + "output: in/out", "one in the other"),
        (SOURCE + "output: pigs", "already holds other files"),
        (SOURCE + "alerts: {abnormal: {classes: colic}}", "no model has 'colic'"),
        (SOURCE + "webhook: ftp://hunter2@127.0.0.1", "webhook.url must be"),
        (SOURCE + "webhook: {url: 'http://127.0.0.1', token:hunter2}", "webhook: unknown setting."),
        (SOURCE + "webhook: {url: 'http://127.0.0.1', token: '${UNSET_TOKEN}'}", "UNSET_TOKEN, which is not set"),
        (SOURCE.replace("in\n", "nowhere\n"), "no such folder"),
        (SOURCE.replace("in\n", "rtsp://u:hunter2@127.0.0.1\n"), "belongs under stream"),
        (STREAM + "[rtsp://u:hunter2@127.0.0.1", "line 4: cannot be read as YAML"),
        (STREAM + "file://u:hunter2@127.0.0.1", "must be an address"),
        (STREAM + "rtsp://u:hunter2@127.0.0.1\n    temperature: pigs", "holds no temperatures"),
    ],
)
def test_a_fault_in_the_settings_is_named_and_no_secret_with_it(tmp_path, text, cause):
    barns.pig_finder(tmp_path), (tmp_path / "in").mkdir()
    code, output = command("monitor", write(tmp_path / "barn.yaml", text))
    assert code == 2 and cause in output and "hunter2" not in output
    assert not (tmp_path / "barn-monitor").exists()
