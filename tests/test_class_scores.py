"""Scores, calibration and bouts, against scikit-learn and against brute force."""

from itertools import groupby, pairwise, product
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics

import livestock_vision as lv
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.metrics.calibration import fit_temperature, threshold_for
from livestock_vision.metrics.identity import IdentityScorer
from livestock_vision.models.classifiers.decision import Decision
from livestock_vision.report.classes import occlusion_map
from livestock_vision.structures import Classes

seeds = st.integers(0, 10_000)


def scorer(truth, scores, kind=lv.ClassScorer, threshold=0, clips=None, **classes):
    items = [
        Item(f"{clips[n] if clips else n}", None, lv.Category(label), sampled=bool(clips) or None)
        for n, label in enumerate(truth)
    ]
    names = tuple(map(str, range(len(scores[0]))))
    dataset = Dataset(Path(), items, Classes(names, tuple(range(len(names))), **classes))
    return kind(dataset, [lv.Category(int(np.argmax(row)), np.array(row)) for row in scores], threshold)


@given(seeds, st.integers(2, 8), st.integers(2, 60))
def test_scores_agree_with_scikit_learn(seed, classes, images):
    rng = np.random.default_rng(seed)
    truth, scores = np.r_[0, 1, rng.integers(classes, size=images)], rng.dirichlet(np.ones(classes), images + 2)
    ours, answers = scorer(truth, scores), scores.argmax(axis=1)
    expected = {"accuracy": metrics.accuracy_score(truth, answers)}
    for average in ("macro", "weighted"):
        found = metrics.precision_recall_fscore_support(truth, answers, average=average, zero_division=0)
        expected |= {f"{average}_{name}": found[n] for n, name in enumerate(("precision", "recall", "f1"))}
    expected["roc_auc"] = np.mean([metrics.roc_auc_score(truth == i, scores[:, i]) for i in set(truth)])
    each = metrics.multilabel_confusion_matrix(truth, answers)
    expected["specificity"] = np.mean(each[:, 0, 0] / each[:, 0].sum(axis=1))
    assert ours.scores() == pytest.approx(expected, abs=1e-6)
    assert ours.details()["loss"] == pytest.approx(metrics.log_loss(truth, scores, labels=range(classes)), abs=1e-5)
    assert ours.per_class()["1"]["recall"] == pytest.approx(np.mean(answers[truth == 1] == 1))


def test_sensitivity_and_specificity_are_the_positive_classs():
    scores = scorer([1, 1, 1, 1, 0, 0], [[0.1, 0.9]] * 3 + [[0.8, 0.2]] * 2 + [[0.4, 0.6]], positive=1).scores()
    assert (scores["sensitivity"], scores["specificity"]) == (0.75, 0.5)


def test_a_clip_takes_the_answer_of_most_of_its_frames():
    frames = [[0.6, 0.4], [0.6, 0.4], [0, 1], [0.9, 0.1], [0.4, 0.6]]
    scores = scorer([0, 0, 0, 1, 1], frames, clips="aaabb").scores()
    assert (scores["accuracy"], scores["clip_accuracy"]) == (0.6, 0.5)


@given(seeds)
def test_identity_scores_count_strangers_apart(seed):
    rng = np.random.default_rng(seed)
    truth, scores = rng.integers(-1, 9, 80), rng.random((80, 9))
    truth[0], known = -1, np.r_[False, truth[1:] >= 0]
    ours = scorer(truth, scores, IdentityScorer, threshold=0.9).scores()
    top5 = metrics.top_k_accuracy_score(truth[known], scores[known], k=5, labels=range(9))
    named = scores.max(axis=1) >= 0.9
    assert ours["top5_accuracy"] == pytest.approx(top5)
    assert ours["strangers_accepted"] == named[~known].mean()
    assert ours["known_kept"] == (named & (scores.argmax(axis=1) == truth))[known].mean()


def test_real_strangers_set_the_threshold_at_the_rate_asked_for():
    rng = np.random.default_rng(0)
    threshold = scorer([-1] * 2000, rng.random((2000, 3)), IdentityScorer).threshold_for(0.05)
    assert threshold**3 == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("sharpened", [0.5, 4])
def test_calibration_undoes_too_much_or_too_little_confidence(sharpened):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 3))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    found = fit_temperature(lambda temperature: softmax(sharpened * logits / temperature, axis=1), truth)
    assert found == pytest.approx(sharpened, rel=0.07)


def test_a_small_val_with_no_errors_does_not_make_the_model_certain():
    logits, truth = np.tile([[3.0, 0], [0, 3]], (4, 1)), np.tile([0, 1], 4)
    temperature = fit_temperature(lambda temperature: softmax(logits / temperature, axis=1), truth)
    assert softmax(logits / temperature, axis=1).max() == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize(("asked", "cases"), [(0.9, 12), (0.95, 50), (0.8, 200)])
def test_a_threshold_gives_its_sensitivity_on_new_cases(asked, cases):
    rng = np.random.default_rng(0)
    reached = [1 - threshold_for(asked, rng.random(cases), rng.random(300)) for _ in range(500)]
    assert asked - 0.005 <= np.mean(reached) <= asked + 0.03


def test_probabilities_undo_the_balancing_and_answers_keep_it():
    decision = Decision(Classes.of(["common", "rare"]), np.array([1, 9]))
    outputs = decision(torch.tensor([[0.4, 0.6]]).log())
    assert outputs["scores"][0].tolist() == pytest.approx([36 / 42, 6 / 42]) and outputs["classes"] == 1


def test_a_heat_map_is_hottest_on_what_the_answer_rests_on():
    picture = np.zeros((64, 96, 3), np.uint8)
    picture[:8, -12:] = picture[40:, :40] = 255
    heat = occlusion_map(picture, lambda hidden: hidden[:8, -12:].mean())
    assert np.unravel_index(heat.argmax(), heat.shape) == (0, 7) and not heat[4:].any()


def predictions(answers, times, source="a.mp4"):
    for index, (answer, time) in enumerate(zip(answers, times, strict=True)):
        frame = lv.Frame(np.zeros((1, 1)), Path(source), index, time)
        yield lv.Prediction(frame, lv.Category("abc".index(answer)), Classes.of("abc"))


def test_bouts_absorb_flickers_and_keep_true_times_and_videos_apart():
    answers = "a" * 9 + "b" + "a" * 10 + "b" * 15 + "cc" + "b" * 13
    video = predictions(answers, np.r_[np.arange(25) / 10, 2.5 + np.arange(25) / 5])
    others = [*predictions("a", [None], "still.jpg"), *predictions("c", [0.0], "one.mp4")]
    assert [bout.row() for bout in lv.find_bouts([*video, *others])] == [
        ("a.mp4", 0, 2, "a", 0, 19, 0.95),
        ("a.mp4", 2, 7.5, "b", 20, 49, 0.933),
        ("one.mp4", 0, 0, "c", 0, 0, 1),
    ]


@given(st.text("abc", min_size=2, max_size=7), st.sampled_from([0, 1.5, 3.1, 5]))
def test_bouts_are_the_cheapest_labelling(answers, shortest):
    def cost(labels):
        wrong = sum(a != b for a, b in zip(labels, answers, strict=True))
        return wrong + shortest / 2 * (len(list(groupby(labels))) - 1)

    bouts = list(lv.find_bouts(predictions(answers, map(float, range(len(answers)))), shortest))
    assert all(first.end == second.start for first, second in pairwise(bouts))
    cheapest = min(map(cost, product("abc", repeat=len(answers))))
    assert cost("".join(bout.name * bout.frames for bout in bouts)) == pytest.approx(cheapest)
