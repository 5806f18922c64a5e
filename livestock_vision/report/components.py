"""A report's section about principal components."""

from typing import Any

import numpy as np

from livestock_vision.media.resize import Canvas
from livestock_vision.report.overlay import as_image
from livestock_vision.report.page import Picture, Section
from livestock_vision.report.plots import lines

_ROWS, _COLUMNS = 3, 5
_SIDE = 640


def components_section(pca: Any, canvas: Canvas) -> Section:
    """From a fitted scikit-learn PCA. The eigenfaces are shown where its features are the canvas's pixels."""
    explained = pca.explained_variance_ratio_.cumsum()
    series = {"": (np.arange(1, len(explained) + 1), explained)}
    pictures = [lines(series, "The share of variance explained.", xlabel="components", ylim=(0, 1.02))]
    if len(pca.mean_) == canvas.width * canvas.height:
        faces = np.ones((_ROWS * _COLUMNS, canvas.height, canvas.width), np.float32)
        for face, values in zip(faces, [pca.mean_, *pca.components_], strict=False):
            face[:] = ((values - values.min()) / max(np.ptp(values), 1e-12)).reshape(face.shape)
        sheet = np.block([list(row) for row in faces.reshape(_ROWS, _COLUMNS, *faces.shape[1:])])
        pictures.append(Picture.of(as_image(sheet, _SIDE), "The mean image, then the first eigenfaces."))
    text = f"{len(explained)} components explain {explained[-1]:.1%} of the variance in the training images."
    return Section("Principal components", text, pictures=pictures)
