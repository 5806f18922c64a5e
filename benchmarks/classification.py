"""Our classifier against ultralytics' and the papers' networks, and our loop against a plain one.

    python benchmarks/classification.py PIG_POSTURE [--only default peer papers speed]

PIG_POSTURE has train and test, each with a folder for each class. The cores must be otherwise idle.
"""

import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from processes import Measured, fit, measure, parser_for

import livestock_vision as lv
from livestock_vision.metrics.classification import Confusion
from livestock_vision.models.catalogue import PAPER_CLASSIFIERS, build_classifier
from livestock_vision.settings import Recipe

HEADER = "| Side | Training, s | Steps | Parameters | Latency, ms | Test accuracy | Test macro F1 | ROC AUC |"
SPEED_STEPS = (5, 35)


def row(name: str, run: Measured) -> None:
    last, model, test = run.result["training"]["history"][-1], run.result["model"], run.result["test"]
    cost = f"{last['seconds']:.0f} | {last['step']} | {model['parameters'] / 1e6:.1f} M | {model['latency_ms']:.1f}"
    print(f"| {name} | {cost} | {test['accuracy']:.3f} | {test['macro_f1']:.3f} | {test['roc_auc']:.3f} |", flush=True)


def peer(data: Path, scratch: Path, seconds: int) -> None:
    """On our own train split, in a copy, since ultralytics writes into what it is given."""
    dataset = lv.ClassificationTask.split(lv.ClassificationTask.read(data, Recipe().data), Recipe())
    for item in dataset.items:
        (folder := scratch / "copy" / str(item.split) / item.labels.name(dataset.classes)).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(data / item.file, folder)
    script, result = Path(__file__).with_name("ultralytics_classifier.py"), scratch / "peer.json"
    found = measure([str(script), str(scratch / "copy"), str(result), str(seconds)], result).result
    scores = Confusion(*np.array(found["pairs"]).T).scores()
    cells = f"{scores['accuracy']:.3f} | {scores['macro_f1']:.3f}"
    print(f"| ultralytics {found['model']} | {found['seconds']:.0f} | | | | {cells} | |", flush=True)


def plain_loop(data: Path, name: str) -> float:
    """Images a second for float32 PyTorch as it comes, with the images already in memory as tensors."""
    files = sorted(data.glob("train/*/*"))
    pixels = np.stack([Image.open(file).convert("RGB").resize((112, 112)) for file in files])
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 255
    names, classes = np.unique([file.parent.name for file in files], return_inverse=True)
    network = build_classifier(name, len(names), (112, 112))
    optimizer, times = torch.optim.Adam(network.parameters(), 1e-3), []
    for _ in range(SPEED_STEPS[1]):
        rows = torch.randint(len(files), (32,))
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(images[rows]), torch.from_numpy(classes)[rows]).backward()
        optimizer.step()
        times.append(time.monotonic())
    return 32 * (SPEED_STEPS[1] - SPEED_STEPS[0]) / (times[-1] - times[SPEED_STEPS[0] - 1])


def speed(data: Path, scratch: Path) -> None:
    """Ours is the second of two epochs of 35 steps, with its loader and its checkpoint."""
    name, steps = "disubnet_v2", SPEED_STEPS[1]
    limits = ["trainer.max_epochs=2", f"trainer.limit_train_batches={steps}", "trainer.limit_val_batches=1"]
    first, second = fit(f"papers/{name}", data, scratch, *limits).result["training"]["history"]
    ours, plain = 32 * steps / (second["seconds"] - first["seconds"]), plain_loop(data, name)
    print(f"\nDISubNetV2, images/s: ours {ours:.1f}, a plain loop {plain:.1f}: {ours / plain:.2f} times.")


def main() -> None:
    parser = parser_for(__doc__, "default", "peer", "papers", "speed")
    parser.add_argument("--networks", nargs="+", choices=PAPER_CLASSIFIERS, default=PAPER_CLASSIFIERS)
    parser.add_argument("--seconds", type=int, default=300, help="Each side's training time.")
    parser.add_argument("--set", nargs="+", default=[], help="key=value for our recipes, such as seed=1.")
    given: Any = parser.parse_args()
    settings = [f"trainer.max_time=00:00:00:{given.seconds}", *given.set]
    print(HEADER, "|---" * (HEADER.count("|") - 1) + "|", sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "default" in given.only:
            row("horse_colic", fit("horse_colic", given.data, scratch, *settings))
        if "peer" in given.only:
            peer(given.data, scratch, given.seconds)
        for name in given.networks if "papers" in given.only else ():
            # Time alone sets the length, and none of it goes on validation.
            timed = ["trainer.max_epochs=null", "trainer.check_val_every_n_epoch=1000"]
            row(name, fit(f"papers/{name}", given.data, scratch, *timed, *settings))
        if "speed" in given.only:
            speed(given.data, scratch)


if __name__ == "__main__":
    main()
