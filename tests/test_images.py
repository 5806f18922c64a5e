import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from livestock_vision.errors import FileError
from livestock_vision.media.frames import inspect_image
from livestock_vision.media.images import read_image
from livestock_vision.media.orientation import upright_boxes
from livestock_vision.media.resize import Canvas
from livestock_vision.media.scale import Scale, render, spread_of
from livestock_vision.structures import Boxes, Frame
from tests.builders import picture, save

RNG = np.random.default_rng(0)


def tagged(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("suffix", "mode"), [(".jpg", "RGB"), (".png", "RGB"), (".tif", "RGB"), (".tif", "CMYK")])
def test_orientation_agrees_with_pillow(tmp_path, orientation, suffix, mode):
    path = tmp_path / f"a{suffix}"
    Image.fromarray(RNG.integers(0, 255, (20, 30, 3), np.uint8)).convert(mode).save(path, exif=tagged(orientation))
    with path.open("rb") as file:
        expected = ImageOps.exif_transpose(Image.open(file)).convert("RGB")
    assert np.array_equal(read_image(path), expected)
    assert inspect_image(path).size == expected.size


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_turn_with_their_pixels(tmp_path, orientation):
    pixels = np.zeros((20, 40), np.uint8)
    pixels[2:8, 4:20] = 255
    upright = Image.fromarray(read_image(save(tmp_path / "a.png", pixels, exif=tagged(orientation))))
    box = upright_boxes(np.array([[0.1, 0.1, 0.5, 0.4]]), orientation) * np.tile(upright.size, 2)
    assert box[0] == pytest.approx(upright.getbbox())


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("L", "a.JPG"),
        ("P", "a.png"),
        ("RGBA", "a.PNG"),
        ("LA", "a.png"),
        ("CMYK", "a.jpg"),
        ("P", "a.tif"),
        ("RGB", "a.bmp"),
    ],
)
def test_colour_modes_load_alike(tmp_path, mode, name):
    path = tmp_path / "猪 é" / f"귀{name}"
    path.parent.mkdir()
    Image.new("RGB", (16, 12), (153, 153, 153)).convert(mode).save(path)
    canvas = Canvas(16, 12)
    assert np.allclose(canvas.pad(canvas.fit(Frame(read_image(path), path))), 0.6, atol=0.01)


@pytest.mark.parametrize("name", ["grey.png", "colour.png", "grey.tif", "colour.tif"])
def test_every_16_bit_step_reaches_the_network_at_full_contrast(tmp_path, name):
    pixels = np.arange(30315, 31316, dtype=np.uint16).reshape(11, 91)
    cv2.imwrite(str(tmp_path / name), np.dstack([pixels] * 3) if "colour" in name else pixels)
    frame = Frame(read_image(tmp_path / name), tmp_path / name)
    canvas = Canvas(91, 11, Scale.fit([inspect_image(frame.source).spread]))
    seen = canvas.pad(canvas.fit(frame))
    assert (seen.min(), seen.max(), len(np.unique(seen))) == (0, 1, 1001)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_tiff_values_are_exact(tmp_path, dtype, compression):
    pixels = RNG.uniform(-10, 42, (12, 16)).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tiff", pixels, compression=compression)
    assert np.array_equal(read_image(tmp_path / "a.tiff"), pixels)


def test_dead_pixels_do_not_flatten_the_scale():
    celsius = RNG.uniform(20, 40, (100, 100))
    celsius[0, :3] = -273, 600, np.nan
    scale = Scale.fit([spread_of(celsius)])
    assert 14 < scale.low <= 20 and 40 <= scale.high < 46
    assert np.isfinite(render(Frame(celsius, "a"), scale)).all()


@pytest.mark.parametrize(
    ("pixels", "scale", "cause"),
    [
        (np.full((4, 4), 305.0), Scale("float", 15, 42), "check the unit"),
        (np.full((4, 4), 30, np.uint16), Scale("float", 15, 42), "holds integer values"),
        (np.full((4, 4), 30.0), None, "8-bit pictures"),
    ],
)
def test_other_units_are_refused(pixels, scale, cause):
    with pytest.raises(FileError, match=f"sow.tif.*{cause}"):
        render(Frame(pixels, "sow.tif"), scale)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_cut_file_is_named(tmp_path, suffix, kept):
    path = picture(tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(FileError, match=f"cut{suffix}"):
        inspect_image(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    path = picture(tmp_path / "huge.png")
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(FileError, match="limit of 150,000,000 pixels"):
        read_image(path)


def test_too_large_a_file_is_refused(tmp_path):
    with (tmp_path / "big.jpg").open("wb") as file:
        file.truncate(513 * 2**20)
    with pytest.raises(FileError, match="limit of 512 MB"):
        read_image(tmp_path / "big.jpg")


def test_a_tiff_stack_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.zeros((5, 8, 8), np.float32))
    with pytest.raises(FileError, match="stack of frames"):
        read_image(tmp_path / "stack.tif")


@given(st.integers(40, 700), st.integers(40, 700))
def test_a_box_on_the_canvas_maps_back_to_its_pixels(width, height):
    pixels = np.zeros((height, width), np.uint8)
    box = (width // 4, height // 2, width, height - height // 8)
    pixels[box[1] : box[3], box[0] : box[2]] = 255
    canvas = Canvas(320, 256)
    on_canvas = Image.fromarray(canvas.pad(canvas.fit(Frame(pixels, "a")))[..., 0] > 0.5).getbbox()
    outputs = {"boxes": np.array([on_canvas]), "scores": np.ones(1), "classes": np.zeros(1, int)}
    zoom = canvas.zoom((width, height))
    assert Boxes.from_outputs(outputs, zoom, (width, height)).xyxy[0] == pytest.approx(box, abs=0.6 / min(zoom))
