"""The two subnetworks that both versions of DISubNet are made of."""

from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn

from livestock_vision.models.classifiers.base import GreyClassifier, Size
from livestock_vision.models.classifiers.cnn_inception import InceptionModule

_WIDTHS = (16, 32, 64, 128, 256, 256)
_HIDDEN = 688


def _separable(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False),
        nn.Conv2d(inputs, outputs, 1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Stage(nn.Module):
    """In each subnetwork: a separable convolution, a pool that halves the maps, and an inception module.

    The subnetworks meet once a stage. Their maps are concatenated, and each reads its own 1 x 1 mix of them.
    """

    def __init__(self, inputs: int, outputs: int, join_separable: bool) -> None:
        super().__init__()
        self.join_separable = join_separable
        self.separable = nn.ModuleList(nn.Sequential(_separable(inputs, outputs), nn.MaxPool2d(2)) for _ in range(2))
        self.inception = nn.ModuleList(InceptionModule(outputs) for _ in range(2))
        self.mix = nn.ModuleList(nn.Conv2d(2 * outputs, outputs, 1) for _ in range(2))

    def forward(self, pair: list[Tensor]) -> list[Tensor]:
        pair = [layer(maps) for layer, maps in zip(self.separable, pair, strict=True)]
        pair = self._join(pair) if self.join_separable else pair
        pair = [layer(maps) for layer, maps in zip(self.inception, pair, strict=True)]
        return pair if self.join_separable else self._join(pair)

    def _join(self, pair: list[Tensor]) -> list[Tensor]:
        joined = torch.cat(pair, 1)
        return [mix(joined) for mix in self.mix]


class Subnetworks(nn.Module):
    def __init__(self, join_separable: bool) -> None:
        super().__init__()
        stem = nn.Conv2d(1, _WIDTHS[0], 3, padding=1, bias=False)
        self.stem = nn.Sequential(stem, nn.BatchNorm2d(_WIDTHS[0]), nn.ReLU(inplace=True))
        self.stages = nn.Sequential(*(Stage(*widths, join_separable) for widths in pairwise(_WIDTHS)))

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat(self.stages([self.stem(images)] * 2), 1)


class DISubNet(GreyClassifier):
    """The paper gives no depth, widths or head. These are chosen to come to its 4.6 million parameters."""

    joins_separable: ClassVar[bool]

    def __init__(self, classes: int, size: Size) -> None:
        super().__init__(Subnetworks(self.joins_separable), size, [_HIDDEN], classes, dropout=0.1)
