"""Writes a batch's frame messages as JSON, from its columns, exactly as msgspec would.

Making them as Python objects would be most of the analysis thread's work.
"""

import ctypes
import math
from collections.abc import Sequence

import msgspec
import numba
import numpy as np
from numba import uintp
from numba.types import ExternalFunction
from numpy.typing import NDArray

from analyticsd import gil
from analyticsd.analytics.results import Column, Results, Strings
from analyticsd.frames import Encoded
from analyticsd.frames import Pixels as Bytes
from analyticsd.jit import compiled, entry_point, monomorphic
from analyticsd.records import Record, Table
from analyticsd.stamp import Stamp
from analyticsd.tracking.records import FrameMeta

_TOPIC, _TIME, _CAMERA, _PTS, _WIDTH, _HEIGHT, _OBJECTS, _END = (
    np.frombuffer(text + b"\0", np.uint8)
    for text in b'frame/ ,"time": ,"camera":" ","pts": ,"width": ,"height": ,"objects":[ ]}'.split()
)
_COMMA, _OPEN, _CLOSE, _SLASH, _POINT, _MINUS, _ZERO = b",{}/.-0"
_LARGEST, _NUMBER_BYTES = 1e11, 22  # with up to seven decimals
_TEN = np.uint64(10)  # unsigned, since Python's way of dividing is slow

_stpcpy = ExternalFunction("stpcpy", uintp(uintp, uintp))
if numba.config.DISABLE_JIT:
    _stpcpy = ctypes.CFUNCTYPE(*[ctypes.c_size_t] * 3)(("stpcpy", ctypes.CDLL(None)))


class _Span(Record):
    """A column's cells in a row."""

    start: int
    stop: int
    scale: int  # 100 for two decimals; 0 for codes


class JsonEncoder:
    """It also lays the columns out in a row of `width` cells."""

    def __init__(self, columns: Sequence[Column], camera_ids: Strings, stamp: Stamp) -> None:
        self._strings, self._camera_ids = [column.strings for column in columns], camera_ids
        header = msgspec.json.encode({"type": "frame", **stamp.header(0)}).removesuffix(b"0}")
        self._header = np.frombuffer(header + b"\0", np.uint8)
        self._spans, self.width = _Span.table(len(columns)), 0
        self._write = monomorphic(_write)
        self.places: dict[str, int | slice] = {}
        for column, span in zip(columns, self._spans, strict=True):
            start, self.width = self.width, self.width + (1 if column.size is None else column.size)
            span.start, span.stop, span.scale = start, self.width, column.scale
            self.places[column.name] = start if column.size is None else slice(start, self.width)

    def __call__(self, results: Results) -> Encoded:
        strings = tuple([each.table for each in self._strings])
        frames = results.metadata, results.starts, self._header, self._camera_ids.table
        return Encoded(*self._write(*frames, results.cells, self._spans, strings))


@entry_point
def _write(
    metadata: Table[FrameMeta],
    starts: Table[int],
    header: Bytes,
    camera_ids: Bytes,
    cells: NDArray[np.float64],
    spans: Table[_Span],
    strings: tuple[Bytes, ...],
) -> tuple[Bytes, NDArray[np.int64]]:
    for_frame, for_object = 80 + len(header) + 2 * camera_ids.shape[1] + 5 * _NUMBER_BYTES, 2
    for index in range(len(spans)):  # at most
        pieces = 2 + spans[index].stop - spans[index].start
        for_object += pieces * max(strings[index].shape[1], _NUMBER_BYTES)
    text = np.empty(len(metadata) * for_frame + cells.shape[0] * for_object, np.uint8)
    ends, at = np.empty(2 * len(metadata), np.int64), 0
    thread = gil.release(len(metadata))
    for frame in metadata:
        camera_id = camera_ids[frame.camera]  # it has no character that needs escaping
        at = _put(text, _put(text, at, _TOPIC), camera_id)
        text[at] = _SLASH
        ends[2 * frame.index] = at = at + 1
        at = _put_whole(text, _put(text, at, header), frame.seq)
        at = _put_number(text, _put(text, at, _TIME), frame.time, np.int64(10_000))
        at = _put(text, _put(text, at, _CAMERA), camera_id)
        at = _put_number(text, _put(text, at, _PTS), frame.pts, np.int64(1000))
        at = _put_whole(text, _put(text, at, _WIDTH), int(frame.width))
        at = _put_whole(text, _put(text, at, _HEIGHT), int(frame.height))
        at = _put(text, at, _OBJECTS)
        for row in range(starts[frame.index], starts[frame.index + 1]):
            at = _put_object(text, at, cells[row], spans, strings)
        at -= text[at - 1] == _COMMA
        ends[2 * frame.index + 1] = at = _put(text, at, _END)
    gil.acquire(thread)
    return text, ends


@compiled
def _put_object(
    text: Bytes, start: int, cells: Table[float], spans: Table[_Span], strings: tuple[Bytes, ...]
) -> int:
    """Like the functions below, returns where its text ends. A comma follows it."""
    end = start
    for index in range(len(spans)):
        span, table = spans[index], strings[index]
        at = first = _put(text, end, table[0])
        for cell in range(span.start, span.stop):
            value, before = cells[cell], at
            if span.scale and not math.isnan(value):
                at = _put_number(text, at, value, span.scale)
            elif 0 <= value < len(table) - 2:
                at = _put(text, at, table[2 + int(value)])
            if at > before:
                text[uintp(at)], at = _COMMA, at + 1
        if at > first:
            end = _put(text, at - 1, table[1])
    text[start], text[end], text[end + 1] = _OPEN, _CLOSE, _COMMA
    return end + 2


@compiled
def _put(text: Bytes, at: int, string: Bytes) -> int:
    """It also writes a zero after the end."""
    return int(
        np.int64(_stpcpy(text.ctypes.data + uintp(at), string.ctypes.data) - text.ctypes.data)
    )


@compiled
def _put_whole(text: Bytes, at: int, whole: int) -> int:
    end, rest = at + 1, np.uint64(whole) // _TEN
    while rest:
        end, rest = end + 1, rest // _TEN
    rest = np.uint64(whole)
    for digit in range(end - 1, at - 1, -1):
        text[uintp(digit)], rest = np.uint64(_ZERO) + rest % _TEN, rest // _TEN
    return end


@compiled
def _put_number(text: Bytes, at: int, value: float, scale: int | np.int64) -> int:
    """With a `scale` of 100, as `round(value, 2)`. With 1, as an integer."""
    if value < 0:
        text[at], at = _MINUS, at + 1
    value = min(abs(value), _LARGEST)
    scaled = value * scale
    units = np.rint(scaled)
    if abs(scaled - units) == 0.5:  # perhaps a tie only after rounding: multiply again, in halves
        high = np.float64(np.float32(value))
        units = np.rint(scaled + 0.25 * np.sign(high * scale - scaled + (value - high) * scale))
    whole = int(units / scale)
    point = _put_whole(text, at, whole)
    if scale == 1:
        return point
    end = _put_whole(
        text, point, int(units) - (whole - 1) * int(scale)
    )  # a leading 1 keeps the zeros
    text[uintp(point)] = _POINT
    while end > point + 2 and text[uintp(end - 1)] == _ZERO:
        end -= 1
    return end
