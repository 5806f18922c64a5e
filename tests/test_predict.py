import json
import shutil

import numpy as np
import pytest
from PIL import Image

import livestock_vision as lv
from tests.builders import blob_frame, command, rows, save, video, write

PIXELS, TRUTH = blob_frame(np.random.default_rng(99))


def finds_both(prediction, truth=TRUTH):
    best = lv.Boxes.of(truth).iou(prediction.boxes)
    return best.max(axis=1).min() > 0.6 and [prediction.names[i] for i in best.argmax(axis=1)] == ["red", "blue"]


@pytest.mark.parametrize("zoom", [1, 5])
def test_boxes_are_in_the_originals_pixels(run, tmp_path, zoom):
    (found,) = lv.load(run.path).predict(save(tmp_path / "a.png", PIXELS.repeat(zoom, 0).repeat(zoom, 1)))
    assert finds_both(found, TRUTH * zoom)


def test_turned_photos_and_clips_are_upright_in_predictions_and_pictures(run, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    save(tmp_path / "in/phone.jpg", np.rot90(PIXELS), exif=exif, quality=95)
    video(tmp_path / "in/phone.mp4", [np.rot90(PIXELS)] * 2, rotation=-90)
    model = lv.load(run.path)
    assert [finds_both(found) for found in model.predict(tmp_path / "in")] == [True] * 3
    lv.write_predictions(model, tmp_path / "in", tmp_path / "out.csv", tmp_path / "drawn")
    for name in ("phone.jpg", "phone.mp4/000001.jpg"):
        drawn = np.asarray(Image.open(tmp_path / "drawn" / name)).astype(int)
        assert drawn.shape == (360, 480, 3)
        box = next(model.predict(tmp_path / "in/phone.jpg")).boxes.xyxy[0] * 3
        edge = drawn[round(box[1] + box[3]) // 2, max(0, round(box[0]) - 6) : round(box[0]) + 6]
        assert edge[:, 1].max() > 135, "only a drawn outline has this much green"


def test_the_table_has_a_row_per_box_and_one_for_an_empty_frame(run, tmp_path):
    video(tmp_path / "a.mp4", [PIXELS, np.full_like(PIXELS, 90), PIXELS], times=[0, 1 / 30, 0.075])
    assert command("predict", run.path, tmp_path / "a.mp4", "--output", tmp_path / "new/out.csv")[0] == 0
    table = rows(tmp_path / "new/out.csv")
    assert list(table[0]) == ["file", "frame", "time", "class", "class_id", "confidence", "x1", "y1", "x2", "y2"]
    assert {(row["frame"], row["time"], row["class"]) for row in table} == {
        ("1", "0.0333", ""),
        *((frame, time, name) for frame, time in (("0", "0.0"), ("2", "0.075")) for name in ("red", "blue")),
    }


def test_one_bad_file_does_not_cost_the_rest(run, tmp_path):
    write(tmp_path / "in/a.jpg", "broken"), save(tmp_path / "in/b.png", PIXELS)
    code, output = command("predict", run.path, tmp_path / "in", "gone.mp4", "--output", tmp_path / "out.csv")
    assert code == 1 and "a.jpg: not a JPEG" in output and "gone.mp4: no such file" in output
    assert {row["file"][-5:] for row in rows(tmp_path / "out.csv")} == {"b.png"}
    kept = []
    with pytest.raises(lv.InputError, match=r"a\.jpg"):
        kept.extend(lv.load(run.path).predict(tmp_path / "in"))
    assert len(kept) == 1

    before = (tmp_path / "out.csv").read_bytes()
    assert command("predict", run.path, tmp_path / "in/a.jpg", "--output", tmp_path / "out.csv")[0] == 2
    assert (tmp_path / "out.csv").read_bytes() == before


def test_a_users_own_files_are_not_written_over(run, tmp_path):
    image, table = save(tmp_path / "a.jpg", PIXELS), write(tmp_path / "metadata.csv", "file,animal\n")
    before = image.read_bytes(), table.read_bytes()
    for options in (["--output", table], ["--output", image], ["--output", tmp_path / "o.csv", "--pictures", tmp_path]):
        assert command("predict", run.path, image, *options)[0] == 2
    assert (image.read_bytes(), table.read_bytes()) == before


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("model.json", lambda text: json.dumps(json.loads(text) | {"format_version": 99}), "upgrade"),
        ("model.json", lambda text: json.dumps(json.loads(text) | {"canvas": None}), "damaged"),
        ("model.onnx", lambda text: text[:500], "cannot be read as an ONNX model"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_by_name(run, tmp_path, name, change, cause):
    folder = shutil.copytree(run.model, tmp_path / "model")
    write(folder / name, change((folder / name).read_text("latin-1")))
    with pytest.raises(lv.InputError, match=f"{name}.*{cause}"):
        lv.load(folder)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", "pig_ear", "data.root=nowhere"], "does not exist"),
        (["fit", "pig_ear", "task=nobody:Task"], "cannot import nobody"),
        (["evaluate", "nowhere"], "not a run folder"),
        (["predict", "nowhere", "a.jpg"], "not a run folder"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    code, output = command(*words)
    assert code == 2 and message in output
    assert not list(tmp_path.iterdir())


def test_real_videos(run, shared, tmp_path):
    clips = [shared / "videos" / f"{name}.mp4" for name in ("one-frame", "unfinished", "pen-day-2")]
    code, output = command("predict", run.path, *clips, "--output", tmp_path / "out.csv")
    assert code == 1 and "unfinished.mp4" in output
    assert len({(row["file"], row["frame"]) for row in rows(tmp_path / "out.csv")}) == 95
