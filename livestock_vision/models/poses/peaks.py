"""From points to confidence maps, and back to a hundredth of a cell, in operations that export to ONNX.

Cell i of a map spans the pixels from i x stride to (i + 1) x stride. So mirroring a picture mirrors its map.
"""

import torch
from torch import Tensor

_STEPS = 16
"""Trial places in each cell."""


def cell_centres(cells: int, like: Tensor) -> Tensor:
    return torch.arange(cells, device=like.device, dtype=like.dtype) + 0.5


def _bell(centres: Tensor, cells: int, sigma: float) -> Tensor:
    """A Gaussian of peak 1 along a row of cells, for each of `centres`."""
    return torch.exp(-0.5 * ((cell_centres(cells, centres) - centres.unsqueeze(-1)) / sigma).square().clamp(max=60))


def gaussians(points: Tensor, height: int, width: int, sigma: float) -> Tensor:
    """B x K x height x width, of peak 1, from B x K x 2 points in cells. Empty for a missing point."""
    x, y = points.nan_to_num(-1e4).unbind(-1)
    return _bell(y, height, sigma).unsqueeze(-1) * _bell(x, width, sigma).unsqueeze(-2)


def find_peaks(maps: Tensor, sigma: float) -> Tensor:
    """B x K x 2, in cells: where a Gaussian of this width fits each map best."""
    height, width = int(maps.shape[2]), int(maps.shape[3])
    down, across = (_bell(cell_centres(cells, maps), cells, sigma) for cells in (height, width))
    rows, columns = down @ maps, maps @ across
    smooth = rows @ across
    row, column = smooth.amax(dim=3).argmax(dim=2), smooth.amax(dim=2).argmax(dim=2)
    profiles = _pick(rows, row), _pick(columns.transpose(2, 3), column)
    return torch.stack([_refine(profile, sigma) for profile in profiles], dim=2)


def highest_cells(maps: Tensor) -> Tensor:
    """B x K x 2: the centre of each map's highest cell."""
    return torch.stack([maps.amax(dim=2).argmax(dim=2), maps.amax(dim=3).argmax(dim=2)], dim=2) + 0.5


def _pick(maps: Tensor, row: Tensor) -> Tensor:
    return maps.gather(2, row[..., None, None].expand(-1, -1, 1, int(maps.shape[3]))).squeeze(2)


def _refine(profiles: Tensor, sigma: float) -> Tensor:
    """Each trial Gaussian has unit length within the map, so a peak at the border is not drawn inwards."""
    cells = int(profiles.shape[2])
    places = torch.arange(-1, cells * _STEPS + 2, device=profiles.device, dtype=profiles.dtype) / _STEPS
    trials = _bell(places, cells, sigma)
    fits = profiles @ (trials / trials.square().sum(dim=1, keepdim=True).sqrt()).T
    best = fits[..., 1:-1].argmax(dim=2, keepdim=True)
    before, at, after = (fits.gather(2, best + step) for step in range(3))
    offset = (after - before) / (2 * (2 * at - before - after)).clamp(min=1e-12)
    return ((best + offset.clamp(-0.5, 0.5)) / _STEPS).squeeze(2)
