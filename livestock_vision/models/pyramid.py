"""What our detector and our pose network share: a pretrained timm backbone and a light top-down neck."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional

from livestock_vision.models.backbone import Backbone
from livestock_vision.models.timm_networks import published_weights
from livestock_vision.models.weights import load_matching

GRID_STRIDE = 8


def conv(inputs: int, outputs: int, kernel: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Pyramid(nn.Module):
    """The backbone stops at stride 16. Its last stage holds most of its weights and, on a few hundred
    images, takes half the time for no gain; a pooled copy of the stride-16 map gives the wider view."""

    def __init__(self, backbone: str, widths: Sequence[int], hold_stem: bool) -> None:
        super().__init__()
        self.backbone = Backbone(backbone, (GRID_STRIDE, 2 * GRID_STRIDE), hold_stem)
        channels = [*self.backbone.channels, self.backbone.channels[-1]]
        self.lateral = nn.ModuleList(map(conv, channels, widths))
        self.narrow = nn.ModuleList(map(conv, widths[1:], widths))
        self.mix = nn.ModuleList(conv(width, width, 3) for width in widths)

    def features(self, images: Tensor) -> Tensor:
        """One map, at `GRID_STRIDE`."""
        maps = self.backbone(images)
        maps.append(functional.max_pool2d(maps[-1], 2))
        merged = self.mix[2](self.lateral[2](maps[2]))
        for level in (1, 0):
            above = functional.interpolate(self.narrow[level](merged), scale_factor=2.0)
            merged = self.mix[level](self.lateral[level](maps[level]) + above)
        return merged

    def load_pretrained(self, file: Path | None) -> None:
        load_matching([self, self.backbone.net], file or published_weights(self.backbone.net))
