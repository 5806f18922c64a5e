from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import livestock_vision as lv
from livestock_vision.data.crops import Cropping, cut, with_margin
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.data.pose_augmentation import PoseAugmentation
from livestock_vision.formats.skeletons import PIG_SKELETON, read_skeleton
from livestock_vision.inference.pose_estimator import numbered
from livestock_vision.inference.top_down import estimate
from livestock_vision.media.frames import describe
from livestock_vision.media.resize import Canvas
from livestock_vision.models.poses.graph_maps import graph_maps
from livestock_vision.models.poses.peaks import find_peaks
from livestock_vision.models.poses.stacked_densenet import DenseNetOptions, StackedDenseNet
from livestock_vision.models.poses.timm_pose import TimmPose
from livestock_vision.report.poses import around_animals
from livestock_vision.settings import AugmentSettings
from livestock_vision.structures import Classes
from livestock_vision.structures.poses import bounds

PIG = read_skeleton(PIG_SKELETON)
NAN = float("nan")


def spots(xy, size, sigma):
    """Height x width x K, with pixel centres at a half."""
    x, y = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)
    return np.dstack([np.exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * sigma**2)) for a, b in xy]).astype(np.float32)


def centroids(picture):
    weights = (picture - 0.5).clip(0)
    x, y = np.meshgrid(np.arange(picture.shape[1]) + 0.5, np.arange(picture.shape[0]) + 0.5)
    return np.array([[(weights[..., n] * axis).sum() / weights[..., n].sum() for axis in (x, y)] for n in range(3)])


@pytest.mark.parametrize(
    ("side", "channels", "points", "options", "trainable", "with_statistics"),
    [
        (160, 1, 9, {}, 1_558_802, 1_558_882),
        (160, 3, 9, {}, 1_568_802, 1_568_882),
        (160, 1, 9, {"graph": False}, 1_543_418, 1_543_454),
        (160, 1, 9, {"stacks": 2}, 3_247_182, 3_247_302),
        (192, 1, 32, {}, 2_185_026, 2_185_290),
        (192, 1, 32, {"stacks": 2, "growth_rate": 32}, 2_198_491, 2_198_887),
        (256, 3, 9, {}, 2_674_428, 2_674_508),
        (256, 3, 9, {"stacks": 2}, 5_487_188, 5_487_308),
    ],
)
def test_stacked_densenet_has_deepposekits_parameters(side, channels, points, options, trainable, with_statistics):
    network = StackedDenseNet(lv.Skeleton.numbered(points), (side, side), DenseNetOptions(**options), channels)
    assert sum(weight.numel() for weight in network.parameters()) == trainable
    assert sum(value.numel() for value in network.state_dict().values() if value.ndim) == with_statistics


@pytest.mark.parametrize("front_end", ["plain", "densenet121"])
@pytest.mark.parametrize("downsample", [2, 3])
def test_every_head_is_supervised_and_every_weight_learns(front_end, downsample):
    options = DenseNetOptions(stacks=2, growth_rate=8, front_end=front_end, downsample=downsample)
    network = StackedDenseNet(PIG, (96, 64), options)
    outputs = network(torch.rand(2, 3, 64, 96))
    assert [maps.shape for maps in outputs] == [(2, 20, 64 >> downsample, 96 >> downsample)] * 3
    by_head = torch.autograd.grad(
        network.loss([maps + 0 for maps in outputs], 60 * torch.rand(2, 9, 2)), outputs, retain_graph=True
    )
    assert all(gradient.any() for gradient in by_head)
    network.loss(outputs, 60 * torch.rand(2, 9, 2)).backward()
    assert all(weight.grad is not None for weight in network.parameters())


@given(st.floats(0, 96), st.floats(0, 64), st.sampled_from([1.0, 1.25, 2.5]))
def test_peaks_of_ideal_maps_are_exact_even_at_the_border_and_in_a_mirror(x, y, sigma):
    maps = torch.from_numpy(spots([(x / 4, y / 4)], (24, 16), sigma)).permute(2, 0, 1)[None]
    assert (4 * find_peaks(maps, sigma)).ravel().tolist() == pytest.approx([x, y], abs=0.02)
    assert (4 * find_peaks(maps.flip(3), sigma)).ravel().tolist() == pytest.approx([96 - x, y], abs=0.02)


def test_the_maps_follow_the_papers_recipe():
    skeleton = lv.Skeleton(("a", "b", "c", "d"), ((0, 1), (2, 3)))
    xy = np.array([(20.5, 30.5), (70.5, 30.5), (40.5, 50.5), (40.5, 80.5)])
    maps, known = (part[0].numpy() for part in graph_maps(torch.tensor(xy[None]).float(), skeleton, 24, 24, 4, 5))
    np.testing.assert_allclose(maps[:4], spots(xy / 4, (24, 24), 1.25).transpose(2, 0, 1), atol=1e-5)
    for channel, ends in ((6, xy[:2]), (7, xy[2:])):
        line = cv2.line(np.zeros((96, 96), np.float32), *ends.astype(int).tolist(), 1)
        np.testing.assert_allclose(maps[channel], cv2.resize(cv2.GaussianBlur(line, (0, 0), 5), (24, 24)), atol=0.004)
    np.testing.assert_allclose(
        maps[[4, 5, 8, 9]], [*maps[6:8], maps[6:8].sum(0), maps[[0, 1, 2, 3, 6, 7]].sum(0)], atol=1e-6
    )
    assert known.all()
    xy[3] = NAN
    maps, known = (part[0].numpy() for part in graph_maps(torch.tensor(xy[None]).float(), skeleton, 24, 24, 4, 5))
    assert np.flatnonzero(~known).tolist() == [3, 5, 7, 8, 9] and maps[[3, 5, 7]].max() < 1e-9


@pytest.mark.parametrize("paper", [False, True])
def test_a_missing_point_teaches_nothing_and_none_at_all_gives_a_finite_loss(paper):
    options = DenseNetOptions(growth_rate=8)
    network = StackedDenseNet(PIG, (64, 64), options) if paper else TimmPose("test_resnet", 9, hold_stem=False)
    outputs, xy = network(torch.rand(2, 3, 64, 64)), 60 * torch.rand(2, 9, 2)
    xy[0, 4] = xy[1] = NAN
    (gradient,) = torch.autograd.grad(network.loss(outputs, xy), outputs[-1] if paper else outputs)
    assert gradient.isfinite().all() and gradient[0, 3].any() and not gradient[0, 4].any() and not gradient[1].any()
    assert network.loss(outputs, xy * NAN).item() == 0


def augmentation(pixels, xy, canvas, swaps=(0, 2, 1), **settings):
    size = pixels.shape[1::-1]
    item = Item("a", describe(pixels, size, 1, b""), lv.Poses.of([xy]))
    classes = Classes(("pig",), (0,), skeleton=lv.Skeleton(("nose", "left", "right"), (), swaps))
    settings = AugmentSettings(**{"overhead": False, "rotate": 0, "zoom": 0, "brightness": 0} | settings)
    augment = PoseAugmentation(settings, canvas, Dataset(Path(), [item], classes), 0.15, None)
    return lambda seed: augment(augment.prepare(lv.Frame(pixels, Path()), item), item, np.random.default_rng(seed))


def test_a_mirror_swaps_names_with_their_visibility_and_twice_is_no_change():
    pixels = np.random.default_rng(0).integers(0, 255, (25, 25, 3), np.uint8)
    xy = [(24.5, 3), (4, 5), (NAN, NAN)]
    once = augmentation(pixels, xy, Canvas(25, 25), flip=1)(0)
    np.testing.assert_allclose(once["points"], [(0.5, 3), (NAN, NAN), (21, 5)], atol=1e-5)
    np.testing.assert_allclose(once["images"] * 255, pixels[:, ::-1], atol=1e-3)
    np.testing.assert_allclose(augmentation(pixels, once["points"], Canvas(25, 25), flip=1)(0)["points"], xy, atol=1e-5)
    np.testing.assert_allclose(augmentation(pixels, xy, Canvas(25, 25), None, flip=1)(0)["points"], xy, atol=1e-5)


@given(st.integers(0, 999))
def test_points_stay_on_their_pixels_through_any_augmentation(seed):
    xy = [(70.3, 50.1), (91.7, 55.2), (80.4, 72.9)]
    pixels = (255 * spots(xy, (161, 121), 8)).round().astype(np.uint8)
    sample = augmentation(pixels, xy, Canvas(96, 96), (0, 1, 2), overhead=True, zoom=0.2)(seed)
    np.testing.assert_allclose(centroids(sample["images"]), sample["points"], atol=0.1)


def test_a_transform_that_would_move_the_picture_is_refused():
    with pytest.raises(lv.InputError, match="HorizontalFlip would move"):
        augmentation(np.zeros((9, 9), np.uint8), [(1, 1), (5, 5), (2, 7)], Canvas(32, 32), extra={"HorizontalFlip": {}})


@pytest.mark.parametrize("length", [20, 90, 700])
def test_cropping_and_resizing_leave_no_bias_at_any_size(length):
    canvas, finder = Canvas(96, 64), Canvas(160, 128)
    xy = np.array([(0, 0.1), (1, 0), (0.4, 0.5)]) * length + (301.3, 207.8)
    picture = spots(xy, (1281, 723), length / 12)
    box = (with_margin(bounds(xy), 0.15) + 0.1 * length) * np.tile(finder.zoom((1281, 723)), 2)
    found = {"boxes": np.array([box, box + 0.01]), "scores": np.array([0.9, 0.8]), "classes": np.zeros(2)}

    def points_in(crop):
        return np.column_stack([centroids(crop), np.ones(3)])

    wide = found | {"boxes": found["boxes"] + 0.2 * (box[2] - box[0]) * np.array([-1, -1, 1, 1])}
    poses = estimate(picture, wide, finder, points_in, canvas, Cropping(5, 0.3), 3)
    assert len(poses) == 1 and np.abs(poses.xy[0] - xy).max() < 0.05 * max(1, length / 60)


@pytest.mark.parametrize(("score", "crops"), [(0.2, 5), (0.5, 20), (0.05, 0)])
def test_faint_boxes_cost_few_crops_and_sure_ones_are_all_read(score, crops):
    boxes = np.arange(20)[:, None] * (30, 0, 30, 0) + (0, 0, 20, 20)
    found, canvas = {"boxes": boxes, "scores": np.full(20, score), "classes": np.zeros(20)}, Canvas(600, 32)
    points = np.array([(4, 4, 0.1), (28, 28, 0.1)])
    poses = estimate(
        np.zeros((32, 600), np.uint8), found, canvas, lambda _: points, Canvas(32, 32), Cropping(100, usual=3), 2
    )
    assert len(poses) == crops


def test_a_large_animal_is_averaged_down_and_not_sampled():
    stripes = np.tile(np.array([0, 255], np.uint8), (800, 400))
    assert cut(stripes, np.eye(2) / 8, np.array([400.5, 400]), Canvas(64, 64)).std() < 15


def test_a_report_zooms_in_on_the_animals_and_keeps_points_on_their_pixels():
    xy = np.array([(300.5, 60.5), (340.5, 50.5), (320.5, 80.5)])
    frame, found, truth = around_animals(lv.Frame(spots(xy, (400, 300), 3), Path()), *[lv.Poses.of([xy])] * 2)
    assert frame.size == (80, 60)
    np.testing.assert_allclose([found.xy[0], truth.xy[0]], [centroids(frame.pixels)] * 2, atol=0.01)


def test_animals_keep_their_numbers_from_frame_to_frame():
    def at(*places):
        return lv.Poses.of(np.reshape([[(x, 0), (x, 9)] for x in places], (-1, 2, 2)))

    seen, numbers = np.zeros((0, 2, 2)), []
    for poses in (at(0, 100), at(104, 3), at(), at(110), at(50, 5, 112)):
        poses, seen = numbered(poses, seen)
        numbers.append(poses.numbers.tolist())
    assert numbers == [[1, 2], [2, 1], [], [2], [3, 1, 2]]
