"""A timm network cut down to the feature maps that a head needs."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor

from livestock_vision.errors import InputError
from livestock_vision.models.freezing import rest_frozen
from livestock_vision.models.timm_networks import Normalise, check_name, create

_STEM_STRIDE = 4


class Backbone(Normalise):
    """Normalises RGB images, 0 to 1, and gives a map at each of `strides`. Later layers are removed.

    With `hold_stem`, the layers down to stride 4 keep their pretrained weights. They see the most
    pixels, so they cost the most to train, and their edges and textures suit any picture.
    """

    def __init__(self, name: str, strides: Sequence[int], hold_stem: bool) -> None:
        check_name(name, ["yolo11n", "yolov8n", "rtdetr-l"])
        super().__init__(net := create(name))
        self.net = net
        stages = getattr(self.net, "feature_info", [])
        stages = stages if isinstance(stages, list) else stages.get_dicts()
        by_stride = {stage["reduction"]: index for index, stage in enumerate(stages)}
        if not hasattr(self.net, "forward_intermediates") or not _has_maps(self.net, by_stride, strides):
            raise InputError(
                f"model.name: timm's {name} gives no feature maps at strides {list(strides)}. "
                "Choose a convolutional network, such as resnet18 or efficientnet_b0."
            )
        self._indices = [by_stride[stride] for stride in strides]
        self.channels: list[int] = [stages[index]["num_chs"] for index in self._indices]
        self.net.prune_intermediate_layers(self._indices, prune_norm=True, prune_head=True)
        if hold_stem and _STEM_STRIDE in by_stride:
            self._hold(by_stride[_STEM_STRIDE])

    def _hold(self, stage: int) -> None:
        """Freeze whatever that stage's output depends on."""
        output = self._maps(torch.zeros(1, 3, 64, 64), [stage], self.net.eval())[0]
        weights = list(self.net.parameters())
        for weight, gradient in zip(
            weights, torch.autograd.grad(output.sum(), weights, allow_unused=True), strict=True
        ):
            weight.requires_grad_(gradient is None)
        self.train()

    def train(self, mode: bool = True) -> Self:
        return rest_frozen(super().train(mode))

    @staticmethod
    def _maps(images: Tensor, indices: list[int], net: Any) -> list[Tensor]:
        return net.forward_intermediates(images, indices=indices, stop_early=True, intermediates_only=True)

    def forward(self, images: Tensor) -> Any:
        return self._maps(super().forward(images), self._indices, self.net)


def _has_maps(net: Any, by_stride: dict[int, int], strides: Sequence[int]) -> bool:
    """Many transformers take one size of input only, or keep one stride throughout."""
    try:
        with torch.no_grad():
            maps = Backbone._maps(torch.zeros(1, 3, 64, 96), [by_stride[stride] for stride in strides], net.eval())
    except (AssertionError, KeyError, RuntimeError):
        return False
    finally:
        net.train()
    return [found.shape[2:] for found in maps] == [(64 // stride, 96 // stride) for stride in strides]
