"""The DISubNet paper's CNN-inception, and its modified inception module."""

import torch
from torch import Tensor, nn

from livestock_vision.models.classifiers.base import Size
from livestock_vision.models.classifiers.cnn_leaky_relu import CNNLeakyReLU


class InceptionModule(nn.Module):
    """Branches of 1 x 1, 3 x 3 and dilated 3 x 3 filters, joined, and added to the input.

    The paper gives no widths. Here the branches have a half, a quarter and a quarter of the channels,
    and both 3 x 3 branches read one 1 x 1 reduction to a quarter.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        quarter = width // 4
        self.pointwise = nn.Conv2d(width, width - 2 * quarter, 1, bias=False)
        self.reduce = nn.Sequential(nn.Conv2d(width, quarter, 1), nn.LeakyReLU(0.1, inplace=True))
        self.near = nn.Conv2d(quarter, quarter, 3, padding=1, bias=False)
        self.dilated = nn.Conv2d(quarter, quarter, 3, padding=2, dilation=2, bias=False)
        self.finish = nn.Sequential(nn.BatchNorm2d(width), nn.LeakyReLU(0.1, inplace=True))

    def forward(self, maps: Tensor) -> Tensor:
        reduced = self.reduce(maps)
        return maps + self.finish(torch.cat([self.pointwise(maps), self.near(reduced), self.dilated(reduced)], 1))


class CNNInception(CNNLeakyReLU):
    def __init__(self, classes: int, size: Size) -> None:
        super().__init__(classes, size, after_pool=InceptionModule)
