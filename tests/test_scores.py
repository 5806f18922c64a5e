from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from livestock_vision import Boxes, DetectionScorer
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.formats.coco_writer import write_coco
from livestock_vision.structures import Classes

CLASSES = Classes(("pig", "dog", "hen"), (1, 2, 3))
A, B, ELSEWHERE = [0, 0, 10, 10], [20, 20, 30, 30], [50, 50, 60, 60]


def scorer(truths, predictions, threshold=0.0):
    items = [Item(f"{n}.jpg", None, truth) for n, truth in enumerate(truths)]
    return DetectionScorer(Dataset(Path(), items, CLASSES), predictions, threshold)


def test_hit_miss_hit():
    scores = scorer([Boxes.of([A, B])], [Boxes.of([A, ELSEWHERE, B], scores=[0.9, 0.8, 0.7])]).scores()
    assert scores == pytest.approx({"map50": 0.835, "map": 0.835, "precision": 2 / 3, "recall": 1}, abs=1e-3)


@pytest.mark.parametrize("animals", [1, 250])
def test_perfect_boxes_score_one(animals):
    boxes = Boxes.of([[10 * n, 0, 10 * n + 9, 9] for n in range(animals)], classes=2)
    assert list(scorer([boxes], [boxes]).scores().values()) == pytest.approx([1] * 4)


def test_a_false_box_of_an_absent_class_shows_in_the_counts():
    result = scorer([Boxes.of(A)], [Boxes.of([A, B], classes=[0, 1])])
    assert result.scores()["precision"] == 0.5
    assert (result.per_class()["dog"]["false"], result.per_class()["dog"]["map"]) == (1, None)
    assert result.confusion()[-1].tolist() == [0, 1, 0, 0]


def test_nothing_found_scores_zero_and_nothing_labelled_has_no_score():
    assert set(scorer([Boxes.of(A)], [Boxes.of()], None).scores().values()) == {0}
    assert set(scorer([Boxes.of()], [Boxes.of()], None).scores().values()) == {None}


def test_confusion_tells_a_wrong_class_from_a_miss():
    result = scorer([Boxes.of([A, B, ELSEWHERE])], [Boxes.of([A, B], classes=[0, 1])])
    assert result.confusion()[0].tolist() == [1, 1, 0, 1]
    assert result.mistakes().tolist() == [[2, 1]]


def random_scene(rng):
    corners = rng.uniform(0, 80, (rng.integers(0, 7), 2)).round(1)
    xyxy = np.hstack([corners, corners + rng.uniform(10, 40, corners.shape).round(1)])
    truth = Boxes.of(xyxy, rng.integers(0, 3, len(xyxy)), crowd=rng.random(len(xyxy)) < 0.15)
    near = truth[rng.integers(0, len(truth), 2 * len(truth))] if len(truth) else Boxes.of([A])
    classes = np.where(rng.random(len(near)) < 0.8, near.classes, 0)
    return truth, Boxes.of(near.xyxy + rng.uniform(-4, 4, near.xyxy.shape), classes, rng.random(len(near)))


@pytest.mark.parametrize("seed", range(8))
def test_scores_and_counts_agree_with_pycocotools(tmp_path, seed):
    rng = np.random.default_rng(seed)
    truths, predictions = zip(*(random_scene(rng) for _ in range(12)), strict=True)
    write_coco(tmp_path / "truth.json", [(str(n), (200, 200), truth) for n, truth in enumerate(truths)], CLASSES)
    truth = COCO(tmp_path / "truth.json")
    found = [
        {"image_id": n, "category_id": int(kind) + 1, "score": float(score), "bbox": [*box[:2], *size]}
        for n, boxes in enumerate(predictions, start=1)
        for box, size, kind, score in zip(boxes.xyxy, boxes.sizes, boxes.classes, boxes.scores, strict=True)
    ]
    reference = COCOeval(truth, truth.loadRes(found), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    images = [image for image in reference.evalImgs if image and image["aRng"] == reference.params.areaRng[0]]
    hits = np.concatenate([image["dtMatches"][0][~image["dtIgnore"][0].astype(bool)] > 0 for image in images])
    scores = scorer(truths, predictions).scores()
    assert [scores["map"], scores["map50"]] == pytest.approx(reference.stats[:2], abs=1e-4)
    assert scores["precision"] == pytest.approx(hits.mean())


@pytest.mark.parametrize("seed", range(4))
def test_the_chosen_threshold_has_the_best_f1(seed):
    rng = np.random.default_rng(seed)
    truths, predictions = zip(*(random_scene(rng) for _ in range(6)), strict=True)

    def f1(threshold):
        scores = scorer(truths, predictions, threshold).scores()
        return 2 * scores["precision"] * scores["recall"] / (scores["precision"] + scores["recall"] or 1)

    assert f1(None) == pytest.approx(max(f1(score) for boxes in predictions for score in boxes.scores))
