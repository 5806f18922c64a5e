"""Train DeepLabCut's single-animal ResNet-50, through its PyTorch engine, on frames at half size."""

import json
from typing import Any

import numpy as np
import torch
from deeplabcut import pose_estimation_pytorch as dlc
from deeplabcut.pose_estimation_pytorch.config import PoseConfig
from deeplabcut.pose_estimation_pytorch.runners.train import PoseTrainingRunner
from job import FOLDER, JOB, Clock, finish
from PIL import Image

RATE, SHRINK = 5e-4, 2
WINDOW = {"width": 160, "height": 160}
CLOCK = Clock()
SNAPSHOT = FOLDER / "last.pt"


class TimeUpError(Exception):
    pass


def timed_step(runner: Any, batch: Any, mode: str = "train", step: Any = PoseTrainingRunner.step) -> Any:
    if mode == "train" and CLOCK.is_up(runner.optimizer, RATE):
        torch.save(runner.state_dict(), SNAPSHOT)
        raise TimeUpError
    return step(runner, batch, mode)


def small(file: str) -> Image.Image:
    return Image.open(file).convert("RGB").reduce(SHRINK)


def write_coco(split: str) -> None:
    images, annotations = [], []
    for number, frame in enumerate(JOB["splits"][split], start=1):
        (image := small(frame["file"])).save(FOLDER / "images" / f"{split}{number}.png")
        images.append({"id": number, "file_name": f"{split}{number}.png", "width": image.width, "height": image.height})
        points = np.array(frame["points"]) / SHRINK - 0.5
        low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
        marked = np.column_stack([np.nan_to_num(points), 2 * np.isfinite(points[:, 0])])
        shape = {"bbox": [*low, *(high - low)], "area": (high - low).prod(), "keypoints": marked.ravel().tolist()}
        annotations.append({"id": number, "image_id": number, "category_id": 1, "iscrowd": 0, **shape})
    categories = [{"id": 1, "name": "animal", "keypoints": JOB["names"]}]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (FOLDER / "annotations" / f"{split}.json").write_text(json.dumps(content))


def main() -> None:
    for name in ("images", "annotations", "train"):
        (FOLDER / name).mkdir()
    write_coco("train")
    write_coco("val")
    project = {"project_path": str(FOLDER), "bodyparts": JOB["names"], "multianimalproject": False}
    config = PoseConfig.build(project, FOLDER / "train/pytorch_config.yaml", top_down=False, net_type="resnet_50")
    config = config.to_dict()
    config["model"]["backbone"]["model_name"] = "resnet50.a1_in1k"
    config["train_settings"] |= {"batch_size": 4, "epochs": 10_000}
    config["runner"] |= {"eval_interval": 10_000, "scheduler": None}
    config["data"]["train"]["affine"] |= {"rotation": 180 if JOB["overhead"] else 15, "scaling": [0.8, 1.2]}
    config["data"]["train"]["crop_sampling"] |= WINDOW
    loader = dlc.COCOLoader(FOLDER, config, test_json_filename="val.json")
    PoseTrainingRunner.step = timed_step
    try:
        dlc.train(loader, loader.model_cfg, dlc.Task.BOTTOM_UP, device="cpu")
    except TimeUpError:
        runner = dlc.get_pose_inference_runner(loader.model_cfg, SNAPSHOT, device="cpu", max_individuals=1)

    def points_in(files: list[str]) -> list[Any]:
        found = runner.inference([np.array(small(file)) for file in files])
        return [((each["bodyparts"][0, :, :2] + 0.5) * SHRINK).tolist() for each in found]

    finish(CLOCK.elapsed, points_in)


if __name__ == "__main__":
    main()
