"""ultralytics' YOLO and RT-DETR networks and losses, behind our detector interface."""

import math
import re
from functools import cache
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_convert

from livestock_vision.errors import InputError, suggest
from livestock_vision.models import yolov7
from livestock_vision.models.detector import Batch, Detector
from livestock_vision.models.ultralytics_parts import CONFIGS, DetectionModel, RTDETRDetectionModel, get_cfg
from livestock_vision.models.weights import fetch, load_matching

_OTHER_TASKS = re.compile(r"yoloe|-(cls|seg|sem|pose|obb|depth|world|rtdetr)")
_HUB = {"yolov5": "YOLOv5", "yolov8": "YOLOv8", "yolo11": "YOLO11", "yolo26": "YOLO26"}
# The dual-head losses shift their weights by epoch; progress is passed to them as this many steps.
_LOSS_STEPS = 100
_QUERIES, _PIXELS_PER_QUERY, _QUERIES_PER_NOISED = 300, 400, 3
_PRIOR = 0.01
# At ultralytics' 0.03, validation sees the initial statistics for the first hundred steps or more.
_NORM_MOMENTUM = 0.1


@cache
def _configs() -> dict[str, dict[str, Any]]:
    """Every detection network that the installed ultralytics describes, and YOLOv7, by name."""
    found = yolov7.configs()
    for path in CONFIGS.glob("*/*.yaml"):
        if not _OTHER_TASKS.search(path.stem):
            config = yaml.safe_load(path.read_text(encoding="utf-8"))
            family = re.fullmatch(r"(yolov?\d+)(-.+)?", path.stem)
            scales = config.get("scales", {})
            if family and scales:
                found |= {f"{family[1]}{scale}{family[2] or ''}": config | {"scale": scale} for scale in scales}
            else:
                found[path.stem] = config | {"scale": next(iter(scales), "")}
    return found


def build(name: str, classes: int) -> Detector:
    if name not in _configs():
        raise InputError(f"model.name: ultralytics has no detector {name!r}. {suggest(name, _configs())}")
    return (RtDetr if name.startswith("rtdetr") else Yolo)(name, classes)


class _Wrapped(Detector):
    model_type: Any

    def __init__(self, name: str, classes: int) -> None:
        super().__init__()
        self.name = name
        self.classes = classes
        self.net = self.model_type(_configs()[name] | {"nc": classes}, ch=3, verbose=False)
        self.net.args = get_cfg(overrides={"epochs": _LOSS_STEPS + 1})
        self.net.nc = classes
        self.stride = max(32, int(self.net.stride.max()))
        for layer in self.net.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = _NORM_MOMENTUM

    def load_pretrained(self, file: Path | None) -> None:
        if file is None:
            family = _HUB.get(self.name[:-1])
            if family is None:
                other = (
                    "The original weights do not fit this head. Set model.pretrained to an earlier run's folder"
                    if self.name in yolov7.SIZES
                    else "Set model.pretrained to its .pt file from ultralytics"
                )
                raise InputError(
                    f"No weights for {self.name} can be fetched. {other}, "
                    "or set model.pretrained=false to start from random weights."
                )
            file = fetch(f"Ultralytics/{family}", f"{self.name}{'u' if family == 'YOLOv5' else ''}.pt")
        load_matching([self, self.net], file)

    @staticmethod
    def _targets(batch: Batch) -> Batch:
        images, present = batch["images"], batch["classes"] >= 0
        sides = batch["boxes"].new_tensor([images.shape[2], images.shape[1]] * 2)
        return {
            "img": images,
            "batch_idx": present.nonzero()[:, 0],
            "cls": batch["classes"][present].unsqueeze(1),
            "bboxes": box_convert(batch["boxes"][present], "xyxy", "cxcywh") / sides,
        }


class Yolo(_Wrapped):
    model_type = DetectionModel

    def forward(self, images: Tensor, batch: Batch | None = None) -> Any:
        return self.net.predict(images)

    def loss(self, outputs: Any, batch: Batch, progress: float) -> Tensor:
        images = batch["images"]
        # The criterion remembers the device that it was made on.
        if getattr(self, "_criterion_device", None) != images.device:
            self._criterion, self._criterion_device = self.net.init_criterion(), images.device
        if hasattr(self._criterion, "update"):
            self._criterion.updates = round(progress * _LOSS_STEPS) - 1
            self._criterion.update()
        return self._criterion(outputs, self._targets(batch))[0].sum() / len(images)

    def candidates(self, outputs: Any) -> tuple[Tensor, Tensor]:
        rows = outputs[0].float().transpose(1, 2)
        return box_convert(rows[..., :4], "cxcywh", "xyxy"), rows[..., 4:]


class RtDetr(_Wrapped):
    model_type = RTDETRDetectionModel
    learns_from_windows = False

    def __init__(self, name: str, classes: int) -> None:
        super().__init__(name, classes)
        # ultralytics scales this bias by classes / 80, so that with one class every query starts at a score of 0.5.
        decoder = self.net.model[-1]
        for head in (decoder.enc_score_head, *decoder.dec_score_head):
            nn.init.constant_(head.bias, math.log(_PRIOR / (1 - _PRIOR)))

    def forward(self, images: Tensor, batch: Batch | None = None) -> Any:
        """Training adds noised copies of the true boxes to the queries, so the network needs them."""
        targets: dict[str, Any] | None = None
        if batch is not None:
            per_image = (batch["classes"] >= 0).sum(dim=1).tolist()
            targets = {**self._targets(batch), "gt_groups": per_image}
            targets["cls"] = targets["cls"].squeeze(1)
        height, width = (int(side) for side in images.shape[2:])
        # On a small input, 300 queries would take most of the cells, and most of the time.
        decoder = self.net.model[-1]
        decoder.num_queries = min(_QUERIES, width * height // _PIXELS_PER_QUERY)
        decoder.num_denoising = decoder.num_queries // _QUERIES_PER_NOISED
        return self.net.predict(images, batch=targets), torch.tensor([width, height] * 2, device=images.device)

    def loss(self, outputs: Any, batch: Batch, progress: float) -> Tensor:
        return self.net.loss(self._targets(batch), outputs[0])[0]

    def candidates(self, outputs: Any) -> tuple[Tensor, Tensor]:
        (rows, _), sides = outputs
        rows = rows.float()
        scores = functional.one_hot(rows[..., 5].long(), self.classes) * rows[..., 4:5]
        return box_convert(rows[..., :4] * sides, "cxcywh", "xyxy"), scores
