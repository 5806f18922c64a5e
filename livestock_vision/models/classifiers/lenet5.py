"""LeNet5, as the DISubNet paper enlarges it."""

from torch import nn

from livestock_vision.models.classifiers.base import GreyClassifier, Size, convolution


class LeNet5(GreyClassifier):
    def __init__(self, classes: int, size: Size) -> None:
        body = nn.Sequential(convolution(1, 20, 5), nn.MaxPool2d(2), convolution(20, 50, 5), nn.MaxPool2d(2))
        super().__init__(body, size, [500], classes)
