import json
import shutil

import numpy as np
import pytest
from movement.io import load_poses

import livestock_vision as lv
from livestock_vision.media.video import read_video
from livestock_vision.models import timm_networks, weights
from livestock_vision.models.weights import read_weights
from livestock_vision.training.preparation import prepare, settings_for, split_data
from livestock_vision.training.recipes import find_recipe
from tests.builders import coco_poses, command, rows, save, snapshot, video

NAMES = ["nose", "left_ear", "right_ear"]
QUICK = {"model.pretrained": False, "model.name": "test_resnet", "data.image_size": 64, "trainer.accelerator": "cpu"}


def pen(rng, places, size=(192, 96)):
    """Grey discs, each with a red nose and two blue ears that only their sides tell apart."""
    pixels, animals = rng.integers(30, 60, (size[1], size[0], 3), np.uint8), []
    y, x = np.mgrid[: size[1], : size[0]] + 0.5
    for place in places:
        centre = np.add(place, rng.uniform(-8, 8, 2))
        animals.append(centre + np.array([(0, -16), (-15, 9), (15, 9)]) + rng.uniform(-4, 4, (3, 2)))
        paints = [(centre, 24, 150), *zip(animals[-1], [4] * 3, [(255, 0, 0), (0, 0, 255), (0, 0, 255)], strict=True)]
        for (across, down), radius, colour in paints:
            pixels[np.hypot(x - across, y - down) < radius] = colour
    return pixels, np.reshape(animals, (-1, 3, 2))


def pens(root, layouts, size=(192, 96)):
    rng, labels = np.random.default_rng(0), {}
    for number, places in enumerate(layouts):
        pixels, labels[f"{number}.png"] = pen(rng, places, size)
        save(root / f"{number}.png", pixels)
    coco_poses(root / "labels.json", labels, NAMES)
    return root


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return pens(tmp_path_factory.mktemp("pens"), [[(45, 48), (145, 48)], [(60, 48)], [(130, 48)], []] * 10)


@pytest.fixture(scope="module")
def herd(data, tmp_path_factory):
    before = snapshot(data)
    settings = {"data.root": data, "output": tmp_path_factory.mktemp("runs") / "pens", "trainer.max_steps": 150}
    run = lv.train("pig_pose", QUICK | settings | {"augment.grey": 0, "data.finder_size": 128})
    assert snapshot(data) == before
    return run


def test_one_fit_finds_several_animals_and_their_points(herd, tmp_path):
    assert herd.metrics["test"]["pixel_error"] < 1.5 and herd.metrics["test"]["precision"] == 1
    assert "Left and right pairs: left_ear/right_ear." in herd.metrics["notes"]
    assert lv.evaluate(herd.path)["test"] == herd.metrics["test"]
    model = lv.load(shutil.copytree(herd.model, tmp_path / "moved"))
    pixels, truth = pen(np.random.default_rng(9), [(32, 48), (96, 48), (160, 48)])
    large = lv.Frame(pixels.repeat(5, axis=0).repeat(5, axis=1), tmp_path)
    poses = model.predict_frame(large).poses
    assert np.linalg.norm(poses.xy[poses.xy[:, 0, 0].argsort()] / 5 - truth, axis=2).mean() < 1.5


def test_a_video_gives_a_tidy_table_a_table_for_movement_and_a_drawn_video(herd, tmp_path):
    rng = np.random.default_rng(5)
    frames = [pen(rng, places) for places in ([], [(45, 48)], [(145, 48), (45, 48)], [(145, 48)], [])]
    times = [0, 1 / 30, 2 / 30, 13 / 120, 18 / 120]
    clip = video(tmp_path / "pen.mkv", [pixels for pixels, _ in frames], times)
    outputs = ["-o", tmp_path / "p.csv", "--videos", tmp_path / "drawn", "--deeplabcut", tmp_path / "dlc"]
    code, text = command("predict", herd.path, clip, *outputs)
    assert code == 0 and "Found 4 animals in 5 frames" in text
    noses = [row for row in rows(tmp_path / "p.csv") if row["point"] in ("nose", "")]
    assert [row["frame"] + row["animal"] for row in noses] == ["0", "11", "21", "22", "32", "4"]
    position = load_poses.from_dlc_file(tmp_path / "dlc/pen.mkv.csv").position
    assert position.shape == (5, 2, 3, 2) and position.isnull().all(["space", "keypoints"]).values.sum() == 6
    second = position.sel(keypoints="nose", individuals="animal_2").values[3]
    assert second + 0.5 == pytest.approx([float(noses[4][axis]) for axis in "xy"], abs=0.01)
    assert second == pytest.approx(frames[3][1][0, 0], abs=3)
    drawn = list(read_video(tmp_path / "drawn/pen.mkv.mp4"))
    assert [frame.time for frame in drawn] == pytest.approx(times, abs=1e-3)
    orange = [(np.abs(frame.pixels - np.array([230, 159, 0])).max(axis=2) < 60).sum() > 20 for frame in drawn]
    assert orange == [False, True, True, False, False]


def test_outputs_that_cannot_be_made_are_refused(herd, run, data, tmp_path):
    clip = video(tmp_path / "a.mp4", [np.zeros((32, 32, 3), np.uint8)])
    for model, source, option, place, message in (
        (run, clip, "--deeplabcut", "out", "hold keypoints"),
        (herd, data / "0.png", "--videos", "out", "no source is one"),
        (herd, clip, "--videos", "a.mp4", "give a folder"),
        (herd, clip, "--videos", ".", "already holds other files"),
    ):
        code, text = command("predict", model.path, source, "-o", tmp_path / "p.csv", option, tmp_path / place)
        assert code == 2 and message in " ".join(text.split())
    assert list(tmp_path.iterdir()) == [clip]


def test_both_networks_are_exported_and_give_the_same_points(herd, tmp_path, monkeypatch):
    monkeypatch.setattr("livestock_vision.training.export.MOST_LOST", 1)
    lv.export(copy := shutil.copytree(herd.path, tmp_path / "copy"))
    pixels, _ = pen(np.random.default_rng(7), [(45, 48), (145, 48)])
    trained, quick = (lv.load(copy, name).predict_frame(pixels).poses.xy for name in ("onnx", "int8"))
    assert len(list(copy.rglob("int8.xml"))) == 2 == len(trained)
    np.testing.assert_allclose(np.sort(quick, axis=0), np.sort(trained, axis=0), atol=1)


def test_other_data_is_matched_to_the_model_by_name(herd, tmp_path):
    pixels, truth = pen(np.random.default_rng(3), [(96, 48)])
    save(tmp_path / "a.png", pixels)
    coco_poses(tmp_path / "k.json", {"a.png": truth[:, [2, 0, 1]]}, ["Right ear", "nose", "tail"])
    metrics = lv.evaluate(herd.path, tmp_path)
    assert metrics["test"]["pixel_error"] < 2 and metrics["per_point"]["test"]["left_ear"]["labelled"] == 0


def test_a_run_starts_both_networks_from_an_earlier_one(herd, data, tmp_path):
    settings = {"model.pretrained": herd.path, "optimizer.lr": 1e-9, "trainer.max_steps": 1, "predict.animals": 1}
    again = lv.train("pig_pose", QUICK | settings | {"data.root": data, "output": tmp_path / "run"})
    for part, name in ((".", "head.weight"), ("finder", "scores.weight")):
        np.testing.assert_allclose(*(read_weights(each.model / part)[name] for each in (again, herd)), atol=1e-6)
    assert len(next(lv.load(again.path).predict(data / "0.png", confidence=0)).poses) == 1


def test_one_downloaded_file_starts_both_networks_with_no_hub(data, tmp_path, monkeypatch):
    file = weights.fetch("timm/mobilenetv4_conv_small.e2400_r224_in1k", "model.safetensors")
    monkeypatch.setattr(timm_networks, "fetch", None)
    recipe = settings_for(lv.KeypointTask, find_recipe("pig_pose"), {"model.pretrained": shutil.copy(file, tmp_path)})
    task, _ = prepare(lv.KeypointTask, recipe, split_data(lv.KeypointTask, recipe, data), pretrained=True)
    for network in (task.network, task.finder.network):
        assert network.backbone.net.conv_stem.weight.equal(read_weights(file)["conv_stem.weight"])


def test_the_papers_recipe_learns_whole_frames_of_one_animal(data, tmp_path):
    settings = QUICK | {"model.name": "stacked_densenet", "model.options": {"growth_rate": 8, "sigma": 4}}
    with pytest.raises(lv.InputError, match=r"0\.png has several"):
        lv.train("papers/durocmien", settings | {"data.root": data, "output": tmp_path / "no"})
    settings |= {"data.root": pens(tmp_path / "one", [[(40, 40)]] * 80, (80, 80)), "output": tmp_path / "run"}
    settings |= {"augment.overhead": False, "augment.extra": {}, "optimizer.lr": 0.01, "trainer.max_steps": 150}
    run = lv.train("papers/durocmien", settings)
    assert run.metrics["test"]["pixel_error"] < 2.5 and not (run.model / "finder").exists()
    assert run.metrics["peak_thresholds"]["test"]["vector"]["0.1"]["recall"] > 0
    clip = video(tmp_path / "a.mp4", [pen(np.random.default_rng(1), [(40, 40)], (80, 80))[0]] * 2)
    lv.write_predictions(lv.load(run.path), clip, tmp_path / "p.csv", deeplabcut=tmp_path / "dlc")
    assert load_poses.from_dlc_file(tmp_path / "dlc/a.mp4.csv").position.shape == (2, 2, 3, 1)


def test_patience_cuts_the_rate_and_then_ends_a_run_that_has_stalled(data, tmp_path):
    class Stalling(lv.KeypointTask):
        def on_validation_epoch_end(self):
            rates.append(self.trainer.optimizers[0].param_groups[0]["lr"])
            super().on_validation_epoch_end()
            self.val_scores["oks_ap"] = 0.5 * (len(rates) > 2)

    rates, globals()["Stalling"] = [], Stalling
    settings = {"task": f"{__name__}:Stalling", "optimizer.patience": 3, "optimizer.final_lr": 1}
    settings |= {"trainer.limit_train_batches": 1, "data.root": data, "output": tmp_path / "run"}
    lv.train("pig_pose", QUICK | settings)
    warming = 0.008 * np.arange(1, 7) / 20
    assert rates == pytest.approx(warming / [1, 1, 1, 1, 5, 25])


def test_a_card_that_does_not_fit_its_graph_is_named(herd, tmp_path):
    card = shutil.copytree(herd.model, tmp_path / "model") / "model.json"
    content = json.loads(card.read_text())
    content["classes"]["skeleton"]["names"].pop()
    card.write_text(json.dumps(content))
    with pytest.raises(lv.InputError, match=r"model\.json: is damaged"):
        lv.load(tmp_path)
