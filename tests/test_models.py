import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import batched_nms, box_iou

import livestock_vision as lv
from livestock_vision.inference.card import ModelCard
from livestock_vision.media.resize import Canvas
from livestock_vision.models.catalogue import build_detector
from livestock_vision.models.optimizers import orthogonalise
from livestock_vision.models.suppression import pairwise_iou, suppress
from livestock_vision.models.ultralytics_parts import DetectionModel, get_cfg
from livestock_vision.models.weights import read_weights
from livestock_vision.settings import ModelSettings, Recipe
from livestock_vision.structures import Classes
from livestock_vision.training.saving import save_model

DEFAULT = ModelSettings().name
NETWORKS = [DEFAULT, "resnet18", "convnext_atto", "yolov5n", "yolov6n", "yolov8n", "yolov9t", "yolov10n", "yolo11n"]
NETWORKS += ["yolov7-tiny", "yolo12n", "yolo26n", "rtdetr-l"]


def detector(name, pretrained=False, classes=2):
    torch.manual_seed(0)
    return build_detector(ModelSettings(name=name, pretrained=pretrained), classes, pretrained=True)


def batch(boxes=((8, 8, 40, 56), (50, 20, 90, 60))):
    """Two images: one with these boxes, and an empty one."""
    classes = torch.tensor([[n % 2 for n in range(len(boxes))], [-1] * len(boxes)]).long()
    corners = torch.tensor([boxes, boxes]).float().reshape(2, len(boxes), 4)
    return {"images": torch.rand(2, 96, 128, 3), "boxes": corners, "classes": classes}


@pytest.mark.parametrize("name", NETWORKS)
def test_every_family_takes_a_step_and_exports_what_it_computes(tmp_path, name):
    torch.manual_seed(0)
    recipe = Recipe(model=ModelSettings(name=name, pretrained=False))
    task = lv.DetectionTask(recipe, Classes(("a", "b"), (0, 1)), Canvas(128, 96))
    task.setup_network(pretrained=False)
    task.use_memory_format(torch.channels_last)
    for layer in task.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    for example in (batch(()), batch()):
        loss = task.training_step(example, 0)
        loss.backward()
        assert loss.isfinite() and loss > 0
    assert all(weight.grad.isfinite().all() for weight in task.parameters() if weight.grad is not None)

    # Scores start near zero, under the floor for a detection; this lifts some of them over it.
    task.eval().decode = lambda outputs: suppress(
        *(lambda b, s: (b, s / s.max(), 0.01))(*task.network.candidates(outputs))
    )
    card = ModelCard(task=task.kind, predicts="boxes", classes=task.classes, canvas=task.canvas)
    pixels = (example["images"][0] * 255).byte()
    found = save_model(task, card, tmp_path).predict_frame(lv.Frame(pixels.numpy(), Path())).boxes
    with torch.no_grad():
        outputs = {key: value[0].numpy() for key, value in task(pixels[None] / 255).items()}
    expected = lv.Boxes.from_outputs(outputs, (1, 1), (128, 96))
    assert found.scores[:3] == pytest.approx(expected.scores[:3], abs=0.01)
    assert found[:3].iou(expected[:6]).max(axis=1).min() > 0.95


@pytest.mark.parametrize("name", [DEFAULT, "yolo11n"])
def test_mixed_precision_gives_nearly_the_same_loss(name):
    network, example = detector(name), batch()
    images = example["images"].permute(0, 3, 1, 2)
    exact = network.loss(network(images), example, 0)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = network.loss(network(images), example, 0)
    assert mixed.item() == pytest.approx(exact.item(), rel=0.15)


def test_the_wrapped_loss_is_ultralytics_own():
    network, example = detector("yolo11n"), batch()
    images = example["images"].permute(0, 3, 1, 2)
    reference = DetectionModel("yolo11n.yaml", nc=2, verbose=False)
    reference.load_state_dict(network.net.state_dict())
    reference.args = get_cfg()
    xywh = torch.tensor([[24, 32, 32, 48], [70, 40, 40, 40]]) / torch.tensor([128, 96, 128, 96])
    expected = reference({"img": images, "cls": torch.tensor([[0], [1]]), "bboxes": xywh, "batch_idx": torch.zeros(2)})
    assert network.loss(network(images), example, 0).item() * 2 == pytest.approx(expected[0].sum().item(), rel=1e-4)


def test_the_pretrained_backbone_is_timms_and_its_stem_stays_so():
    backbone = detector(DEFAULT, pretrained=True).backbone
    images = torch.rand(2, 3, 64, 64)
    reference = timm.create_model(DEFAULT, pretrained=True, features_only=True, out_indices=(2, 3)).eval()
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    torch.testing.assert_close(backbone.eval()(images), reference((images - mean) / std))
    backbone.train()(images)[-1].sum().backward()
    assert torch.equal(backbone.net.bn1.running_mean, reference.bn1.running_mean)
    assert backbone.net.conv_stem.weight.grad is None and backbone.net.blocks[1][0].conv.weight.grad is not None


def test_an_ultralytics_checkpoint_loads_into_other_classes(tmp_path):
    theirs = DetectionModel("yolo11n.yaml", nc=80, verbose=False).half()
    theirs.args = get_cfg()
    torch.save({"model": None, "ema": theirs, "path": Path("runs"), "fitness": np.float64(0.5)}, tmp_path / "best.pt")
    assert read_weights(tmp_path / "best.pt").keys() == theirs.state_dict().keys()
    ours = detector("yolo11n", tmp_path / "best.pt").net
    assert torch.equal(ours.model[6].cv1.conv.weight, theirs.model[6].cv1.conv.weight.float())
    with pytest.raises(lv.InputError, match="another network"):
        detector("yolov8n", tmp_path / "best.pt")


def test_an_earlier_run_gives_its_weights(run):
    saved = safetensors.torch.load_file(run.model / "weights.safetensors")
    assert torch.equal(detector(DEFAULT, run.path, classes=5).sides.weight, saved["sides.weight"])


@pytest.mark.parametrize("function", [os.mkdir, Path.mkdir])
@pytest.mark.parametrize("save", [torch.save, lambda content, path: path.write_bytes(pickle.dumps(content, 2))])
def test_a_weights_file_runs_no_code(tmp_path, function, save):
    class Trap:
        def __reduce__(self):
            return function, (tmp_path / "ran",)

    save({"model": Trap()}, tmp_path / "w.pt")
    with pytest.raises(lv.InputError, match=r"w\.pt"):
        detector(DEFAULT, tmp_path / "w.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "pretrained", "message"),
    [
        ("yolo11nn", False, "Did you mean yolo11n"),
        ("YOLOv7x", False, "Did you mean yolov7-x"),
        ("resnet81", False, "Did you mean resnet"),
        ("vit_tiny_patch16_224", False, "no feature maps"),
        ("yolov6n", True, "No weights for yolov6n can be fetched.*its .pt file"),
        ("YOLOv7-tiny", True, "original weights do not fit.*model.pretrained=false"),
        (DEFAULT, "missing.pt", "no such file"),
    ],
)
def test_a_network_that_cannot_be_had_is_explained(name, pretrained, message):
    with pytest.raises(lv.InputError, match=message):
        detector(name, pretrained)


@given(st.integers(0, 999))
def test_suppression_keeps_what_torchvision_keeps(seed):
    generator = torch.Generator().manual_seed(seed)
    corners = torch.rand(60, 2, generator=generator) * 30
    boxes = torch.cat([corners, corners + 20 + torch.rand(60, 2, generator=generator) * 10], dim=1)
    scores = torch.rand(60, 3, generator=generator) * 0.9 + 0.1
    best, classes = scores.max(dim=1)
    kept = batched_nms(boxes, best, classes, 0.6)
    found = {name: value[0] for name, value in suppress(boxes[None], scores[None], 0.01).items()}
    assert torch.equal(found["scores"][found["scores"] > 0], best[kept])
    assert torch.equal(found["classes"][: len(kept)], classes[kept])
    assert box_iou(found["boxes"][: len(kept)], boxes[kept]).diagonal().min() > 0.6
    torch.testing.assert_close(pairwise_iou(boxes, boxes[:7]), box_iou(boxes, boxes[:7]))


@pytest.mark.parametrize("shape", [(16, 64), (96, 32)])
def test_orthogonalising_agrees_with_the_svd(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 50
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrix) - left @ right, 2) < 0.35
