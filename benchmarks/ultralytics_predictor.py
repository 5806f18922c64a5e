"""Export our YOLO11n's weights with ultralytics, and run the exports through its predictor, from files to a CSV.

    python benchmarks/ultralytics_predictor.py export FOLDER RUN DATA_YAML
    python benchmarks/ultralytics_predictor.py predict EXPORT ROUNDS CONFIDENCE SOURCE...

`predict` leaves result.json beside the export: each source's best frames a second, and each image's boxes.
"""

import csv
import json
import sys
import time
from pathlib import Path

EXPORTS = {
    "onnx": {"format": "onnx", "simplify": False},
    "openvino": {"format": "openvino"},
    "openvino-batch-4": {"format": "openvino", "batch": 4},
    "int8": {"format": "openvino", "quantize": 8},
    "int8-batch-4": {"format": "openvino", "quantize": 8, "batch": 4},
}


def export(folder: Path, run: Path, data: Path) -> None:
    import safetensors.torch
    import torch
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    canvas = json.loads((run / "model/model.json").read_text())["canvas"]
    weights = safetensors.torch.load_file(run / "model/weights.safetensors")
    network = DetectionModel("yolo11n.yaml", nc=1, verbose=False)
    network.load_state_dict({name.removeprefix("net."): value for name, value in weights.items()})
    for name, settings in EXPORTS.items():
        (folder / name).mkdir(parents=True)
        torch.save({"model": network, "train_args": {}}, file := folder / name / "yolo.pt")
        calibration = {"data": data, "split": "train", "fraction": 0.3} if "quantize" in settings else {}
        made = YOLO(file).export(imgsz=[canvas["height"], canvas["width"]], **settings, **calibration)
        job = {"model": str(made), "imgsz": [canvas["height"], canvas["width"]], "batch": settings.get("batch", 1)}
        (folder / name / "job.json").write_text(json.dumps(job))


def predict(folder: Path, rounds: int, confidence: float, sources: list[str]) -> None:
    from ultralytics import YOLO

    job = json.loads((folder / "job.json").read_text())
    model, rates, boxes = YOLO(job.pop("model"), task="detect"), {}, {}
    for source in sources * rounds:
        started, frames = time.perf_counter(), 0
        with (folder / "found.csv").open("w", newline="") as file:
            table = csv.writer(file)
            for each in model.predict(source, conf=confidence, iou=0.6, stream=True, verbose=False, **job):
                rows = boxes[Path(each.path).name] = each.boxes.data.tolist()
                table.writerows([each.path, frames, *row] for row in rows)
                frames += 1
        rates[source] = max(rates.get(source, 0), frames / (time.perf_counter() - started))
    (folder / "result.json").write_text(json.dumps({"rates": list(rates.values()), "boxes": boxes}))


if __name__ == "__main__":
    if sys.argv[1] == "export":
        export(*map(Path, sys.argv[2:]))
    else:
        predict(Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]), sys.argv[5:])
