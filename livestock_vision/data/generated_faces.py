"""A generated sample: faces of spotted pigs, each with markings of its own, on several days."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from livestock_vision.data.generated import describe_sample, oval, photograph, texture
from livestock_vision.structures import Array

SIZE = (96, 96)
_ABOUT = "Each folder is one pig. The light and the dirt on a face change from day to day."


def _face(rng: np.random.Generator) -> tuple[Array, Array]:
    """A pig seen straight on, and the mask of its head."""
    width, ears, snout = rng.uniform(27, 33), rng.uniform(35, 70), rng.uniform(11, 15)
    mask = np.zeros(SIZE[::-1], np.float32)
    oval(mask, (48, 52), (width, 35), 0, 1)
    for side in (-1, 1):
        oval(mask, (48 + side * 27, 22), (17, 9), -side * ears, 1)
    face = np.full((*SIZE[::-1], 3), np.array([228, 180, 168]) + rng.normal(0, 4, 3), np.float32)
    face[texture(rng, SIZE, 7, 1) > rng.uniform(0.4, 0.9)] = (62, 52, 52)
    oval(face, (48, 70), (snout, 10), 0, (215, 135, 135))
    for side in (-1, 1):
        oval(face, (48 + side * 5, 70), (2, 3), 0, (70, 35, 35))
        oval(face, (48 + side * 14, 46), (3, 2), 0, (15, 15, 15))
    return face, mask


def _picture(face: Array, mask: Array, light: Array, rng: np.random.Generator) -> Array:
    matrix = np.array(cv2.getRotationMatrix2D((48, 48), rng.normal(0, 8), rng.uniform(0.88, 1.1)), float)
    matrix[:, 2] += rng.normal(0, 3, 2)
    face, mask = (cv2.warpAffine(layer, matrix, SIZE) for layer in (face, mask))
    pen = rng.uniform(70, 130) + texture(rng, SIZE, 8, 18)
    return photograph((np.where(mask[..., None] > 0.5, face, pen[..., None]) * light).astype(np.float32), rng)


def generate_faces(folder: Path, pigs: int = 12, days: int = 6, each_day: int = 4, seed: int = 0) -> None:
    """A folder for each pig, named by its ear tag, and a metadata.csv that gives the days."""
    rng = np.random.default_rng(seed)
    rows: list[tuple[str, str]] = []
    for pig in range(1, pigs + 1):
        (folder / f"{pig:03}").mkdir(parents=True)
        face, mask = _face(rng)
        for day in range(1, days + 1):
            light = rng.uniform(0.65, 1.1) + rng.normal(0, 0.03, 3)
            dirty = face * (1 - texture(rng, SIZE, 10, 0.15).clip(0, 0.5))[..., None]
            for _ in range(each_day):
                name = f"{pig:03}/generated-{len(rows):03}.jpg"
                Image.fromarray(_picture(dirty, mask, light, rng)).save(folder / name, quality=90)
                rows.append((name, f"2025-05-{day:02}"))
    describe_sample(folder, _ABOUT, ("file", "day"), rows)
