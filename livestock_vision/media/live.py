"""Live pictures from a network stream or a local camera. Whoever cannot keep up loses frames, and never time."""

import math
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import av
import cv2

from livestock_vision.errors import InputError
from livestock_vision.media.images import MAX_PIXELS
from livestock_vision.media.pace import Pace
from livestock_vision.structures import Array

STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https")
TIMEOUT_SECONDS = 10
_OPTIONS = {"rtsp_transport": "tcp", "protocol_whitelist": "rtsp,rtsps,rtp,tcp,tls,http,https"}
_MOST_LAG, _LONGEST_BLANK = 2.0, 120.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 15.0


class Arrival(NamedTuple):
    clock: float
    """Seconds on the camera's own clock."""
    pixels: Callable[[], Array] | None
    """Makes the RGB picture. None for a frame that was passed over to catch up."""


class Lag:
    """Tells when decoding has fallen behind the camera, and then passes over all up to a key frame."""

    def __init__(self) -> None:
        self._least = math.inf
        self._behind: float | None = None

    def skips(self, camera_time: float, now: float, key_frame: bool) -> bool:
        lag = now - camera_time
        self._least = min(self._least, lag)
        if key_frame:
            # Skipping has gained nothing, so it is the camera's clock that is slow, or has stepped back.
            if self._behind is not None and lag > self._behind - 0.01:
                self._least = lag
            self._behind = None
        elif self._behind is None and lag > self._least + _MOST_LAG:
            self._behind = lag
        return self._behind is not None


def stream_frames(address: str) -> Generator[Arrival, None, None]:
    """An error never quotes the address, which may hold a password."""
    options, now = _OPTIONS | {"max_pixels": str(MAX_PIXELS)}, time.monotonic()
    try:
        with av.open(address, options=options, timeout=TIMEOUT_SECONDS) as container:
            if not container.streams.video:
                raise InputError("the stream holds no video")
            lag, stream = Lag(), container.streams.video[0]
            stream.codec_context.thread_count = 1
            # Motion JPEG carries no times, and FFmpeg makes some up.
            timed = container.format.name not in ("mpjpeg", "mjpeg", "jpeg_pipe")
            pictured = time.monotonic()
            # Sound, or frames that do not decode, keep the connection from timing out.
            for packet in container.demux():
                if (now := time.monotonic()) > pictured + _LONGEST_BLANK:
                    raise InputError("the stream runs, but brings no picture")
                if packet.stream_index != stream.index:
                    continue
                clock = float(packet.dts * packet.time_base) if timed and packet.dts is not None else now
                if timed and packet.dts is not None and lag.skips(clock, now, packet.is_keyframe):
                    yield Arrival(clock, None)
                    continue
                try:
                    frames = stream.decode(packet)
                except av.InvalidDataError:
                    continue
                for frame in frames:
                    pictured = now
                    yield Arrival(clock, partial(_rgb, frame))
    except av.FFmpegError as error:
        # FFmpeg reports a time-out as whatever it was doing at the time.
        silent = time.monotonic() - now >= TIMEOUT_SECONDS
        raise InputError(f"no answer for {TIMEOUT_SECONDS} seconds" if silent else str(error.strerror)) from None


def _rgb(frame: av.VideoFrame) -> Array:
    return frame.to_ndarray(format="rgb24")


def camera_frames(device: int | str) -> Generator[Arrival, None, None]:
    """A camera of this computer, by its number or its path."""
    # OpenCV would print a complaint from each of its backends at each try.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(device)
    try:
        if not capture.isOpened():
            raise InputError("the camera cannot be opened; is it plugged in, and free?")
        while capture.grab():
            yield Arrival(time.monotonic(), lambda: cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB))
    finally:
        capture.release()


class Feed(threading.Thread):
    """Reads a camera, holds its newest frame, and connects again whenever it is lost."""

    def __init__(self, connect: Callable[[], Generator[Arrival, None, None]], frames_a_second: float) -> None:
        super().__init__(daemon=True)
        self.dropped = 0
        """Frames that were due, and that nobody took in time."""
        self.problem: str | None = None
        self._connect = connect
        self._pace = Pace(frames_a_second)
        self._newest: tuple[float, Array] | None = None
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def take(self) -> tuple[float, Array] | None:
        """The newest frame with its Unix time, once."""
        with self._lock:
            newest, self._newest = self._newest, None
        return newest

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        pause = _FIRST_PAUSE
        while not self._stopping.is_set():
            started = time.monotonic()
            try:
                self._read()
                self.problem = None if self._stopping.is_set() else "the picture has stopped"
            except Exception as error:
                # Another library's message may quote the address.
                self.problem = str(error) if isinstance(error, InputError) else type(error).__name__
            pause = _FIRST_PAUSE if time.monotonic() - started > _LONGEST_PAUSE else min(2 * pause, _LONGEST_PAUSE)
            self._stopping.wait(pause)

    def _read(self) -> None:
        with closing(self._connect()) as arrivals:
            for clock, pixels in arrivals:
                if self._stopping.is_set():
                    return
                if self._pace.due(clock):
                    frame = (time.time(), pixels()) if pixels else None
                    with self._lock:
                        self.dropped += frame is None or self._newest is not None
                        self._newest, self.problem = frame or self._newest, None
