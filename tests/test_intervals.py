"""Weighted scores against the scores of repeated images, intervals against known rates, and folds."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, f1_score

import livestock_vision as lv
from livestock_vision.metrics.resampling import intervals, scores_by_group
from livestock_vision.report.scores import score_notes
from tests import test_class_scores, test_pose_scores, test_scores
from tests.builders import PAINTS, TINY, blob_dataset, class_folders, command, rows, write


def some_boxes(rng):
    truths, found = [], []
    for _ in range(6):
        corners = rng.uniform(0, 200, (rng.integers(5), 2))
        true = lv.Boxes.of(
            np.c_[corners, corners + 40], rng.integers(2, size=len(corners)), crowd=rng.random(len(corners)) < 0.15
        )
        picked = true[rng.integers(max(len(true), 1), size=2 * len(true))]
        truths.append(true)
        found.append(
            lv.Boxes.of(picked.xyxy + rng.normal(0, 5, picked.xyxy.shape), picked.classes, rng.random(len(picked)))
        )
    return test_scores.scorer(truths, found, 0.3)


def some_poses(rng):
    truths, found = [], []
    for _ in range(6):
        points = test_pose_scores.PIG + rng.uniform(0, 500, (rng.integers(4), 1, 2))
        picked = points[rng.integers(max(len(points), 1), size=2 * len(points))]
        found.append(lv.Poses.of(picked + rng.normal(0, 5, picked.shape), scores=rng.random(len(picked))))
        points[rng.random(len(points)) < 0.3, 2] = np.nan
        truths.append(lv.Poses.of(points))
    return test_pose_scores.scorer(truths, found, 0.3)


def some_classes(rng):
    return test_class_scores.scorer(rng.integers(4, size=6).tolist(), rng.dirichlet([1] * 4, 6))


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([some_boxes, some_poses, some_classes]))
def test_a_weight_of_two_scores_as_the_image_twice(seed, make):
    rng = np.random.default_rng(seed)
    scorer, weights = make(rng), rng.integers(3, size=6) + np.eye(6, dtype=int)[0]
    again = np.arange(6).repeat(weights)
    dataset = scorer.dataset.with_items(scorer.dataset.items[n] for n in again)
    expected = type(scorer)(dataset, [scorer.predictions[n] for n in again], scorer.threshold).scores()
    for name, (value,) in scorer.weighted(weights[None].astype(float)).items():
        assert value == pytest.approx(np.nan if expected[name] is None else expected[name], abs=1e-5, nan_ok=True), name


def answering(right):
    return test_class_scores.scorer([0] * len(right), np.where(np.c_[right], (0.9, 0.1), (0.1, 0.9)))


def test_an_interval_holds_its_score_where_each_group_is_a_class():
    rng, truth = np.random.default_rng(0), np.arange(30).repeat(10)
    answers = np.where(rng.random(300) < 0.7, truth, rng.integers(30, size=300))
    scorer = test_class_scores.scorer(truth.tolist(), np.eye(30)[answers])
    low, high = intervals(scorer, truth)["macro_f1"]
    assert low < f1_score(truth, answers, average="macro") < high


def test_intervals_cover_the_true_rate_where_animals_differ():
    """Ten animals, each with its own rate around 0.7. Resampling their frames would claim far too much."""
    rng, animals, covered = np.random.default_rng(0), np.arange(10).repeat(10), []
    for _ in range(100):
        scorer = answering(rng.random(100) < rng.beta(1.4, 0.6, 10)[animals])
        ends = [intervals(scorer, groups)["accuracy"] for groups in (animals, np.arange(100))]
        covered.append([low <= 0.7 <= high for low, high in ends])
    by_animal, by_frame = np.mean(covered, axis=0)
    assert 0.88 <= by_animal < 1 and by_frame < 0.8


def test_no_error_in_ten_animals_is_not_certainty():
    low = binomtest(10, 10).proportion_ci().low
    assert intervals(answering([True] * 20), np.arange(20) // 2)["accuracy"] == pytest.approx([low, 1])
    assert intervals(answering([False] * 20), np.arange(20) // 2)["accuracy"] == pytest.approx([0, 1 - low])


def test_few_groups_give_no_interval_and_leaks_a_clean_score():
    scorer = answering([True, True, True, False])
    scorer.dataset.items[:2] = [replace(item, leaked=True) for item in scorer.dataset.items[:2]]
    found = scores_by_group(scorer)
    assert found["intervals"]["accuracy"] is None and (found["clean"]["accuracy"], found["clean"]["images"]) == (0.5, 2)
    notes = score_notes({name: {"test": value} for name, value in (found | {"images": 4}).items()})
    assert "4 groups, too few for an interval" in notes[0] and "2 of the 4 test images" in notes[1]


def test_folds_pool_each_images_answer_from_the_model_that_never_saw_its_day(tmp_path):
    root = class_folders(tmp_path / "data", dict.fromkeys(PAINTS, 9))
    files = [f"{animal}/{n}.png" for animal in PAINTS for n in range(9)]
    (root / "red/0.png").replace(root / "swap"), (root / "blue/0.png").replace(root / "red/0.png")
    (root / "swap").replace(root / "blue/0.png")
    write(root / "metadata.csv", "\n".join(["file,day", *(f"{file},{int(file[-5]) // 3}" for file in files)]))
    words = [
        f"data.root={root}",
        "data.folds=each",
        "data.group_by=day",
        "data.image_size=32",
        "model.options={n_neighbors: 3}",
    ]
    code, output = command("fit", "papers/knn", *words, f"output={tmp_path / 'run'}")
    assert code == 0 and "3 groups, too few" in output
    truth, answers, days = [], [], [row["group"] for row in rows(tmp_path / "run/splits.csv")]
    for row in rows(tmp_path / "run/splits.csv"):
        fold = tmp_path / "run/folds" / row["split"].removeprefix("fold-")
        assert {own["split"] for own in rows(fold / "splits.csv") if own["group"] == row["group"]} == {"test"}
        truth.append(row["file"].split("/")[0]), answers.append(next(lv.load(fold).predict(root / row["file"])).name)
    metrics = lv.Run(tmp_path / "run").metrics
    assert len(truth) == 36 and metrics["test"]["accuracy"] == accuracy_score(truth, answers) < 1
    by_day = {
        day: np.mean([right for right, own in zip(np.equal(truth, answers), days, strict=True) if own == day])
        for day in "012"
    }
    found = {day: row["accuracy"] for day, row in metrics["by_column"]["test"]["day"].items()}
    assert found == pytest.approx(by_day) and list(found.values()) == sorted(found.values())
    with pytest.raises(lv.InputError, match="a model for each fold"):
        lv.load(tmp_path / "run")


def test_folds_of_a_detector_resume_without_training_a_finished_one_again(tmp_path):
    run = lv.train(
        "pig_ear",
        TINY | {"data.root": blob_dataset(tmp_path / "data", 12), "data.folds": 2, "output": tmp_path / "run"},
    )
    metrics, made = run.metrics, (run.path / "folds/1/metrics.json").stat().st_mtime_ns
    found = [lv.Run(fold).metrics["per_class"]["test"]["red"] for fold in (run.path / "folds").iterdir()]
    assert [metrics["per_class"]["test"]["red"][name] for name in ("labelled", "false")] == [
        12,
        sum(row["false"] for row in found),
    ]
    run.metrics_file.unlink()
    with pytest.raises(lv.InputError, match="unfinished run with another seed"):
        lv.train(run.path, ["seed=1"])
    assert lv.train(run.path).metrics == metrics and (run.path / "folds/1/metrics.json").stat().st_mtime_ns == made
