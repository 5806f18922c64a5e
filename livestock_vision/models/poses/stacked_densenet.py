"""The Stacked DenseNet of Graving et al. (eLife 8:e47994), which DurocMien trains on pigs."""

from collections import OrderedDict
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn
from torch.nn import functional

from livestock_vision.errors import InputError
from livestock_vision.models.poses.base import PoseNetwork
from livestock_vision.models.poses.graph_maps import graph_maps
from livestock_vision.models.poses.peaks import find_peaks, highest_cells
from livestock_vision.models.timm_networks import Normalise, create, published_weights
from livestock_vision.models.weights import load_matching
from livestock_vision.structures import Skeleton

_PEAK = 255


class DenseNetOptions(BaseModel, frozen=True, allow_inf_nan=False):
    stacks: Annotated[int, Field(ge=1, le=8)] = 1
    growth_rate: Annotated[int, Field(ge=4, le=256)] = 48
    bottleneck: Annotated[float, Field(ge=0.25, le=8)] = 1
    compression: Annotated[float, Field(ge=0.25, le=1)] = 0.5
    transitions: int = -1
    """Halvings from the input. -1 is as many as its sides allow, and -2 one fewer."""
    downsample: Annotated[int, Field(ge=2, le=3)] = 2
    """Halvings from the input to the maps."""
    front_end: Literal["auto", "plain", "densenet121"] = "auto"
    sigma: Annotated[float, Field(ge=1, le=50)] = 5
    graph: bool = True
    graph_scale: Annotated[float, Field(gt=0)] = 1
    subpixel: bool = True


def _conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return nn.Sequential(layer, nn.SELU())


class _Dense(nn.Sequential):
    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([maps, super().forward(maps)], dim=1)


class _Chain(nn.Sequential):
    """Blocks in a row, added one at a time. `width` is the number of channels that the last gives."""

    def __init__(self, width: int, options: DenseNetOptions) -> None:
        super().__init__()
        self.width = width
        self._options = options

    def dense(self, level: int) -> "_Chain":
        grown = self._options.growth_rate * min(max(level, 1), 3)
        narrow = round(grown * self._options.bottleneck)
        self.append(_Dense(_conv(self.width, narrow), _conv(narrow, grown, 3)))
        self.width += grown
        return self

    def compress(self, multiple: int = 1) -> "_Chain":
        """Widths round half to even, and then to the nearest multiple, with ties going down."""
        width = (round(self.width * self._options.compression) + (multiple - 1) // 2) // multiple * multiple
        self.append(_conv(self.width, max(width, multiple)))
        self.width = max(width, multiple)
        return self

    def down(self, factor: int = 2) -> "_Chain":
        return self.append(nn.MaxPool2d(factor)).compress()

    def up(self) -> "_Chain":
        self.compress(multiple=4).append(nn.PixelShuffle(2))
        self.width //= 4
        return self


class _PlainFront(nn.Module):
    def __init__(self, channels: int, options: DenseNetOptions) -> None:
        super().__init__()
        self.first = _conv(channels, options.growth_rate, 7, stride=2)
        self.main, self.sides = nn.ModuleList(), nn.ModuleList()
        chain = _Chain(4 * channels + options.growth_rate, options)
        self.width = 0
        for level in range(1, options.downsample):
            self.main.append(chain.dense(level))
            self.sides.append(side := _Chain(chain.width, options).down(2 ** (options.downsample - level)).compress())
            self.width += side.width
            chain = _Chain(chain.width, options).down()
        self.last = chain.dense(options.downsample).compress()
        self.width += chain.width

    def forward(self, images: Tensor) -> Tensor:
        images = 2 * images - 1
        maps, sides = torch.cat([functional.pixel_unshuffle(images, 2), self.first(images)], dim=1), []
        for main, side in zip(self.main, self.sides, strict=True):
            sides.append(side(maps := main(maps)))
        return torch.cat([*sides, self.last(maps)], dim=1)


class _PretrainedFront(Normalise):
    """DenseNet-121, up to the end of its first or second dense block."""

    def __init__(self, options: DenseNetOptions) -> None:
        super().__init__(net := create("densenet121.ra_in1k"))
        self.pretrained_cfg, after = net.pretrained_cfg, f"transition{options.downsample - 1}"
        layers = OrderedDict(takewhile(lambda named: named[0] != after, net.features.named_children()))
        self.encoder = nn.ModuleDict({"features": nn.Sequential(layers)})
        width = getattr(net.features, after).conv.in_channels
        self.last = _Chain(width, options).append(nn.BatchNorm2d(width)).append(nn.ReLU()).compress()
        self.width = self.last.width

    def forward(self, images: Tensor) -> Tensor:
        return self.last(self.encoder["features"](super().forward(images)))


class _Hourglass(nn.Module):
    def __init__(self, width: int, depth: int, options: DenseNetOptions) -> None:
        super().__init__()
        level, downs = options.downsample, []
        skips = [_Chain(width, options).compress()]
        chain = _Chain(width, options).down()
        for step in range(1, depth):
            downs.append(chain.dense(level + step))
            skips.append(_Chain(chain.width, options).compress())
            chain = _Chain(chain.width, options).down()
        downs.append(chain)
        skips.append(_Chain(chain.width, options).compress())
        self.bottom = chain = _Chain(chain.width, options).dense(level)
        ups = []
        for step in reversed(range(depth)):
            ups.append(chain := _Chain(chain.width + skips[step + 1].width, options).dense(level + step).up())
        ups.append(chain := _Chain(chain.width + skips[0].width, options).dense(level))
        self.downs, self.skips, self.ups, self.width = *map(nn.ModuleList, (downs, skips, ups)), chain.width

    def forward(self, maps: Tensor) -> Tensor:
        saved = [maps]
        for down in self.downs:
            saved.append(down(saved[-1]))
        maps = self.bottom(saved[-1])
        for up, skip, earlier in zip(self.ups, reversed(self.skips), reversed(saved), strict=True):
            maps = up(torch.cat([maps, skip(earlier)], dim=1))
        return maps


def _halvings(side: int) -> int:
    return 1 + _halvings(side // 2) if side % 2 == 0 and side > 2 else 0


class StackedDenseNet(PoseNetwork):
    """It gives the maps of every head, one after the front end and one after each stack, and all are supervised."""

    def __init__(self, skeleton: Skeleton, size: tuple[int, int], options: DenseNetOptions, channels: int = 3) -> None:
        super().__init__()
        self.skeleton, self.options, self._cell = skeleton, options, 2**options.downsample
        most = min(map(_halvings, size))
        transitions = options.transitions if options.transitions > 0 else most + 1 + options.transitions
        if not options.downsample < transitions <= most:
            allowed = f"{options.downsample + 1} to {most}"
            raise InputError(f"model.options.transitions: an input of {size[0]} x {size[1]} allows {allowed}.")
        self.front = _PretrainedFront(options) if options.front_end == "densenet121" else _PlainFront(channels, options)
        maps = 2 * len(skeleton) + 2 if options.graph else len(skeleton)
        self.heads = nn.ModuleList([nn.Conv2d(self.front.width, maps, 1)])
        self.feedback = nn.ModuleList(nn.BatchNorm2d(maps) for _ in range(options.stacks + 1))
        self.stacks = nn.ModuleList()
        width = start = self.front.width + maps
        for _ in range(options.stacks):
            self.stacks.append(stack := _Hourglass(width, transitions - options.downsample, options))
            self.heads.append(nn.Conv2d(width := stack.width + start + maps, maps, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        outputs = [self.heads[0](features := self.front(images))]
        features = start = torch.cat([features, self.feedback[0](outputs[0])], dim=1)
        for number, stack in enumerate(self.stacks, start=1):
            features = torch.cat([stack(features), start, self.feedback[number](outputs[-1])], dim=1)
            outputs.append(self.heads[number](features))
        return outputs

    def loss(self, outputs: list[Tensor], points: Tensor) -> Tensor:
        _, channels, height, width = outputs[0].shape
        with torch.autocast(points.device.type, enabled=False):
            targets, known = graph_maps(points, self.skeleton, height, width, self._cell, self.options.sigma)
            targets[:, len(self.skeleton) :] *= self.options.graph_scale
            targets, known = _PEAK * targets[:, :channels], known[:, :channels]
            errors = torch.stack([(maps.float() - targets).square().mean(dim=(2, 3)) for maps in outputs])
            return (errors * known).sum() / known.sum().clamp(min=1)

    def maps(self, outputs: list[Tensor]) -> Tensor:
        return outputs[-1][:, : len(self.skeleton)] / _PEAK

    def peaks(self, maps: Tensor) -> Tensor:
        cells = find_peaks(maps, self.options.sigma / self._cell) if self.options.subpixel else highest_cells(maps)
        return torch.cat([cells * self._cell, maps.amax(dim=(2, 3)).unsqueeze(2)], dim=2)

    def load_pretrained(self, file: Path | None) -> None:
        if isinstance(self.front, _PretrainedFront):
            load_matching([self, self.front.encoder], file or published_weights(self.front))
        elif file:
            load_matching([self], file)
