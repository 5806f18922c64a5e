"""Small generated inputs, written with other libraries than the ones under test where that is possible."""

import csv
import hashlib
import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image
from typer.testing import CliRunner

from livestock_vision.cli.app import app
from livestock_vision.data.box_labels import read_boxes
from livestock_vision.settings import DataSettings

REPOSITORY = Path(__file__).parents[1]
TINY = {"data.image_size": 96, "model.pretrained": False, "trainer.accelerator": "cpu", "trainer.max_epochs": 1}
TINY |= {"export": False}
COLOURS = {"red": (230, 40, 40), "blue": (40, 80, 240)}
PAINTS = COLOURS | {"green": (40, 220, 60), "pink": (250, 150, 200)}
SMALL = {"data.image_size": 48, "data.batch_size": 16, "trainer.accelerator": "cpu", "trainer.max_epochs": 1}


def as_words(settings):
    return [f"{key}={value}" for key, value in settings.items()]


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, encoding="utf-8", timeout=600, **options)


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    return result.exit_code, result.output


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def read(root, **settings):
    return read_boxes(root, DataSettings(**settings))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def picture(path, size=(100, 50)):
    """Noise that differs from one path to another."""
    seed = int(hashlib.sha1("/".join(path.parts[-5:]).encode()).hexdigest()[:8], 16)
    return save(path, np.random.default_rng(seed).integers(0, 255, (size[1], size[0], 3), np.uint8))


def scene(seed, size=(96, 72)):
    """Smooth colours, like a photograph's, that differ from one seed to another."""
    cells = np.random.default_rng(seed).integers(20, 235, (size[1] // 12, size[0] // 12, 3), np.uint8)
    return Image.fromarray(cells).resize(size, Image.BICUBIC)


def labelled_scenes(root, images, label="0 .5 .5 .5 .5"):
    """`images` maps a file name to a picture, or to the seed of a scene."""
    for name, image in images.items():
        save(root / name, np.asarray(scene(image) if isinstance(image, int) else image))
        write((root / name).with_suffix(".txt"), label)
    return root


def voc(path, objects, size=(100, 50)):
    body = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
        "</bndbox></object>"
        for name, (x1, y1, x2, y2) in objects
    )
    return write(
        path, f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{body}</annotation>"
    )


def coco(path, images, categories):
    """`images` maps a file name to pairs of category id and xywh."""
    content = {
        "images": [{"id": i, "file_name": name, "width": 100, "height": 50} for i, name in enumerate(images)],
        "annotations": [
            {"image_id": i, "category_id": category, "bbox": box}
            for i, boxes in enumerate(images.values())
            for category, box in boxes
        ],
        "categories": [{"id": i, "name": name} for i, name in categories.items()],
    }
    return write(path, json.dumps(content))


def coco_poses(path, images, names):
    """`images` maps a file name to its animals' points, with NaN for a missing one."""
    content = {
        "images": [{"id": i, "file_name": name} for i, name in enumerate(images)],
        "annotations": [
            {"image_id": i, "category_id": 1, "keypoints": np.nan_to_num(np.c_[xy, 2 + 0 * xy[:, 0]]).ravel().tolist()}
            for i, animals in enumerate(images.values())
            for xy in np.array(animals, float)
        ],
        "categories": [{"id": 1, "name": "pig", "keypoints": names}],
    }
    return write(path, json.dumps(content))


def blob_frame(rng, size=(160, 120)):
    """A red block on the left and a blue one on the right, with their boxes."""
    pixels = rng.integers(60, 120, (size[1], size[0], 3), np.uint8)
    boxes = []
    for side, colour in enumerate(COLOURS.values()):
        width, height = rng.integers(28, 48, 2)
        x, y = side * size[0] // 2 + rng.integers(size[0] // 2 - width), rng.integers(size[1] - height)
        pixels[y : y + height, x : x + width] = colour
        boxes.append((x, y, x + width, y + height))
    return pixels, np.array(boxes)


def blob_dataset(root, images=48, seed=0):
    rng = np.random.default_rng(seed)
    for number in range(images):
        pixels, boxes = blob_frame(rng)
        save(root / f"{number}.png", pixels)
        voc(root / f"{number}.xml", zip(COLOURS, boxes, strict=True), (160, 120))
    return root


def colour_picture(path, colour, rng):
    """A block of one colour on noise."""
    pixels = rng.integers(60, 120, (48, 48, 3), np.uint8)
    x, y = rng.integers(4, 20, 2)
    pixels[y : y + 24, x : x + 24] = colour
    return save(path, pixels) if path else pixels


def class_folders(root, sizes, seed=0):
    """`sizes` maps a folder to its number of pictures. The folder's last name gives their colour."""
    rng = np.random.default_rng(seed)
    for folder, size in sizes.items():
        for number in range(size):
            colour_picture(root / folder / f"{number}.png", PAINTS.get(Path(folder).name, (255, 255, 0)), rng)
    return root


def video(path, frames, times=None, codec="libx264", rotation=0, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=30)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if times:
            stream.codec_context.time_base = Fraction(1, 120)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            if times:
                frame.pts, frame.time_base = round(times[index] * 120), Fraction(1, 120)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def snapshot(root):
    return {path: path.read_bytes() if path.is_file() else None for path in root.rglob("*")}
