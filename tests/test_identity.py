"""Recognising animals, and changing the gallery."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

import livestock_vision as lv
from livestock_vision.data.generated_faces import generate_faces
from livestock_vision.inference import gallery
from tests.builders import SMALL, command, python, rows, video, write
from tests.test_isolation import COMMAND


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    output = tmp_path_factory.mktemp("runs") / "faces"
    return lv.train("pig_face", {**SMALL, "data.image_size": 96, "trainer.max_epochs": 16, "output": output})


@pytest.fixture(scope="module")
def newcomers(tmp_path_factory):
    """Six pigs that the model has never seen."""
    root = tmp_path_factory.mktemp("newcomers")
    generate_faces(root, pigs=6, seed=1)
    (root / "metadata.csv").unlink()
    for folder in list(root.glob("0*")):
        folder.rename(root / f"0{folder.name}")
    return root


@pytest.fixture
def faces(trained, tmp_path):
    return shutil.copytree(trained.path, tmp_path / "a run #1?%", ignore=shutil.ignore_patterns("*.ckpt", "*.jpg"))


def five(folder):
    return sorted(folder.iterdir())[:20:4]


def stored(run):
    return (run / "model/gallery.sqlite").read_bytes()


def test_known_pigs_are_named_on_other_days(trained, tmp_path):
    assert trained.metrics["test"]["accuracy"] > 0.9 and trained.metrics["test"]["known_kept"] > 0.7
    assert lv.evaluate(trained.path)["test"] == trained.metrics["test"]
    command("predict", trained.path, trained.sample / "007", "--output", tmp_path / "o.csv")
    assert np.mean([row["class"] == "007" for row in rows(tmp_path / "o.csv")]) > 0.8


def test_strangers_are_unknown_until_they_are_enrolled_and_after_they_are_removed(faces, newcomers, tmp_path):
    before = lv.evaluate(faces, newcomers, output=tmp_path / "before")
    assert before["test"]["strangers_accepted"] < 0.15 and before["test"]["accuracy"] is None
    assert before["stranger_images"]["test"] == 144
    for folder in newcomers.glob("0*"):
        assert command("gallery", "add", faces, folder.name, *five(folder))[0] == 0
    after = lv.evaluate(faces, newcomers, output=tmp_path / "after")
    assert after["images"]["test"] == 144 - 30 and after["test"]["accuracy"] > 0.85
    assert "0003" in command("gallery", "list", faces)[1]

    assert command("gallery", "remove", faces, "0003", "007")[0] == 0
    model = lv.load(faces)
    assert len(model.animals) == 16 and not {"0003", "007"} & model.animals.keys()
    assert np.mean([found.name == "unknown" for found in model.predict(newcomers / "0003")]) > 0.6


def test_names_match_in_any_spelling_and_a_few_real_strangers_count(faces, newcomers, tmp_path):
    lv.load(faces).enrol("sow 1", five(newcomers / "0001"))
    shutil.copytree(newcomers / "0001", tmp_path / "new/Sow_1")
    (tmp_path / "new/visitor").mkdir()
    shutil.copy(five(newcomers / "0002")[0], tmp_path / "new/visitor")
    metrics = lv.evaluate(faces, tmp_path / "new")
    assert metrics["per_class"]["test"]["sow 1"]["images"] == 19 and "Took as strangers: visitor." in metrics["notes"]
    assert metrics["test"]["strangers_accepted"] in (0, 1) and metrics["stranger_images"]["test"] == 1


def test_each_mistake_is_shown_with_its_nearest_gallery_pictures(faces, newcomers, tmp_path):
    lv.load(faces).enrol("0001", five(newcomers / "0001"))
    shutil.copytree(newcomers / "0001", tmp_path / "mislabelled/003")
    lv.evaluate(faces, tmp_path / "mislabelled", output=tmp_path / "out")
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "19 of 19 are shown" in report and "Beside it: generated-0" in report and "; 003/generated-" in report


def test_two_animals_under_one_name_are_refused_and_more_of_the_same_are_not(faces, newcomers):
    model, pictures = lv.load(faces), sorted((newcomers / "0001").iterdir())
    assert "so few pictures" in model.enrol("Bella", pictures[0])[-2]
    model.enrol("bella", pictures[:4])
    model.enrol("bella", pictures[4:12])
    before = stored(faces)
    code, output = command("gallery", "add", faces, "BELLA", newcomers / "0002")
    assert code == 2 and "another animal" in output and stored(faces) == before
    assert command("gallery", "add", faces, "BELLA", newcomers / "0002", "--force")[0] == 0
    assert lv.load(faces).animals["Bella"] == 12 + 24


def test_two_new_animals_in_one_batch_are_pointed_out(faces, newcomers):
    notes = lv.load(faces).enrol("Twins", [*five(newcomers / "0001"), *five(newcomers / "0002")])
    assert "if they are two animals" in notes[-2] and len(lv.load(faces).enrol("One", newcomers / "0003")) == 1


def test_one_animal_under_two_names_is_pointed_out(faces, newcomers):
    model, pictures = lv.load(faces), sorted((newcomers / "0001").iterdir())
    model.enrol("7", pictures[::2])
    assert "look like 7;" in model.enrol("07", pictures[1::2])[0]
    with pytest.raises(lv.InputError, match="enrolled already, as 7"):
        model.enrol("third", pictures[0])


def test_an_animal_is_enrolled_from_a_clip_under_any_text(faces, newcomers, tmp_path):
    clip = video(tmp_path / "pig.mp4", [np.asarray(Image.open(path)) for path in (newcomers / "0004").iterdir()])
    name = "=O'Hara\"; DROP TABLE pictures"
    lv.load(faces).enrol(name, clip)
    command("predict", faces, clip, "--output", tmp_path / "o.csv")
    assert [row["class"] for row in rows(tmp_path / "o-bouts.csv")] == [f"'{name}"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["add", "unknown", "{good}"], "cannot name an animal"),
        (["add", "a.jpg", "{good}"], "name first"),
        (["add", " ", "{good}"], "cannot name an animal"),
        (["add", "new", "{good}", "{bad}"], "bad.jpg"),
        (["remove", "001", "0007"], "Did you mean 007"),
        (["remove", *(f"{n:03}" for n in range(1, 13))], "at least one animal"),
    ],
)
def test_a_refused_change_leaves_the_gallery_as_it_was(faces, newcomers, tmp_path, words, message):
    before, paths = stored(faces), {"good": newcomers / "0001", "bad": write(tmp_path / "bad.jpg", "x")}
    code, output = command("gallery", words[0], faces, *(word.format(**paths) for word in words[1:]))
    assert code == 2 and message in output and stored(faces) == before


def test_a_stop_halfway_through_a_change_undoes_it(faces, newcomers, monkeypatch):
    def insert_and_stop(database, portraits, insert=gallery._insert):
        insert(database, portraits[:2])
        raise KeyboardInterrupt

    monkeypatch.setattr(gallery, "_insert", insert_and_stop)
    with pytest.raises(KeyboardInterrupt):
        lv.load(faces).enrol("new", newcomers / "0001")
    assert "new" not in lv.load(faces).animals


def test_changes_from_models_that_were_loaded_together_are_all_kept(faces, newcomers):
    models = {folder: lv.load(faces) for folder in newcomers.glob("0*")}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda folder: models[folder].enrol(folder.name, five(folder)), models))
    assert len(lv.load(faces).animals) == 18


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE model SET digest = x'00'", "belongs to another model"),
        ("PRAGMA user_version = 2", "has format 2"),
        ("DELETE FROM pictures", "is damaged"),
        ("UPDATE pictures SET embedding = x'00000000'", "is damaged"),
        ("DROP TABLE model", "cannot be used as a gallery"),
    ],
)
def test_a_foreign_newer_or_damaged_gallery_is_refused_and_not_touched(faces, newcomers, statement, message):
    with closing(sqlite3.connect(faces / "model/gallery.sqlite")) as database, database:
        database.execute(statement)
    before = stored(faces)
    code, output = command("gallery", "add", faces, "new", newcomers / "0001")
    assert code == 2 and message in output and stored(faces) == before


def test_the_gallery_needs_no_torch(faces, newcomers):
    result = python("-c", COMMAND, "gallery", "add", faces, "new", newcomers / "0001")
    assert result.returncode == 0 and "IMPORTED ." in result.stdout
