"""The paper's PCA and random forest as a plain scikit-learn script, on every core.

python benchmarks/plain_forest.py DATA SPLITS.csv RESULT.json WIDTH HEIGHT
"""

import csv
import json
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

data, splits, result = map(Path, sys.argv[1:4])
size = int(sys.argv[4]), int(sys.argv[5])


def read(split: str) -> tuple[np.ndarray, list[str]]:
    files = [data / row["file"] for row in csv.DictReader(splits.read_text().splitlines()) if row["split"] == split]
    pixels = [np.ravel(Image.open(file).convert("L").resize(size)) for file in files]
    return np.array(pixels) / 255, [file.parent.name for file in files]


model = make_pipeline(
    PCA(300, random_state=0), RandomForestClassifier(70, criterion="entropy", n_jobs=-1, random_state=0)
)
train, started = read("train"), time.monotonic()
model.fit(*train)
seconds = time.monotonic() - started
result.write_text(json.dumps({"fit_seconds": seconds, "test": {"accuracy": model.score(*read("test"))}}))
