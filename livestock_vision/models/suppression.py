"""From a detector's many candidates to one box per object, in operations that export to ONNX."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import nms

from livestock_vision.structures import MAX_DETECTIONS

_MAX_CANDIDATES = 4000
_SAME_OBJECT = 0.6
_CLASS_GAP = 8192


def pairwise_iou(a: Tensor, b: Tensor) -> Tensor:
    """Overlap of each of `a` (... x N x 4) with each of `b` (... x M x 4)."""
    ax1, ay1, ax2, ay2 = a.unsqueeze(-2).unbind(-1)
    bx1, by1, bx2, by2 = b.unsqueeze(-3).unbind(-1)
    width = (torch.minimum(ax2, bx2) - torch.maximum(ax1, bx1)).relu()
    shared = width * (torch.minimum(ay2, by2) - torch.maximum(ay1, by1)).relu()
    return shared / ((ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared).clamp(min=1e-6)


def suppress(boxes: Tensor, scores: Tensor, min_score: float) -> dict[str, Tensor]:
    """`MAX_DETECTIONS` boxes, scores and classes per image, best first, padded with scores of 0."""
    found = [_suppress_one(boxes[i].float(), scores[i].float(), min_score) for i in range(int(boxes.shape[0]))]
    parts = zip(("boxes", "scores", "classes"), zip(*found, strict=True), strict=True)
    return {name: torch.stack(part) for name, part in parts}


def _suppress_one(boxes: Tensor, class_scores: Tensor, min_score: float) -> tuple[Tensor, Tensor, Tensor]:
    scores, classes = class_scores.max(dim=1)
    scores, order = scores.topk(min(_MAX_CANDIDATES, int(scores.shape[0])))
    # The best candidate always goes on, since runtimes disagree about empty tensors.
    likely = (scores >= min_score) | (torch.arange(int(scores.shape[0]), device=scores.device) == 0)
    scores, order = scores[likely], order[likely]
    boxes, classes = boxes[order], classes[order]
    apart = boxes + classes.unsqueeze(1) * _CLASS_GAP
    kept = nms(apart, scores, _SAME_OBJECT)[:MAX_DETECTIONS]
    # Each kept box becomes the weighted mean of those it stands for, which is steadier than any one of them.
    votes = (pairwise_iou(apart[kept], apart) > _SAME_OBJECT) * scores * scores
    voted = votes @ boxes / votes.sum(dim=1, keepdim=True).clamp(min=1e-12)
    scores = scores[kept] * (scores[kept] >= min_score)
    rows = torch.cat([voted, scores.unsqueeze(1), classes[kept].unsqueeze(1).float()], dim=1)
    rows = functional.pad(rows, (0, 0, 0, MAX_DETECTIONS))[:MAX_DETECTIONS]
    return rows[:, :4], rows[:, 4], rows[:, 5].long()
