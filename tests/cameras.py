"""A real RTSP server on loopback, MediaMTX, with a video played into it as a camera would."""

import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import av
import yaml

SERVER = shutil.which("mediamtx")
USER, PASSWORD = "barn", "s3cret@#pw"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def rtsp_camera(video, port, folder):
    """Serves rtsp://127.0.0.1:PORT/pen to whoever has the password, until the block ends."""
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]},
    ]
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {"authInternalUsers": users}
    settings |= {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"], "paths": {"pen": None}}
    (folder / "mediamtx.yml").write_text(yaml.safe_dump(settings))
    stop = threading.Event()
    player = threading.Thread(target=_play, args=(video, f"rtsp://127.0.0.1:{port}/pen", stop))
    with subprocess.Popen([SERVER, "mediamtx.yml"], cwd=folder, stdout=subprocess.DEVNULL) as server:
        player.start()
        try:
            yield
        finally:
            stop.set()
            server.kill()
            player.join()


def _play(video, address, stop):
    with av.open(str(video)) as source:
        template = source.streams.video[0]
        packets = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in source.demux(template) if p.dts is not None]
        tick, first = template.time_base, packets[0][2]
        length = packets[-1][2] + packets[1][2] - 2 * first
        while not stop.wait(0.05):
            with suppress(av.FFmpegError), av.open(address, "w", "rtsp", {"rtsp_transport": "tcp"}) as output:
                stream, started, shift = output.add_stream_from_template(template), time.monotonic(), -first
                while not stop.is_set():
                    for content, pts, dts, key in packets:
                        if stop.wait(started + float((dts + shift) * tick) - time.monotonic()):
                            break
                        packet = av.Packet(content)
                        packet.stream, packet.time_base, packet.is_keyframe = stream, tick, key
                        packet.pts, packet.dts = pts + shift, dts + shift
                        output.mux(packet)
                    shift += length
