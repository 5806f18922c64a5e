"""Our own pose network: a pretrained timm backbone, a light top-down neck, and a map for each point."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from livestock_vision.models.poses.base import PoseNetwork
from livestock_vision.models.poses.peaks import find_peaks, gaussians
from livestock_vision.models.pyramid import GRID_STRIDE, Pyramid

MAP_STRIDE = GRID_STRIDE // 2
_WIDTHS = (64, 96, 128)
_SIGMA = 1.0
_NEAR = 5
"""Cells a side."""


class TimmPose(Pyramid, PoseNetwork):
    """Each map is a softmax over the cells and one more choice, that the point is not in the picture.

    That learns in far fewer steps than a squared error does, which is nearly satisfied by an empty map.
    """

    def __init__(self, backbone: str, points: int, hold_stem: bool) -> None:
        super().__init__(backbone, _WIDTHS, hold_stem)
        self.head = nn.Conv2d(_WIDTHS[0], 4 * points, 1)
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(self, images: Tensor) -> Tensor:
        features = self.features(images).float()
        with torch.autocast(images.device.type, enabled=False):
            return functional.pixel_shuffle(self.head(features), 2).contiguous()

    @staticmethod
    def _choices(logits: Tensor) -> Tensor:
        return functional.pad(logits.flatten(2), (0, 1))

    def loss(self, outputs: Tensor, points: Tensor) -> Tensor:
        height, width = outputs.shape[2:]
        cells = points / MAP_STRIDE
        inside = ((cells >= 0) & (cells <= cells.new_tensor([width, height]))).all(dim=2, keepdim=True)
        bells = gaussians(cells, height, width, _SIGMA).flatten(2)
        targets = torch.cat([bells / bells.sum(dim=2, keepdim=True).clamp(min=1e-6) * inside, ~inside], dim=2)
        labelled = ~points[..., 0].isnan()
        losses = -(targets * self._choices(outputs).log_softmax(dim=2)).sum(dim=2)
        return (losses * labelled).sum() / labelled.sum().clamp(min=1)

    def maps(self, outputs: Tensor) -> Tensor:
        return self._choices(outputs).softmax(dim=2)[..., :-1].reshape(outputs.shape)

    def peaks(self, maps: Tensor) -> Tensor:
        """The confidence is the probability that the point lies near its peak."""
        near = functional.avg_pool2d(maps, _NEAR, 1, _NEAR // 2).amax(dim=(2, 3)) * _NEAR**2
        return torch.cat([find_peaks(maps, _SIGMA) * MAP_STRIDE, near.unsqueeze(2)], dim=2)
