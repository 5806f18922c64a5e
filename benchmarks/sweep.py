"""The practical sweep against a loop over ultralytics' trainer, and against itself with early stopping.

    python benchmarks/sweep.py PIG_PEN [--only peer halving]

RT-DETR is left out, as on two cores it takes longer than all the others together.
"""

import csv
import tempfile
from pathlib import Path

from detection import Bench
from processes import measure, parser_for

COMMON = ["yolov5n", "yolov6n", "yolov8n", "yolov9t", "yolov10n", "yolo11n"]
"""What both sides can train."""
OURS_ONLY = ["mobilenetv4_conv_small.e2400_r224_in1k", "mobilenetv3_large_100", "resnet18", "yolov7-tiny"]
EPOCHS = 2
LOOP = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from ultralytics_peer import BEST, QUIET, timed_model
for name in sys.argv[4:]:
    model, *_ = timed_model(f"{name}.yaml", home := Path(sys.argv[2], "peer-home"))
    settings = {"epochs": int(sys.argv[3]), "rect": True, "close_mosaic": 0}
    model.train(data=Path(sys.argv[2], "data.yaml"), project=home, **BEST | QUIET | settings)
"""


def sweep(bench: Bench, title: str, models: list[str], *settings: str) -> float:
    """Prints its trials, and returns the seconds of the whole command."""
    output = bench.folder()
    words = [f"data.root={bench.data}", "data.classes=pig", "data.batch_size=16", f"model.name={','.join(models)}"]
    seconds = measure(
        ["-m", "livestock_vision", "sweep", "pig_ear_sweep", *words, *settings, f"output={output}"]
    ).wall_seconds
    rows = list(csv.DictReader((output / "results.csv").read_text().splitlines()))
    training = sum(float(row["train_seconds"]) for row in rows)
    print(f"\n{title}: {seconds:.0f} s, of which {training:.0f} s training.")
    for row in rows:
        scores = " | ".join(f"{float(row[name]):.3f}" for name in ("val_map", "test_map50", "test_map"))
        print(f"| {row['model.name']} | {row['status']} | {row['epochs']} | {row['train_seconds']} | {scores} |")
    return seconds


def against_peer(bench: Bench) -> None:
    ours = sweep(bench, "Ours", COMMON, "data.image_size=320", f"trainer.max_epochs={EPOCHS}")
    peer = measure(["-c", LOOP, str(Path(__file__).parent), str(bench.copy()), str(EPOCHS), *COMMON]).wall_seconds
    print(f"ultralytics: {peer:.0f} s, {peer / ours:.2f} times as long.")


def halving(bench: Bench) -> None:
    same = ["data.image_size=96", "trainer.max_epochs=9"]
    full = sweep(bench, "In full", OURS_ONLY + COMMON, *same)
    halved = sweep(bench, "Halved", OURS_ONLY + COMMON, *same, f"sweep.max_time=0:0:0:{full:.0f}")
    print(f"{full / halved:.2f} times less.")


def main() -> None:
    arguments = parser_for(__doc__, "peer", "halving").parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data, Path(scratch))
        if "peer" in arguments.only:
            against_peer(bench)
        if "halving" in arguments.only:
            halving(bench)


if __name__ == "__main__":
    main()
