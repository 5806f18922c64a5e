"""The one import of ultralytics: its networks, with what its import does to the process undone."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from livestock_vision.environment import opt_out
from livestock_vision.files import cache_folder

__all__ = ["CONFIGS", "DetectionModel", "RTDETRDetectionModel", "get_cfg"]


@contextmanager
def _contained() -> Iterator[None]:
    opt_out()
    patched = [(torch, "save"), (Image, "open"), (cv2, "imread"), (cv2, "imwrite"), (cv2, "imshow")]
    originals = [(module, name, getattr(module, name)) for module, name in patched]
    environment, cv2_threads, torch_threads = dict(os.environ), cv2.getNumThreads(), torch.get_num_threads()
    # Its settings file goes to our cache, and a user's own ultralytics settings are neither read nor changed.
    os.environ.update(YOLO_CONFIG_DIR=str(cache_folder()), YOLO_VERBOSE="false")
    try:
        with warnings.catch_warnings(), np.printoptions(), torch._tensor_str.printoptions():
            yield
    finally:
        for module, name, original in originals:
            setattr(module, name, original)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        cv2.setNumThreads(cv2_threads)
        torch.set_num_threads(torch_threads)


with _contained():
    import ultralytics
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import DetectionModel, RTDETRDetectionModel

CONFIGS = Path(ultralytics.__file__).parent / "cfg" / "models"
