"""DeepPoseKit's targets: a map for each point, and maps of the skeleton's edges and limbs."""

import math

import torch
from torch import Tensor

from livestock_vision.models.poses.peaks import cell_centres, gaussians
from livestock_vision.structures import Skeleton


def graph_maps(
    points: Tensor, skeleton: Skeleton, height: int, width: int, stride: int, sigma: float
) -> tuple[Tensor, Tensor]:
    """B x (2K + 2) maps, and whether each is known, which it is not if it needs a point that is missing.

    In order: the K points, each root's limb, each other point's edge to its parent, all limbs, and everything.
    """
    parents = skeleton.parents
    children = [point for point, parent in enumerate(parents) if parent >= 0]
    roots = [point for point, parent in enumerate(parents) if parent < 0]

    def root_of(point: int) -> int:
        return point if parents[point] < 0 else root_of(parents[point])

    in_limb = points.new_tensor([[root_of(child) == root for child in children] for root in roots])
    ends = points[:, children], points[:, [parents[child] for child in children]]
    edges = _blurred_lines(*ends, height, width, stride, sigma).nan_to_num()
    limbs = torch.einsum("re,behw->brhw", in_limb, edges)
    spots = gaussians(points / stride, height, width, sigma / stride)
    body = limbs.sum(dim=1, keepdim=True)
    maps = torch.cat([spots, limbs, edges, body, body + spots.sum(dim=1, keepdim=True)], dim=1)

    no_point, no_edge = points[..., 0].isnan(), (ends[0] + ends[1])[..., 0].isnan()
    lacks = [no_point, no_edge.float() @ in_limb.T > 0, no_edge, *(x.any(1, keepdim=True) for x in (no_edge, no_point))]
    return maps, ~torch.cat(lacks, dim=1)


def _blurred_lines(starts: Tensor, ends: Tensor, height: int, width: int, stride: int, sigma: float) -> Tensor:
    """A line one pixel wide under a Gaussian blur of unit area, in closed form."""
    steps = ends - starts
    lengths = steps.norm(dim=2, keepdim=True)
    along_x, along_y, start_x, start_y, length = (
        value[..., None, None] for value in torch.cat([steps / lengths.clamp(min=1e-6), starts, lengths], 2).unbind(2)
    )
    x, y = cell_centres(width, starts) * stride - start_x, cell_centres(height, starts)[:, None] * stride - start_y
    along, aside = x * along_x + y * along_y, y * along_x - x * along_y
    covered = torch.special.ndtr(along / sigma) - torch.special.ndtr((along - length) / sigma)
    return covered * torch.exp(-0.5 * (aside / sigma).square().clamp(max=60)) / (sigma * math.sqrt(2 * math.pi))
