"""Writing video, with each frame at its own time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

from PIL import Image

_TICK = Fraction(1, 90_000)
_USUAL_RATE = 25


@contextmanager
def video_writer(path: Path, size: tuple[int, int]) -> Iterator[Callable[[Image.Image, float | None], None]]:
    """A function that adds a picture, at a time in seconds, to a new H.264 file. With no time it follows the last."""
    import av

    last = -1

    def add(picture: Image.Image, time: float | None) -> None:
        nonlocal last
        frame = av.VideoFrame.from_image(picture)
        last = max(
            last + 1, round(time / _TICK) if time is not None else last + int(1 / _TICK / _USUAL_RATE) * (last >= 0)
        )
        frame.pts, frame.time_base = last, _TICK
        container.mux(stream.encode(frame))

    # Until it is closed the file is in fragments, so that all but the last can be played after a kill.
    options = {"movflags": "hybrid_fragmented", "frag_duration": "2000000", "flush_packets": "1"}
    with av.open(str(path.absolute()), "w", options=options) as container:
        stream = container.add_stream("libx264", _USUAL_RATE, {"preset": "veryfast", "bf": "0"})
        # H.264's usual colour format needs even sides.
        stream.codec_context.width, stream.codec_context.height = (side + side % 2 for side in size)
        stream.codec_context.time_base = _TICK
        try:
            yield add
        finally:
            container.mux(stream.encode())
