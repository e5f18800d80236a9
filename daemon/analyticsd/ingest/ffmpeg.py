"""Anything that FFmpeg can open, as access units."""

import errno
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from analyticsd.config.schema import Camera
from analyticsd.config.secret import shown
from analyticsd.decode.base import AccessUnit, Stream
from analyticsd.ingest.bitstream import hide_sei
from analyticsd.ingest.demuxer import AnyPacket, PlainPacket
from analyticsd.ingest.errors import AuthError, CameraError
from analyticsd.ingest.recorded import IN_DECODING_ORDER, RecordedPackets

_UNSTAMPED = ("mpjpeg", "mjpeg", "h264", "hevc")  # FFmpeg invents their times, at 25 fps


class FfmpegSource:
    client = "ffmpeg"

    def __init__(self, camera: Camera, interruptible: bool = False) -> None:
        """`interruptible` has PyAV enforce the timeout on reads too, taking the GIL often."""
        self._camera, url = camera, camera.url.reveal()
        with _explained(camera):
            self._container = container = av.open(
                url,
                format="v4l2" if url.startswith("/dev/video") else None,
                container_options=_options(camera),
                timeout=(
                    None if is_file(camera) else 2 * camera.timeout,
                    camera.timeout if interruptible else None,
                ),
            )
        if not container.streams.video or container.streams.video[0].codec_context is None:
            container.close()
            raise CameraError(f"{_subject(camera)}it has no video that can be decoded")
        stream, name = container.streams.video[0], container.format.name
        self._index, codec = stream.index, stream.codec_context
        self.seconds = (container.duration or 0) / av.time_base
        self.is_still = name == "image2" or name.endswith("_pipe") or stream.frames == 1
        self.interval = 1 / float(stream.guessed_rate or 25)
        recorded = is_file(camera) or (name != "rtsp" and self.seconds > 0)
        self.stamps_in_decoding_order = recorded and name in IN_DECODING_ORDER
        self._tick = float(stream.time_base or 0) if recorded or name not in _UNSTAMPED else 0
        self.stream = Stream(codec.name, codec.extradata or b"", recorded, demuxed=codec)
        if stream.sample_aspect_ratio != codec.sample_aspect_ratio:
            self.stream.aspect = float(stream.sample_aspect_ratio or 0)

    def units(self) -> Iterator[AccessUnit | None]:
        with _explained(self._camera):
            if self.stream.recorded:
                packets = RecordedPackets(self._container, self.interval, is_file(self._camera))
                yield from map(self._unit, packets)
            else:
                yield from self._live()

    def _live(self) -> Iterator[AccessUnit | None]:
        """FFmpeg hides its socket, but a reader that mostly waits has no backlog."""
        idle, asked, answered = 0.0, time.monotonic(), time.monotonic()
        for packet in self._container.demux():
            if packet.stream_index != self._index or not packet.size:
                yield None
                continue
            unit, now = self._unit(packet), time.monotonic()
            idle += ((now - asked) / max(now - answered, 1e-6) - idle) / 20
            unit.caught_up, answered = now - asked > 0.005 and idle > 0.5, now
            yield unit
            asked = time.monotonic()

    def _unit(self, packet: AnyPacket) -> AccessUnit:
        stamp = packet.pts * self._tick if packet.pts is not None and self._tick else math.nan
        if isinstance(packet, PlainPacket):
            unit = AccessUnit(packet.data, stamp, False)
        else:
            data, corrupt = np.frombuffer(memoryview(packet), np.uint8), packet.is_corrupt
            unit = AccessUnit(data, stamp, packet.is_keyframe, corrupt=corrupt, demuxed=packet)
        if self.stream.codec == "hevc":
            hide_sei(unit, self.stream)
        return unit

    def close(self) -> None:
        self._container.close()


def is_file(camera: Camera) -> bool:
    url = camera.url.reveal()
    return url.startswith("/") and not url.startswith("/dev/video")


def _options(camera: Camera) -> dict[str, str]:
    url = camera.url.reveal()
    if url.startswith("/"):
        return {"fflags": "+sortdts"}  # reads an AVI by its index, so that damage shifts no time
    options = {"timeout": str(round(camera.timeout * 1e6)), "analyzeduration": "500000"}
    if url.startswith("rtsp"):
        options |= {
            "allowed_media_types": "video",
            "probesize": "32",  # the decoder finds out the rest
            "fpsprobesize": "0",
        }
        auto = camera.transport == "auto"
        options |= {"rtsp_flags": "prefer_tcp"} if auto else {"rtsp_transport": camera.transport}
        if camera.transport != "tcp":
            options["buffer_size"] = str(4 << 20)  # a keyframe arrives all at once
    return options


def _subject(camera: Camera) -> str:
    return f"{Path(shown(Path(camera.url.reveal()))).name}: " if is_file(camera) else ""


@contextmanager
def _explained(camera: Camera) -> Iterator[None]:
    """An error's own text holds the URL, password included."""
    try:
        yield
    except (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError):
        raise AuthError from None
    except CameraError as error:
        raise CameraError(f"{_subject(camera)}{error}") from None
    except av.FFmpegError as error:
        reason = str(error.strerror)
        if is_file(camera):
            reason = _subject(camera) + reason
        elif isinstance(error, av.error.InvalidDataError | av.error.ExitError):
            reason = "no answer in time, or one that is not a video stream"
        elif error.errno == errno.EIO:
            reason = "the host's name is unknown, or the connection broke"
        raise CameraError(reason) from None
