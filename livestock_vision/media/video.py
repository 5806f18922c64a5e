"""Reading video, frame by frame, upright and with true times."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from livestock_vision.errors import FileError, count
from livestock_vision.media.images import check_pixels
from livestock_vision.media.orientation import upright_pixels
from livestock_vision.structures import Frame

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video.stream import VideoStream

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"}
    | {".mts", ".ts", ".webm", ".wmv"}
)
# A rotation tag, in quarter turns anticlockwise, as an EXIF orientation.
_ORIENTATIONS = (1, 8, 3, 6)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def read_video(path: Path) -> Iterator[Frame]:
    """Yield every frame that decodes. If any are missing, raise `FileError` after the last."""
    # It is slow to import, and a command that is given only images has no need of it.
    import av

    try:
        # A playlist saved under a video's name must not make FFmpeg open a connection.
        container = av.open(str(path.absolute()), options={"protocol_whitelist": "file"})
    except av.FFmpegError as error:
        cause = f"cannot be opened as a video ({error.strerror}); was the recording or the copy cut off?"
        raise FileError(path, cause) from error
    with container:
        if not container.streams.video:
            raise FileError(path, "holds no video")
        yield from _frames(path, container, container.streams.video[0])


def _frames(path: Path, container: "InputContainer", stream: "VideoStream") -> Iterator[Frame]:
    import av

    check_pixels(path, stream.codec_context.width, stream.codec_context.height)
    decoded = trimmed = damaged = 0
    start = float((stream.start_time or 0) * (stream.time_base or 0))
    time = None
    try:
        for packet in container.demux(stream):
            trimmed += packet.is_discard
            try:
                frames = stream.decode(packet)
            except av.InvalidDataError:
                damaged += 1
                continue
            for frame in frames:
                deep_grey = [part.bits > 8 for part in frame.format.components] == [True]
                orientation = _ORIENTATIONS[round(frame.rotation / 90) % 4]
                pixels = upright_pixels(frame.to_ndarray(format=None if deep_grey else "rgb24"), orientation)
                time = None if frame.time is None else frame.time - start
                yield Frame(pixels, path, decoded, time)
                decoded += 1
    except av.FFmpegError:
        damaged += 1

    kept = f"{count(decoded, 'frame')} decoded"
    seen = decoded + trimmed
    if container.format.name == "avi" and time is not None and stream.average_rate:
        # AVI counts the frames that a camera skipped; they have a time but no picture.
        seen = max(seen, round(time * stream.average_rate) + 1)
    if seen < stream.frames:
        raise FileError(path, f"its header promises {stream.frames - trimmed} frames, but only {kept}")
    if damaged or not decoded:
        raise FileError(path, f"is damaged or cut off; {kept}")
    promised = _stated_duration(container, stream)
    if not stream.frames and time is not None and stream.guessed_rate:
        end = start + time + 1 / stream.guessed_rate
        if end < promised - 1 / stream.guessed_rate:
            raise FileError(path, f"its header promises {promised:.2f} s, but it ends at {end:.2f} s; {kept}")


def _stated_duration(container: "InputContainer", stream: "VideoStream") -> float:
    """Matroska states no frame count, but a length for the whole file and often one for each stream."""
    if "matroska" not in container.format.name:
        return 0.0
    try:
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
    except (KeyError, ValueError):
        return (container.duration or 0) / 1e6 if len(container.streams) == 1 else 0.0
    return hours * 3600 + minutes * 60 + seconds
