"""Train YOLO11n-pose with ultralytics' own trainer. It runs in our environment."""

import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from job import FOLDER, JOB, SECONDS, finish

sys.path.append(str(Path(__file__).parents[1]))
from ultralytics_peer import BEST, QUIET, timed_model


def write_dataset(root: Path) -> Path:
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        for number, frame in enumerate(JOB["splits"][split]):
            shutil.copyfile(frame["file"], root / "images" / split / f"{number}{Path(frame['file']).suffix}")
            points = (np.array(frame["points"]) / frame["size"]).clip(0, 1)
            low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
            margin = 0.1 * ((high - low) * frame["size"]).max() / np.array(frame["size"])
            low, high = (low - margin).clip(0), (high + margin).clip(max=1)
            marked = np.column_stack([np.nan_to_num(points), 2 * np.isfinite(points[:, 0])])
            values = [0, *(low + high) / 2, *(high - low), *marked.ravel()]
            (root / "labels" / split / f"{number}.txt").write_text(" ".join(map(str, values)))
    shape = {"kpt_shape": [len(JOB["names"]), 3], "flip_idx": JOB["swaps"], "names": ["animal"]}
    (root / "data.yaml").write_text(yaml.safe_dump({"train": "images/train", "val": "images/val", **shape}))
    return root / "data.yaml"


def main() -> None:
    model, starts, ends = timed_model(sys.argv[3], home := FOLDER / "home")
    # In so short a run, whole frames at small batches give it the most steps.
    settings = {"rect": True, "mosaic": 0, "batch": 8, "nbs": 8, "scale": 0.25, "degrees": 180 * JOB["overhead"]}
    model.train(data=write_dataset(FOLDER / "data"), project=home, time=SECONDS / 3600, **BEST | QUIET | settings)

    def points_in(files: list[str]) -> list[Any]:
        found = (model.predict(file, imgsz=BEST["imgsz"], conf=0.001, verbose=False)[0] for file in files)
        return [each.keypoints.xy[0].tolist() if len(each.boxes) else None for each in found]

    finish(ends[-1] - starts[0], points_in)


if __name__ == "__main__":
    main()
