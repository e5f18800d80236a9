"""What the NAL units of H.264 and H.265 tell of an access unit from FFmpeg's demuxer."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from analyticsd.decode.base import AccessUnit, Stream

_MOST_UNITS = 1000
_START_CODE = re.compile(rb"(?s)\x00\x00\x01(?=.)")


class _Types(NamedTuple):
    slices: range
    idr: tuple[int, ...]
    sequence_starts: tuple[int, ...]  # random access points, and the SPS
    parameter_sets: tuple[int, ...]


_TYPES = {
    "h264": _Types(range(1, 6), (5,), (5, 7), (7, 8)),
    "hevc": _Types(range(32), (19, 20), (*range(16, 22), 33), (32, 33, 34)),
}
CODECS = tuple(_TYPES)


def is_idr(unit: AccessUnit, stream: Stream) -> bool:
    """FFmpeg tells only whether a unit is a keyframe. Each JPEG is as good as an IDR."""
    if unit.idr or not unit.keyframe or stream.codec not in CODECS:
        return unit.idr or stream.codec == "mjpeg"
    return any(kind in _TYPES[stream.codec].idr for kind, _ in _nal_units(unit, stream))


def may_change_format(unit: AccessUnit, stream: Stream) -> bool:
    """Whether it has an SPS or starts a sequence, even if its file does not call it a keyframe."""
    types = _TYPES[stream.codec]
    for kind, _ in _nal_units(unit, stream):
        if kind in types.sequence_starts or kind in types.slices:
            return kind in types.sequence_starts
    return False


def parameter_sets(unit: AccessUnit, stream: Stream) -> list[bytes]:
    found, prefix = list(_nal_units(unit, stream)), _length_bytes(stream) or 3
    stops = [*(start - prefix for _, start in found[1:]), len(unit.data)]
    return [
        unit.data[start:stop].tobytes().rstrip(b"\0")
        for (kind, start), stop in zip(found, stops, strict=False)
        if kind in _TYPES[stream.codec].parameter_sets
    ]


def hide_sei(unit: AccessUnit, stream: Stream) -> None:
    """Gives H.265's SEI a reserved type. The strict decoder would take a vendor's for damage."""
    for kind, start in _nal_units(unit, stream):
        if kind in (39, 40):
            unit.data[start] = 41 << 1


def _nal_units(unit: AccessUnit, stream: Stream) -> Iterator[tuple[int, int]]:
    """Each one's type and start."""
    data, is_hevc = unit.data.data, stream.codec == "hevc"
    for start in _starts(data, _length_bytes(stream)):
        yield data[start] >> 1 if is_hevc else data[start] & 0x1F, start


def _starts(data: memoryview, width: int) -> Iterator[int]:
    if not width:
        yield from (found.end() for found in _START_CODE.finditer(data))
        return
    at = 0
    for _ in range(_MOST_UNITS):
        if at + width >= len(data):
            return
        yield at + width
        at += width + int.from_bytes(data[at : at + width], "big")


def _length_bytes(stream: Stream) -> int:
    """Of the length that each NAL unit follows, or 0 if they follow start codes."""
    extradata, told_at = stream.extradata, 21 if stream.codec == "hevc" else 4
    return (extradata[told_at] & 3) + 1 if len(extradata) > told_at + 1 and extradata[0] == 1 else 0
