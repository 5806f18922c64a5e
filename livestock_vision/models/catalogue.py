"""Networks by name."""

import re
from collections.abc import Callable
from pathlib import Path

from livestock_vision.errors import InputError
from livestock_vision.models.classifiers import timm_bodies
from livestock_vision.models.classifiers.alexnet import AlexNet
from livestock_vision.models.classifiers.base import Classifier, Size
from livestock_vision.models.classifiers.cnn_inception import CNNInception
from livestock_vision.models.classifiers.cnn_leaky_relu import CNNLeakyReLU
from livestock_vision.models.classifiers.disubnet_v1 import DISubNetV1
from livestock_vision.models.classifiers.disubnet_v2 import DISubNetV2
from livestock_vision.models.classifiers.horsenet_cnn import HorseNetCNN
from livestock_vision.models.classifiers.lenet5 import LeNet5
from livestock_vision.models.detector import Detector
from livestock_vision.models.poses.base import PoseNetwork
from livestock_vision.models.poses.stacked_densenet import DenseNetOptions, StackedDenseNet
from livestock_vision.models.poses.timm_pose import TimmPose
from livestock_vision.models.timm_detector import TimmDetector
from livestock_vision.models.timm_networks import check_name
from livestock_vision.settings import ModelSettings, checked
from livestock_vision.structures import Skeleton

STACKED_DENSENET = "stacked_densenet"

PAPER_CLASSIFIERS: dict[str, Callable[[int, Size], Classifier]] = {
    "lenet5": LeNet5,
    "alexnet": AlexNet,
    "disubnet_vgg16": timm_bodies.DISubNetVGG16,
    "disubnet_xception": timm_bodies.DISubNetXception,
    "cnn_leakyrelu": CNNLeakyReLU,
    "cnn_inception": CNNInception,
    "disubnet_v1": DISubNetV1,
    "disubnet_v2": DISubNetV2,
    "horsenet_cnn": HorseNetCNN,
    "horsenet_vgg16": timm_bodies.HorseNetVGG16,
    "horsenet_inception_v3": timm_bodies.HorseNetInceptionV3,
}


def _is_named(name: str, known: str) -> bool:
    return known.replace("_", "") == re.sub("[-_ ]", "", name.lower())


def _ultralytics_name(name: str) -> str | None:
    """ultralytics' spelling of one of its detectors, such as yolo11n for YOLOv11n. None for any other network."""
    name = re.sub(r"^rt[-_]detr", "rtdetr", name.lower())
    if version := re.match(r"yolov?(\d+)", name):
        return f"yolo{'v' if int(version[1]) <= 10 else ''}{version[1]}{name[version.end() :]}"
    return name if name.startswith(("yolo", "rtdetr")) else None


def family_of(name: str) -> str:
    """YOLOv5, YOLO11, RT-DETR and so on, whatever the size. Any other network is a family of its own."""
    spelt = _ultralytics_name(name) or ""
    if version := re.match(r"yolo(v?\d+)", spelt):
        return f"YOLO{version[1]}"
    return "RT-DETR" if spelt.startswith("rtdetr") else name


def load_start(network: Classifier | Detector | PoseNetwork, settings: ModelSettings, pretrained: bool) -> None:
    """Load the weights that `model.pretrained` names."""
    if pretrained and settings.pretrained:
        network.load_pretrained(settings.pretrained if isinstance(settings.pretrained, Path) else None)


def build_classifier(name: str, classes: int, size: Size) -> Classifier:
    """A paper's network, however its name is punctuated, or else timm's. Its weights are random."""
    for known, build in PAPER_CLASSIFIERS.items():
        if _is_named(name, known):
            return build(classes, size)
    check_name(name.lower(), PAPER_CLASSIFIERS)
    return timm_bodies.TimmClassifier(name.lower(), classes, size)


def build_detector(settings: ModelSettings, classes: int, pretrained: bool) -> Detector:
    """`yolo*` and `rtdetr*` are ultralytics' networks. Any other name is a timm backbone for our own."""
    detector: Detector
    if name := _ultralytics_name(settings.name):
        # Imported only on request: it is slow to load, and AGPL-licensed.
        from livestock_vision.models import ultralytics_detector

        detector = ultralytics_detector.build(name, classes)
    else:
        detector = TimmDetector(settings.name.lower(), classes, hold_stem=bool(settings.pretrained))
    load_start(detector, settings, pretrained)
    return detector


def build_pose_network(settings: ModelSettings, skeleton: Skeleton, size: Size, pretrained: bool) -> PoseNetwork:
    """The paper's network, or else our own on a timm backbone."""
    network: PoseNetwork
    if _is_named(settings.name, STACKED_DENSENET):
        try:
            options = checked(DenseNetOptions, settings.options)
        except InputError as error:
            raise InputError(f"model.options: {error}") from None
        if options.front_end == "auto":
            options = options.model_copy(update={"front_end": "densenet121" if settings.pretrained else "plain"})
        network = StackedDenseNet(skeleton, size, options)
    else:
        check_name(settings.name.lower(), [STACKED_DENSENET])
        if settings.options:
            raise InputError(f"model.options are for {STACKED_DENSENET}; {settings.name} has none.")
        network = TimmPose(settings.name.lower(), len(skeleton), hold_stem=bool(settings.pretrained))
    load_start(network, settings, pretrained)
    return network
