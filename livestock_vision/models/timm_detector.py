"""Our own detector: a pretrained timm backbone, a light top-down neck, and one grid of boxes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from livestock_vision.models.dense_loss import dense_loss
from livestock_vision.models.detector import Batch, Detector
from livestock_vision.models.pyramid import GRID_STRIDE, Pyramid, conv

_WIDTHS = (48, 72, 96)


class GridOutputs(NamedTuple):
    boxes: Tensor
    """B x cells x 4, xyxy pixels."""
    logits: Tensor
    """B x cells x classes."""
    cells: Tensor
    """Each cell's centre, cells x 2."""


class TimmDetector(Pyramid, Detector):
    # A focal loss leaves the background at a few per cent.
    min_score = 0.05

    def __init__(self, backbone: str, classes: int, hold_stem: bool) -> None:
        super().__init__(backbone, _WIDTHS, hold_stem)
        self.head = conv(_WIDTHS[0], _WIDTHS[0])
        self.sides = nn.Conv2d(_WIDTHS[0], 4, 1)
        self.scores = nn.Conv2d(_WIDTHS[0], classes, 1)
        # Boxes start about four cells wide, and scores at 1%.
        for layer, bias in ((self.sides, 1.0), (self.scores, -4.5)):
            assert layer.bias is not None
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.constant_(layer.bias, bias)

    def forward(self, images: Tensor, batch: Batch | None = None) -> GridOutputs:
        # Box sides need more digits than half precision has.
        features = self.head(self.features(images)).float()
        with torch.autocast(images.device.type, enabled=False):
            sides, logits = (layer(features).permute(0, 2, 3, 1).flatten(1, 2) for layer in (self.sides, self.scores))
        across, down = (torch.arange(int(n), device=images.device) for n in (features.shape[3], features.shape[2]))
        cells = (torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=2).view(-1, 2) + 0.5) * GRID_STRIDE
        # A side may be half a cell negative, so that a cell can hold a tiny box that lies beside its centre.
        reach = (sides.clamp(max=7).exp() - 0.5) * GRID_STRIDE
        return GridOutputs(torch.cat([cells - reach[..., :2], cells + reach[..., 2:]], dim=2), logits, cells)

    def loss(self, outputs: GridOutputs, batch: Batch, progress: float) -> Tensor:
        with torch.autocast(outputs.boxes.device.type, enabled=False):
            return dense_loss(*outputs, GRID_STRIDE, batch["boxes"], batch["classes"])

    def candidates(self, outputs: GridOutputs) -> tuple[Tensor, Tensor]:
        return outputs.boxes, outputs.logits.sigmoid()
