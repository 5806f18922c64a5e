"""A generated week in a barn of twenty sows, watched by the real monitor.

    python examples/barn_week.py OUTPUT

Everything here is generated: it shows no real animal, and the alerts' thresholds have had no clinical validation.
OUTPUT gets index.html, alerts.csv and truth.csv, and under work/ the frames, the ear detector and the monitor's file.
"""

import argparse
import csv
import shutil
from datetime import datetime
from pathlib import Path

import yaml
from rich.progress import track

import livestock_vision as lv
from livestock_vision.data.generated_week import ZONE, Week, time_of
from livestock_vision.files import claim_folder
from livestock_vision.formats.tables import table_writer


def barn_week(output: Path, seed: int, model: Path | None) -> None:
    claim_folder(output, "barn week")
    work, week = output / "work", Week.generate(seed)
    if model is None and not ((model := work / "ears") / "metrics.json").is_file():
        lv.train("pig_ear", {"output": model})
    lv.load(model)

    for earlier in (work / "rounds", work / "monitor", output / "evidence"):
        shutil.rmtree(earlier, ignore_errors=True)
    for _ in track(week.write(work / "rounds"), "Generating rounds", len(list(week.visits()))):
        pass
    with table_writer(output / "truth.csv", ("animal", "onset")) as write:
        write((animal, time_of(hour).isoformat()) for animal, hour in sorted(week.onsets.items()))

    robot = {"folder": "rounds", "pen": "Farrowing room", "identify": {"pattern": "{animal}_*"}}
    sources = {"robot": robot | {"temperature": str(model.resolve())}}
    config = {"name": "A generated barn", "timezone": ZONE.key, "output": "monitor", "sources": sources}
    (work / "barn.yaml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    lv.watch(work / "barn.yaml", once=True)
    for name in ("index.html", "alerts.csv"):
        shutil.copy(work / "monitor" / name, output)
    shutil.copytree(work / "monitor" / "evidence", output / "evidence")

    with (output / "alerts.csv").open(encoding="utf-8") as file:
        fevers = [row for row in csv.DictReader(file) if row["kind"] == "fever"]
    for animal, hour in sorted(week.onsets.items()):
        times = [datetime.fromisoformat(row["time"]).timestamp() for row in fevers if row["animal"] == animal]
        delays = [delay for time in times if (delay := (time - time_of(hour).timestamp()) / 3600) > 0]
        print(f"{animal}: a fever of 1 °C, " + (f"flagged after {delays[0]:.0f} hours" if delays else "missed"))
    print(f"Fever alerts for the other sows: {sum(row['animal'] not in week.onsets for row in fevers)}")
    print("This barn is generated, and the thresholds have had no clinical validation.")
    print(f"Open {output / 'index.html'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path, help="a new folder, or one from an earlier run of this")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives another week")
    parser.add_argument("--model", type=Path, help="a run of `fit pig_ear` to use, instead of training one")
    try:
        barn_week(**vars(parser.parse_args()))
    except lv.InputError as error:
        parser.exit(2, f"Error: {error}\n")
