"""Train a single-instance model with sleap-nn, or time the one that is trained on a video."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import sleap_io
from job import FOLDER, JOB, Clock, finish
from omegaconf import OmegaConf
from sleap_nn.config.training_job_config import verify_training_cfg
from sleap_nn.inference.predictor import Predictor
from sleap_nn.training.model_trainer import ModelTrainer

SETTINGS = json.loads(sys.argv[3])
STRIDE = SETTINGS["stride"]
GREY = JOB["grey"] and SETTINGS["backbone"] == "unet"
BACKBONES = {
    "unet": {
        "unet": {
            "in_channels": 1 if GREY else 3,
            "filters": 16,
            "filters_rate": 1.5,
            "max_stride": 32,
            "output_stride": STRIDE,
        }
    },
    "resnet18": {"pretrained": {"model_name": "microsoft/resnet-18", "output_stride": STRIDE}},
}
CLOCK = Clock()


class Timer(lightning.Callback):
    def on_train_batch_start(self, trainer: lightning.Trainer, *_: Any) -> None:
        trainer.should_stop = CLOCK.is_up(trainer.optimizers[0], SETTINGS["rate"])


class TimedTrainer(ModelTrainer):
    def _setup_loggers_callbacks(self, *arguments: Any, **named: Any) -> Any:
        loggers, callbacks = super()._setup_loggers_callbacks(*arguments, **named)
        return loggers, [*callbacks, Timer()]


def labels(split: str) -> sleap_io.Labels:
    names, frames = JOB["names"], JOB["splits"][split]
    skeleton = sleap_io.Skeleton(names)
    for left, right in enumerate(JOB["swaps"]):
        if left < right:
            skeleton.add_symmetry(names[left], names[right])
    video = sleap_io.Video.from_filename([frame["file"] for frame in frames])
    instances = [sleap_io.Instance.from_numpy(np.array(frame["points"]) - 0.5, skeleton) for frame in frames]
    return sleap_io.Labels([sleap_io.LabeledFrame(video, index, [one]) for index, one in enumerate(instances)])


def train() -> Path:
    turn = 180 if JOB["overhead"] else 15
    geometric = {"rotation_min": -turn, "rotation_max": turn, "scale_min": 0.8, "scale_max": 1.2, "flip_p": 0.5}
    config = {
        "data_config": {
            "data_pipeline_fw": "torch_dataset_cache_img_memory",
            "preprocessing": {"scale": SETTINGS["scale"], "ensure_rgb": not GREY, "ensure_grayscale": GREY},
            "augmentation_config": {"geometric": geometric, "intensity": {"brightness_p": 0.5, "contrast_p": 0.5}},
        },
        "model_config": {
            "backbone_config": BACKBONES[SETTINGS["backbone"]],
            "head_configs": {"single_instance": {"confmaps": {"sigma": SETTINGS["sigma"], "output_stride": STRIDE}}},
        },
        "trainer_config": {
            "trainer_accelerator": "cpu",
            "optimizer": {"lr": SETTINGS["rate"]},
            "train_steps_per_epoch": 100,
            "max_epochs": 10_000,
            "early_stopping": {"stop_training_on_plateau": False},
            "enable_progress_bar": False,
            "save_ckpt": True,
            "ckpt_dir": str(FOLDER),
            "run_name": "model",
        },
    }
    checked = verify_training_cfg(OmegaConf.create(config))
    TimedTrainer.get_model_trainer_from_config(checked, [labels("train")], [labels("val")]).train()
    return FOLDER / "model"


def frames_per_second(model: Path) -> dict[str, float]:
    """Decoding included, loading not. Through PyTorch and through its ONNX export, one frame and eight at a time."""
    export = [Path(sys.executable).with_name("sleap-nn"), "export", model, "-o", FOLDER / "onnx", "-f", "onnx"]
    subprocess.run(export, check=True)
    rates = {}
    for batch in (1, 8):
        for name, predictor in {
            "PyTorch": Predictor.from_model_paths([str(model)], batch_size=batch, peak_threshold=0),
            "ONNX": Predictor.from_export_dir(FOLDER / "onnx", runtime="onnx", device="cpu", batch_size=batch),
        }.items():
            video, started = sleap_io.load_video(JOB["video"], grayscale=GREY), time.monotonic()
            predictor.predict(video)
            rates[f"{name}, batch {batch}"] = len(video) / (time.monotonic() - started)
    return rates


def main() -> None:
    if (result := FOLDER / "result.json").exists():
        result.write_text(json.dumps(json.loads(result.read_text()) | {"rates": frames_per_second(FOLDER / "model")}))
        return
    model = train()
    # With no threshold, every point is given, however faint its peak.
    predictor = Predictor.from_model_paths([str(model)], peak_threshold=0)

    def points_in(files: list[str]) -> list[Any]:
        found = {frame.frame_idx: frame for frame in predictor.predict(sleap_io.Video.from_filename(files))}
        return [(found[n][0].numpy() + 0.5).tolist() if len(found.get(n, ())) else None for n in range(len(files))]

    finish(CLOCK.elapsed, points_in)


if __name__ == "__main__":
    main()
