"""Faster variants of a model, and which one predicts."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import livestock_vision as lv
from livestock_vision.inference import choice, engines
from livestock_vision.training import export, layers
from livestock_vision.training.rounding import STEPS, compensated
from tests.builders import SMALL, TINY, as_words, class_folders, command, python, save, snapshot, write
from tests.test_isolation import COMMAND, NO_NETWORK, USER
from tests.test_predict import PIXELS, finds_both


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    """Val is too small here to judge by, so every variant is let through."""
    folder = shutil.copytree(run.path, tmp_path_factory.mktemp("exported") / "猪 run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export, "MOST_LOST", 1)
        code, output = command("export", folder)
    assert code == 0 and "predicts" in output
    return lv.Run(folder)


@pytest.fixture
def copy(exported, tmp_path):
    return lv.Run(shutil.copytree(exported.path, tmp_path / "copy"))


def change_record(run, **changes):
    path = run.model / "fast/variants.json"
    write(path, json.dumps(json.loads(path.read_text()) | changes))


def test_every_variant_finds_the_same_boxes_and_is_reported_with_its_own_scores(run, exported):
    found, trained = exported.metrics["export"], lv.load(run.path).predict_frame(PIXELS).boxes
    assert {name: value for name, value in exported.metrics.items() if name != "export"} == run.metrics
    assert found["variants"]["onnx"]["test"] == run.metrics["test"]
    assert lv.load(exported.path).variant == found["predicts"]
    for name in choice.runnable():
        prediction = lv.load(exported.path, name).predict_frame(PIXELS)
        assert finds_both(prediction)
        assert prediction.boxes.iou(trained).max(axis=1).min() > (0.999 if name == "float32" else 0.9)
        assert lv.evaluate(exported.path, variant=name)["test"] == pytest.approx(found["variants"][name]["test"])
    page, own = exported.report.read_text("utf-8"), found["variants"][found["predicts"]]["test"]["map"]
    assert f"{found['predicts']} predicts, with a test mAP of {own:.3f}" in page
    assert page.count("<section>") == run.report.read_text("utf-8").count("<section>") + 1


def test_a_variant_that_loses_on_val_is_removed_and_cannot_be_asked_for(copy, monkeypatch):
    def spoilt(folder, samples, write_int8=layers.write_int8):
        write_int8(folder, [np.full_like(samples[0], 0.45)])

    monkeypatch.setattr(layers, "write_int8", spoilt)
    write(copy.model / ".fast-old/left by a kill", "")
    found = lv.export(copy.path)
    assert "it loses" in found["variants"]["int8"]["left_out"] and found["predicts"] != "int8"
    assert not list(copy.model.rglob("int8*")) and copy.report.read_text("utf-8").count("<h2>Variants") == 1
    with pytest.raises(lv.InputError, match="int8 was not kept"):
        lv.load(copy.path, "int8")


def test_a_stopped_export_leaves_the_run_as_it_was(copy, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    before = snapshot(copy.model)
    monkeypatch.setattr(layers, "write_int8", stop)
    assert command("export", copy.path)[0] == 130 and snapshot(copy.model) == before


def test_a_network_that_cannot_be_converted_keeps_its_run_and_moved_data_is_found(copy, blobs, tmp_path, monkeypatch):
    recipe = copy.path / "recipe.yaml"
    write(recipe, recipe.read_text("utf-8").replace(str(blobs), str(tmp_path / "gone")))
    code, output = command("export", copy.path)
    assert code == 2 and "gone" in output
    monkeypatch.setattr(layers, "write_layers", lambda *_: 1 / 0)
    code, output = command("export", copy.path, blobs)
    assert code == 0 and "cannot be converted (division by zero)" in output
    assert lv.load(copy.path).variant == "onnx" and not (copy.model / "fast").exists()


@pytest.mark.parametrize("name", ["fast/int8.bin", "fast/decoder.onnx", "fast/float.xml", "model.onnx"])
def test_one_changed_byte_or_a_missing_file_is_refused_by_name(copy, name):
    content = bytearray((path := copy.model / name).read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(lv.InputError, match=f"{path.name}: is damaged"):
        lv.load(copy.path)
    if name == "model.onnx":
        assert command("export", copy.path)[0] == 2
    path.unlink()
    with pytest.raises(lv.InputError, match=f"{path.name}: is missing"):
        lv.load(copy.path)


def test_a_newer_export_is_refused_and_the_trained_graph_still_runs(copy):
    change_record(copy, format_version=2)
    with pytest.raises(lv.InputError, match=r"variants\.json: has format 2"):
        lv.load(copy.path)
    assert finds_both(lv.load(copy.path, "onnx").predict_frame(PIXELS))


def test_another_processor_times_the_variants_once_and_skips_what_it_lacks(copy, monkeypatch):
    timed = []

    def timings(model, files, names):
        timed.append(names)
        return {name: {"onnx": 5, "float32": 4, "bf16": 1, "int8": 9}[name] for name in names}

    change_record(copy, machine="another", latency_ms={"onnx": 9, "float32": 9, "bf16": 9, "int8": 1})
    monkeypatch.setattr(choice, "time_variants", timings)
    monkeypatch.setattr(choice, "_capabilities", lambda: ["FP32", "INT8"])
    before = snapshot(copy.path)
    assert [lv.load(copy.path).variant for _ in range(2)] == ["float32"] * 2
    assert timed == [["onnx", "float32", "int8"]] and snapshot(copy.path) == before


def test_a_less_exact_variant_must_be_clearly_faster():
    assert choice.fastest({"onnx": 10, "float32": 9.5, "bf16": 5, "int8": 4.8}) == "bf16"
    assert choice.fastest({"onnx": 10, "int8": 20}) == "onnx"


def test_int8_gives_the_same_without_vnni_whatever_the_cache_and_with_no_network(exported, tmp_path):
    image, tables = save(tmp_path / "a.png", PIXELS), []

    def predict(**environment):
        words = "predict", exported.path, image, "--variant", "int8", "-o", tmp_path / "o.csv"
        result = python("-c", NO_NETWORK + COMMAND, *words, env=USER | environment)
        assert result.returncode == 0 and "IMPORTED ." in result.stdout and "NETWORK" not in result.stdout
        tables.append(np.loadtxt(tmp_path / "o.csv", delimiter=",", skiprows=1, usecols=range(5, 10)))

    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path / "home")}
    predict(**cache)
    (blob,) = (tmp_path / "cache").rglob("*.blob")
    blob.chmod(0o644)
    os.truncate(blob, blob.stat().st_size // 2)
    predict(**cache)
    predict(XDG_CACHE_HOME=str(image), ONEDNN_MAX_CPU_ISA="AVX2")
    assert not (tmp_path / "home").exists()
    np.testing.assert_allclose(tables[1:], [tables[0]] * 2, atol=0.3)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_predicts_with_its_parents_model(exported, blobs):
    script = f"""
import os, signal, livestock_vision as lv
model = lv.load({str(exported.path)!r}, "int8")
count = lambda: len(list(model.predict({str(blobs)!r})))
count()
if not os.fork():
    signal.alarm(60)
    print(count(), flush=True)
    os._exit(0)
os.wait()
"""
    assert python("-c", script, env=USER | {"XDG_CACHE_HOME": str(exported.metrics_file)}).stdout == "48\n"


def test_the_first_calls_of_any_engines_never_overlap():
    inside, most = [], []

    class Slow(engines._Threaded):
        _outputs = ("x",)

        def _prepare(self, shared):
            return [True]

        def _run(self, first, images):
            inside.extend(first)
            time.sleep(0.01)
            most.append(len(inside))
            del inside[: len(first)], first[:]
            return [images]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda engine: engine(1), [Slow(), Slow()] * 2)) == [{"x": 1}] * 4
    assert max(most) == 1


def test_fit_exports_by_default_where_that_is_quick_and_connects_to_nothing(blobs, tmp_path):
    words = [*as_words(TINY), "export=auto", "model.name=test_resnet"]
    result = python(
        "-c", NO_NETWORK + COMMAND, "fit", "pig_ear", *words, f"data.root={blobs}", "output=r", cwd=tmp_path, env=USER
    )
    assert result.returncode == 0 and "NETWORK" not in result.stdout and "arning" not in result.stderr
    assert "val" in lv.Run(tmp_path / "r").metrics["export"]["variants"]["int8"]
    assert not export.is_quick({"images": {"val": 500, "test": 500}, "model": {"latency_ms": 100}})


class Dimmed(lv.ClassificationTask):
    def outputs(self, images, batch=None):
        return super().outputs(images * 0.5, batch)


@pytest.mark.parametrize("task", ["identity", "subclass", "classical"])
def test_each_kind_of_task_exports(task, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "MOST_LOST", 1)
    settings = {"output": tmp_path / "run", "data.root": tmp_path / "data", "export": True}
    class_folders(tmp_path / "data", dict.fromkeys(("red", "blue", "green"), 14))
    recipe, more = {
        "identity": ("pig_face", SMALL | {"model.name": "test_resnet", "model.pretrained": False}),
        "subclass": (
            "horse_colic",
            TINY | {"model.name": "test_vit", "data.image_size": 160, "task": f"{__name__}:Dimmed"},
        ),
        "classical": ("papers/pca_svm", {"model.components": 4}),
    }[task]
    run = lv.train(recipe, more | settings)
    variants = run.metrics["export"]["variants"]
    if task == "classical":
        assert "no neural layers" in variants["int8"]["left_out"] and lv.load(run.path).variant == "onnx"
        return
    trained, exact, quick = (lv.load(run.path, name) for name in ("onnx", "float32", "int8"))
    assert (run.model / "fast/decoder.onnx").stat().st_size < (run.model / "fast/float.bin").stat().st_size / 4
    picture = trained.card.canvas.fit(next(trained.predict(tmp_path / "data")).frame)
    for name, expected in trained.outputs(picture).items():
        np.testing.assert_allclose(exact.outputs(picture)[name], expected, atol=0.02)
        assert quick.outputs(picture)[name].shape == expected.shape
    if task == "identity":
        quick.enrol("new", new := class_folders(tmp_path / "new", {"pink": 1}))
        stored = quick.gallery.centres[quick.classes.names.index("new")]
        np.testing.assert_allclose(stored, next(trained.predict(new)).labels.embedding, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_compensated_rounding_stays_on_its_levels_and_beats_the_nearest(seed):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(8, 40)).astype(np.float32)
    inputs, unseen = rng.normal(size=(2, 500, 3)) @ rng.normal(size=(3, 40)) + rng.normal(0, 0.1, (2, 500, 40))
    largest = np.abs(weights).max(axis=1, keepdims=True)
    rounded, step = compensated(weights, inputs), largest / STEPS
    assert (np.abs(rounded).max(axis=1, keepdims=True) == largest).all()
    levels = (rounded / step)[np.abs(weights) < largest]
    np.testing.assert_allclose(levels, levels.round(), atol=1e-3)
    errors = [np.linalg.norm(unseen @ (each - weights).T) for each in (rounded, np.round(weights / step) * step)]
    assert errors[0] < errors[1] / 2
