"""A timm classifier in eager mode, from a folder of images to a CSV.

python benchmarks/timm_predictor.py IMAGES RESULT.json JOB

JOB is JSON with the network's name, its size, and the numbers of views and of rounds.
"""

import csv
import json
import sys
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image


@torch.inference_mode()
def main(folder: Path, result: Path, job: dict[str, Any]) -> None:
    files, rates = sorted(folder.rglob("*.jpg")), {}
    network = timm.create_model(job["network"], num_classes=4).eval().to(memory_format=torch.channels_last)
    precisions = ["float32", *["bf16"] * torch.cpu._is_avx512_bf16_supported()]
    for _, precision, batch in product(range(job["rounds"]), precisions, (8, 32)):
        started = time.perf_counter()
        with result.with_suffix(".csv").open("w", newline="") as file:
            for start in range(0, len(files), batch):
                part = files[start : start + batch]
                pictures = [Image.open(path).convert("RGB").resize(job["size"][::-1], Image.BILINEAR) for path in part]
                images = (torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255 - 0.45) / 0.225
                with torch.autocast("cpu", enabled=precision == "bf16"):
                    logits = sum(network(images.flip(axes)) for axes in ([], [3], [2], [2, 3])[: job["views"]])
                csv.writer(file).writerows(zip(part, *logits.float().softmax(1).T.tolist(), strict=True))
        name = f"timm, {precision}, batch {batch}"
        rates[name] = max(rates.get(name, 0), len(files) / (time.perf_counter() - started))
    result.write_text(json.dumps(rates))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), json.loads(sys.argv[3]))
