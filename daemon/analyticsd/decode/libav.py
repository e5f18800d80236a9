"""The FFmpeg inside PyAV, as compiled code sees it."""

import ctypes
import sys
from fractions import Fraction
from typing import Any

import av
import numba
import numpy as np
from av.codec.context import CodecContext
from av.container import InputContainer
from av.stream import Stream
from llvmlite.binding import add_symbol
from numba import intc, uintp, void
from numba.types import ExternalFunction

from analyticsd.decode.wrappers import LIBRARY, find_places

# The layouts below hold for these releases; with any other, every frame goes through Python.
_IS_KNOWN_RELEASE = (
    sys.platform == "linux"
    and av.__version__.split(".")[0] in ("17", "18", "19")
    and av.library_versions["libavutil"][0] in (60, 61)
)
_PLACES = find_places() if _IS_KNOWN_RELEASE else {}
KNOWN = bool(_PLACES)
COMPILED = KNOWN and not numba.config.DISABLE_JIT
SLOW_PATH = (
    f"PyAV {av.__version__} is not known to this release, so a process holds only a few dozen "
    "cameras. Install a wheel of PyAV 17, 18 or 19"
)

AGAIN = -11  # AVERROR(EAGAIN)
FRAME_CORRUPT = 1
NO_STAMP = -(1 << 63)


def _struct(size: int, /, **fields: tuple[str, int]) -> np.dtype[np.void]:
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype(
        {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}
    )


# Both are larger than FFmpeg's own, which it is free to extend.
PACKET = _struct(
    256,
    pts=("i8", 8),
    dts=("i8", 16),
    data=("u8", 24),
    size=("i4", 32),
    stream_index=("i4", 36),
    flags=("i4", 40),
    duration=("i8", 64),
    pos=("i8", 72),
)
FRAME = _struct(
    1024,
    data=("3u8", 0),
    linesize=("3i4", 64),
    width=("i4", 104),
    height=("i4", 108),
    format=("i4", 116),
    pts=("i8", 136),
    flags=("i4", 276),
    decode_error_flags=("i4", 320),
)

_FRAME_KNOWN_BYTES = 324
DEVICE_AT = 560  # AVCodecContext.hw_device_ctx
_DISPLAY_MATRIX = 6  # AV_FRAME_DATA_DISPLAYMATRIX

_side_data = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)(
    ("av_frame_get_side_data", LIBRARY)
)
_move_packet = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(
    ("av_packet_move_ref", LIBRARY)
)


def _function(name: str, signature: object) -> ExternalFunction:
    # Under a name of our own, since OpenCV brings another FFmpeg into the process.
    add_symbol(f"pyav_{name}", ctypes.cast(LIBRARY[name], ctypes.c_void_p).value)
    return ExternalFunction(f"pyav_{name}", signature)


read_packet = _function("av_read_frame", intc(uintp, uintp))
packet_side_data = _function("av_packet_get_side_data", uintp(uintp, intc, uintp))
clear_packet = _function("av_packet_unref", void(uintp))
send_packet = _function("avcodec_send_packet", intc(uintp, uintp))
receive_frame = _function("avcodec_receive_frame", intc(uintp, uintp))
move_frame = _function("av_frame_move_ref", void(uintp, uintp))
clear_frame = _function("av_frame_unref", void(uintp))
copy_plane = _function("av_image_copy_plane", void(uintp, intc, uintp, intc, intc, intc))


def address_of(wrapper: CodecContext | InputContainer | av.Packet | av.VideoFrame) -> int:
    """Of FFmpeg's struct."""
    return ctypes.c_size_t.from_address(id(wrapper) + _PLACES[type(wrapper)]).value


def packet_from(table: np.ndarray, stream: Stream) -> av.Packet:
    """Takes over the first of a table's."""
    packet = av.Packet()
    _move_packet(address_of(packet), table.ctypes.data)
    packet.stream, packet.time_base = stream, stream.time_base or Fraction()
    return packet


def unreference(frame: av.VideoFrame) -> None:
    """Lets go of its pixels, without the GIL."""
    LIBRARY.av_frame_unref(ctypes.c_void_p(address_of(frame)))


Look = tuple[int, int, int, int]  # width, height, pixel format, stride


def look_of(frame: av.VideoFrame) -> Look:
    fields = fields_of(frame)
    return frame.width, frame.height, int(fields["format"]), int(fields["linesize"][0])


def fields_of(frame: av.VideoFrame) -> Any:
    known = ctypes.string_at(address_of(frame), _FRAME_KNOWN_BYTES)
    return np.frombuffer(known.ljust(FRAME.itemsize, b"\0"), FRAME)[0]


def is_mirrored(frame: av.VideoFrame) -> bool:
    """PyAV tells only the rotation, and 17 cannot list the side data of a photo with EXIF."""
    if not (KNOWN and (entry := _side_data(address_of(frame), _DISPLAY_MATRIX))):
        return False
    matrix = ctypes.c_size_t.from_address(entry + 8).value
    a, b, _, c, d = (ctypes.c_int32 * 5).from_address(matrix)
    return bool(a * d < b * c)


def use_cuda_stream(decoder: CodecContext, stream: int) -> None:
    """Before it opens. FFmpeg would use the default stream, which has the lowest priority."""
    pointer_at = ctypes.c_size_t.from_address
    reference = pointer_at(address_of(decoder) + DEVICE_AT).value  # an AVBufferRef
    device = pointer_at(reference + 8).value  # its data: an AVHWDeviceContext
    cuda = pointer_at(device + 16).value  # its hwctx: an AVCUDADeviceContext
    pointer_at(cuda + 8).value = stream
