"""A generated sample: colour pictures of horses from the side, at ease or showing a sign of colic."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from livestock_vision.data.generated import describe_sample, heading, oval, photograph, stroke, texture
from livestock_vision.structures import Array

SIZE = (160, 120)
_COATS = ((110, 62, 35), (150, 90, 45), (45, 38, 36), (205, 200, 195), (185, 145, 90))
_ABOUT = "Each folder is one behaviour. Most pictures are of normal horses, as in a real stable."


class _Pose(NamedTuple):
    """Angles are in degrees, clockwise from the way the horse faces."""

    pictures: int
    height: float
    neck: float
    head: float
    legs: tuple[tuple[float, float], ...]
    """The upper and lower part of each hind leg, then of each foreleg."""


_STRAIGHT = (90.0, 90.0)
_POSES = {
    "normal": _Pose(7, 1.2, -45, 45, (_STRAIGHT,) * 4),
    "pawing": _Pose(3, 1.2, -5, 65, (_STRAIGHT, _STRAIGHT, _STRAIGHT, (0, 70))),
    "rolling": _Pose(3, 0.4, 0, -15, ((-100, -150), (-75, -130), (-70, -20), (-100, -50))),
    "lying down": _Pose(2, 0.4, -55, 35, ((25, 0), (20, 5), (25, 175), (15, 170))),
    "stretching": _Pose(1, 1.05, -30, 30, ((125, 120), (118, 122), (55, 58), (62, 55))),
}


def _picture(pose: _Pose, coat: Array, rng: np.random.Generator) -> Array:
    ground = np.array([(95, 135, 70), (190, 165, 120), (150, 130, 95)][rng.integers(3)])
    picture = np.full((*SIZE[::-1], 3), ground, np.float32)
    horizon = int(rng.uniform(35, 70))
    picture[:horizon] = (165, 195, 230) if rng.random() < 0.6 else (125, 115, 105)
    picture += texture(rng, SIZE, 9, 9)[..., None]
    for x in np.arange(rng.uniform(0, 40), SIZE[0], 40):
        stroke(
            picture,
            [(x, horizon + 4), (x, horizon - 14), (x + 40, horizon - 14), (x - 40, horizon - 14)],
            2,
            (90, 75, 60),
        )

    size = rng.uniform(22, 31)
    body = np.array([rng.uniform(58, 88), rng.uniform(98, 112) - pose.height * size])

    def step(start: Array, degrees: float, length: float) -> Array:
        return start + heading(degrees + rng.normal(0, 7)) * length * size

    for along, (upper, lower) in zip((-0.7, -0.55, 0.55, 0.7), pose.legs, strict=True):
        knee = step(hip := body + np.array([along * size, 0]), upper, 0.7)
        stroke(picture, [hip, knee, step(knee, lower, 0.5)], size / 7, coat * 0.8)
    stroke(
        picture, [rump := step(body, 190, 0.95), step(rump, 110 if pose.height > 1 else 170, 0.7)], size / 7, coat / 3
    )
    oval(picture, body, (size, size * 0.42), rng.normal(0, 3), coat)
    poll = step(withers := step(body, -8, 0.7), pose.neck, 0.8)
    stroke(picture, [withers, poll], size / 3, coat)
    stroke(picture, [step(poll, pose.head - 130, 0.2), poll], size / 10, coat / 2)
    stroke(picture, [poll, step(poll, pose.head, 0.45)], size / 4.5, coat * 0.9)
    return photograph(picture[:, :: rng.choice([1, -1])] * np.float32(rng.uniform(0.7, 1.15)), rng)


def generate_horses(folder: Path, horses: int = 20, seed: int = 0) -> None:
    """A folder for each behaviour, and a metadata.csv that names the horses."""
    rng = np.random.default_rng(seed)
    rows: list[tuple[str, str]] = []
    for horse in range(1, horses + 1):
        coat = np.array(_COATS[horse % len(_COATS)]) + rng.normal(0, 8, 3)
        for behaviour, pose in _POSES.items():
            (folder / behaviour).mkdir(parents=True, exist_ok=True)
            for _ in range(pose.pictures):
                name = f"{behaviour}/generated-{len(rows):03}.jpg"
                Image.fromarray(_picture(pose, coat, rng)).save(folder / name, quality=90)
                rows.append((name, f"horse-{horse:02}"))
    describe_sample(folder, _ABOUT, ("file", "animal"), rows)
