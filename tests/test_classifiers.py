import numpy as np
import onnxruntime
import pytest
import timm
import torch
from PIL import Image

import livestock_vision as lv
from livestock_vision.models.catalogue import PAPER_CLASSIFIERS, build_classifier
from livestock_vision.models.classifiers.base import Grey
from livestock_vision.models.classifiers.decision import views
from livestock_vision.models.freezing import freeze
from livestock_vision.training.recipes import find_recipe, load_recipe

SIZE = (112, 112)


def keras_count(name):
    """Keras counts normalisation's running statistics as parameters."""
    network = build_classifier(name, 4, SIZE)
    statistics = sum(2 * layer.num_features for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d))
    return sum(weight.numel() for weight in network.parameters()) + statistics


@pytest.mark.parametrize(
    ("name", "published", "tolerance"),
    [
        ("LeNet5", 19_628_074, 0),
        ("AlexNet", 23_392_580, 0),
        ("disubnet_vgg16", 17_075_396, 0),
        ("disubnet_xception", 20_991_980, 0),
        ("CNN-LeakyReLU", 7_255_332, 0),
        ("CNN-inception", 7_419_812, 0.005),
        ("DISubNetV1", 4_591_574, 0.005),
    ],
)
def test_parameter_counts_are_the_papers(name, published, tolerance):
    assert abs(keras_count(name) - published) <= tolerance * published


def test_the_two_disubnets_have_the_same_weights_in_another_order():
    first, second = (build_classifier(name, 4, SIZE).eval() for name in ("disubnet_v1", "disubnet_v2"))
    second.load_state_dict(first.state_dict())
    images = torch.rand(1, 3, *SIZE, generator=torch.Generator().manual_seed(0))
    assert not torch.allclose(first(images), second(images), rtol=0.01)


def test_horsenets_cnn_has_ten_convolutions_four_pools_and_two_dense_layers():
    kinds = [type(layer).__name__ for layer in build_classifier("horsenet_cnn", 2, SIZE).modules()]
    assert [kinds.count(kind) for kind in ("Conv2d", "MaxPool2d", "Linear")] == [10, 4, 2]


@pytest.mark.parametrize("name", PAPER_CLASSIFIERS)
@pytest.mark.filterwarnings("ignore")
def test_each_paper_network_has_a_recipe_trains_every_layer_and_exports(name, tmp_path):
    assert load_recipe(find_recipe(f"papers/{name}")).model.name == name
    torch.manual_seed(0)
    network, images = build_classifier(name, 3, (80, 75)), torch.rand(2, 3, 75, 80)
    torch.nn.functional.cross_entropy(network(images), torch.tensor([0, 2])).backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())
    torch.onnx.export(network.eval(), (images,), tmp_path / "net.onnx", input_names=["images"], dynamo=False)
    (saved,) = onnxruntime.InferenceSession(tmp_path / "net.onnx").run(None, {"images": images.numpy()})
    np.testing.assert_allclose(saved, network(images).detach(), rtol=1e-2, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "first_trained"), [("horsenet_vgg16", "features.24.weight"), ("horsenet_inception_v3", "Mixed_7b.")]
)
def test_horsenet_thaws_the_last_block(name, first_trained):
    body = build_classifier(name, 2, (75, 75)).body
    frozen, thawed = load_recipe(find_recipe(f"papers/{name}")).model.freeze
    freeze(body, frozen)
    assert not any(weight.requires_grad for weight in body.parameters())
    freeze(body, thawed)
    assert next(name for name, weight in body.named_parameters() if weight.requires_grad).startswith(first_trained)


def test_a_transformers_positions_are_resized_as_timm_does_it(tmp_path):
    torch.save(timm.create_model("test_vit").state_dict(), tmp_path / "vit.pt")
    ours = build_classifier("test_vit", 2, (64, 32))
    ours.load_pretrained(tmp_path / "vit.pt")
    overlay = {"file": str(tmp_path / "vit.pt")}
    theirs = timm.create_model("test_vit", True, pretrained_cfg_overlay=overlay, img_size=(32, 64), num_classes=0)
    images = torch.rand(1, 3, 32, 64)
    assert torch.equal(ours.body.eval()(images), theirs.eval()(images))


@pytest.mark.parametrize(
    ("name", "message"), [("disubnet_v3", "Did you mean disubnet_v"), ("horsenet_inception_v3", "cannot take 48 x 48")]
)
def test_a_network_that_cannot_be_built_is_explained(name, message):
    with pytest.raises(lv.InputError, match=message):
        build_classifier(name, 2, (48, 48))


def test_grey_is_pillows():
    pixels = np.random.default_rng(0).integers(0, 255, (8, 8, 3), np.uint8)
    ours = Grey()(torch.from_numpy(pixels).permute(2, 0, 1)[None].float())[0, 0]
    np.testing.assert_allclose(ours, Image.fromarray(pixels).convert("L"), atol=0.51)


@pytest.mark.parametrize(
    ("mirror", "overhead", "square", "number"),
    [(0, 0, 1, 1), (1, 0, 1, 2), (0, 1, 1, 4), (1, 1, 0, 4), (1, 1, 1, 8)],
)
def test_views_are_only_those_that_training_showed(mirror, overhead, square, number):
    image = np.arange(4).reshape(2, 2)
    turns = [np.rot90(image, k) for k in range(0, 4 if overhead else 1, 1 if square else 2)]
    expected = {str(view) for view in turns + [turn[:, ::-1] for turn in turns] * mirror}
    found = {str(view(torch.tensor(image)[None, None])[0, 0].numpy()) for view in views(mirror, overhead, square)}
    assert found == expected and len(found) == number
