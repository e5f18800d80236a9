"""Reads a file's packets many at a time, without the GIL. PyAV gives it up five times for each."""

import ctypes
from collections.abc import Iterator
from typing import Any, ClassVar

import av
import msgspec
import numpy as np
from av import Packet
from av.container import InputContainer
from av.error import err_check
from numba import intc, uintp
from numpy.typing import NDArray

from analyticsd.decode import libav
from analyticsd.frames import Pixels as Bytes
from analyticsd.ingest.bitstream import CODECS
from analyticsd.jit import address_of, blocking, entry_point

_AT_ONCE = 16
_KEYFRAME_CORRUPT_OR_DISCARDED = 7  # of an AVPacket's flags
_NEW_EXTRADATA = 1  # AV_PKT_DATA_NEW_EXTRADATA
_FIELDS = ["stream_index", "size", "pos", "pts", "dts", "duration", "data"]


class PlainPacket(msgspec.Struct, gc=False):
    """Stands for a `Packet` that has no flags, or is not of the video. Of such a packet, the
    H.264 and H.265 decoders need only the data."""

    stream_index: int
    size: int
    pos: int | None
    pts: int | None
    dts: int | None
    duration: int
    time_base: float
    data: Bytes  # only the video's

    is_keyframe: ClassVar = False
    is_corrupt: ClassVar = False
    is_discard: ClassVar = False


AnyPacket = Packet | PlainPacket


def file_packets(container: InputContainer) -> Iterator[AnyPacket]:
    """Of every stream. PyAV's timeouts do not apply."""
    video = container.streams.video[0]
    if not (libav.COMPILED and video.name in CODECS):
        yield from container.demux()
        return
    table, plain, status = np.zeros(_AT_ONCE, libav.PACKET), np.empty(_AT_ONCE, bool), 0
    ticks, rows = [float(stream.time_base or 0) for stream in container.streams], table[_FIELDS]
    number = video.index
    while status >= 0:
        count, status = _read(libav.address_of(container), number, table, plain)
        packets = [
            _plain(ticks[row[0]], row[0] == number, row)
            if plain[index]
            else libav.packet_from(table[index:], video)
            for index, row in enumerate(rows[:count].tolist())
            if row[0] < len(ticks)  # damage can look like another stream
        ]
        _clear(table)
        yield from packets
    try:
        err_check(status)
    except av.EOFError:
        return


def compile_ahead() -> None:
    if libav.COMPILED:
        _read(0, 0, nothing := np.zeros(0, libav.PACKET), np.empty(0, bool))
        _clear(nothing)


def _plain(tick: float, is_video: bool, row: list[int]) -> PlainPacket:
    stream, size, pos, pts, dts, duration, address = row
    return PlainPacket(
        stream,
        size,
        None if pos == -1 else pos,
        None if pts == libav.NO_STAMP else pts,
        None if dts == libav.NO_STAMP else dts,
        duration,
        tick,
        np.frombuffer(bytearray(ctypes.string_at(address, size * is_video)), np.uint8),
    )


@blocking
def _read(container: int, video: int, table: Any, plain: NDArray[np.bool_]) -> tuple[int, int]:
    """Returns how many packets it has read, and FFmpeg's status."""
    for index in range(len(table)):
        packet, address = table[index], address_of(table[index])
        status = libav.read_packet(uintp(container), address)
        if status < 0:
            return index, int(status)
        flagged = packet["flags"] & _KEYFRAME_CORRUPT_OR_DISCARDED != 0
        renews = libav.packet_side_data(address, intc(_NEW_EXTRADATA), uintp(0)) != 0
        plain[index] = packet["stream_index"] != video or not (flagged or renews)
    return len(table), 0


@entry_point
def _clear(table: Any) -> None:
    for index in range(len(table)):
        libav.clear_packet(address_of(table[index]))
