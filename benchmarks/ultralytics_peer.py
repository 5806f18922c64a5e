"""Train YOLO11n with ultralytics' own trainer, in a process of its own, on a scratch copy of a dataset.

python benchmarks/ultralytics_peer.py COPY RESULT.json '{"time": 0.1}'
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any

import matplotlib
import torch

from livestock_vision.environment import opt_out

# Its fastest CPU settings, and for a short run an optimiser step after every batch instead of every fourth.
BEST = {"imgsz": 320, "batch": 16, "nbs": 16, "cache": "ram", "device": "cpu", "single_cls": True}
QUIET = {"val": False, "plots": False, "amp": False, "deterministic": False, "verbose": False}


def settle_in(home: Path) -> None:
    """Keep ultralytics off the network and out of the user's settings, here and in child processes."""
    opt_out()
    os.environ["YOLO_CONFIG_DIR"] = str(home)
    # It downloads a font unless it finds one.
    (home / "Ultralytics").mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), home / "Ultralytics/Arial.ttf")


def timed_model(name: str, home: Path) -> tuple[Any, list[float], list[float]]:
    """A model that trains on every core, and the times at which its epochs start and end."""
    threads = torch.get_num_threads()
    settle_in(home)
    from ultralytics import YOLO

    starts: list[float] = []
    ends: list[float] = []
    model = YOLO(name)
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))
    model.add_callback("on_train_epoch_start", lambda _: starts.append(time.monotonic()))
    model.add_callback("on_train_epoch_end", lambda _: ends.append(time.monotonic()))
    return model, starts, ends


def main(data: Path, result: Path, settings: dict[str, Any]) -> None:
    model, starts, ends = timed_model(settings.pop("model", "yolo11n.yaml"), home := result.parent / "peer-home")
    model.train(data=data / "data.yaml", project=home, **BEST | QUIET | settings)

    found = model.predict(data / "test/images", imgsz=BEST["imgsz"], conf=0.001, stream=True, verbose=False)
    content = {
        "epoch_seconds": [end - start for start, end in zip(starts, ends, strict=False)],
        "seconds": ends[-1] - starts[0],
        "boxes": {Path(each.path).name: each.boxes.data.tolist() for each in found},
    }
    result.write_text(json.dumps(content))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), json.loads(sys.argv[3]))
