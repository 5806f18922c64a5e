import struct

import av
import numpy as np
import pytest

from livestock_vision.errors import Faults, FileError
from livestock_vision.media.video import read_video
from tests.builders import video

NOISE = list(np.random.default_rng(0).integers(0, 255, (30, 48, 64, 3), np.uint8))


def decode(path):
    frames, faults = [], Faults()
    with faults.collecting():
        frames.extend(read_video(path))
    return frames, "".join(map(str, faults))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_each_frame_has_its_true_time_when_the_rate_drops(tmp_path, suffix):
    times = [i / 30 for i in range(6)] + [5 / 30 + i / 24 for i in range(1, 7)]
    frames, fault = decode(video(tmp_path / f"a{suffix}", NOISE[:12], times))
    assert [frame.time for frame in frames] == pytest.approx(times, abs=1e-3)
    assert not fault


def test_a_header_that_promises_ten_where_eight_decode(tmp_path):
    path = video(tmp_path / "a.avi", NOISE[:8], codec="mjpeg")
    content = bytearray(path.read_bytes())
    for chunk, offset in ((b"avih", 24), (b"strh", 40)):
        struct.pack_into("<I", content, content.index(chunk) + offset, 10)
    path.write_bytes(content)
    frames, fault = decode(path)
    assert len(frames) == 8
    assert "promises 10 frames, but only 8" in fault


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})])
def test_a_cut_tail_keeps_its_frames_and_is_reported(tmp_path, name, options):
    path = video(tmp_path / name, NOISE, codec="mpeg4", **options)
    assert not decode(path)[1]
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.7)])
    frames, fault = decode(path)
    assert 5 <= len(frames) < 30
    assert name in fault and f"{len(frames)} frames decoded" in fault


@pytest.mark.parametrize(("degrees", "corner"), [(0, (0, 0)), (90, (-1, 0)), (180, (-1, -1)), (-90, (0, -1))])
def test_a_rotation_tag_turns_frames_upright(tmp_path, degrees, corner):
    """FFmpeg's display matrix gives degrees anticlockwise, so 90 takes the top left to the bottom left."""
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:16, :16] = 255
    frames, _ = decode(video(tmp_path / "phone.mp4", [stored] * 2, rotation=degrees))
    assert frames[0].size == ((48, 64) if degrees % 180 else (64, 48))
    assert frames[0].pixels[corner].min() > 200


def test_16_bit_video_keeps_its_values(tmp_path):
    counts = np.arange(30315, 30315 + 48 * 64, dtype=np.uint16).reshape(48, 64)
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=9, width=64, height=48, pix_fmt="gray16le")
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(counts, format="gray16le")), *stream.encode()])
    assert np.array_equal(next(read_video(tmp_path / "a.mkv")).pixels, counts)


def test_real_clips(shared):
    counts = {"one-frame": 1, "pen-day-2": 94}
    for name, expected in counts.items():
        assert sum(1 for _ in read_video(shared / "videos" / f"{name}.mp4")) == expected
    with pytest.raises(FileError, match=r"unfinished.mp4.*cut off"):
        next(read_video(shared / "videos" / "unfinished.mp4"))


def test_a_cameras_name_in_another_encoding_does_not_matter(tmp_path):
    path = video(tmp_path / "a.mkv", [np.zeros((32, 32, 3), np.uint8)] * 3)
    content = path.read_bytes()
    assert b"Lavf" in content
    path.write_bytes(content.replace(b"Lavf", "猪圈".encode("gbk")))
    assert len(list(read_video(path))) == 3
