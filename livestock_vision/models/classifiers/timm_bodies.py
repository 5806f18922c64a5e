"""Classifiers on timm's networks: any of them by name, and the four that the papers borrow."""

from functools import partial
from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn

from livestock_vision.models.classifiers.base import Classifier, GreyClassifier, Size, dense_head, output_shape
from livestock_vision.models.timm_networks import Normalise, create, published_weights
from livestock_vision.models.weights import load_matching


def _maps_only(name: str, channels: int = 3) -> Any:
    """A network that ends at its last feature maps."""
    return _without_wide_layers(create(name, in_chans=channels, num_classes=0, global_pool=""))


def _without_wide_layers(net: Any) -> Any:
    """MobileNets and VGGs end in wide layers that are fitted to ImageNet's classes, and are dear to train."""
    if isinstance(net, timm.models.MobileNetV3):
        net.conv_head = net.norm_head = net.act2 = nn.Identity()
    if isinstance(net, timm.models.VGG):
        net.add_module("pre_logits", nn.Identity())
    return net


class Pretrained(Classifier):
    published = True

    def __init__(self, body: nn.Module, head: nn.Module) -> None:
        super().__init__(Normalise(body), body, head)

    def load_pretrained(self, file: Path | None) -> None:
        load_matching([self, self.body], file or published_weights(self.body))


class TimmClassifier(Pretrained):
    """One dense layer on the pooled features."""

    def __init__(self, name: str, classes: int, size: Size) -> None:
        fixed = timm.get_pretrained_cfg_value(name.partition(".")[0], "fixed_input_size")
        self._create = partial(create, name, num_classes=0, **({"img_size": size[::-1]} if fixed else {}))
        body = _without_wide_layers(self._create())
        head = nn.Linear(output_shape(body, 3, size).numel(), classes)
        nn.init.zeros_(head.weight)
        nn.init.zeros_(head.bias)
        super().__init__(body, head)

    def load_pretrained(self, file: Path | None) -> None:
        load_matching([self, self.body], file or published_weights(self.body), self._resized)

    def _resized(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """A transformer's published positions are for one size of input, and timm knows how to resize them."""
        if "img_size" in self._create.keywords and any(name in weights for name in self.body.state_dict()):
            return self._create(pretrained=True, pretrained_cfg_overlay={"state_dict": weights}).state_dict()
        return weights


class DISubNetVGG16(GreyClassifier):
    def __init__(self, classes: int, size: Size) -> None:
        super().__init__(_maps_only("vgg16", channels=1), size, [512], classes)


class DISubNetXception(GreyClassifier):
    def __init__(self, classes: int, size: Size) -> None:
        super().__init__(_maps_only("legacy_xception", channels=1), size, [], classes)


class HorseNetVGG16(Pretrained):
    timm_name = "vgg16.tv_in1k"

    def __init__(self, classes: int, size: Size) -> None:
        body = _maps_only(self.timm_name)
        super().__init__(body, dense_head(output_shape(body, 3, size).numel(), [256], classes, dropout=0.5))


class HorseNetInceptionV3(HorseNetVGG16):
    timm_name = "inception_v3.tv_in1k"
