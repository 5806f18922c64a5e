"""Files as format version 1 stores them. Users hold such files, so these texts must never be edited."""

import hashlib
import io
import sqlite3
from contextlib import closing

import numpy as np
import onnx
import onnx.parser
import pytest
import tifffile
from PIL import Image, PngImagePlugin

import livestock_vision as lv
from livestock_vision.files import claim_folder
from livestock_vision.herd.calibration import Calibration
from tests import barns
from tests.builders import rows, write

CARD = """{"format_version": 1, "task": "detection", "predicts": "boxes", "classes": {"names": ["ear"], "ids": [7]},
"canvas": {"width": 64, "height": 32, "scale": {"depth": "float", "low": 20.0, "high": 40.0}},
"threshold": 0.4, "generated": true}"""
# One box, whose confidence is the brightest pixel of the input.
GRAPH = """<ir_version: 8, opset_import: ["" : 18]>
stored (float[1,32,64,3] images) => (float[1,1,4] boxes, float[1,1] scores, int64[1,1] classes) {
    boxes = Constant<value = float[1,1,4] {8, 4, 24, 20}>()
    classes = Constant<value = int64[1,1] {0}>()
    shape = Constant<value = int64[2] {1, 1}>()
    brightest = ReduceMax(images)
    scores = Reshape(brightest, shape)
}"""
VARIANTS = """{"format_version": 1, "machine": "another", "latency_ms": {"onnx": 2.0, "float32": 1.0},
"digests": {"model.onnx": "%s", "fast/float.xml": "%s"}}"""
PORT = '<port id="{}" precision="FP32"><dim>1</dim><dim>32</dim><dim>64</dim><dim>3</dim></port>'
LAYERS = f"""<?xml version="1.0"?><net name="stored" version="11"><layers>
<layer id="0" name="in" type="Parameter" version="opset1"><data shape="1,32,64,3" element_type="f32"/>
<output>{PORT.format(0)}</output></layer>
<layer id="1" name="relu" type="ReLU" version="opset1"><input>{PORT.format(0)}</input>
<output>{PORT.format(1)}</output></layer>
<layer id="2" name="out" type="Result" version="opset1"><input>{PORT.format(0)}</input></layer></layers><edges>
<edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
<edge from-layer="1" from-port="1" to-layer="2" to-port="0"/>
</edges></net>"""
RECIPE = """task: detection
seed: 0
output: /elsewhere/run
data: {root: null, format: auto, classes: null, unlabelled: auto, radiometric: true, split: auto, split_seed: 0,
  group_by: [], image_size: auto, batch_size: 8, cache_mb: 1024, workers: auto}
model: {name: mobilenetv4_conv_small.e2400_r224_in1k, pretrained: true}
optimizer: {name: muon, lr: 0.002, weight_decay: 0.02, momentum: 0.9, final_lr: 0.01, ema: true}
augment: {flip: 0.5, overhead: auto, rotate: 10.0, zoom: 0.25, crop: auto, brightness: 0.2, extra: {}}
trainer: {max_epochs: null, max_steps: null, max_time: '00:00:05:00'}
"""
RECORD = '{"format_version": 1, "data": "00", "images": {"train": ["aa"], "val": ["bb"], "test": ["cc"]}}'
IDENTITY_CARD = """{"format_version": 1, "task": "identity", "predicts": "identity", "threshold": 0.7,
"classes": {"names": ["007"], "ids": [0], "fine": [], "positive": null},
"canvas": {"width": 32, "height": 32, "scale": null, "stretch": true}, "generated": false}"""
IDENTITY_GRAPH = """<ir_version: 8, opset_import: ["" : 18]>
stored (float[1,32,32,3] images) => (float[1,2] embedding) { embedding = Constant<value = float[1,2] {0.6, 0.8}>() }"""
GALLERY = """PRAGMA user_version = 1;
CREATE TABLE model (digest BLOB NOT NULL);
CREATE TABLE pictures (id INTEGER PRIMARY KEY, animal TEXT NOT NULL, source TEXT NOT NULL, digest BLOB NOT NULL,
    embedding BLOB NOT NULL);
CREATE TABLE thumbnails (id INTEGER PRIMARY KEY REFERENCES pictures ON DELETE CASCADE, jpeg BLOB NOT NULL);
INSERT INTO model VALUES (x'{digest}');
INSERT INTO pictures VALUES (1, '007', 'a.jpg', x'aa', x'0000803f00000000');
INSERT INTO pictures VALUES (2, '008', 'b.jpg', x'bb', x'000000000000803f');
"""
POSE_CARD = """{"format_version": 1, "task": "keypoints", "predicts": "poses", "threshold": 0.25, "generated": false,
"classes": {"names": ["pig"], "ids": [1], "fine": [], "positive": null,
  "skeleton": {"names": ["nose", "tail"], "edges": [[0, 1]], "swaps": null}},
"canvas": {"width": 32, "height": 32, "scale": null, "stretch": false},
"cropping": {"most": 1, "margin": 0.5, "usual": 1}}"""
POSE_GRAPH = """<ir_version: 8, opset_import: ["" : 18]>
stored (float[1,32,32,3] images) => (float[1,2,3] points) {
    points = Constant<value = float[1,2,3] {8, 8, 0.5, 24, 24, 0.78}>()
}"""
CALIBRATION = """{"format_version": 1, "formula": "", "measure": "celsius", "intercept": 38.5,
"coefficients": {"surface": 0.5, "surface_squared": 0.1, "air_celsius": -0.05},
"centres": {"surface": 36.0, "air_celsius": 20.0}, "ranges": {"surface": [34, 39], "air_celsius": [12, 30]},
"rmse": 0.3, "rmse_of_guessing_the_mean": 0.6, "animals": 20, "readings": 80}"""

HISTORY = """PRAGMA user_version = 1;
CREATE TABLE readings (id INTEGER PRIMARY KEY, time, source, pen, animal, measure, value, seconds, file);
CREATE TABLE hours (measure, hour, pen, animal, value, seconds, PRIMARY KEY (measure, hour, pen, animal));
CREATE TABLE animals (key PRIMARY KEY, name);
CREATE TABLE files (id INTEGER PRIMARY KEY, source, path, size, modified, digest, opening, start, first_reading,
    last_reading, fault, read_at, UNIQUE (source, path));
CREATE TABLE sources (name PRIMARY KEY, heard, last_frame, frames, dropped, sightings, unnamed, problem);
CREATE TABLE unjudged (measure, pen, animal, since, PRIMARY KEY (measure, pen, animal, since));
CREATE TABLE pictures (pen, animal, topic, slot, source, time, stored, jpeg, UNIQUE (animal, pen, topic, slot));
CREATE TABLE alerts (id INTEGER PRIMARY KEY, key, kind, pen, animal, topic, message, since, time, confirmed, ended,
    ending, raised, delivery, attempts, failure);
CREATE TABLE evidence (alert INTEGER PRIMARY KEY, time, stored, jpeg);
INSERT INTO readings VALUES (1, 1746403200.0, 'cam', 'cam', 'Sow', 'celsius', 36.5, 1.0, NULL);
INSERT INTO hours VALUES ('celsius', 485112, 'cam', 'Sow', 36.5, 1.0);
INSERT INTO animals VALUES ('sow', 'Sow');
INSERT INTO sources VALUES ('cam', 1746403200.0, 1746403200.0, 1, 0, 1, 0, NULL);
INSERT INTO alerts VALUES (1, 'k', 'fever', 'cam', 'Sow', '', 'Warm.', 1746403200.0, 1746406800.0, 1746406800.0, NULL,
    NULL, 1746406800.0, NULL, 0, NULL);
"""


def test_a_version_1_run_opens_and_predicts(tmp_path):
    for name, text in {"model/model.json": CARD, "recipe.yaml": RECIPE, "run.json": RECORD}.items():
        write(tmp_path / name, text)
    onnx.save(onnx.parser.parse_model(GRAPH), tmp_path / "model/model.onnx")
    np.save(tmp_path / "sow.npy", np.full((64, 128), 35.0))
    (found,) = lv.load(tmp_path).predict(tmp_path / "sow.npy")
    assert list(found.labels.rows(found.classes)) == [("ear", 7, 0.75, 16, 8, 48, 40)]
    run = lv.Run(tmp_path)
    assert (run.recipe.trainer.max_time.seconds, run.images["test"]) == (300, {"cc"})


def test_a_version_1_export_opens_and_predicts(tmp_path):
    (
        write(tmp_path / "model.json", CARD),
        write(tmp_path / "fast/float.xml", LAYERS),
        write(tmp_path / "fast/float.bin", ""),
    )
    for name in ("model.onnx", "fast/decoder.onnx"):
        onnx.save(onnx.parser.parse_model(GRAPH), tmp_path / name)
    digests = (hashlib.sha1((tmp_path / name).read_bytes()).hexdigest() for name in ("model.onnx", "fast/float.xml"))
    write(tmp_path / "fast/variants.json", VARIANTS % tuple(digests))
    found = lv.load(tmp_path, "float32").predict_frame(np.full((64, 128), 35.0))
    assert list(found.labels.rows(found.classes)) == [("ear", 7, 0.75, 16, 8, 48, 40)]


def test_a_version_1_gallery_opens_and_matches(tmp_path):
    write(tmp_path / "model.json", IDENTITY_CARD)
    onnx.save(onnx.parser.parse_model(IDENTITY_GRAPH), tmp_path / "model.onnx")
    digest = hashlib.sha1((tmp_path / "model.onnx").read_bytes()).hexdigest()
    with closing(sqlite3.connect(tmp_path / "gallery.sqlite")) as database:
        database.executescript(GALLERY.format(digest=digest))
    model = lv.load(tmp_path)
    found = model.predict_frame(lv.Frame(np.zeros((9, 9), np.uint8), tmp_path))
    assert model.animals == {"007": 1, "008": 1} and list(found.labels.rows(found.classes)) == [("008", 0.9, "008")]


def test_a_version_1_pose_model_opens_and_predicts(tmp_path):
    for folder, card, graph in ((tmp_path, POSE_CARD, POSE_GRAPH), (tmp_path / "finder", CARD, GRAPH)):
        write(folder / "model.json", card)
        onnx.save(onnx.parser.parse_model(graph), folder / "model.onnx")
    found = lv.load(tmp_path).predict_frame(lv.Frame(np.full((64, 128), 255, np.uint8), tmp_path))
    assert list(found.labels.rows(found.classes)) == [
        (1, "pig", 0.8, "nose", 24, 16, 0.5),
        (1, "pig", 0.8, "tail", 40, 32, 0.78),
    ]


def test_a_suggested_png_gives_back_its_temperatures(tmp_path):
    tifffile.imwrite(values := io.BytesIO(), np.full((4, 6), 38.25, np.float32), compression="zlib")
    (chunks := PngImagePlugin.PngInfo()).add(b"vaLS", values.getvalue(), after_idat=True)
    Image.new("L", (6, 4)).save(tmp_path / "sow.png", pnginfo=chunks)
    assert (lv.read_thermal(tmp_path / "sow.png").celsius == 38.25).all()


def test_a_version_1_calibration_opens(tmp_path):
    estimate = Calibration.load(write(tmp_path / "farm.json", CALIBRATION)).estimate({"surface": 38, "air_celsius": 24})
    assert estimate == pytest.approx((38.5 + 1 + 0.4 - 0.2, 0.3, False))


def test_a_version_1_history_opens_and_goes_on(tmp_path):
    claim_folder(tmp_path / "out", "monitor")
    with closing(sqlite3.connect(tmp_path / "out/history.sqlite")) as database:
        database.executescript(HISTORY)
    barns.thermal(tmp_path / "in/sow_2025-05-05-00-30-00.tiff", 37.5)
    lv.watch(config := barns.robot(tmp_path), once=True)
    lv.export_history(config, tmp_path / "hours.csv", hourly=True)
    found = [(row["animal"], row["value"]) for row in rows(tmp_path / "hours.csv") if row["measure"] == "celsius"]
    assert found == [("Sow", "37.0")]
    assert [row["time"] for row in rows(tmp_path / "out/alerts.csv")] == ["2025-05-05T01:00:00+00:00"]
