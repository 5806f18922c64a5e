"""Generated FLIR files, built from the format's description and the forward radiometric formula."""

import io
import math
import struct

import imagecodecs
import matplotlib
import numpy as np
import tifffile
from PIL import Image

from tests.builders import voc

R1, R2, B, F, OFFSET = 17096.453, 0.046642166, 1428.0, 1.0, -342
AIR = (0.006569, 0.01262, -0.002276, -0.00667, 1.9)
EAR = (70, 44, 94, 64)
START = 1_748_076_850  # 2025-05-24 08:54:10 UTC


def signal(celsius):
    return R1 / (R2 * (np.exp(B / (np.asarray(celsius, float) + 273.15)) - F)) - OFFSET


def counts_for(celsius, emissivity=0.98, reflected=20.0, air=20.0, humidity=0.5, distance=1.0):
    """What the sensor receives from a surface of this true emissivity."""
    water = math.sqrt(humidity * math.exp(1.5587 + 0.06939 * air - 0.00027816 * air**2 + 6.8455e-7 * air**3))
    a1, a2, b1, b2, x = AIR
    tau = x * math.exp(-(distance**0.5) * (a1 + b1 * water)) + (1 - x) * math.exp(-(distance**0.5) * (a2 + b2 * water))
    leaving = emissivity * signal(celsius) + (1 - emissivity) * signal(reflected)
    return np.rint(tau * leaving + (1 - tau) * signal(air)).astype(np.uint16)


def fff(counts, payload="plain", header=">", record="<", seconds=START, emissivity=0.95, reflected=20.0):
    height, width = counts.shape
    own_bytes = counts.astype(f"{record}u2").tobytes()
    if payload == "png":
        own_bytes = imagecodecs.png_encode(np.frombuffer(own_bytes, ">u2").reshape(counts.shape).astype(np.uint16))
    elif payload == "jpegls":
        own_bytes = imagecodecs.jpegls_encode(counts)
    raw = struct.pack(f"{record}3H26x", 2, width, height) + bytes(own_bytes)
    camera = bytearray(1200)
    for layout, offset, values in (
        ("H", 0, [2]),
        ("8f", 32, [emissivity, 1.0, reflected + 273.15, 293.15, 293.15, 1.0, 0, 0.5]),
        ("3f", 88, [R1, B, F]),
        ("5f", 112, AIR),
        ("32s", 212, [b"Generated camera"]),
        ("if", 776, [OFFSET, R2]),
        ("IIh", 900, [seconds, 250, -120]),
    ):
        struct.pack_into(record + layout, camera, offset, *values)
    subtype = {"plain": 2, "png": 3, "jpegls": 4}[payload]
    index = struct.pack(f"{header}HH8xII12x", 32, 1, 128, len(camera))
    index += struct.pack(f"{header}HH8xII12x", 1, subtype, 128 + len(camera), len(raw))
    return struct.pack(f"{header}4s16x3I32x", b"FFF\0", 100, 64, 2) + index + camera + raw


def false_colour(celsius, palette="inferno", size=None):
    shares = (celsius - celsius.min()) / np.ptp(celsius)
    image = Image.fromarray(matplotlib.colormaps[palette](shares, bytes=True)[..., :3])
    return image.resize(size or image.size, Image.Resampling.BILINEAR)


def radiometric_jpeg(path, celsius, picture=None, exif=None, **options):
    buffer, block = io.BytesIO(), fff(counts_for(celsius), **options)
    (picture or false_colour(celsius)).save(buffer, "JPEG", quality=90, exif=exif or Image.Exif())
    parts = [block[start : start + 60_000] for start in range(0, len(block), 60_000)]
    segments = (
        b"\xff\xe1" + struct.pack(">H5s3B", len(part) + 10, b"FLIR", 1, number, len(parts) - 1) + part
        for number, part in enumerate(parts)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"\xff\xd8" + b"".join(segments) + buffer.getvalue()[2:])
    return path


def barn(seed=0, ear=EAR, celsius=38.0, size=(160, 120)):
    """Uneven cool surroundings, and one ear of an even temperature."""
    coarse = np.random.default_rng(seed).uniform(18, 27, (9, 12)).astype(np.float32)
    scene = np.array(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))
    scene[ear[1] : ear[3], ear[0] : ear[2]] = celsius
    return scene


def frame(root, name="a", scene=None, boxes=(EAR,)):
    root.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(root / f"{name}.tif", barn() if scene is None else scene)
    voc(root / f"{name}.xml", [("ear", box) for box in boxes], (160, 120))
    return root
