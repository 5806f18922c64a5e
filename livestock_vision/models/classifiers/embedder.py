"""A classifier's body, trained to tell animals apart, and the embedding that it gives."""

import torch
from torch import Tensor, nn

from livestock_vision.models.classifiers.base import Classifier, Size, output_shape

_PROJECTION = 128
_DIMENSIONS = 256
_FLOOR = 0.005


class CosineHead(nn.Module):
    """The cosine between an image's projected features and a learnt direction for each identity."""

    def __init__(self, features: int, identities: int) -> None:
        super().__init__()
        project = nn.Linear(features, _PROJECTION, bias=False)
        self.project = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(features), project, nn.BatchNorm1d(_PROJECTION))
        # Flat, so that the optimiser neither orthogonalises nor decays the directions.
        self.directions = nn.Parameter(0.05 * torch.randn(identities * _PROJECTION))

    def forward(self, features: Tensor) -> Tensor:
        directions = nn.functional.normalize(self.directions.view(-1, _PROJECTION))
        return nn.functional.normalize(self.project(features)) @ directions.T


def with_cosine_head(network: Classifier, identities: int, size: Size) -> Classifier:
    features = output_shape(nn.Sequential(network.prepare, network.body), 3, size).numel()
    network.head = CosineHead(features, identities)
    return network


class Whitening(nn.Module):
    """From the body's features to unit vectors, evening out the directions in which `features` vary.

    Training piles the variance onto what tells its own animals apart. A new animal differs in other ways too.
    """

    mean: Tensor
    matrix: Tensor

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        mean = features.mean(dim=0)
        _, spreads, axes = torch.linalg.svd(features - mean, full_matrices=False)
        variances = spreads.square()
        scales = (variances + _FLOOR * variances.sum() + 1e-12).rsqrt()
        self.register_buffer("mean", mean)
        self.register_buffer("matrix", (axes.T * scales)[:, :_DIMENSIONS].contiguous())

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.normalize((features - self.mean) @ self.matrix)
