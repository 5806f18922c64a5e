"""DISubNetV2."""

from livestock_vision.models.classifiers.subnetworks import DISubNet


class DISubNetV2(DISubNet):
    """The inception modules' outputs are concatenated, and feed the next separable convolutions."""

    joins_separable = False
