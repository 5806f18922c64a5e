"""What the detection task asks of a network."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn

Batch = dict[str, Tensor]


class Detector(nn.Module):
    """A batch holds `boxes` (B x N x 4, xyxy pixels) and `classes` (B x N, padded with -1)."""

    stride: int = 32
    """The input's sides must be multiples of this."""
    min_score: float = 0.001
    """Candidates that score less are never reported."""
    learns_from_windows: bool = True
    """False where boxes are shares of the input's sides, so that sizes learnt in a window are wrong in a frame."""

    def forward(self, images: Tensor, batch: Batch | None = None) -> Any:
        """Raw outputs for RGB images from 0 to 1, B x 3 x H x W. `batch` is given in training."""
        raise NotImplementedError

    def loss(self, outputs: Any, batch: Batch, progress: float) -> Tensor:
        """`progress` runs from 0 to 1 over the training run."""
        raise NotImplementedError

    def candidates(self, outputs: Any) -> tuple[Tensor, Tensor]:
        """Boxes before suppression (B x A x 4, xyxy pixels), and their scores (B x A x classes)."""
        raise NotImplementedError

    def load_pretrained(self, file: Path | None) -> None:
        """Start from a user's weights, or with None from the network's published ones."""
        raise NotImplementedError
