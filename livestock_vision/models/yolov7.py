"""YOLOv7's backbone and neck (Wang, Bochkovskiy and Liao, 2022), as layers for ultralytics to build."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

_POOLS = (5, 9, 13)


class _Elan(NamedTuple):
    """Two 1 x 1 branches of `width`. One feeds `depth` 3 x 3 layers of `inner`, and every `tap`th joins the output."""

    width: int
    inner: int
    depth: int
    tap: int
    out: int


@dataclass(frozen=True)
class _Size:
    stem: tuple[tuple[int, int], ...]
    """Width and stride."""
    stages: tuple[_Elan, ...]
    """At strides 4, 8, 16 and 32."""
    neck: tuple[_Elan, ...]
    """At strides 8, 16 and 32."""
    tiny: bool = False
    """Leaky ReLU, plainer downsampling and a shorter pooling block."""


SIZES = {
    "yolov7-tiny": _Size(
        stem=((32, 2), (64, 2)),
        stages=tuple(_Elan(width, width, 2, 1, 2 * width) for width in (32, 64, 128, 256)),
        neck=tuple(_Elan(width, width, 2, 1, 2 * width) for width in (32, 64, 128)),
        tiny=True,
    ),
    "yolov7": _Size(
        stem=((32, 1), (64, 2), (64, 1), (128, 2)),
        stages=tuple(_Elan(width, width, 4, 2, 4 * width) for width in (64, 128, 256, 256)),
        neck=tuple(_Elan(width, width // 2, 4, 1, width) for width in (128, 256, 512)),
    ),
    "yolov7-x": _Size(
        stem=((40, 1), (80, 2), (80, 1), (160, 2)),
        stages=tuple(_Elan(width, width, 6, 2, 5 * width) for width in (64, 128, 256, 256)),
        neck=tuple(_Elan(width, width, 6, 2, 5 * width // 4) for width in (128, 256, 512)),
    ),
}


class _Layers:
    """Each method adds rows, and returns the number of the last for later ones to read from."""

    def __init__(self, tiny: bool) -> None:
        self.tiny = tiny
        self.rows: list[list[Any]] = []

    def add(self, source: int | list[int], module: str, *arguments: Any) -> int:
        self.rows.append([source, 1, module, list(arguments)])
        return len(self.rows) - 1

    def conv(self, source: int, width: int, kernel: int = 1, stride: int = 1) -> int:
        return self.add(source, "Conv", width, kernel, stride)

    def join(self, *sources: int) -> int:
        return self.add(list(sources), "Concat", 1)

    def pool(self, source: int) -> int:
        return self.add(source, "nn.MaxPool2d", 2, 2)

    def elan(self, source: int, block: _Elan) -> int:
        bypass, chain = self.conv(source, block.width), [self.conv(source, block.width)]
        for _ in range(block.depth):
            chain.append(self.conv(chain[-1], block.inner, 3))
        return self.conv(self.join(bypass, *chain[:: block.tap]), block.out)

    def halves(self, source: int, width: int) -> tuple[int, int]:
        """Two maps at twice the stride: one pooled, and one by a strided convolution."""
        return self.conv(self.pool(source), width), self.conv(self.conv(source, width), width, 3, 2)

    def pyramid_pool(self, source: int, width: int) -> int:
        """SPPCSPC: max pools of three sizes, beside a branch that skips them."""
        deep = self.conv(source, width)
        if not self.tiny:
            deep = self.conv(self.conv(deep, width, 3), width)
        pooled = [self.add(deep, "nn.MaxPool2d", size, 1, size // 2) for size in _POOLS]
        deep = self.conv(self.join(deep, *pooled), width)
        if not self.tiny:
            deep = self.conv(deep, width, 3)
        return self.conv(self.join(deep, self.conv(source, width)), width)

    def up(self, source: int, lateral: int, width: int) -> int:
        doubled = self.add(self.conv(source, width), "nn.Upsample", None, 2, "nearest")
        return self.join(doubled, self.conv(lateral, width))

    def down(self, source: int, lateral: int, width: int) -> int:
        halved = [self.conv(source, 2 * width, 3, 2)] if self.tiny else self.halves(source, width)
        return self.join(*halved, lateral)


def _backbone(layers: _Layers, size: _Size) -> list[int]:
    """The maps at strides 4 to 32."""
    last = -1
    for width, stride in size.stem:
        last = layers.conv(last, width, 3, stride)
    maps = [layers.elan(last, size.stages[0])]
    for before, stage in pairwise(size.stages):
        halved = layers.pool(maps[-1]) if size.tiny else layers.join(*layers.halves(maps[-1], before.out // 2))
        maps.append(layers.elan(halved, stage))
    return maps


def _config(size: _Size) -> dict[str, Any]:
    layers = _Layers(size.tiny)
    _, fine, middle, coarse = _backbone(layers, size)
    backbone_rows = len(layers.rows)
    fine_block, middle_block, coarse_block = size.neck
    coarse = layers.pyramid_pool(coarse, coarse_block.out)
    middle = layers.elan(layers.up(coarse, middle, middle_block.out), middle_block)
    fine = layers.elan(layers.up(middle, fine, fine_block.out), fine_block)
    middle = layers.elan(layers.down(fine, middle, fine_block.out), middle_block)
    coarse = layers.elan(layers.down(middle, coarse, middle_block.out), coarse_block)
    # YOLOv7 trains these as RepConv, which fuses to the same 3 x 3.
    outputs = [layers.conv(at, 2 * block.out, 3) for at, block in zip((fine, middle, coarse), size.neck, strict=True)]
    layers.add(outputs, "Detect", "nc")
    config = {"backbone": layers.rows[:backbone_rows], "head": layers.rows[backbone_rows:], "scale": ""}
    return config | ({"activation": "torch.nn.LeakyReLU(0.1)"} if size.tiny else {})


def configs() -> dict[str, dict[str, Any]]:
    """The three sizes by name, each ending in ultralytics' anchor-free head."""
    return {name: _config(size) for name, size in SIZES.items()}
