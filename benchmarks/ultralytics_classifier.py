"""Train YOLO11n-cls with ultralytics' own trainer, in a process of its own, on a scratch copy of a dataset.

python benchmarks/ultralytics_classifier.py COPY RESULT.json SECONDS [WEIGHTS]
"""

import json
import sys
from pathlib import Path

from ultralytics_peer import QUIET, timed_model

# Small pictures give it the most steps, and the flips suit a camera that looks down.
BEST = {"imgsz": 128, "batch": 32, "nbs": 32, "device": "cpu", "flipud": 0.5, "scale": 0.2, "erasing": 0}


def main(data: Path, result: Path, seconds: float, weights: str = "yolo11n-cls.yaml") -> None:
    model, starts, ends = timed_model(weights, home := result.parent / "peer-home")
    model.train(data=data, project=home, time=seconds / 3600, auto_augment=None, **BEST | QUIET)
    index = {name: position for position, name in model.names.items()}
    files = sorted(data.glob("test/*/*"))
    pairs = [(index[file.parent.name], model.predict(file, verbose=False)[0].probs.top1) for file in files]
    result.write_text(json.dumps({"model": weights, "seconds": ends[-1] - starts[0], "pairs": pairs}))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), float(sys.argv[3]), *sys.argv[4:])
