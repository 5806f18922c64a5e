"""Optimisers by name."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from livestock_vision.settings import OptimizerSettings

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4
_FEWEST_ROWS = 16


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for the groups marked `orthogonal`, and AdamW for the rest.

    On a few hundred images it learns more per second than AdamW alone. PyTorch's Muon takes no
    convolutions, and both it and timm's work in bfloat16, which most laptops only emulate.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for weight in group["params"] if group["orthogonal"] else ():
                    if weight.grad is not None:
                        self._update(weight, weight.grad, group)
                        # AdamW passes over a weight with no gradient.
                        weight.grad = None
        super().step()
        return loss

    def _update(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, momentum = self.state[weight], group["betas"][0]
        if not state:
            state.update(step=torch.zeros(()), velocity=torch.zeros_like(weight))
        state["velocity"].lerp_(gradient, 1 - momentum)
        update = orthogonalise(gradient.lerp(state["velocity"], momentum).reshape(len(weight), -1))
        # Scaled to the size of an AdamW step, so that one rate serves both.
        rate = group["lr"] * 0.2 * max(update.shape) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"]).add_(update.reshape(weight.shape), alpha=-rate)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring the singular values near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def build_optimizer(network: nn.Module, settings: OptimizerSettings) -> torch.optim.Optimizer:
    """Biases and normalisation are not decayed. Depthwise and output layers are not orthogonalised."""
    kinds: dict[tuple[bool, bool], list[Tensor]] = {}
    for weight in network.parameters():
        if weight.requires_grad:
            dense = weight.ndim > 1 and weight.shape[1] > 1 and len(weight) >= _FEWEST_ROWS
            kinds.setdefault((weight.ndim > 1, dense), []).append(weight)
    groups = [
        {"params": weights, "weight_decay": settings.weight_decay * decayed, "orthogonal": dense}
        for (decayed, dense), weights in kinds.items()
    ]
    if settings.name == "sgd":
        return torch.optim.SGD(groups, settings.lr, settings.momentum, nesterov=True, foreach=True)
    if settings.name == "adam":
        return torch.optim.Adam(groups, settings.lr, betas=(settings.momentum, 0.999), foreach=True)
    adam = Muon if settings.name == "muon" else torch.optim.AdamW
    return adam(groups, settings.lr, betas=(settings.momentum, 0.99), foreach=True)
