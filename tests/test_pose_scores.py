from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import livestock_vision as lv
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.structures import Classes

NAN = float("nan")
CLASSES = Classes(("pig",), (0,), skeleton=lv.Skeleton(("a", "b", "c"), ((0, 1), (1, 2))))
PIG = np.array([(0, 0), (100, 0), (50, 40.0)])
NONE = lv.Poses.of(np.zeros((0, 3, 2)))


def scorer(truths, found, threshold=0):
    return lv.PoseScorer(Dataset(Path(), [Item("a", None, each) for each in truths], CLASSES), found, threshold)


def test_a_missed_animal_counts_against_every_score():
    found = PIG + np.array([(3, 4), (0, 6), (0, 0)])
    result = scorer([lv.Poses.of([PIG, 2 * PIG + 500]), NONE], [lv.Poses.of([found]), lv.Poses.of([PIG])])
    expected = {"pck": 2 / 6, "pixel_error": (5 + 6 + 3 * 200) / 6, "precision": 0.5, "recall": 0.5}
    assert {name: result.scores()[name] for name in expected} == pytest.approx(expected)
    assert result.per_point()["b"] == {"labelled": 2, "pck": 0, "pixel_error": 103}
    np.testing.assert_allclose(result.by_frame(), [(611 / 6, 1, 0), (0, 0, 1)])


def test_unlabelled_points_and_animals_count_neither_way():
    truth = lv.Poses.of([[(0, 0), (100, 0), (NAN, NAN)], [(NAN, NAN)] * 3])
    truth.xyxy[1] = 490, 490, 610, 550
    scores = scorer([truth], [lv.Poses.of([PIG, PIG + 500])]).scores()
    assert scores == {"oks_ap": pytest.approx(1), "pck": 1, "pixel_error": 0, "precision": 1, "recall": 1}


def test_nothing_found_and_nothing_there():
    assert list(scorer([lv.Poses.of([PIG])], [NONE], None).scores().values()) == [0, 0, 100, 0, 0]
    assert set(scorer([NONE], [NONE]).scores().values()) == {None}


def test_the_threshold_parts_true_animals_from_false_ones():
    result = scorer([lv.Poses.of([PIG])], [lv.Poses.of([PIG, PIG + 300], scores=[0.8, 0.4])], None)
    assert result.threshold == pytest.approx(0.6) and result.scores()["precision"] == 1


def test_vector_matching_forgives_a_shift_and_needs_the_parent():
    found = lv.Poses.of([np.column_stack([PIG + 10, (0.95, 0.35, 0.65)])])
    result = scorer([lv.Poses.of([PIG])], [found])
    euclidean, vector = map(result.by_peak_threshold, ("euclidean", "vector"))
    assert list(euclidean) == [f"0.{n}" for n in range(1, 10)] and {row["f1"] for row in euclidean.values()} == {0}
    assert vector["0.3"] == pytest.approx({"precision": 2 / 3, "recall": 2 / 3, "f1": 2 / 3})
    assert vector["0.4"] == {"precision": 0, "recall": 0, "f1": 0}
    exact = scorer([lv.Poses.of([PIG])], [lv.Poses.of(found.points - (10, 10, 0))]).by_peak_threshold("euclidean")
    assert exact["0.5"] == pytest.approx({"precision": 1, "recall": 2 / 3, "f1": 0.8})


@pytest.mark.parametrize("seed", range(3))
def test_oks_ap_is_pycocotools_own(seed):
    rng = np.random.default_rng(seed)
    truths = [PIG + rng.uniform(0, 400, (3, 1, 2)) for _ in range(8)]
    found = [lv.Poses.of(xy[:2] + rng.normal(0, 4, (2, 3, 2)), scores=rng.random(2)) for xy in truths]

    def entry(image, xy):
        return {"image_id": image, "category_id": 1, "keypoints": np.c_[xy, [2] * 3].ravel().tolist()}

    labels = [entry(image, xy) for image, animals in enumerate(truths) for xy in animals]
    fixed = {"area": 4000, "iscrowd": 0, "num_keypoints": 3, "bbox": [0, 0, 1, 1]}
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(8)],
        "categories": [{"id": 1}],
        "annotations": [label | fixed | {"id": number} for number, label in enumerate(labels, start=1)],
    }
    truth.createIndex()
    results = [entry(n, each.xy[row]) | {"score": each.scores[row]} for n, each in enumerate(found) for row in (0, 1)]
    reference = COCOeval(truth, truth.loadRes(results), "keypoints")
    reference.params.kpt_oks_sigmas = np.full(3, 0.072)
    for step in (reference.evaluate, reference.accumulate, reference.summarize):
        step()
    assert 0.1 < reference.stats[0] < 0.6
    assert scorer(list(map(lv.Poses.of, truths)), found).scores()["oks_ap"] == pytest.approx(reference.stats[0])
