import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livestock_vision import Boxes, InputError
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.splits import Splitter
from livestock_vision.media.frames import ImageInfo
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Classes
from tests.builders import picture, read, save, write


def table(rows):
    """From triples of metadata, supplied split and class."""
    items = [
        Item(
            f"{n}.jpg",
            ImageInfo((9, 9), 1, b"%d" % n, bytes(1024), None),
            Boxes.of([0, 0, 5, 5], kind),
            metadata,
            split,
        )
        for n, (metadata, split, kind) in enumerate(rows)
    ]
    return Dataset(Path("barn"), items, Classes(("pig", "dog"), (0, 1)))


def split(dataset, **options):
    return Splitter(DataSettings(**options))(dataset)


def sides(dataset, key):
    found = {}
    for item in dataset.items:
        found.setdefault(key(item), set()).add(item.split)
    return {len(splits) for splits in found.values()}


@given(st.lists(st.integers(1, 30), min_size=3, max_size=25), st.integers(0, 99))
def test_no_group_is_parted_and_no_split_is_empty(sizes, seed):
    dataset = table([({"animal": f"a{a}"}, None, 0) for a, size in enumerate(sizes) for _ in range(size)])
    result = split(dataset, split_seed=seed)
    assert len(result) == len(dataset)
    assert {item.split for item in result.items} == {"train", "val", "test"}
    assert sides(result, lambda item: item.metadata["animal"]) == {1}
    assert [item.split for item in split(dataset, split_seed=seed).items] == [item.split for item in result.items]


@given(st.integers(3, 300))
def test_any_ungrouped_set_of_three_or_more_splits(size):
    counts = Counter(item.split for item in split(table([({}, None, 0)] * size)).items)
    assert len(counts) == 3 and counts.total() == size
    assert size < 40 or 0.6 < counts["train"] / size < 0.8


@pytest.mark.parametrize(("with_metadata", "copies"), [(True, 5), (False, 5), (False, 10)])
def test_four_animals_with_near_copies(tmp_path, with_metadata, copies):
    rng = np.random.default_rng(0)
    rows = ["file,animal"]
    for animal in range(4):
        look = rng.integers(0, 250, (8, 8), np.uint8).repeat(8, 0).repeat(8, 1)
        for copy in range(copies):
            name = f"{copy}-{animal}" if with_metadata else f"{animal}-{copy}"
            save(tmp_path / f"{name}.png", look + rng.integers(0, 3, look.shape, np.uint8))
            write(tmp_path / f"{name}.txt", "0 .5 .5 .5 .5")
            rows.append(f"{name}.png,sow {animal}")
    if with_metadata:
        write(tmp_path / "metadata.csv", "\n".join(rows))
    assert sides(split(read(tmp_path)), lambda item: item.file[2 if with_metadata else 0]) == {1}


def test_identical_files_stay_together(tmp_path):
    for number in range(12):
        shutil.copy(picture(tmp_path / f"a{number}.jpg"), tmp_path / f"z{number}.jpg")
        write(tmp_path / f"a{number}.txt", "0 .5 .5 .5 .5"), write(tmp_path / f"z{number}.txt", "0 .5 .5 .5 .5")
    assert sides(split(read(tmp_path), group_by="file"), lambda item: item.file[1:]) == {1}


@pytest.mark.parametrize(
    ("supplied", "mode", "expected"),
    [
        (("train", "val", "test"), "auto", {"train": 40, "val": 40, "test": 40}),
        (("train", "test"), "auto", {"train": 34, "val": 6, "test": 40}),
        (("train", "test"), "supplied", {"train": 34, "val": 6, "test": 40}),
        (("train", "val"), "auto", {"train": 34, "val": 40, "test": 6}),
        (("train", "val"), "supplied", {"train": 40, "val": 40}),
        ((None, "test"), "auto", {"train": 34, "val": 6, "test": 40}),
        (("train", "val", "test", None), "auto", {"train": 40, "val": 40, "test": 40}),
        ((None,), "supplied", {"train": 28, "val": 6, "test": 6}),
        (("train", "test"), "fresh", {"train": 56, "val": 12, "test": 12}),
    ],
)
def test_supplied_splits_are_kept_and_missing_ones_come_out_of_train(supplied, mode, expected):
    dataset = table([({}, name, 0) for name in supplied for _ in range(40)])
    result = split(dataset, split=mode, group_by="file")
    assert Counter(item.split for item in result.items) == expected
    held_out = {(item.file, item.split) for item in dataset.items if item.split in ("val", "test")}
    assert mode == "fresh" or held_out <= {(item.file, item.split) for item in result.items}


def test_an_animal_with_test_images_does_not_also_train():
    result = split(table([({"animal": str(n % 5)}, "test" if n == 0 else None, 0) for n in range(20)]))
    assert sides(result, lambda item: item.metadata["animal"]) == {1}


def test_animals_that_cross_a_split_by_day_are_said():
    result = split(table([({"animal": str(n % 2), "day": str(n % 5)}, None, 0) for n in range(20)]))
    assert any("2 animals on more than one side" in note for note in result.notes)


def test_an_animal_on_both_sides_of_a_supplied_split_leaves_train():
    rows = [({"animal": str(n % 8)}, "train", 0) for n in range(24)]
    result = split(table([*rows, ({"animal": "0"}, "test", 0), ({"animal": "9"}, "val", 0)]))
    assert Counter(item.split for item in result.items) == {"train": 21, "val": 1, "test": 1}
    assert "are 3 of the same animal), so left out 3 from train" in result.notes[0]


def test_a_supplied_split_by_day_is_kept_though_it_parts_pens():
    days = ["train"] * 4 + ["val", "test"]
    dataset = table(
        [({"pen": str(pen), "day": str(day)}, side, 0) for pen in range(3) for day, side in enumerate(days)]
    )
    assert [item.split for item in split(dataset).items] == days * 3


def test_a_supplied_split_by_farm_is_kept_though_it_parts_days():
    sides = ["train"] * 12 + ["val", "test"] * 6
    dataset = table([({"farm": "AB"[n >= 12], "day": str(n % 5)}, side, 0) for n, side in enumerate(sides)])
    assert [item.split for item in split(dataset).items] == sides


def test_empty_cells_are_no_animal():
    sides = ["train"] * 12 + ["val", "test"] * 3
    dataset = table([({"animal": str(n) if n < 4 else ""}, side, 0) for n, side in enumerate(sides)])
    assert [item.split for item in split(dataset).items] == sides


@given(st.integers(0, 9), st.sampled_from(["animal", "cow_id", "ear_tag"]))
def test_images_of_no_stated_animal_are_only_trained_on(seed, column):
    result = split(table([({column: str(n % 3)} if n < 24 else {}, None, 0) for n in range(30)]), split_seed=seed)
    assert {item.split for item in result.items[24:]} == {"train"}
    assert sides(result, lambda item: item.metadata.get(column)) == {1}


def test_a_leak_that_no_split_can_avoid_is_refused_with_a_way_out():
    dataset = table([({"animal": str(n % 2)}, name, 0) for name in ("train", "test") for n in range(6)])
    with pytest.raises(InputError, match=r"2 groups by animal.*data\.split=supplied"):
        split(dataset)


@settings(max_examples=12)
@given(st.lists(st.integers(1, 9), min_size=6, max_size=10), st.sampled_from([2, 3, 5, "each"]))
def test_folds_test_every_group_once_and_never_on_what_they_learn(sizes, folds):
    dataset = table([({"animal": f"a{a}"}, "train", a % 2) for a, size in enumerate(sizes) for _ in range(size)])
    try:
        parts = [split(dataset, folds=folds, fold=n + 1) for n in range(len(sizes) if folds == "each" else folds)]
    except InputError as error:
        assert folds == 2 and "1 group by animal" in str(error)
        return
    assert sorted(item.file for part in parts for item in part.subset("test").items) == sorted(
        i.file for i in dataset.items
    )
    assert all(sides(part, lambda item: item.metadata["animal"]) == {1} and len(part.subset("test")) for part in parts)


@given(st.integers(0, 99))
def test_a_rare_class_is_kept_for_training(seed):
    result = split(table([({"pen": str(n)}, None, int(n == 0)) for n in range(6)]), split_seed=seed)
    assert result.items[0].split == "train"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "2 groups by animal, too few"),
        ({"group_by": "animl"}, "Did you mean animal"),
        ({"folds": 3}, "2 groups by animal. Set data.folds"),
        ({"folds": 2, "fold": 3}, "there are 2 folds"),
    ],
)
def test_impossible_splits_are_explained(options, cause):
    with pytest.raises(InputError, match=cause):
        split(table([({"animal": str(n % 2)}, None, 0) for n in range(10)]), **options)
