"""From logits to calibrated probabilities and an answer. It is part of the exported graph."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from livestock_vision.structures import Array, Classes

View = Callable[[Tensor], Tensor]


class Decision(nn.Module):
    """Training drew rare classes more often, by `draw_weights`. The probabilities undo that; the answer keeps it."""

    members: Tensor
    prior: Tensor
    weights: Tensor

    def __init__(self, classes: Classes, draw_weights: Array) -> None:
        super().__init__()
        self.temperature = 1.0
        self.merges = bool(classes.fine)
        parents = [parent for _, parent in classes.fine] or list(range(len(classes)))
        weights = torch.tensor(draw_weights, dtype=torch.float32)
        members = nn.functional.one_hot(torch.tensor(parents), len(classes)).float() if self.merges else None
        for name, value in (("members", members), ("prior", -weights.log()[parents]), ("weights", weights)):
            self.register_buffer(name, value, persistent=False)

    def flag_from(self, positive: int, threshold: float) -> None:
        """Of two classes, answer `positive` wherever its probability is above `threshold`."""
        self.weights[positive], self.weights[1 - positive] = 1 - threshold, threshold

    def forward(self, logits: Tensor) -> dict[str, Tensor]:
        fine = (logits / self.temperature + self.prior).softmax(dim=1)
        scores = fine @ self.members if self.merges else fine
        outputs = {"scores": scores, "classes": (scores * self.weights).argmax(dim=1)}
        return outputs | ({"fine_scores": fine} if self.merges else {})


def views(mirror: bool, overhead: bool, square: bool) -> list[View]:
    """The turns and mirrors of B x 3 x H x W images that training showed, the least alike first."""

    def view(across: bool, down: bool, swap: bool) -> View:
        flipped = [axis for axis, wanted in ((3, across), (2, down)) if wanted]

        def apply(images: Tensor) -> Tensor:
            images = images.flip(flipped) if flipped else images
            return images.transpose(2, 3) if swap else images

        return apply

    every = [(0, 0, 0), (0, 0, 1), (1, 1, 0), (1, 1, 1), (1, 0, 0), (0, 1, 0), (1, 0, 1), (0, 1, 1)]
    return [
        view(bool(across), bool(down), bool(swap))
        for across, down, swap in every
        if (mirror or (across + down + swap) % 2 == 0) and (overhead or not (down or swap)) and (square or not swap)
    ]
