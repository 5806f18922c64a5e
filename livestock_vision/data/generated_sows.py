"""A generated sample: thermal frames of sows in stalls, in float degrees Celsius, with boxes on their ears."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import tifffile
from numpy.typing import ArrayLike

from livestock_vision.data.generated import describe_sample, texture
from livestock_vision.formats.coco_writer import write_coco
from livestock_vision.structures import Array, Boxes, Classes

WIDTH, HEIGHT = 256, 192
_Y, _X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32) + 0.5
_MIN_VISIBLE = 0.4
"""An ear is labelled when this much of it is in view, as a person would label it."""
_ABOUT = """Pixels are float32 degrees Celsius. In metadata.csv, ear_base_celsius is the temperature
at the base of that sow's ears, before lens blur and sensor noise."""


@dataclass(frozen=True)
class Sow:
    skin: float
    ear_base: float
    ear_tip: float
    ear_length: float
    ear_width: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Sow":
        """One in eight runs a fever. Some have ears that cool almost to the air at the tip."""
        base = rng.normal(37.0, 0.4) + (1.8 if rng.random() < 0.125 else 0)
        skin, tip = base - rng.uniform(2, 4), base - rng.uniform(3, 10)
        return cls(skin, base, tip, rng.uniform(1.05, 1.45), rng.uniform(0.36, 0.5))

    def at(self, ear_base: float) -> "Sow":
        """The same sow, warmer or cooler all over."""
        change = ear_base - self.ear_base
        return replace(self, skin=self.skin + change, ear_base=ear_base, ear_tip=self.ear_tip + change)


class _Scene:
    """Painted back to front, keeping track of which ear, if any, each pixel shows."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.air = rng.uniform(18, 25)
        self.celsius = self.air + self.texture(5, 0.8) + _Y / HEIGHT * rng.uniform(-1, 2)
        self.ear_at = np.zeros((HEIGHT, WIDTH), np.uint8)
        self.ear_areas: list[float] = []

    def texture(self, cells: int, spread: float) -> Array:
        return texture(self.rng, (WIDTH, HEIGHT), cells, spread)

    def paint(self, mask: Array, celsius: Array | float, ear: int = 0) -> None:
        np.copyto(self.celsius, celsius, where=mask)
        self.ear_at[mask] = ear

    def blob(self, centre: ArrayLike, radii: tuple[float, float], angle: float, celsius: Array | float) -> None:
        """A rounded surface, which reads cooler where it turns away from the camera."""
        along, across = _axes(centre, angle)
        distance = (along / radii[0]) ** 2 + (across / radii[1]) ** 2
        self.paint(distance < 1, celsius - 1.5 * distance**2)

    def bar(self, start: ArrayLike, angle: float, width: float, celsius: float) -> None:
        across = np.abs(_axes(start, angle)[1])
        self.paint(across < width / 2, celsius + across / width)

    def ear(self, base: Array, angle: float, size: float, sow: Sow) -> None:
        """A leaf, bent and foreshortened, that is hottest at its base."""
        length = size * sow.ear_length * self.rng.uniform(0.8, 1.1)
        half_width = size * sow.ear_width * self.rng.uniform(0.75, 1.1)
        along, across = _axes(base, angle)
        out = (along / length + 0.15) / 1.15
        side = across / half_width - self.rng.uniform(-0.6, 0.6) * out**2
        mask = (out > 0) & (out < 1) & (np.abs(side) < np.sin(np.pi * out.clip(0, 1) ** 0.7))
        cooling = (np.hypot(out - 0.22, side * 0.45) / 0.6 - 0.2).clip(0, 1)
        veins = self.texture(40, 0.35)
        self.ear_areas.append(1.23 * 1.15 * length * half_width)
        self.paint(mask, sow.ear_base + cooling * (sow.ear_tip - sow.ear_base + veins), len(self.ear_areas))

    def sow(self, sow: Sow, head: Array, size: float) -> None:
        """Seen from the front and above. `size` is the head's half width; `turn` swings it sideways."""
        rng = self.rng
        angle, turn = np.pi / 2 + rng.normal(0, 0.45), rng.uniform(-1, 1)
        forward, sideways = (np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)]))
        hide = sow.skin + self.texture(12, 0.6) + self.texture(90, 0.25)
        for side in (-1, 1):
            foot = head + size * np.array([side * rng.uniform(0.6, 1.3), rng.uniform(0.6, 1.5)])
            self.blob(foot, (size * 1.1, size * 0.25), np.pi / 2 + rng.normal(0, 0.3), hide + rng.uniform(-3, 2))
        trunk = head + size * np.array([rng.normal(0, 0.5), -2.2])
        self.blob(trunk, (size * 2.9, size * 1.55), np.pi / 2 + rng.normal(0, 0.2), hide - 0.7)
        self.blob(head, (size * 1.3, size), angle, hide + 0.4)
        snout = head + size * (1.2 * forward + 0.3 * turn * sideways)
        self.blob(snout, (size * 0.9, size * 0.48), angle + 0.3 * turn, hide)
        self.blob(snout + size * 0.7 * forward, (size * 0.25, size * 0.4), angle, sow.skin - rng.uniform(2, 7))
        for side in (-1, 1):
            if side * turn < 0.8:
                eye = head + size * (0.45 * forward + (0.55 * side + 0.25 * turn) * sideways)
                self.blob(eye, (size * 0.2, size * 0.13), angle, sow.ear_base - rng.uniform(0, 0.8))
                base = head + size * (-0.55 * forward + (0.68 * side + 0.35 * turn) * sideways)
                self.ear(base, angle + side * rng.uniform(0.9, 2.5), size, sow)

    def ears(self) -> Boxes:
        boxes = []
        for number, area in enumerate(self.ear_areas, start=1):
            seen = (self.ear_at == number).astype(np.uint8)
            if seen.sum() >= _MIN_VISIBLE * area:
                x, y, width, height = cv2.boundingRect(seen)
                boxes.append((x, y, x + width, y + height))
        return Boxes.of(boxes)


def _axes(origin: ArrayLike, angle: float) -> tuple[Array, Array]:
    """Each pixel's distance from `origin` along a direction, and across it."""
    x, y = np.asarray(origin).tolist()
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return (_X - x) * cos + (_Y - y) * sin, (_Y - y) * cos - (_X - x) * sin


def sow_frame(sow: Sow, rng: np.random.Generator) -> tuple[Array, Boxes]:
    scene = _Scene(rng)
    corner = np.array([WIDTH, HEIGHT])
    # Warm clutter: neighbours' flanks behind the side rails, dung, a lamp or a pipe.
    for x in (0, WIDTH):
        scene.blob((x, rng.uniform(0, HEIGHT)), (90, rng.uniform(15, 50)), np.pi / 2, 32 + scene.texture(14, 1.2))
        for offset in rng.uniform(-50, 50, 4):
            scene.bar((x + offset, 0), np.pi / 2 + rng.normal(0, 0.25), rng.uniform(3, 8), scene.air)
    for _ in range(rng.integers(1, 5)):
        radii = rng.uniform(6, 26), rng.uniform(4, 13)
        scene.blob(corner * rng.random(2), radii, rng.uniform(0, np.pi), rng.uniform(26, 39) + scene.texture(30, 0.7))
    head = corner * rng.uniform((0.3, 0.35), (0.7, 0.65))
    size = float(np.exp(rng.uniform(np.log(17), np.log(48))))
    if rng.random() > 0.06:
        scene.sow(sow, head, size)
    for x in np.arange(rng.uniform(-90, 0), WIDTH + 30, rng.uniform(75, 130)):
        scene.bar((x, HEIGHT / 2), np.pi / 2 + (WIDTH / 2 - x) / -900, rng.uniform(5, 12), scene.air - 1)
    if rng.random() < 0.4:
        scene.bar((0, HEIGHT * rng.uniform(0.6, 1)), rng.normal(0, 0.06), rng.uniform(5, 12), scene.air - 2)
    celsius = cv2.GaussianBlur(scene.celsius, (0, 0), rng.uniform(0.6, 1.3)) + rng.normal(0, 0.05, _X.shape)
    if rng.random() < 0.1:
        celsius[rng.integers(HEIGHT), rng.integers(WIDTH)] += rng.uniform(10, 25)
    return (np.round(celsius * 32) / 32).astype(np.float32), scene.ears()


def write_frame(path: Path, celsius: Array) -> None:
    tifffile.imwrite(path, celsius, compression="zlib", compressionargs={"level": 1})


def generate_sows(folder: Path, sows: int = 40, frames_each: int = 8, seed: int = 0) -> None:
    """Write one round of a robot past the stalls: TIFF frames, COCO labels and a metadata.csv."""
    rng = np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True)
    images, rows = [], []
    time = datetime(2025, 5, 24, 8, 0)
    for number in range(1, sows + 1):
        sow = Sow.random(rng)
        for _ in range(frames_each):
            time += timedelta(seconds=1)
            name = f"images/generated-{time:%Y-%m-%d-%H-%M-%S}.tiff"
            celsius, ears = sow_frame(sow, rng)
            write_frame(folder / name, celsius)
            images.append((name, (WIDTH, HEIGHT), ears))
            rows.append((name, f"sow-{number:02}", time.isoformat(), round(sow.ear_base, 2)))
    write_coco(folder / "annotations.json", images, Classes(("ear",), (1,)))
    describe_sample(folder, _ABOUT, ("file", "animal", "time", "ear_base_celsius"), rows)
