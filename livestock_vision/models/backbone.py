"""A timm network cut down to the feature maps that a head needs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import timm
import torch
from torch import Tensor, nn

from livestock_vision.errors import InputError, suggest
from livestock_vision.models.weights import fetch

_STEM_STRIDE = 4


class Backbone(nn.Module):
    """Normalises RGB images, 0 to 1, and gives a map at each of `strides`. Later layers are removed.

    With `hold_stem`, the layers down to stride 4 keep their pretrained weights. They see the most
    pixels, so they cost the most to train, and their edges and textures suit any picture.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, strides: Sequence[int], hold_stem: bool) -> None:
        super().__init__()
        self.name = name
        self.net = _create(name)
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
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, torch.tensor(self.net.pretrained_cfg[statistic]).view(3, 1, 1))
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
        """Frozen normalisation layers keep their statistics too."""
        super().train(mode)
        for layer in self.net.modules():
            if isinstance(layer, nn.BatchNorm2d) and layer.affine and not layer.weight.requires_grad:
                layer.eval()
        return self

    def published_weights(self) -> Path:
        repository = self.net.pretrained_cfg.get("hf_hub_id")
        if not repository:
            raise InputError(f"timm has no pretrained {self.name}; set model.pretrained to a file, or to false.")
        return fetch(repository, "model.safetensors")

    @staticmethod
    def _maps(images: Tensor, indices: list[int], net: Any) -> list[Tensor]:
        return net.forward_intermediates(images, indices=indices, stop_early=True, intermediates_only=True)

    def forward(self, images: Tensor) -> list[Tensor]:
        return self._maps((images - self.mean) / self.std, self._indices, self.net)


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


def _create(name: str) -> Any:
    # Only timm's own catalogue: a name with a prefix would have timm fetch a configuration.
    if ":" in name or not timm.is_model(name):
        known = [*timm.list_models(), "yolo11n", "yolov8n", "rtdetr-l"]
        raise InputError(f"model.name: {name!r} is neither timm's nor ultralytics'. {suggest(name, known)}")
    try:
        return timm.create_model(name, pretrained=False)
    except RuntimeError as error:
        raise InputError(f"model.name: {error}") from error
