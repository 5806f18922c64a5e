"""Small barns for the monitor: models written by hand as ONNX graphs, their frames, and a webhook."""

import json
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import onnx.parser
import tifffile
import yaml

import livestock_vision as lv
from livestock_vision.inference.gallery import Gallery, Portrait
from tests.builders import write

WIDTH, HEIGHT = 96, 48
START = datetime(2025, 5, 5, tzinfo=UTC)
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
# A box around the bright pixels of each channel, within that channel's region.
_BOXES = """(float[1,3,4] boxes, float[1,3] scores, int64[1,3] classes) {
    planes = Transpose<perm = [0, 3, 1, 2]>(images)
    within = Mul(planes, regions)
    bright = Greater(within, level)
    marks = Cast<to = 1>(bright)
    reaches = Mul(marks, edges)
    furthest = ReduceMax<axes = [2, 3], keepdims = 0>(reaches)
    sides = Transpose(furthest)
    turned = Mul(sides, signs)
    boxes = Add(turned, origins)
    scores = ReduceMax<axes = [2, 3], keepdims = 0>(marks)
    classes = Constant<value = int64[1,3] {0, 0, 0}>()
}"""
_CLASSES = """(float[1,3] scores, int64[1] classes) {
    means = ReduceMean<axes = [1, 2], keepdims = 0>(images)
    sharp = Mul(means, gain)
    scores = Softmax(sharp)
    classes = ArgMax<axis = 1, keepdims = 0>(means)
}"""
_EMBEDDING = """(float[1,3] embedding) {
    means = ReduceMean<axes = [1, 2], keepdims = 0>(images)
    length = ReduceL2<axes = [1]>(means)
    embedding = Div(means, length)
}"""
_POINTS = "(float[1,2,3] points) { points = Constant<value = float[1,2,3] {86, 24, 0.9, 10, 24, 0.9}>() }"


def _model(folder, predicts, classes, body, constants, threshold=0.5, **canvas):
    text = f'<ir_version: 8, opset_import: ["" : 17]> toy (float[1,{HEIGHT},{WIDTH},3] images) => {body}'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.float32(v), name) for name, v in constants.items())
    card = {"format_version": 1, "task": "", "predicts": predicts, "threshold": threshold}
    card |= {"classes": classes | {"ids": list(range(len(classes["names"])))}}
    write(folder / "model.json", json.dumps(card | {"canvas": {"width": WIDTH, "height": HEIGHT, **canvas}}))
    onnx.save(model, folder / "model.onnx")
    return str(folder)


def _detector(folder, name, regions, **canvas):
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    edges = np.array([WIDTH - x, HEIGHT - y, x + 1, y + 1])[:, None]
    constants = {"regions": regions, "level": 0.6, "edges": edges, "signs": [[[-1, -1, 1, 1]]]}
    return _model(folder, "boxes", {"names": [name]}, _BOXES, constants | {"origins": [WIDTH, HEIGHT, 0, 0]}, **canvas)


def pig_finder(folder):
    """Finds a red, a green and a blue pig."""
    return _detector(folder / "pigs", "pig", 1)


def ear_finder(folder):
    """Finds what is over 32 °C in each third of the frame."""
    thirds = (np.arange(WIDTH) // 32 == np.arange(3)[:, None])[:, None]
    return _detector(folder / "ears", "ear", thirds, scale={"depth": "float", "low": 20, "high": 40})


def posture_model(folder):
    names = {"names": ["rolling", "standing", "lying"]}
    return _model(folder / "postures", "category", names, _CLASSES, {"gain": 20}, 0, stretch=True)


def face_model(folder):
    """Knows Red and Blue. Green is a stranger."""
    run = _model(folder / "faces", "identity", {"names": ["Red", "Blue"]}, _EMBEDDING, {}, 0.9, stretch=True)
    known = [Portrait(name, "", name.encode(), np.array(c) / 255, b"") for name, c in (("Red", RED), ("Blue", BLUE))]
    Gallery.create(folder / "faces/model.onnx", known)
    return run


def pose_model(folder):
    """Every pig has its nose at the right of its crop."""
    classes = {"names": ["pig"], "skeleton": {"names": ["nose", "tail"], "edges": [], "swaps": None}}
    return _model(folder / "pose", "poses", classes, _POINTS, {}, stretch=True)


def pen(*pigs):
    """Each pig is a colour, and the left and top of its 16 pixels square."""
    pixels = np.full((HEIGHT, WIDTH, 3), 10, np.uint8)
    for colour, x, y in pigs:
        pixels[y : y + 16, x : x + 16] = colour
    return pixels


def thermal(path, *ears):
    """An ear of each of these temperatures, in the thirds of the frame from the left."""
    celsius = np.full((HEIGHT, WIDTH), 21, np.float32)
    for third, ear in enumerate(ears):
        celsius[16:30, 32 * third + 8 : 32 * third + 22] = ear
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, celsius)
    return path


def stamp(**after):
    return f"{START + timedelta(**after):%Y-%m-%d-%H-%M-%S}"


def rounds(folder, sows=("a", "b", "c", "d", "e"), fever_from=12):
    """Sixteen rounds, three hours apart. The first sow's ears go up by 1.5 °C."""
    for number in range(16):
        for row, sow in enumerate(sows):
            celsius = 36 + row / 4 + 1.5 * (row == 0 and number >= fever_from)
            thermal(folder / f"{sow}_{stamp(hours=3 * number, seconds=row)}.tiff", celsius)


def config(folder, source, **settings):
    """A monitor's file with one source, `cam`, that writes to `folder`/out."""
    if "folder" in source:
        (folder / source["folder"]).mkdir(exist_ok=True)
    content = {"output": "out", "timezone": "UTC", "sources": {"cam": {"settle": "0s"} | source}} | settings
    return write(folder / "barn.yaml", yaml.safe_dump(content))


def robot(folder, **settings):
    source = {"folder": "in", "temperature": ear_finder(folder), "identify": {"pattern": "{animal}_*"}}
    return config(folder, source | settings.pop("source", {}), **settings)


def query(folder, text):
    with closing(sqlite3.connect(folder / "out/history.sqlite")) as database:
        return database.execute(text).fetchall()


def totals(folder):
    found = query(folder, "SELECT animal, measure, sum(value) FROM readings GROUP BY 1, 2")
    return {(animal, measure): value for animal, measure, value in found}


def until(condition):
    """The limit only keeps a broken test from hanging."""
    limit = time.monotonic() + 120
    while time.monotonic() < limit:
        try:
            if result := condition():
                return result
        except (sqlite3.OperationalError, FileNotFoundError):
            pass
        time.sleep(0.01)
    raise AssertionError("it never happened")


@contextmanager
def watching(path):
    """The monitor in a thread. Gives the lines that it says, and after the block its result as the last of them."""
    said, stop = [], threading.Event()
    thread = threading.Thread(target=lambda: said.append(lv.watch(path, stop=stop, say=said.append)))
    thread.start()
    try:
        until(lambda: (path.parent / "out/index.html").exists() or not thread.is_alive())
        yield said
    finally:
        stop.set()
        thread.join()


@contextmanager
def webhook(*statuses):
    """Answers with each status in turn and then 200. For a status of None it does not answer."""
    answers, ended = list(statuses), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            content = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = answers.pop(0) if answers else 200
            server.posts.append((status, self.path, dict(self.headers), content))
            if status is None:
                ended.wait()
                return
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.url = [], f"http://127.0.0.1:{server.server_port}/hook/pathsecret"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            ended.set()
            server.shutdown()
