"""Keeping a network's first layers as they are, and letting the rest adapt."""

from typing import TypeVar

from torch import nn

Network = TypeVar("Network", bound=nn.Module)
_MOMENTUM = 0.1


def freeze(body: nn.Module, share: float) -> None:
    """Freeze this share of the layers, from the input on, and thaw the rest.

    A layer is a convolution or dense layer with the normalisation that follows it.
    """
    layers: list[list[nn.Parameter]] = [[]]
    for weight in body.parameters():
        if weight.ndim > 1 and layers[-1]:
            layers.append([])
        layers[-1].append(weight)
    for position, weights in enumerate(layers):
        for weight in weights:
            weight.requires_grad_(position >= round(share * len(layers)))


def rest_frozen(network: Network) -> Network:
    """Frozen normalisation layers keep their statistics too."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d) and layer.affine and not layer.weight.requires_grad:
            layer.eval()
    return network


def replace_statistics(network: nn.Module) -> None:
    """Before each step: make normalisation's first batches replace its pretrained statistics, not blend with them.

    Blended, what is left of ImageNet's statistics spoils the validations, and the result, of a short run.
    """
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d) and layer.num_batches_tracked is not None:
            layer.momentum = max(_MOMENTUM, 1 / (1 + int(layer.num_batches_tracked)))
