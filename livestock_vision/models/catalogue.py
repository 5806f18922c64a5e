"""Networks by name."""

from pathlib import Path

from livestock_vision.models.detector import Detector
from livestock_vision.models.timm_detector import TimmDetector
from livestock_vision.settings import ModelSettings


def build_detector(settings: ModelSettings, classes: int, pretrained: bool) -> Detector:
    """`yolo*` and `rtdetr*` are ultralytics' networks. Any other name is a timm backbone for our own."""
    detector: Detector
    if (name := settings.name.lower()).startswith(("yolo", "rtdetr", "rt-detr")):
        # Imported only on request: it is slow to load, and AGPL-licensed.
        from livestock_vision.models import ultralytics_detector

        detector = ultralytics_detector.build(name.replace("rt-detr", "rtdetr"), classes)
    else:
        detector = TimmDetector(name, classes, hold_stem=bool(settings.pretrained))
    if pretrained and settings.pretrained:
        detector.load_pretrained(settings.pretrained if isinstance(settings.pretrained, Path) else None)
    return detector
