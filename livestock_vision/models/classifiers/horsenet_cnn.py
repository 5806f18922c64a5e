"""HorseNet's own CNN: ten convolutions, four pools and two dense layers."""

from torch import Tensor, nn

from livestock_vision.models.classifiers.base import (
    Classifier,
    Size,
    convolution,
    dense_head,
    initialise,
    output_shape,
)

_BLOCKS = ((32, 2), (64, 2), (128, 3), (256, 3))


class Centre(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return 4 * (images - 0.5)


class HorseNetCNN(Classifier):
    def __init__(self, classes: int, size: Size) -> None:
        body, inputs = nn.Sequential(), 3
        for width, depth in _BLOCKS:
            body.extend(convolution(width if position else inputs, width) for position in range(depth))
            body.extend([nn.MaxPool2d(2), nn.Dropout(0.1)])
            inputs = width
        head = dense_head(output_shape(body, 3, size).numel(), [256], classes, dropout=0.5)
        super().__init__(Centre(), body, head)
        initialise(self, convolutions=nn.init.xavier_uniform_)
