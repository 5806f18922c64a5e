"""What the keypoint task asks of a network."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn


class PoseNetwork(nn.Module):
    """From a picture of one animal to a map for each of its K points."""

    stride: int = 32
    """The input's sides must be multiples of this."""

    def forward(self, images: Tensor) -> Any:
        """Raw outputs for RGB images from 0 to 1, B x 3 x H x W."""
        raise NotImplementedError

    def loss(self, outputs: Any, points: Tensor) -> Tensor:
        """`points` are B x K x 2 pixels, NaN where one is not labelled. They may lie outside the picture."""
        raise NotImplementedError

    def maps(self, outputs: Any) -> Tensor:
        """B x K x h x w, covering the picture. Those of a picture and of its mirror image can be averaged."""
        raise NotImplementedError

    def peaks(self, maps: Tensor) -> Tensor:
        """B x K x (x, y, confidence)."""
        raise NotImplementedError

    def load_pretrained(self, file: Path | None) -> None:
        """Start from a user's weights, or with None from the network's published ones."""
        raise NotImplementedError
