"""Our own detector: a pretrained timm backbone, a light top-down neck, and one grid of boxes."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from livestock_vision.models.backbone import Backbone
from livestock_vision.models.dense_loss import dense_loss
from livestock_vision.models.detector import Batch, Detector
from livestock_vision.models.timm_networks import published_weights
from livestock_vision.models.weights import load_matching

GRID_STRIDE = 8
_WIDTHS = (48, 72, 96)


class GridOutputs(NamedTuple):
    boxes: Tensor
    """B x cells x 4, xyxy pixels."""
    logits: Tensor
    """B x cells x classes."""
    cells: Tensor
    """Each cell's centre, cells x 2."""


def _conv(inputs: int, outputs: int, kernel: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class TimmDetector(Detector):
    """The backbone stops at stride 16. Its last stage holds most of its weights and, on a few hundred
    images, takes half the time for no gain; a pooled copy of the stride-16 map gives the wider view."""

    # A focal loss leaves the background at a few per cent.
    min_score = 0.05

    def __init__(self, backbone: str, classes: int, hold_stem: bool) -> None:
        super().__init__()
        self.backbone = Backbone(backbone, (8, 16), hold_stem)
        channels = [*self.backbone.channels, self.backbone.channels[-1]]
        self.lateral = nn.ModuleList(map(_conv, channels, _WIDTHS))
        self.narrow = nn.ModuleList(map(_conv, _WIDTHS[1:], _WIDTHS))
        self.mix = nn.ModuleList(_conv(width, width, 3) for width in _WIDTHS)
        self.head = _conv(_WIDTHS[0], _WIDTHS[0])
        self.sides = nn.Conv2d(_WIDTHS[0], 4, 1)
        self.scores = nn.Conv2d(_WIDTHS[0], classes, 1)
        # Boxes start about four cells wide, and scores at 1%.
        for layer, bias in ((self.sides, 1.0), (self.scores, -4.5)):
            assert layer.bias is not None
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.constant_(layer.bias, bias)

    def forward(self, images: Tensor, batch: Batch | None = None) -> GridOutputs:
        maps = self.backbone(images)
        maps.append(functional.max_pool2d(maps[-1], 2))
        merged = self.mix[2](self.lateral[2](maps[2]))
        for level in (1, 0):
            above = functional.interpolate(self.narrow[level](merged), scale_factor=2.0)
            merged = self.mix[level](self.lateral[level](maps[level]) + above)
        # Box sides need more digits than half precision has.
        features = self.head(merged).float()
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

    def load_pretrained(self, file: Path | None) -> None:
        load_matching([self, self.backbone.net], file or published_weights(self.backbone.net))
