import copy

import pytest
import torch

from livestock_vision.models.catalogue import _ultralytics_name, family_of
from livestock_vision.models.ultralytics_detector import _configs
from tests.test_models import batch, detector

# Millions of parameters, as TIRPigEar's Figure 9 plots them.
PAPER = {
    "YOLOv5": {"n": 1.76, "s": 7, "m": 20.9, "l": 46.1, "x": 86.2},
    "YOLOv7": {"-tiny": 6, "": 36.5, "-x": 70.8},
    "YOLOv8": {"n": 3, "s": 11.1, "m": 25.8, "l": 43.6, "x": 68.1},
    "YOLOv10": {"n": 2.7, "s": 8, "m": 16.5, "b": 20.4, "l": 25.7, "x": 31.6},
    "YOLOv11": {"n": 2.6, "s": 9.4, "m": 20, "l": 25.3, "x": 56.8},
    "RT-DETR": {"-l": 32, "-resnet50": 41.9, "-resnet101": 60.9, "-x": 65.5},
}


def parameters(name, head=True):
    """Counted on the meta device, which allocates nothing."""
    from ultralytics.nn.tasks import parse_model

    with torch.device("meta"):
        layers, _ = parse_model(copy.deepcopy(_configs()[_ultralytics_name(name)]) | {"nc": 1}, ch=3, verbose=False)
    return sum(weight.numel() for weight in (layers if head else layers[:-1]).parameters())


@pytest.mark.parametrize("family", PAPER)
def test_each_size_has_the_papers_parameters(family):
    # The paper's anchor heads are tiny, and its RT-DETR is counted after fusing.
    counts = {size: parameters(family + size, family not in ("YOLOv5", "YOLOv7")) / 1e6 for size in PAPER[family]}
    assert counts == pytest.approx(PAPER[family], rel=0.03 if family == "RT-DETR" else 0.01)


@pytest.mark.parametrize(("family", "sizes"), [("YOLOv6", "nsml"), ("YOLOv9", "tsmce")])
def test_variants_of_the_papers_networks_grow_with_their_size(family, sizes):
    counts = [parameters(family + size) for size in sizes]
    assert counts == sorted(set(counts))


@pytest.mark.parametrize(
    ("name", "count"), [("yolov7-tiny", 5_997_856), ("yolov7", 36_470_688), ("yolov7-x", 70_772_424)]
)
def test_yolov7_has_the_original_body(name, count):
    assert parameters(name, head=False) == count


def test_only_the_tiny_yolov7_is_leaky():
    tiny, later = detector("YOLOv7-tiny").net, detector("yolov5n").net
    assert tiny.stride.tolist() == [8, 16, 32]
    assert tiny.model[0].act.negative_slope == 0.1 and isinstance(later.model[0].act, torch.nn.SiLU)


def test_rtdetr_starts_doubtful_and_fits_its_queries_to_the_input():
    network = detector("RT-DETR-l", classes=1).eval()
    with torch.no_grad():
        _, scores = network.candidates(network(batch()["images"][:1].permute(0, 3, 1, 2)))
    assert scores.shape == (1, 30, 1) and scores.max() < 0.2


@pytest.mark.parametrize(
    ("names", "family"),
    [
        (["YOLOv5n", "yolov5x-p6"], "YOLOv5"),
        (["YOLOv7", "yolov7-tiny"], "YOLOv7"),
        (["YOLOv10b"], "YOLOv10"),
        (["YOLOv11n", "yolo11x"], "YOLO11"),
        (["RT-DETR-l", "rtdetr-resnet50"], "RT-DETR"),
        (["resnet18"], "resnet18"),
    ],
)
def test_sizes_and_spellings_share_a_family(names, family):
    assert {family_of(name) for name in names} == {family}
