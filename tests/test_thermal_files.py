import contextlib
import csv
import struct
import tracemalloc
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import livestock_vision as lv
from livestock_vision.media.thermal import readers
from tests.builders import picture, write
from tests.flir_files import START, barn, counts_for, fff, radiometric_jpeg

SCENE = barn()
STEP = 0.02  # the most that rounding to the generated sensor's whole counts can cost


@pytest.mark.parametrize("header", "<>")
@pytest.mark.parametrize("record", "<>")
@pytest.mark.parametrize("payload", ["plain", "png", "jpegls"])
def test_every_payload_and_byte_order(tmp_path, header, record, payload):
    path = radiometric_jpeg(tmp_path / "A.JPG", barn(size=(320, 240)), payload=payload, header=header, record=record)
    found = lv.read_thermal(path, emissivity=0.98)
    assert found.celsius.dtype == np.float32 and np.abs(found.celsius - barn(size=(320, 240))).max() < STEP
    assert (found.camera, found.time.isoformat()) == ("Generated camera", "2025-05-24T10:54:10.250000+02:00")
    assert lv.read_thermal(path).settings == pytest.approx((0.95, 20, 20, 50, 1, 20, 1), abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_overrides_undo_the_conditions_of_capture(tmp_path, seed):
    emissivity, reflected, air, humidity, distance = np.random.default_rng(seed).uniform(
        (0.7, 0, 0, 20, 0), (1, 40, 35, 95, 10)
    )
    (tmp_path / "a.fff").write_bytes(fff(counts_for(SCENE, emissivity, reflected, air, humidity / 100, distance)))
    found = lv.read_thermal(
        tmp_path / "a.fff",
        emissivity=emissivity,
        reflected_celsius=reflected,
        air_celsius=air,
        humidity=humidity,
        distance=distance,
    )
    assert np.abs(found.celsius - SCENE).max() < STEP and found.settings.humidity == humidity


def sequence(path, frames):
    counts = counts_for(SCENE)
    counts[5, :2] = np.frombuffer(b"FFF\0", "<u2")
    path.write_bytes(b"".join(fff(counts, seconds=START + n) for n in range(frames)))
    return path


def test_a_cut_sequence_keeps_its_whole_frames(tmp_path):
    path = sequence(tmp_path / "a.seq", 4)
    assert lv.read_thermal(path, frame=3).time == datetime.fromtimestamp(START + 3, UTC) + timedelta(milliseconds=250)
    path.write_bytes(path.read_bytes()[:-10])
    kept = []
    with pytest.raises(lv.InputError, match=r"a\.seq: frame 3 .*cut off.*kept 3 whole frames"):
        kept.extend(lv.read_thermal_frames(path))
    assert [frame.index for frame in kept] == [0, 1, 2]


def test_a_long_sequence_is_read_in_bounded_memory(tmp_path):
    path = sequence(tmp_path / "a.seq", 300)
    lv.read_thermal(path)
    tracemalloc.start()
    assert sum(1 for _ in lv.read_thermal_frames(path)) == 300
    assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 8
    tracemalloc.stop()


@pytest.mark.parametrize("name", ["plain.seq", "png.fff", "jpegls.csq", "png.jpg"])
def test_fuzzed_files_give_a_frame_or_a_refusal_in_bounded_memory(tmp_path, name):
    path, small, rng = tmp_path / name, barn(size=(32, 24)), np.random.default_rng(0)
    if name.endswith("jpg"):
        radiometric_jpeg(path, small, payload=path.stem)
    else:
        path.write_bytes(fff(counts_for(small), path.stem) * 2)
    clean, refused = path.read_bytes(), 0
    block = clean.index(b"FFF\0")
    # Lengths and offsets lie in the container, the header, the index, the settings and the payload's own header.
    places = [
        *range(block + 128),
        *range(block + 160, block + 270),
        *range(block + 900, block + 1040),
        *range(block + 1328, block + 1400),
    ]
    lv.read_thermal(path)
    tracemalloc.start()
    for _ in range(500):
        content = bytearray(clean)
        for place in rng.choice(places, rng.integers(1, 4)):
            word = rng.choice([0, 1, 0x7FFFFFFF, 0xFFFFFFFF, 0x10001000, rng.integers(2**32)])
            struct.pack_into(rng.choice(["<I", ">I"]), content, place, word)
        path.write_bytes(content[: rng.integers(len(content))] if rng.random() < 0.1 else content)
        try:
            assert 1 <= len(list(lv.read_thermal_frames(path))) <= 2
        except lv.InputError as error:
            assert name in str(error)
            refused += 1
    assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    tracemalloc.stop()
    assert refused > 50


def test_plain_numbers_need_their_unit(tmp_path):
    centikelvin = np.rint((SCENE + 273.15) * 100).astype(np.uint16)
    cv2.imwrite(str(tmp_path / "a.png"), centikelvin), tifffile.imwrite(tmp_path / "a.tif", centikelvin)
    np.save(tmp_path / "a.npy", centikelvin), np.savetxt(tmp_path / "a.csv", centikelvin, "%d", ",")
    for suffix in ("png", "tif", "npy", "csv"):
        with pytest.raises(lv.InputError, match="state a scale"):
            lv.read_thermal(tmp_path / f"a.{suffix}")
        assert np.abs(lv.read_thermal(tmp_path / f"a.{suffix}", scale=0.01).celsius - SCENE).max() < 0.006
    with pytest.raises(lv.InputError, match="check the scale"):
        lv.read_thermal(tmp_path / "a.png", scale=0.04)
    tifffile.imwrite(tmp_path / "kelvin.tif", SCENE + 273.15)
    with pytest.raises(lv.InputError, match="for kelvin, state a scale of 1"):
        lv.read_thermal(tmp_path / "kelvin.tif")
    assert np.abs(lv.read_thermal(tmp_path / "kelvin.tif", scale=1).celsius - SCENE).max() < 1e-3


def test_finished_temperatures_are_not_silently_left_at_another_emissivity(tmp_path):
    np.save(tmp_path / "a.npy", np.stack([SCENE, SCENE + 1]))
    assert np.array_equal(lv.read_thermal(tmp_path / "a.npy", frame=1).celsius, SCENE + 1)
    with pytest.raises(lv.InputError, match="emissivity cannot be changed"):
        lv.read_thermal(tmp_path / "a.npy", emissivity=0.98)


def test_a_pickled_npy_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]], object))
    with pytest.raises(lv.InputError, match=r"a\.npy"):
        lv.read_thermal(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.mp4"])
def test_a_picture_says_that_it_holds_no_temperatures(tmp_path, name):
    picture(tmp_path / "a.jpg"), picture(tmp_path / "a.png"), write(tmp_path / "a.mp4", "")
    with pytest.raises(lv.InputError, match=r"holds no temperatures.*export the temperatures"):
        lv.read_thermal(tmp_path / name)


GRID = SCENE[40:50, 60:76].round(2)


def lines(separator=",", decimal=".", before="", after="", values=GRID):
    rows = (separator.join(f"{value:.3f}".replace(".", decimal) for value in row) for row in values)
    return [before.format(n) + row + after for n, row in enumerate(rows, start=1)]


FLIR_TITLE = [
    "File:,C:\\IR_0001.jpg",
    "",
    "Parameters:,Emissivity:,0.95",
    ",Refl. temp.:,20.0 °C",
    ",Distance:,1.0 m",
    "",
]


@pytest.mark.parametrize(
    ("rows", "encoding"),
    [
        (lines(), "utf-8-sig"),
        (lines("\t"), "ascii"),
        (lines("  "), "ascii"),
        (lines(", "), "ascii"),
        (lines(";", ",", after=";"), "ascii"),
        (lines('","', ",", '"', '"'), "ascii"),
        ([*lines()[:4], "", ",,,", *lines()[4:], "", "Exported by the camera"], "ascii"),
        ([*FLIR_TITLE, "Frame 1" + lines(before=",")[0], *lines(before=",")[1:]], "cp1252"),
        (
            ["Filename = a.seq", "Units = Temperature (C)", "Time = 144:08:54:10.25", "FrameNumber = 1", "", *lines()],
            "ascii",
        ),
        (["Units = Temperature (F)", *lines(values=GRID * 1.8 + 32)], "ascii"),
        (["Refl. temp.:,68.0 °F", *lines(values=GRID * 1.8 + 32)], "cp1252"),
        (["Temperatures in Fahrenheit", *lines(values=GRID * 1.8 + 32)], "ascii"),
        (["Temperature (ºF)", *lines(values=GRID * 1.8 + 32)], "utf-8"),
        (["Units = degF", *lines(values=GRID * 1.8 + 32)], "ascii"),
        (["Unit: °C", "Air: 68 °F", *lines()], "utf-8"),
        (["Unit: K", *lines(values=GRID + 273.15)], "ascii"),
        ([";" + ";".join(map(str, range(1, 17))), *lines(";", before="{};")], "ascii"),
    ],
)
def test_csv_exports_read_alike(tmp_path, rows, encoding):
    (tmp_path / "a.csv").write_bytes("\r\n".join(rows).encode(encoding))
    (found,) = lv.read_thermal_frames(tmp_path / "a.csv")
    assert found.celsius == pytest.approx(GRID, abs=1e-3)
    assert readers.is_thermal_only(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("20.5,21.5", "line 4: has 2 cells"),
        ("20.5," * 15 + "hot", "line 4: has a cell"),
        ("pause", "line 4: is not a row"),
    ],
)
def test_a_damaged_matrix_is_named_by_line(tmp_path, row, cause):
    with pytest.raises(lv.InputError, match=cause):
        lv.read_thermal(write(tmp_path / "a.csv", "\n".join([*lines()[:3], row, *lines()[3:]])))


def test_a_matrix_keeps_its_shape(tmp_path):
    masked = np.pad(GRID, 2, constant_values=np.nan)
    found = lv.read_thermal(write(tmp_path / "a.csv", "\n".join(lines(values=masked))))
    assert found.celsius == pytest.approx(masked, abs=1e-3, nan_ok=True)
    with pytest.raises(lv.InputError, match="equal blocks"):
        lv.read_thermal(write(tmp_path / "a.csv", "\n".join([*lines(), "", *lines()])))
    two = write(tmp_path / "a.csv", "\n".join(["Frame 1", *lines(), "", "Frame 2", *lines(values=GRID + 1)]))
    assert lv.read_thermal(two, frame=1, scale=0.01, offset=0).celsius == pytest.approx(GRID + 1, abs=1e-3)


def test_a_damaged_first_row_is_not_taken_for_a_title(tmp_path):
    with pytest.raises(lv.InputError, match="line 1"):
        lv.read_thermal(write(tmp_path / "a.csv", "\n".join(["20.5," * 15 + "#N/A", *lines()])))


def test_another_cameras_reader_is_one_function(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "_READERS", dict(readers._READERS))

    @lv.thermal_reader(".RAW")
    def read_raw(path):
        return lv.Thermogram(np.fromfile(path, "<u2").reshape(120, 160) / 64 - 273.15, camera="Mine")

    np.rint((SCENE + 273.15) * 64).astype("<u2").tofile(tmp_path / "a.raw")
    found = lv.read_thermal(tmp_path / "a.raw")
    assert found.camera == "Mine" and found.celsius.dtype == np.float32 and np.abs(found.celsius - SCENE).max() < 0.01
    with pytest.raises(lv.InputError, match=r"b\.raw: cannot be read"):
        lv.read_thermal(write(tmp_path / "b.raw", "short!"))


def statistics(celsius):
    return [celsius.min(), celsius.max(), celsius.mean(dtype=float), celsius[10, 20]]


def test_every_reference_value(shared):
    rows = list(csv.DictReader((shared / "thermal/reference.csv").read_text().splitlines()))
    assert len(rows) == 36
    for row in rows:
        path = next((shared / "thermal").glob(f"*/{row['file']}"))
        if not row["width"]:
            with pytest.raises(lv.InputError, match="holds no temperatures"):
                lv.read_thermal(path)
            continue
        found = lv.read_thermal(path)
        assert found.celsius.shape == (int(row["height"]), int(row["width"]))
        assert found.camera == row["camera"]
        assert statistics(found.celsius) == pytest.approx(
            [float(row[f"{n}_c"]) for n in ("min", "max", "mean", "r10c20")], abs=1e-3
        )


def test_capture_times_are_the_clock_on_the_wall_that_exif_gives(shared):
    for path in (shared / "thermal").glob("*/*.jpg"):
        if path.stem not in ("dji_xts", "nonradiometric_baboons"):
            exif = Image.open(path).getexif()
            stated = exif.get_ifd(0x8769).get(36867) or exif[306]
            assert lv.read_thermal(path).time.strftime("%Y:%m:%d %H:%M:%S") == stated, path.name


def test_every_reference_frame(shared):
    rows = list(csv.DictReader((shared / "thermal/reference_frames.csv").read_text().splitlines()))
    found = []
    for name in dict.fromkeys(row["file"] for row in rows):
        with contextlib.suppress(lv.InputError):
            found.extend(
                statistics(frame.celsius) for frame in lv.read_thermal_frames(shared / "thermal/cameras" / name)
            )
    expected = [[float(row[f"{n}_c"]) for n in ("min", "max", "mean", "r10c20")] for row in rows]
    assert np.array(found) == pytest.approx(np.array(expected), abs=1e-3)


def test_every_vendor_export(shared):
    folder = shared / "thermal/cameras"
    changed = {"e090": {"emissivity": 0.9}, "window070": {"emissivity": 0.96, "window_transmission": 0.7}}
    exports = [path for path in folder.glob("*.csv") if "afci" not in path.name]  # that one is resampled
    assert len(exports) == 12
    for path in exports:
        name, kind = path.stem.split(".")
        vendor = lv.read_thermal(path).celsius
        ours = lv.read_thermal(folder / f"{name}.jpg", **changed.get(kind.removeprefix("thermacam_"), {})).celsius
        above_clamp = vendor > -39.9
        assert np.abs(ours - vendor)[above_clamp].max() < (0.001 if kind == "flirtools" else 0.051), path.name
