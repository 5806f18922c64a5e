"""Reading and splitting images and clips that have one class each."""

import gc
import pickle
from collections import Counter

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import livestock_vision as lv
from livestock_vision.data.class_samples import crops_from_overhead
from livestock_vision.settings import Recipe
from livestock_vision.training.loaders import EpochOrder
from tests.builders import class_folders, picture, snapshot, video, write


def read(root, task=lv.ClassificationTask, **data):
    return task.read(root, Recipe(data=data).data)


def split(root, task=lv.ClassificationTask, predict=(), **data):
    return task.split(read(root, task, **data), Recipe(data=data, predict=dict(predict)))


def labelled(dataset):
    return Counter((item.split, item.labels.name(dataset.classes)) for item in dataset.items)


def sides(dataset, key):
    found = {}
    for item in dataset.items:
        found.setdefault(key(item), set()).add(item.split)
    return max(map(len, found.values()))


def counting_clip(path, frames=60, start=0):
    """Each frame's brightness is its number."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return video(path, [np.full((32, 48, 3), start + n % 200, np.uint8) for n in range(frames)], codec="mjpeg")


@pytest.mark.parametrize(
    ("layout", "split_name"),
    [
        ("{}", None),
        ("images/{}", None),
        ("{}/pen 1/day 2", None),
        ("Train/{}", "train"),
        ("export/valid/{}", "val"),
        ("train/images/{}", "train"),
        ("{}/test", "test"),
    ],
)
def test_the_usual_layouts_give_the_same_classes(tmp_path, layout, split_name):
    dataset = read(class_folders(tmp_path, {layout.format("lying down"): 2, layout.format("007"): 1}))
    assert labelled(dataset) == {(split_name, "lying down"): 2, (split_name, "007"): 1}


def test_folders_named_like_label_files_are_classes(tmp_path):
    assert read(class_folders(tmp_path, {"label_0": 1, "label_1": 1})).classes.names == ("label_0", "label_1")


def test_a_file_in_no_class_folder_is_left_out_and_counted(tmp_path):
    dataset = read(class_folders(tmp_path, {"set/train/a": 2, "set/train/b": 2, "set/train": 1}))
    assert dataset.classes.names == ("a", "b") and "Left out 1 file in no class folder" in dataset.notes[0]


def test_a_label_column_beats_folders_however_it_is_saved(tmp_path):
    class_folders(tmp_path, {"monday": 3})
    write(tmp_path / "metadata.csv", "Colic study\n\nFile;Label\n0.png;Sick\n1.png; sick.\n\n2.png;\n")
    dataset = read(tmp_path)
    assert labelled(dataset) == {(None, "Sick"): 2} and any("1 file with no label" in note for note in dataset.notes)


def test_what_a_spreadsheet_does_to_a_column_merges_no_animals(tmp_path):
    class_folders(tmp_path, {"007": 2, "7": 1, "07": 1})
    write(tmp_path / "metadata.csv", "file,animal\n007/0.png,7\n007/1.png,#N/A\n7/0.png,7\n07/0.png,7\n")
    dataset = read(tmp_path, lv.IdentityTask)
    assert dataset.classes.names == ("007", "07", "7") and len(dataset) == 3


def test_spellings_of_one_class_are_merged_and_said_so(tmp_path):
    sizes = {"train/Healthy": 1, "test/healthy": 2, "train/lying down": 2, "test/Lying_Down": 1}
    dataset = read(class_folders(tmp_path, sizes | {"train/-1": 1, "train/1": 1}))
    assert set(dataset.classes.names) == {"healthy", "lying down", "-1", "1"}
    assert "Took 'Healthy' and 'healthy' as one class, 'healthy'." in dataset.notes


def test_an_empty_folder_and_an_unreadable_clip_are_named_together(tmp_path):
    class_folders(tmp_path, {"a": 3})
    (tmp_path / "b").mkdir()
    write(tmp_path / "c/cut.mp4", "not a video")
    write(tmp_path / "d/photo.heic", "")
    with pytest.raises(lv.InputError, match=r"(?s)3 faults.*cut\.mp4: cannot be opened.*/b: holds no.*/d: holds no"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"a": 9, "b": 2, "c": 1}, r"(?s)2 classes too small to split.*b: 2 images.*c: 1 image"),
        ({"train/a": 9, "train/b": 9, "test/a": 2, "test/c": 2}, "no example of c in train"),
        ({"a": 9}, "only the class a to learn"),
        ({"": 9}, "needs a folder for each class"),
    ],
)
def test_classes_that_cannot_be_learnt_are_named(tmp_path, sizes, message):
    with pytest.raises(lv.InputError, match=message):
        split(class_folders(tmp_path, sizes))


def test_every_class_is_in_every_split_however_rare(tmp_path):
    sizes = {"common": 100, **{f"rare {number}": 3 for number in range(12)}}
    counts = labelled(split(class_folders(tmp_path, sizes), val_share=0.2, test_share=0.1))
    assert len(counts) == 3 * len(sizes)
    assert abs(counts["val", "common"] - 20) <= 3 and abs(counts["test", "common"] - 10) <= 3


def test_fine_classes_are_in_every_split_too(tmp_path):
    dataset = split(class_folders(tmp_path, {"a": 40, "b": 6, "c": 9}), classes={"A": "x", "b": "x"})
    assert len({(item.split, item.metadata["label"]) for item in dataset.items}) == 9


def test_rare_fine_classes_stay_in_train_and_leave_subfolders_whole(tmp_path):
    sizes = {f"{name}/horse {n}": 3 for name in ("standing", "rolling") for n in range(6)} | {"pawing/horse 9": 3}
    rare = {f"{name}/{name} horse": 2 for name in ("kicking", "biting")}
    merged = dict.fromkeys(("rolling", "pawing", "kicking", "biting"), "abnormal")
    dataset = split(class_folders(tmp_path, sizes | rare), classes=merged)
    assert sides(dataset, lambda item: item.metadata["subfolder"]) == 1
    assert {item.metadata["label"] for item in dataset.items if item.split != "train"} == {"standing", "rolling"}


def test_an_animal_that_is_in_several_classes_stays_on_one_side(tmp_path):
    class_folders(tmp_path, {"a": 20, "b": 20})
    rows = "".join(f"{name}/{n}.png,pig {n % 7}\n" for name in "ab" for n in range(20))
    write(tmp_path / "metadata.csv", f"file,animal\n{rows}")
    assert sides(split(tmp_path), lambda item: item.metadata["animal"]) == 1


def test_folders_of_frames_within_a_class_stay_whole(tmp_path):
    dataset = split(class_folders(tmp_path, {f"{name}/{name} clip {n}": 7 for name in "ab" for n in range(4)}))
    assert sides(dataset, lambda item: item.file.rpartition("/")[0]) == 1 and len(labelled(dataset)) == 6


def test_merged_classes_keep_their_fine_level_and_dropped_ones_go(tmp_path):
    class_folders(tmp_path, {"normal": 6, "rolling": 6, "kicking": 1, "too dark": 4})
    dataset = split(tmp_path, classes={"rolling": "colic", "kicking": "colic", "Too_Dark": None})
    classes = dataset.classes
    assert len(dataset) == 13 and classes.names[classes.positive] == "colic"
    assert {name: classes.names[i] for name, i in classes.fine} == {
        "normal": "normal",
        "rolling": "colic",
        "kicking": "colic",
    }


@pytest.mark.parametrize(
    ("names", "predict", "message"),
    [
        ("abc", {"sensitivity": 0.9}, "needs two classes"),
        ("ab", {"sensitivity": 0.9}, "for which class"),
        ("ab", {"positive": "z"}, "no class 'z'"),
    ],
)
def test_a_sensitivity_that_has_no_meaning_is_refused(tmp_path, names, predict, message):
    with pytest.raises(lv.InputError, match=message):
        split(class_folders(tmp_path, dict.fromkeys(names, 4)), predict=predict)


@pytest.mark.parametrize(("frames", "most", "taken"), [(1, 5, 1), (30, 20, 5), (190, 4, 4)])
def test_a_clip_is_sampled_evenly_and_each_frame_is_the_one_that_it_says(tmp_path, frames, most, taken):
    counting_clip(tmp_path / "a/clip.avi", frames)
    dataset = read(tmp_path, clip_frames=most)
    found = [dataset.frame(item) for item in dataset.items]
    assert len(found) == taken
    assert all(abs(frame.pixels.mean() - frame.index) < 2 and frame.time == frame.index / 30 for frame in found)
    assert np.diff([0, *(frame.index for frame in found), frames]).max() <= max(1.5 * frames / taken, 6)


@pytest.mark.parametrize("group_by", [[], ["file"]])
def test_a_clips_frames_stay_on_one_side_and_leave_nothing_behind(tmp_path, group_by):
    for number in range(8):
        counting_clip(tmp_path / "ab"[number % 2] / f"{number}.avi", 30, start=number)
    before = snapshot(tmp_path)
    dataset = split(tmp_path, group_by=group_by)
    assert sides(dataset, lambda item: item.file) == 1 and len(labelled(dataset)) == 6
    spool = dataset.items[0].sampled.stored.spool.path
    pickle.loads(pickle.dumps(dataset))
    gc.collect()
    assert len(list(spool.iterdir())) == len(dataset) == 40
    del dataset
    gc.collect()
    assert not spool.exists() and snapshot(tmp_path) == before


def test_a_cut_clip_gives_what_decodes(tmp_path):
    clip = counting_clip(tmp_path / "a/clip.avi")
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 3 // 4])
    dataset = read(tmp_path)
    assert 2 < len(dataset) < 10 and any("clip.avi" in note for note in dataset.notes)


def test_temperatures_keep_their_values_in_stills_and_recordings(tmp_path, shared):
    (tmp_path / "a").mkdir()
    tifffile.imwrite(tmp_path / "a/still.tiff", np.full((20, 20), 36.55, np.float32))
    recording = next((shared / "thermal/cameras").glob("*.[sS][eE][qQ]"))
    (tmp_path / "a/clip.seq").symlink_to(recording)
    dataset = read(tmp_path)
    frames = {item.file: dataset.frame(item) for item in dataset.items}
    assert frames["a/still.tiff"].pixels[0, 0] == np.float32(36.55)
    source = list(lv.read_thermal_frames(recording))[frames["a/clip.seq"].index]
    assert frames["a/clip.seq"].pixels.mean() == pytest.approx(source.for_skin().celsius.mean(), abs=0.01)


@given(st.lists(st.floats(0.01, 5), min_size=1, max_size=60), st.integers(1, 9), st.integers(0, 99))
def test_each_image_is_drawn_within_one_of_its_share(weights, batch_size, epoch):
    order = EpochOrder(len(weights), batch_size, 0, lambda: epoch, np.array(weights))
    drawn = np.bincount([index for _, index in order], minlength=len(weights))
    assert np.abs(drawn - len(order) * np.array(weights) / sum(weights)).max() < 1 + 1e-6


def test_only_crops_that_lie_every_way_count_as_seen_from_overhead(shared, tmp_path):
    for number in range(40):
        picture(tmp_path / "phone" / f"{number}.png", (80, 45) if number % 2 else (45, 80))
    roots = (shared / "pig-posture/test", shared / "cow-faces", tmp_path)
    assert [crops_from_overhead(read(root)) for root in roots] == [True, False, False]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("{animal}/IMG_202504{day:02}_0930{n:02}.png", None),
        ("{animal}/2025-04-{day:02} {n}.png", None),
        ("{animal}/visit {day}/{n}.png", None),
        ("{animal}/{n}-{day}.png", "Day\n{file};{day}"),
        ("{animal}/202504{day:02}/{n}.png", "time\n{file};{day}.{n:02}"),
        ("{animal}/{n}-{day}.png", "Time\n{file};{day}.4.2025 09:{n:02}"),
    ],
)
def test_an_animal_is_on_every_side_but_one_of_its_days_is_not(tmp_path, name, table):
    files = {
        name.format(animal=animal, day=day, n=n): (animal, day, n)
        for animal in ("007", "7", "20250401")
        for day in range(1, 5)
        for n in range(3)
    }
    for file in files:
        picture(tmp_path / file)
    if table:
        header, row = table.split("\n")
        lines = [row.format(file=file, day=day, n=n) for file, (_, day, n) in files.items()]
        write(tmp_path / "metadata.csv", "\n".join([f"file;{header}", *lines]))
    dataset = split(tmp_path, lv.IdentityTask)
    assert len(labelled(dataset)) == 9 and sides(dataset, lambda item: files[item.file][:2]) == 1
    # The day that is spelt as an animal's tag is not known to be one.
    assert len({item.group for item in dataset.items if files[item.file][:2] != ("20250401", 1)}) == 11


def test_an_animal_with_one_picture_is_learnt_and_unknown_ones_are_strangers(tmp_path):
    dataset = split(class_folders(tmp_path, {"001": 12, "002": 12, "003": 1, "Unknown": 12}), lv.IdentityTask)
    counts = labelled(dataset)
    assert dataset.classes.names == ("001", "002", "003") and counts["train", "003"] == 1
    assert 0 < counts["test", "unknown"] < counts["test", "unknown"] + counts["val", "unknown"] == 12
    assert "Learnt but not scored, having no pictures to hold out: 003." in dataset.notes


def test_the_real_sets_keep_their_test_images(shared):
    posture, cows = split(shared / "pig-posture"), split(shared / "cow-faces", lv.IdentityTask)
    assert (len(posture.subset("test")), len(cows.subset("test"))) == (490, 441)
    assert len(labelled(posture)) == 12 and len(labelled(cows)) == 90
    assert sides(cows, lambda item: (item.metadata["animal"], item.metadata["day"])) == 1
