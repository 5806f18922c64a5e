"""What every classifier shares, and the layers that the papers' networks have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from livestock_vision.errors import InputError
from livestock_vision.models.freezing import rest_frozen
from livestock_vision.models.weights import load_matching

Size = tuple[int, int]
"""Width and height."""
_LUMA = (0.299, 0.587, 0.114)


class Classifier(nn.Module):
    """From B x 3 x H x W RGB images, 0 to 1, to B x classes logits: `prepare`, `body`, then `head`."""

    published = False
    """Whether pretrained weights are published for the body."""

    def __init__(self, prepare: nn.Module, body: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.prepare = prepare
        self.body = body
        self.head = head

    def load_pretrained(self, file: Path | None) -> None:
        """From a file or a run, or else from the published weights if there are any."""
        if file:
            load_matching([self, self.body], file)

    def train(self, mode: bool = True) -> Self:
        return rest_frozen(super().train(mode))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.body(self.prepare(images)))


class Grey(nn.Module):
    """One channel, weighted as Pillow and OpenCV weight it."""

    def forward(self, images: Tensor) -> Tensor:
        return nn.functional.conv2d(images, images.new_tensor(_LUMA).view(1, 3, 1, 1))


def output_shape(body: nn.Module, channels: int, size: Size) -> torch.Size:
    """What `body` gives for one image of this size."""
    try:
        with torch.no_grad():
            return body.eval()(torch.zeros(1, channels, size[1], size[0])).shape[1:]
    except (RuntimeError, AssertionError, ValueError) as error:
        raise InputError(
            f"This network cannot take {size[0]} x {size[1]} pixels; set another data.image_size. ({error})"
        ) from error
    finally:
        body.train()


def dense_head(features: int, hidden: Sequence[int], classes: int, dropout: float = 0.0) -> nn.Sequential:
    """Flatten, then dense layers with ReLU and dropout."""
    layers: list[nn.Module] = [nn.Flatten()]
    for width in hidden:
        layers += [nn.Linear(features, width), nn.ReLU(), nn.Dropout(dropout)]
        features = width
    return nn.Sequential(*layers, nn.Linear(features, classes))


class GreyClassifier(Classifier):
    """A network of the DISubNet paper: one channel in, and a dense head on the flattened maps."""

    def __init__(self, body: nn.Module, size: Size, hidden: Sequence[int], classes: int, dropout: float = 0.0) -> None:
        super().__init__(Grey(), body, dense_head(output_shape(body, 1, size).numel(), hidden, classes, dropout))
        initialise(self)


def initialise(network: nn.Module, convolutions: Callable[[Tensor], Tensor] = nn.init.kaiming_normal_) -> None:
    """He's weights for convolutions unless told otherwise, Glorot's for dense layers."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            (convolutions if isinstance(layer, nn.Conv2d) else nn.init.xavier_uniform_)(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def convolution(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    """With a bias, same padding and ReLU."""
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2), nn.ReLU(inplace=True))
