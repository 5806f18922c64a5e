"""Image files, upright and at their full depth."""

import io
import math
from collections.abc import Callable
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from livestock_vision.errors import FileError
from livestock_vision.files import check_size, parsing
from livestock_vision.media.orientation import swaps_sides, upright_pixels
from livestock_vision.structures import Array

JPEG_SUFFIXES = frozenset({".jfif", ".jpe", ".jpeg", ".jpg"})
IMAGE_SUFFIXES = JPEG_SUFFIXES | {".bmp", ".png", ".tif", ".tiff", ".webp"}
MAX_PIXELS = 150_000_000
MAX_FILE_MB = 512

Size = tuple[int, int]
_Least = Callable[[Image.Image], Size | None]
"""From a JPEG that is not yet decoded to the least size, as stored, that it may be decoded at."""
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_VALUES_CHUNK = b"vaLS"
"""A private PNG chunk that holds a TIFF. Its last capital tells editors to drop it if they change the picture."""


class Decoded(NamedTuple):
    pixels: Array
    size: tuple[int, int]
    """The full width and height, whatever size the pixels were decoded at."""
    orientation: int
    zoom: float = 1.0
    """The digital zoom that the camera states."""


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def read_image(path: Path) -> Array:
    """Upright pixels, height x width (grey) or height x width x 3 (RGB), in the file's own values."""
    return preview_image(path, None).pixels


def preview_image(path: Path, least_side: int | None) -> Decoded:
    """The upright image. A JPEG is decoded at a reduced size, down to `least_side`, which is much quicker."""
    return _upright(path, load_image(path), lambda _: (least_side, least_side) if least_side else None)


def load_image(path: Path) -> bytes:
    check_size(path, MAX_FILE_MB)
    with parsing(path, "an image"):
        return path.read_bytes()


def decode_for(path: Path, content: bytes, needed: Callable[[Size], Size] | None) -> Decoded:
    """The upright image. `needed` says, given its full size, to what size a JPEG may be reduced.

    The factor divides both sides, or the reduced picture would reach past the image's edge.
    """

    def least(image: Image.Image) -> Size | None:
        if not needed:
            return None
        (width, height), turned = image.size, swaps_sides(image.getexif().get(ExifTags.Base.Orientation, 1))
        across, down = needed((height, width))[::-1] if turned else needed(image.size)
        factor = math.gcd(width, height, 8)
        return max(across, width // factor), max(down, height // factor)

    return _upright(path, content, least)


def write_png(path: Path, picture: Array, values: Array | None = None) -> None:
    """An 8-bit picture for any viewer. The deeper `values` that it shows lie inside it, and are what we read."""
    chunks = PngImagePlugin.PngInfo()
    if values is not None:
        import tifffile

        tifffile.imwrite(content := io.BytesIO(), values, compression="zlib")
        chunks.add(_VALUES_CHUNK, content.getvalue(), after_idat=True)
    Image.fromarray(picture).save(path, "PNG", pnginfo=chunks)


def check_pixels(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise FileError(path, f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")


def _upright(path: Path, content: bytes, least: _Least) -> Decoded:
    # Damaged files make decoders raise errors of every kind.
    with parsing(path, "an image", Exception):
        decoded = _decode_tiff(path, content) if content.startswith(_TIFF_MAGIC) else None
        pixels, size, orientation, zoom = decoded or _decode_picture(path, content, least)
        if pixels.ndim == 3:
            pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).any():
            raise FileError(path, "every pixel is NaN or infinite")
    size = size[::-1] if swaps_sides(orientation) else size
    return Decoded(upright_pixels(pixels, orientation), size, orientation, zoom)


def _decode_tiff(path: Path, content: bytes) -> Decoded | None:
    """A grey or RGB TIFF. None for palette, CMYK and other colour models, which Pillow converts."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        page, series = tiff.pages.first, tiff.series[0]
        size = (page.imagewidth, page.imagelength)
        check_pixels(path, *size)
        if series.size > math.prod(page.shape) or page.samplesperpixel > 4 or page.imagedepth > 1:
            raise FileError(path, "holds a stack of frames or bands; save one image to a file")
        plain = page.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
        if page.bitspersample < 8 or (page.bitspersample == 8 and not plain):
            return None
        pixels = page.asarray()
        if page.axes == "SYX":
            pixels = np.moveaxis(pixels, 0, -1)
        return Decoded(pixels, size, int(page.tags.valueof("Orientation", 1)))


def _decode_picture(path: Path, content: bytes, least: _Least) -> Decoded:
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
    except UnidentifiedImageError:
        raise FileError(path, "not a JPEG, PNG, TIFF, BMP or WebP image") from None
    except Image.DecompressionBombError:
        raise FileError(path, f"over the limit of {MAX_PIXELS:,} pixels") from None
    with image:
        size = image.size
        check_pixels(path, *size)
        # Pillow keeps only the high byte of 16-bit colour.
        deep_colour = image.format == "PNG" and image.mode != "I;16" and ";16" in str(image.tile[0].args)
        if image.format in ("JPEG", "MPO"):
            image.draft(None, least(image))
        image.load()
        for name, chunk, *_ in getattr(image, "private_chunks", ()):
            if name == _VALUES_CHUNK and (values := _decode_tiff(path, chunk)) and values.size == size:
                return values
        # Pillow turns a TIFF upright as it loads it, and removes the tag.
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if deep_colour:
            bgr = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
            return Decoded(np.asarray(bgr)[..., 2::-1], size, orientation)
        as_stored = image.mode in ("L", "RGB", "I;16")
        zoom = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DigitalZoomRatio)
        zoom = float(zoom) if isinstance(zoom, Real) and 1 < float(zoom) < 100 else 1.0
        return Decoded(np.asarray(image if as_stored else image.convert("RGB")), size, orientation, zoom)
