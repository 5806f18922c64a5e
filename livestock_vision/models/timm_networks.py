"""timm's networks by name, and their published weights."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from livestock_vision.errors import InputError, suggest
from livestock_vision.models.weights import fetch


class Normalise(nn.Module):
    """From RGB, 0 to 1, to the values that a network was pretrained on."""

    mean: Tensor
    std: Tensor

    def __init__(self, net: Any) -> None:
        super().__init__()
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, torch.tensor(net.pretrained_cfg[statistic]).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Any:
        return (images - self.mean) / self.std


def check_name(name: str, others: Iterable[str]) -> None:
    """Only timm's own catalogue: a name with a prefix would have timm fetch a configuration."""
    if ":" in name or not timm.is_model(name):
        raise InputError(f"model.name: no network is named {name!r}. {suggest(name, [*timm.list_models(), *others])}")


def create(name: str, **arguments: Any) -> Any:
    try:
        return timm.create_model(name, **arguments)
    except (RuntimeError, TypeError, AssertionError) as error:
        raise InputError(f"model.name: {name} cannot be built ({error}).") from error


def published_weights(net: Any) -> Path:
    repository = net.pretrained_cfg.get("hf_hub_id")
    if not repository:
        name = net.pretrained_cfg.get("architecture", "network of this name")
        raise InputError(f"timm has no pretrained {name}; set model.pretrained to a file, or to false.")
    return fetch(repository, "model.safetensors")
