"""Finds FFmpeg's structs in PyAV's objects, whose fields move even between minor releases."""

import ctypes
import io
import os
import struct
from typing import Any

import av
import av._core

LIBRARY = ctypes.CDLL(av._core.__file__)

_POINTER = ctypes.c_size_t


def find_places() -> dict[type, int]:
    """Where each kind of object has its pointer. Empty unless all are found."""
    with av.open(io.BytesIO(b"P5 1 1 255 \0"), format="pgm_pipe") as container:
        examples = [
            (container, 0, _class("avformat_get_class")),
            (av.CodecContext.create("h264", "r"), 0, _class("avcodec_get_class")),
            (av.Packet(1234), 32, struct.pack("i", 1234)),
            (av.VideoFrame(34, 18), 104, struct.pack("2i", 34, 18)),
        ]
        places = {type(example[0]): _place_in(*example) for example in examples}
    return places if all(places.values()) else {}


def _class(getter: str) -> bytes:
    """The address of the AVClass with which a struct begins."""
    return struct.pack("N", ctypes.CFUNCTYPE(_POINTER)((getter, LIBRARY))())


def _place_in(wrapper: Any, offset: int, expected: bytes) -> int:
    """Of the field that points to what has these bytes at this offset, or 0."""
    for place in range(object.__basicsize__, type(wrapper).__basicsize__, 8):
        target = _POINTER.from_address(id(wrapper) + place).value
        if _read(target + offset, len(expected)) == expected:
            return place
    return 0


def _read(address: int, size: int) -> bytes:
    """Through a pipe, so that a wrong address is an error and no crash."""
    reading, writing = os.pipe()
    try:
        os.write(writing, (ctypes.c_char * size).from_address(address % 2**64))
        return os.read(reading, size)
    except OSError:
        return b""
    finally:
        os.close(reading)
        os.close(writing)
