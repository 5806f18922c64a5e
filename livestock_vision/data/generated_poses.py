"""A generated sample: pens of pigs from above, with the nine points of the pig skeleton."""

from pathlib import Path

import numpy as np
from PIL import Image

from livestock_vision.data.generated import describe_sample, heading, oval, photograph, stroke, texture
from livestock_vision.files import write_json
from livestock_vision.formats.skeletons import PIG_SKELETON, read_skeleton
from livestock_vision.structures import Array

_ABOUT = "Pigs on slats, seen from above, with COCO keypoints."
_FRAMES_A_PEN = 10
_PLACES = np.array([(90, 85), (230, 85), (90, 205), (230, 205), (370, 85), (370, 205)])


def _pig(picture: Array, centre: Array, size: float, coat: Array, rng: np.random.Generator) -> Array:
    """Paint one, and return its points."""
    degrees, nod = rng.uniform(0, 360), rng.normal(0, 20)
    forward, right, gaze = heading(degrees) * size, heading(degrees + 90) * size, heading(degrees + nod) * size
    neck, tail_base = centre + 0.62 * forward, centre - 0.92 * forward
    head, nose = neck + 0.35 * gaze, neck + 0.85 * gaze
    tail_tip = tail_base - 0.35 * size * heading(degrees + rng.normal(0, 35))
    feet = []
    for along, side in ((0.42, 1), (0.42, -1), (-0.58, 1), (-0.58, -1)):
        feet.append(centre + (along + rng.uniform(-0.2, 0.2)) * forward + side * rng.uniform(0.55, 0.7) * right)
        stroke(picture, [centre + along * forward, feet[-1]], size / 6, coat * 0.8)
        oval(picture, feet[-1], (size / 11, size / 11), 0, coat * 0.35)
    stroke(picture, [tail_base, tail_tip], size / 14, coat * 0.9)
    for shrink, shade in ((1, 0.85), (0.88, 0.94), (0.65, 1)):
        oval(picture, centre, np.array([0.95, 0.4]) * size * shrink, degrees, coat * shade)
    stroke(picture, [head, nose], size / 5, coat * 0.92)
    oval(picture, head, (size * 0.33, size * 0.25), degrees + nod, coat)
    oval(picture, nose, (size / 14, size / 9), degrees + nod, coat * (0.85, 0.55, 0.55))
    for side in (-1, 1):
        ear = head + 0.27 * side * size * heading(degrees + nod + 90)
        oval(picture, ear, (size / 6, size / 11), degrees + nod + 50 * side, coat * (0.9, 0.7, 0.7))
    return np.array([nose, head, neck, *feet, tail_base, tail_tip]) + 0.5


def generate_poses(folder: Path, several: bool, pens: int = 12, seed: int = 0) -> None:
    """Two to four pigs a frame, or without `several` one that fills it."""
    rng, skeleton, size = (
        np.random.default_rng(seed),
        read_skeleton(PIG_SKELETON),
        (460, 290) if several else (180, 170),
    )
    images: list[dict[str, object]] = []
    annotations, rows = [], []
    folder.mkdir(parents=True, exist_ok=True)
    for pen in range(1, pens + 1):
        floor = rng.uniform(70, 120) + rng.normal(0, 5, 3) + texture(rng, size, 8, 10)[..., None]
        for x in np.arange(rng.uniform(0, 20), size[0], 20):
            stroke(floor, [(x, 0), (x, size[1])], 2, (45, 45, 45))
        coats = rng.uniform(0.7, 1.05, (4, 1)) * rng.normal((232, 185, 170), 8, (4, 3))
        for number in range(_FRAMES_A_PEN):
            picture, name = floor.copy(), f"generated-pen-{pen:02}-{number:02}.jpg"
            places = rng.permutation(_PLACES)[: rng.integers(2, 5)] if several else _PLACES[:1]
            for place, coat in zip(places, coats, strict=False):
                xy = _pig(picture, place + rng.uniform(-15, 15, 2), rng.uniform(34, 44), coat, rng)
                marked = np.column_stack([xy, np.full(len(xy), 2)]).round(1).ravel().tolist()
                annotations.append({"image_id": len(images), "category_id": 1, "keypoints": marked})
            Image.fromarray(photograph(picture, rng)).save(folder / name, quality=92)
            images.append({"id": len(images), "file_name": name})
            rows.append((name, f"pen-{pen:02}"))
    pig = {"id": 1, "name": "pig", "keypoints": skeleton.names, "skeleton": np.add(skeleton.edges, 1).tolist()}
    write_json(folder / "keypoints.json", {"images": images, "annotations": annotations, "categories": [pig]})
    describe_sample(folder, _ABOUT, ("file", "pen"), rows)
