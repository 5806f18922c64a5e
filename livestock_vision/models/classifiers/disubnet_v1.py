"""DISubNetV1."""

from livestock_vision.models.classifiers.subnetworks import DISubNet


class DISubNetV1(DISubNet):
    """The separable convolutions' outputs are concatenated, and feed the inception modules."""

    joins_separable = True
