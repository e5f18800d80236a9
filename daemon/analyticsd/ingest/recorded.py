"""A file's packets on the file's own clock: from 0, through its gaps, up to its declared end."""

import re
from collections import deque
from collections.abc import Iterator

import av
from av import Packet
from av.container import InputContainer

from analyticsd.ingest.clock import REORDERING
from analyticsd.ingest.demuxer import AnyPacket, file_packets
from analyticsd.ingest.errors import CameraError

_LOOKAHEAD = 17  # packets: more than any run of B-frames
_SKIP_DAMAGE_SILENTLY = "matroska", "flv"
_MOST_OVERHEAD = 256  # bytes for each packet, in those formats and in fragmented MP4
_SLACK = 0.25  # seconds by which a whole file may fall short of its declared length
_UNKNOWN_FRAMES = 1 << 30  # in an AVI that was written to a pipe
IN_DECODING_ORDER = "avi", "asf", "mpeg", "h264", "hevc"  # their B-frames have no usable pts


class RecordedPackets:
    def __init__(self, container: InputContainer, interval: float, is_file: bool) -> None:
        self._container, self._interval = container, interval
        self._all = file_packets(container) if is_file else container.demux()
        self._format = container.format.name.partition(",")[0]
        self._video = video = container.streams.video[0]
        self._tick = float(video.time_base or interval)
        self._start = video.start_time or 0
        self._end = self._video_end = 0.0  # how far the packets have come, in seconds
        self._position = self._packets = self._frames = 0
        self._failure: str | None = None

    def __iter__(self) -> Iterator[AnyPacket]:
        """Raises `CameraError` after the last packet, if the file is not whole."""
        yield from self._stamped(self._demuxed())
        start = self._start * self._tick
        reached, (end, declared) = f"{max(self._video_end - start, 0):.1f} s", self._lengths(start)
        if end < declared - max(_SLACK, 2 * self._interval):
            raise CameraError(f"it ends at {reached}, but declares {declared - start:.1f} s")
        is_fragmented = self._format == "mov" and self._frames > self._video.frames
        if (
            is_fragmented
            and (self._container.size or 0) - self._position > 4096 + 32 * self._packets
        ):
            self._failure = "a fragment is damaged"  # and FFmpeg takes it for the end
        if self._failure:
            raise CameraError(f"it cannot be read past {reached}: {self._failure}")

    def _lengths(self, start: float) -> tuple[float, float]:
        """Where the file ends, and where it says that it does."""
        video, whole = self._video, (self._container.duration or 0) / av.time_base
        if self._format == "avi":  # FFmpeg scales its duration to what is left of the file
            return self._video_end, video.frames % _UNKNOWN_FRAMES * self._tick
        if self._format == "mov":
            return self._video_end, start + (video.duration or 0) * self._tick
        if tag := re.fullmatch(r"(\d+):(\d\d):(\d\d\.\d+)", video.metadata.get("DURATION", "")):
            hours, minutes, seconds = map(float, tag.groups())
            return self._video_end, min(3600 * hours + 60 * minutes + seconds, whole)
        if self._format in ("matroska", "flv"):  # that of the longest stream
            return self._end, whole if whole > start else start + whole
        return 0, 0

    def _demuxed(self) -> Iterator[AnyPacket]:
        """From the first keyframe on. A corrupt packet stands for what the demuxer has skipped."""
        skipped, started, video = False, False, self._video.index
        try:
            for packet in filter(_has_data, self._all):
                if packet.pos is not None:
                    skipped |= packet.pos - self._position > _MOST_OVERHEAD
                    self._position = max(self._position, packet.pos + packet.size)
                end = _end_of(packet)
                self._end, self._packets = max(self._end, end), self._packets + 1
                if packet.stream_index != video:
                    continue
                late = (packet.pts or 0) * self._tick > self._video_end + self._interval / 2
                if skipped and late and started and self._format in _SKIP_DAMAGE_SILENTLY:
                    yield _lost_packet()
                self._video_end = max(self._video_end, end)
                self._frames += 1
                skipped, started = False, started or packet.is_keyframe
                if self._format in IN_DECODING_ORDER:
                    packet.pts = packet.dts
                if started:
                    yield packet
        except av.FFmpegError as error:
            self._failure = str(error.strerror)
        except IndexError:  # PyAV's, at the end, if damage has looked like another stream
            pass

    def _stamped(self, packets: Iterator[AnyPacket]) -> Iterator[AnyPacket]:
        """A step forward is a gap, and is kept. A step back is a new clock, and is closed up."""
        interval, reordering = self._interval / self._tick, REORDERING / self._tick
        latest, shift, previous = -interval, None, None
        for packet, following in _with_lookahead(packets):
            raw = packet.pts
            if shift is None and raw is not None:  # an edit list may start after the keyframe
                shift = latest + interval - (raw if not packet.is_discard else self._start)
            pts = latest + interval
            if packet.is_discard:  # decoded as a reference, and never shown
                pts = max(latest, 0)
            elif raw is not None and shift is not None and raw != previous:
                step = raw + shift - latest
                if abs(step) < reordering or (step < 0 and self._is_reordered(packet)):
                    pts = raw + shift
                elif _agree(following, raw, latest - shift):
                    shift = shift if step > 0 else pts - raw
                    pts = raw + shift
            latest, previous = latest if packet.is_discard else max(latest, pts), raw
            packet.pts = round(pts)
            yield packet

    def _is_reordered(self, packet: AnyPacket) -> bool:
        ordered = packet.is_keyframe or self._format in IN_DECODING_ORDER
        return self._video.codec_context.has_b_frames and not ordered


def _agree(following: deque[AnyPacket], raw: int, before: float) -> bool:
    """Whether the next packets go along with a jump in time. If not, one timestamp is damaged."""
    stamps = [packet.pts for packet in following if packet.pts is not None]
    if raw < before:
        return not stamps or stamps[0] < before
    return len(stamps) < _LOOKAHEAD or max(stamps) > raw or max(stamps) < before


def _with_lookahead(packets: Iterator[AnyPacket]) -> Iterator[tuple[AnyPacket, deque[AnyPacket]]]:
    window: deque[AnyPacket] = deque()
    for packet in packets:
        window.append(packet)
        if len(window) > _LOOKAHEAD:
            yield window.popleft(), window
    while window:
        yield window.popleft(), window


def _has_data(packet: AnyPacket) -> bool:
    return packet.size > 0


def _end_of(packet: AnyPacket) -> float:
    pts, dts = packet.pts, packet.dts
    stamp = (pts or dts or 0) if pts is None or dts is None else max(pts, dts)
    return (stamp + (packet.duration or 0)) * float(packet.time_base or 0)


def _lost_packet() -> Packet:
    packet = Packet(1)
    packet.is_corrupt = True
    return packet
