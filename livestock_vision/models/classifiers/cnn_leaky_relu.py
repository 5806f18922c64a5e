"""The DISubNet paper's CNN-LeakyReLU."""

from collections.abc import Callable
from itertools import pairwise

from torch import nn

from livestock_vision.models.classifiers.base import GreyClassifier, Size

_WIDTHS = (1, 32, 64, 96, 128, 256, 512)


class CNNLeakyReLU(GreyClassifier):
    """Six pairs of convolutions, with a pool between pairs and then `after_pool(width)`."""

    def __init__(self, classes: int, size: Size, after_pool: Callable[[int], nn.Module] = nn.Identity) -> None:
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(_WIDTHS):
            if layers:
                layers += [nn.MaxPool2d(2), after_pool(inputs)]
            for width in (inputs, outputs):
                convolution = nn.Conv2d(width, outputs, 3, padding=1, bias=False)
                layers += [convolution, nn.LeakyReLU(0.1, inplace=True), nn.BatchNorm2d(outputs)]
        super().__init__(nn.Sequential(*layers), size, [512], classes, dropout=0.1)
