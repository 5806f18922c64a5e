"""AlexNet with four convolutions, as the DISubNet paper shortens it."""

from torch import nn

from livestock_vision.models.classifiers.base import GreyClassifier, Size, convolution


class AlexNet(GreyClassifier):
    def __init__(self, classes: int, size: Size) -> None:
        body = nn.Sequential(
            nn.Conv2d(1, 96, 11, stride=4),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(3, 2),
            convolution(96, 256, 5),
            nn.MaxPool2d(3, 2),
            convolution(256, 384),
            convolution(384, 256),
            nn.MaxPool2d(3, 2),
        )
        super().__init__(body, size, [4096, 4096], classes, dropout=0.5)
