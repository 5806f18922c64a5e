"""The loss of our own detector, whose every grid cell predicts one box and a score per class."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import distance_box_iou_loss

from livestock_vision.models.suppression import pairwise_iou

_CELLS_PER_BOX = 10
_BOX_WEIGHT = 2.0
_LEAST_QUALITY = 0.2


def dense_loss(
    boxes: Tensor, logits: Tensor, cells: Tensor, stride: int, true_boxes: Tensor, true_classes: Tensor
) -> Tensor:
    """Quality focal loss on the scores, which so learn to tell how good a box is, and DIoU on the boxes."""
    targets = torch.zeros_like(logits)
    wanted = boxes.detach().clone()
    # One image at a time, so that memory follows its own boxes and not the fullest image's.
    for image, present in enumerate(true_classes >= 0):
        truth, classes = true_boxes[image][present], true_classes[image][present]
        if len(truth):
            chosen, owner, quality = _assign(boxes[image], logits[image], cells, stride, truth, classes)
            targets[image, chosen, classes[owner]] = quality
            wanted[image, chosen] = truth[owner]
    weights = targets.amax(dim=2)
    learning = weights > 0
    box_loss = (distance_box_iou_loss(boxes[learning], wanted[learning]) * weights[learning]).sum()
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    score_loss = (entropy * (logits.sigmoid() - targets).square()).sum()
    return (score_loss + _BOX_WEIGHT * box_loss) / targets.sum().clamp(min=1)


@torch.no_grad()
def _assign(
    boxes: Tensor, logits: Tensor, cells: Tensor, stride: int, truth: Tensor, classes: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The cells that learn a box, whose box each learns, and the score that each should give.

    A box takes the cells near its centre that already predict it best. However small, it reaches one cell out.
    """
    overlap = pairwise_iou(truth, boxes).clamp(0, 1)
    centres, reach = (truth[:, :2] + truth[:, 2:]) / 2, ((truth[:, 2:] - truth[:, :2]) / 2).clamp(min=stride)
    distance = ((cells - centres[:, None]) / reach[:, None]).square().sum(dim=2)
    fitness = logits.sigmoid().T[classes].sqrt() * (overlap + 0.05) ** 4 * torch.exp(-2 * distance) * (distance < 1)
    fitness *= fitness >= fitness.topk(min(_CELLS_PER_BOX, len(cells))).values[:, -1:]
    # A cell that two boxes want goes to the one it overlaps more.
    owner = ((fitness > 0) * (overlap + 1e-3)).argmax(dim=0)
    fitness *= owner == torch.arange(len(truth), device=owner.device)[:, None]
    best_overlap = (overlap * (fitness > 0)).amax(dim=1, keepdim=True).clamp(min=_LEAST_QUALITY)
    quality = ((fitness / fitness.amax(dim=1, keepdim=True).clamp(min=1e-30)).sqrt() * best_overlap).amax(dim=0)
    chosen = (quality > 0).nonzero()[:, 0]
    return chosen, owner[chosen], quality[chosen]
