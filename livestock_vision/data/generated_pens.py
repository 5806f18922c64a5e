"""A generated sample: grey thermal clips of pigs, alone or paired, before or after feeding."""

from itertools import product
from pathlib import Path

import av
import numpy as np

from livestock_vision.data.generated import describe_sample, heading, oval, photograph, stroke, texture
from livestock_vision.structures import Array

SIZE = (160, 120)
_RATE, _SECONDS = 5, 2
_ABOUT = "Pigs that wait for feed stand near the trough, at the top. Fed ones lie further from it, legs out."


def _pig(picture: Array, centre: Array, degrees: float, size: float, warmth: float, lying: bool) -> None:
    forward, sideways = heading(degrees) * size, heading(degrees + 90) * size
    for along in (-0.7, -0.45, 0.35, 0.6) if lying else ():
        stroke(
            picture, [centre + along * forward, centre + 1.2 * along * forward + 0.8 * sideways], size / 6, warmth - 35
        )
    for shrink, glow in ((1, -18), (0.85, -6), (0.6, 0)):
        oval(picture, centre, np.array([1, 0.46 if lying else 0.36]) * size * shrink, degrees, warmth + glow)
    oval(picture, centre + 1.1 * forward, (size * 0.38, size * 0.22), degrees, warmth + 8)
    for side in (-1, 1):
        oval(
            picture, centre + forward + 0.27 * side * sideways, (size / 6, size / 10), degrees + 50 * side, warmth + 25
        )


def _write_clip(path: Path, pigs: int, fed: bool, floor: Array, rng: np.random.Generator) -> None:
    across = rng.permutation([48, 112])[:pigs] + rng.uniform(-12, 12, pigs)
    centres = np.column_stack([across, rng.uniform(*((60, 95) if fed else (42, 65)), pigs)])
    degrees = rng.uniform(0, 360, pigs) if fed else rng.normal(-90, 30, pigs)
    size, warmth = rng.uniform(18, 24), rng.uniform(170, 215)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=_RATE, width=SIZE[0], height=SIZE[1], bit_rate=300_000)
        assert isinstance(stream, av.VideoStream)
        for _ in range(_RATE * _SECONDS):
            picture, restless = floor.copy(), 0.3 if fed else 2
            centres += rng.normal(0, restless, centres.shape)
            degrees += rng.normal(0, 4 * restless, pigs)
            for centre, angle in zip(centres, degrees, strict=True):
                _pig(picture, centre, angle, size, warmth, lying=fed)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(photograph(picture, rng), format="gray")))
        container.mux(stream.encode())


def generate_pens(folder: Path, pens: int = 14, seed: int = 0) -> None:
    """A folder for each treatment, with a short clip of each pen, and a metadata.csv."""
    rng, rows = np.random.default_rng(seed), []
    for pen in range(1, pens + 1):
        floor = rng.uniform(55, 90) + texture(rng, SIZE, 6, 8)
        for x in np.arange(rng.uniform(0, 12), SIZE[0], 12):
            stroke(floor, [(x, 14), (x, SIZE[1])], 1, 45)
        stroke(floor, [(25, 6), (SIZE[0] - 25, 6)], 10, 25)
        for company, feeding in product(("isolated", "paired"), ("before", "after")):
            name = f"{company} {feeding} feeding/generated-pen-{pen:02}.mp4"
            _write_clip(folder / name, 1 + (company == "paired"), feeding == "after", floor, rng)
            rows.append((name, f"pen-{pen:02}"))
    describe_sample(folder, _ABOUT, ("file", "pen"), rows)
