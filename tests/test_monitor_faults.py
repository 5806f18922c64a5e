"""The monitor under kills, half-copied files, a full disk, a dead webhook and a dropped stream."""

import base64
import io
import json
import math
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import pytest
from PIL import Image

import livestock_vision as lv
from livestock_vision.files import claim_folder
from livestock_vision.inference.predictor import Predictor
from livestock_vision.media import live
from livestock_vision.monitor import history, inbox, service, sources, webhook
from livestock_vision.monitor.config import read_config
from livestock_vision.monitor.settings import Identify
from livestock_vision.monitor.tags import Tags
from tests import barns, cameras
from tests.barns import RED, config, pen, query, robot, stamp, thermal, totals, until, watching
from tests.builders import command, rows, video, write

# Runs the monitor again and again, each time killed before a later statement to its database, until one finishes.
KILLING = """
import os, signal, sqlite3, sys
import livestock_vision as lv, livestock_vision.monitor.starting
connect, kills = sqlite3.connect, 0
def doomed(*arguments, **options):
    database = connect(*arguments, **options)
    def before(statement):
        global left
        left -= 1
        if left < 0:
            os.kill(os.getpid(), signal.SIGKILL)
    database.set_trace_callback(before)
    return database
sqlite3.connect = doomed
while True:
    left = 5 + 29 * kills
    if not os.fork():
        lv.watch(sys.argv[1], once=True)
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
    kills += 1
print(kills, "torch" in sys.modules)
"""


def written(folder):
    return b"".join(path.read_bytes() for path in (folder / "out").rglob("*") if path.is_file())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs kill -9")
def test_kills_at_any_moment_lose_and_repeat_nothing(tmp_path):
    calm, killed = tmp_path / "calm", tmp_path / "killed"
    for folder in (calm, killed):
        barns.rounds(folder / "in")
    lv.watch(robot(calm), once=True)
    result = subprocess.run([sys.executable, "-c", KILLING, robot(killed)], capture_output=True, text=True, timeout=600)
    kills, torch = result.stdout.split()
    assert int(kills) > 12 and torch == "False" and result.stderr.count("ALERT") <= 1
    for table in ("time, animal, measure, value, seconds FROM readings", "* FROM hours", "time, jpeg FROM evidence"):
        assert sorted(query(killed, f"SELECT {table}")) == sorted(query(calm, f"SELECT {table}")) != []
    assert rows(killed / "out/alerts.csv") == rows(calm / "out/alerts.csv")
    assert query(killed, "PRAGMA integrity_check") == [("ok",)]


def test_a_half_copied_file_is_waited_for_and_a_bad_one_is_recorded(tmp_path):
    path, half = robot(tmp_path), thermal(tmp_path / f"in/half_{stamp()}.tiff", 36)
    whole = half.read_bytes()
    half.write_bytes(whole[:4000])
    thermal(tmp_path / f"in/next_{stamp(hours=1)}.tiff", 37)
    with watching(path) as said:
        until(lambda: ("next", "celsius") in totals(tmp_path))
        assert command("monitor", path) == (2, f"Error: {tmp_path / 'out'}: another monitor is writing here\n")
        half.write_bytes(whole)
        until(lambda: totals(tmp_path).get(("half", "celsius")) == 36)
    assert not said[-1].faults

    write(tmp_path / "in/bad_1.tiff", "no picture"), thermal(tmp_path / f"in/last_{stamp(hours=2)}.tiff", 38)
    code, output = command("monitor", path, "--once")
    assert code == 1 and "bad_1.tiff: not a JPEG" in output and totals(tmp_path)["last", "celsius"] == 38
    assert (
        "bad_1.tiff" in (tmp_path / "out/index.html").read_text("utf-8") and command("monitor", path, "--once")[0] == 0
    )


def test_a_file_waits_for_the_table_of_reads(tmp_path):
    reads = write(tmp_path / "reads.csv", "time,animal\n2025-05-05 00:00:08,neighbour\n")
    early = thermal(tmp_path / f"in/{stamp(seconds=20)}.tiff", 35)
    os.utime(early, (1e9, 1e9))
    with watching(robot(tmp_path, source={"identify": {"reads": "reads.csv"}})):
        until(lambda: ("", "celsius") in totals(tmp_path))
        frame = thermal(tmp_path / "frame.tiff", 36).rename(tmp_path / f"in/{stamp(seconds=10)}.tiff")
        os.utime(thermal(tmp_path / "other.tiff", 35), (1e9, 1e9))
        (tmp_path / "other.tiff").rename(tmp_path / f"in/{stamp(seconds=5, hours=-1)}.tiff")
        until(lambda: totals(tmp_path)["", "frames"] >= 2)
        write(reads, reads.read_text() + "2025-05-05 00:00:10,herself\n")
        os.utime(reads, (0, frame.stat().st_mtime + 5))
        until(lambda: totals(tmp_path)["", "frames"] == 3)
    assert {animal for animal, _ in totals(tmp_path)} == {"", "herself"}


def test_a_full_disk_loses_nothing_and_is_an_alert(tmp_path, monkeypatch):
    pages, changing = [10**6], history.History.changing

    def limited(self):
        self.run(f"PRAGMA max_page_count = {pages[0]}")
        return changing(self)

    monkeypatch.setattr(history.History, "changing", limited)
    monkeypatch.setattr(service, "RETRY_SECONDS", 0.05)
    with barns.webhook() as hook, watching(robot(tmp_path, webhook=hook.url)) as said:
        pages[0] = 1
        barns.rounds(tmp_path / "new")
        (tmp_path / "new").rename(tmp_path / "in/new")
        until(lambda: hook.posts)
        assert "disk is full" in hook.posts[0][3]["message"] and query(tmp_path, "PRAGMA integrity_check") == [("ok",)]
        pages[0] = 10**6
        until(lambda: len(hook.posts) == 2 and totals(tmp_path)["", "frames"] >= 80)
    assert [post[3]["kind"] for post in hook.posts] == ["not_saving", "fever"] and totals(tmp_path)["", "frames"] == 80
    assert sum("history: works again" in line for line in said[:-1]) == 1


def test_an_alert_outlives_a_dead_webhook_and_a_restart_and_is_sent_once(tmp_path, monkeypatch):
    monkeypatch.setattr(webhook, "FIRST_PAUSE", 0.01)
    monkeypatch.setenv("BARN_TOKEN", "tokensecret")
    barns.rounds(tmp_path / "in")
    dead = f"http://127.0.0.1:{cameras.free_port()}/hook/pathsecret"
    code, output = command("monitor", robot(tmp_path, webhook={"url": dead, "token": "${BARN_TOKEN}"}), "--once")
    assert code == 0 and "failed (no connection)" in output and "Still to go to the webhook: 1 alert" in output
    assert b"secret" not in written(tmp_path) and b"it is owed 1 alert" in written(tmp_path)
    assert not lv.watch(robot(tmp_path), once=True).unsent and b"it is owed" not in written(tmp_path)

    with barns.webhook(None, 500, 307) as hook:
        path = robot(tmp_path, webhook={"url": hook.url, "token": "${BARN_TOKEN}", "timeout": "0.5s"})
        with watching(path) as said:
            until(lambda: query(tmp_path, "SELECT 1 FROM alerts WHERE delivery = 'sent'"))
        sent = len(hook.posts)
        assert lv.watch(path, once=True).unsent == 0 and len(hook.posts) == sent
    assert [post[:2] for post in hook.posts[:4]] == [(status, "/hook/pathsecret") for status in (None, 500, 307, 200)]
    _, _, headers, content = hook.posts[-1]
    assert {post[2]["Idempotency-Key"] for post in hook.posts} == {content["id"]}
    assert headers["Authorization"] == "Bearer tokensecret" and (content["animal"], content["kind"]) == ("a", "fever")
    assert base64.b64decode(content["picture"]) == (tmp_path / "out/evidence/1.jpg").read_bytes()
    assert "secret" not in output + str(said) and b"secret" not in written(tmp_path)


@pytest.mark.skipif(not cameras.SERVER, reason="needs mediamtx")
def test_a_dropped_stream_is_one_alert_and_reconnects(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(live, "_LONGEST_PAUSE", 0.2)
    clip, port, seen = video(tmp_path / "pen.mp4", [pen((RED, 8, 8))] * 6), cameras.free_port(), []
    see = sources.Watcher._see
    monkeypatch.setattr(sources.Watcher, "_see", lambda *arguments: seen.append(see(*arguments)))
    source = {"stream": f"rtsp://127.0.0.1:{port}/pen", "user": cameras.USER, "password": cameras.PASSWORD, "fps": 10}
    path = config(tmp_path, source | {"detect": barns.pig_finder(tmp_path), "silent_after": "1s"})
    with watching(path) as said:
        with cameras.rtsp_camera(clip, port, tmp_path):
            until(lambda: len(seen) > 3 and not query(tmp_path, "SELECT 1 FROM alerts WHERE ended IS NULL"))
            (earlier,) = query(tmp_path, "SELECT count(*) FROM alerts")[0]
        until(lambda: query(tmp_path, "SELECT 1 FROM alerts WHERE ended IS NULL"))
        before = len(seen)
        with cameras.rtsp_camera(clip, port, tmp_path):
            until(lambda: len(seen) > before and not query(tmp_path, "SELECT 1 FROM alerts WHERE ended IS NULL"))
            assert query(tmp_path, "SELECT kind, ending FROM alerts")[earlier:] == [("silent_camera", "cleared")]
    assert totals(tmp_path)["", "frames"] == len(seen)
    assert query(tmp_path, "SELECT DISTINCT value FROM readings WHERE measure = 'head_count'") == [(1,)]
    assert "s3cret" not in f"{said}{capfd.readouterr()}" and b"s3cret" not in written(tmp_path)


def test_a_feed_holds_only_its_newest_frame_and_counts_the_rest():
    ended, finish = threading.Event(), threading.Event()

    def camera():
        yield from (live.Arrival(number / 25, lambda number=number: number) for number in range(250))
        ended.set()
        finish.wait()

    feed = live.Feed(camera, 5)
    feed.start()
    ended.wait()
    assert (feed.take()[1], feed.take(), feed.dropped) == (245, None, 49)
    feed.stop(), finish.set()


@pytest.mark.parametrize(
    ("decoding", "camera_clock", "skips"), [(0.08, 1, True), (0.01, 1, False), (0.01, 0.99, False)]
)
def test_a_slow_decoder_skips_to_key_frames_and_never_falls_behind(decoding, camera_clock, skips):
    lag, now, skipped, worst = live.Lag(), 0, 0, 0
    for number in range(25 * 600):
        now = max(now, number / 25)
        skip = lag.skips(camera_clock * number / 25, now, number % 50 == 0)
        worst, skipped, now = max(worst, now - number / 25), skipped + skip, now + (0.0001 if skip else decoding)
    assert worst < 2.5 and (skipped > 200) == skips


def test_a_local_camera_gives_rgb_frames_or_says_that_it_is_missing(tmp_path):
    clip = video(tmp_path / "pen.mp4", [pen((RED, 8, 8))] * 3)
    assert [arrival.pixels()[16, 16].argmax() for arrival in live.camera_frames(str(clip))] == [0, 0, 0]
    with pytest.raises(lv.InputError, match="plugged in"):
        next(live.camera_frames(str(tmp_path / "video9")))


def test_a_damaged_or_later_history_is_refused_and_left_alone(tmp_path):
    path, file = robot(tmp_path), tmp_path / "out/history.sqlite"
    lv.watch(path, once=True)
    query(tmp_path, "PRAGMA user_version = 2")
    assert "upgrade" in command("monitor", path, "--once")[1]
    file.write_bytes(b"not a database" * 99)
    code, output = command("monitor", path, "--once")
    assert code == 2 and "history.sqlite: cannot be used" in output and file.read_bytes() == b"not a database" * 99


@pytest.mark.skipif(not shutil.which("chromium") or os.name == "nt", reason="needs Chromium, and < in file names")
def test_the_page_fits_a_phone_and_names_stay_text(tmp_path):
    names = ["=1+<img src=x onerror=alert(1)>'\"); DROP TABLE hours;--", "猪" * 60, "c", "d", "\x1b[2Je"]
    barns.rounds(tmp_path / "in", names)
    lv.watch(robot(tmp_path, name="<b>Barn"), once=True)
    assert rows(tmp_path / "out/alerts.csv")[0]["animal"] == "'" + names[0]
    probe = """<iframe
    src="out/index.html" width="360" height="700" onload="const page = this.contentDocument;
    const all = selector => [...page.querySelectorAll(selector)];
    document.body.textContent = 'FOUND' + encodeURIComponent(JSON.stringify({
        spare: page.documentElement.clientWidth - page.documentElement.scrollWidth, title: all('h1')[0].textContent,
        open: all('#open h3').map(h => h.textContent), animals: all('#animals h3').map(h => h.textContent),
        pictures: all('img').map(i => i.naturalWidth > 0),
        curves: all('#animals .own').map(p => p.getBBox().width > 50),
        stale: !page.getElementById('stale').hidden}))"></iframe>"""
    page = tmp_path / "out/index.html"
    write(page, re.sub(r'data-written="[\d.]+"', 'data-written="0"', page.read_text("utf-8")))
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--no-first-run", "--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + ["--dump-dom", write(tmp_path / "probe.html", probe).as_uri()]
    shown = subprocess.run(["chromium", *flags], capture_output=True, text=True, timeout=300).stdout
    assert json.loads(unquote(re.search(r"FOUND([^<\s]+)", shown)[1])) == {
        "spare": 0,
        "title": "<b>Barn",
        "open": [f"{names[0]}: fever"],
        "animals": [names[0], "\\x1b[2Je", "c", "d", names[1]],
        "pictures": [True],
        "curves": [True] * 5,
        "stale": True,
    }


def test_a_camera_that_never_pauses_does_not_hold_up_the_alerts_for_good(tmp_path, monkeypatch):
    clock, held = [1000], []
    monkeypatch.setattr(inbox, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    files = inbox.Inbox(read_config(robot(tmp_path, source={"settle": "3s"})).sources["cam"], UTC, lambda *_: False)
    for second in range(0, 1000, 2):
        clock[0] = 1000 + second
        path = write(tmp_path / f"in/a_{stamp(seconds=second)}.tiff", "")
        files.look(again=True)
        files._known[path].found = files._known[path].changed = clock[0]
        while file := files.next(lambda *_: False):
            files.done(file), file.path.unlink()
        held.append(files.horizon() < math.inf)
    assert len(files) == 2 and all(held[:250]) and not any(held[350:])


@pytest.mark.parametrize("cause", ["not a number", "out of memory"])
def test_a_model_that_fails_on_a_live_picture_costs_that_picture(tmp_path, monkeypatch, cause):
    predict, mended = Predictor.predict_frame, threading.Event()

    def failing(*arguments):
        found = predict(*arguments)
        if not mended.is_set():
            if cause == "out of memory":
                raise RuntimeError(cause)
            found.boxes.xyxy[:] = math.nan
        return found

    def camera(_):
        while not threading.Event().wait(0.01):
            yield live.Arrival(time.monotonic(), lambda: pen((RED, 8, 8)))

    monkeypatch.setattr(Predictor, "predict_frame", failing)
    monkeypatch.setattr(sources, "camera_frames", camera)
    monkeypatch.setattr(service, "CHECK_SECONDS", 0)
    with watching(config(tmp_path, {"camera": "0", "fps": 50, "detect": barns.pig_finder(tmp_path)})) as said:
        until(lambda: cause in str(said))
        mended.set()
        until(lambda: "cam: works again" in said)
    assert totals(tmp_path)["", "frames"] > 0 and totals(tmp_path)["", "distance_pixels"] == 0


def test_a_file_with_a_wild_date_costs_that_file(tmp_path):
    os.utime(thermal(tmp_path / f"in/good_{stamp()}.tiff", 36), (0, 1e10))
    thermal(tmp_path / "in/reset_2000-01-01-00-05-00.tiff", 37)
    (fault,) = lv.watch(robot(tmp_path), once=True).faults
    assert "is dated 2000-01-01" in fault.cause and {animal for animal, _ in totals(tmp_path)} == {"", "good"}


def test_a_recording_whose_times_leap_into_the_future_is_cut_there(tmp_path):
    (tmp_path / "in").mkdir()
    video(tmp_path / f"in/{datetime.now(UTC):%Y%m%d-%H%M%S}.mkv", [pen()] * 3, [0, 1, 200_000])
    (fault,) = lv.watch(config(tmp_path, {"folder": "in", "detect": barns.pig_finder(tmp_path)}), once=True).faults
    assert "is dated" in fault.cause and totals(tmp_path)["", "frames"] == 2


def test_a_restart_waits_for_a_folder_and_a_table_that_are_not_back_yet(tmp_path):
    path = robot(tmp_path, source={"identify": {"reads": "reads.csv"}})
    assert "reads.csv: no such file" in command("monitor", path)[1]
    reads = write(tmp_path / "reads.csv", "time,animal\n2025-05-05 00:00:00,14\n")
    lv.watch(path, once=True)
    (tmp_path / "in").rmdir(), reads.rename(tmp_path / "away.csv")
    with watching(path) as said:
        until(lambda: "cannot be listed" in str(said))
        os.utime(thermal(tmp_path / f"back/{stamp()}.tiff", 36), (1e9, 1e9))
        (tmp_path / "back").rename(tmp_path / "in")
        until(lambda: "reads.csv: no such file" in str(said))
        (tmp_path / "away.csv").rename(reads)
        until(lambda: totals(tmp_path))
    assert totals(tmp_path)["14", "celsius"] == 36


def test_files_wait_while_the_table_ends_in_half_a_tag(tmp_path):
    for ending, age, waits in (("", 30, True), ("4\n", 30, False), ("", 3600, False)):
        reads = write(tmp_path / "reads.csv", f"time,animal\n2025-05-05 00:00:00,sow-1{ending}")
        os.utime(reads, (0, time.time() - age))
        assert Tags(Identify(reads=reads), UTC).awaited(modified=0, waited=0) == waits


def test_a_read_names_no_one_in_the_hour_that_comes_twice(tmp_path):
    reads = write(tmp_path / "reads.csv", "time,animal\n2025-10-26 02:30:00,a\n2025-10-26 03:30:00,b\n")
    tags = Tags(Identify(reads=reads), ZoneInfo("Europe/Copenhagen"))
    names = [tags.read_at(datetime(2025, 10, 26, hour, 30, tzinfo=UTC).timestamp()) for hour in range(3)]
    assert names == [None, None, "b"]


def test_an_output_that_cannot_be_locked_is_named(tmp_path):
    claim_folder(tmp_path / "out", "monitor"), (tmp_path / "out/.lock").mkdir()
    code, output = command("monitor", robot(tmp_path), "--once")
    assert code == 2 and "out: cannot be written" in output


def test_a_stream_that_runs_on_with_no_picture_is_given_up(monkeypatch):
    monkeypatch.setattr(live, "_LONGEST_BLANK", 0.1)
    Image.fromarray(pen((RED, 8, 8))).save(jpeg := io.BytesIO(), "JPEG")

    def serve():
        with suppress(OSError), server.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b\r\n\r\n")
            for part in [jpeg.getvalue()] * 150 + [bytes(999)] * 2000:
                client.sendall(
                    b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(part), part)
                )
                time.sleep(0.005 * (not any(part)))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        arrivals = live.stream_frames(f"http://127.0.0.1:{server.getsockname()[1]}/")
        with pytest.raises(lv.InputError, match="brings no picture"):
            list(arrivals)
