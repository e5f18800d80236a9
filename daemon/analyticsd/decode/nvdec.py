"""NVDEC through FFmpeg. The pictures stay on the GPU."""

import threading
from typing import cast

import av
import msgspec
from av import VideoFrame
from av.codec.hwaccel import HWAccel
from av.video.codeccontext import VideoCodecContext

from analyticsd.decode import libav
from analyticsd.decode.base import AccessUnit, Busy, CannotDecode, Nvdec, Stream, Surface
from analyticsd.decode.software import SoftwareDecoder, colors_of, software_context
from analyticsd.decode.yuv import GpuPlane, GpuYuv

_MIN_WIDTH = 320  # `inference.cuda.uploader` relies on this
_ON_OUR_STREAM = "h264", "hevc"  # on any stream but the default, some JPEGs come out wrong
# The driver opens one decoder at a time anyway, and running cameras would join its queue.
_OPENING = threading.Lock()
_LONGEST_WAIT = 2  # seconds for it: a server hangs up on a camera that is not being read


class _Held(msgspec.Struct):
    """A decoder's last frame frees all its GPU memory, for which PyAV would keep the GIL."""

    frame: VideoFrame

    def __del__(self) -> None:
        libav.unreference(self.frame)


class NvdecDecoder(SoftwareDecoder):
    name = "nvdec"

    def __init__(self, nvdec: Nvdec, stream: Stream) -> None:
        super().__init__(stream, _context(nvdec, stream))
        self._is_open = False
        # Only a file's own context is told that a phone has tagged it to be turned.
        self._probe = SoftwareDecoder(stream) if stream.recorded else None

    def decode(self, unit: AccessUnit | None) -> list[Surface]:
        if self._probe and self._probe.decode(unit):
            if self._probe.is_turned:
                raise CannotDecode("the picture is to be turned")
            self._probe = None
        if self._is_open:
            return super().decode(unit)
        if not _OPENING.acquire(timeout=-1 if self._stream.recorded else _LONGEST_WAIT):
            raise Busy
        try:
            self._is_open = True
            return super().decode(unit)
        finally:
            _OPENING.release()

    def _pixels(self, frame: VideoFrame) -> GpuYuv:
        if frame.width < _MIN_WIDTH:
            raise CannotDecode("the picture is too narrow")
        if self.is_turned:
            raise CannotDecode("the picture is to be turned")
        if self._probe:  # it must see every unit until it has a picture
            self.look = None
        planes = [GpuPlane(p.buffer_ptr, p.width, p.height, p.line_size) for p in frame.planes]
        return GpuYuv(planes, colors_of(frame), _Held(frame) if libav.KNOWN else frame)


def _context(nvdec: Nvdec, stream: Stream) -> VideoCodecContext:
    like = software_context(stream)
    if (like.width | like.height) & 1:
        raise CannotDecode("nvdec would round the picture's odd size up")
    hwaccel = HWAccel("cuda", str(nvdec.gpu), allow_software_fallback=False, is_hw_owned=True)
    try:
        made = av.CodecContext.create(like.codec.canonical_name, "r", hwaccel)
    except (av.FFmpegError, ValueError) as error:
        raise CannotDecode(f"nvdec does not start: {error}") from None
    if not made.is_hwaccel:
        raise CannotDecode(f"nvdec has no {stream.codec} decoder")
    if libav.KNOWN and stream.codec in _ON_OUR_STREAM:
        libav.use_cuda_stream(made, nvdec.cuda_stream)
    else:
        nvdec.on_default_stream()
    context = cast(VideoCodecContext, made)
    context.colorspace, context.color_range = like.colorspace, like.color_range
    return context
