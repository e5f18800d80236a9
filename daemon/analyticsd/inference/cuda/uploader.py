"""Gets decoded frames within reach of the kernels."""

import math
import struct
import threading
import time
from collections import defaultdict, deque
from collections.abc import Hashable
from contextlib import nullcontext
from typing import cast

import msgspec
import numpy as np

from analyticsd.decode.yuv import GpuYuv, Yuv
from analyticsd.inference.base import Lease, PictureBuffer
from analyticsd.inference.cuda.driver import Gpu
from analyticsd.inference.cuda.memory import DeviceBuffer, PinnedBuffer, RegisteredBuffer

# `Picture` in kernels/resample.cu, in its two parts.
_ADDRESSES, _LAYOUT = struct.Struct("3Q"), struct.Struct("6i6f")
PICTURE_BYTES = _ADDRESSES.size + _LAYOUT.size
_IDLE_FOR, _BETWEEN_FREEINGS = 300.0, 1.0  # seconds, for pinned buffers
# Pinning holds up every call to the driver.
_PINNED_AT_ONCE, _PINNED_EACH_SECOND = 256 << 20, 24 << 20  # bytes
_FOR_KEYFRAMES = 8  # idle buffers, for cameras that have none of their own


class Picture(msgspec.Struct, gc=False):
    row: bytes  # its entry in a kernel's table
    owner: object  # keeps the pixels alive


class Uploader:
    """Uses NVDEC's frames in place, and sends the others up through pinned memory.

    All cameras share it. Freeing a frame or a buffer is slow, and the batch loop drops most of
    them, so they are only put aside there, and dealt with when a camera next calls.
    """

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._spent: deque[object] = deque()
        self._idle: defaultdict[Hashable, deque[_Pinned]] = defaultdict(deque)  # oldest first
        self._next_freeing = 0.0
        self._pinning, self._refilled = threading.Lock(), 0.0  # when the bucket will be full

    def upload(self, pixels: Yuv | GpuYuv) -> Picture:
        self._spent.clear()
        if (now := time.monotonic()) > self._next_freeing:
            self._next_freeing = now + _BETWEEN_FREEINGS
            self._free_one(idle_since=now - _IDLE_FOR)
        if isinstance(pixels, GpuYuv):
            addresses = [plane.address for plane in pixels.planes]
            return _InPlace(pixels).picture(addresses, Lease(pixels.owner, self._spent.append))
        # One thread at a time pins for itself, since buffers may fall idle meanwhile.
        with nullcontext() if self._idle[_kind_of(pixels)] else self._pinning:
            buffer = self._borrow(pixels)
        for ours, theirs in zip(buffer.what.yuv[:3], pixels[:3], strict=True):
            ours[:] = theirs
        return buffer.picture([], buffer)

    def buffer(self, like: Yuv | GpuYuv) -> PictureBuffer:
        return _InPlace(like) if isinstance(like, GpuYuv) else self._borrow(like)

    def can_spare(self, like: Yuv | GpuYuv) -> bool:
        """A token bucket, which each True draws on unless many buffers are idle."""
        if isinstance(like, GpuYuv) or len(self._idle[_kind_of(like)]) > _FOR_KEYFRAMES:
            return True
        now = time.monotonic()
        if is_allowed := self._refilled < now + _PINNED_AT_ONCE / _PINNED_EACH_SECOND:
            self._refilled = max(self._refilled, now) + like.size / _PINNED_EACH_SECOND
        return is_allowed

    def _borrow(self, like: Yuv) -> "_Borrowed":
        try:
            pinned = self._idle[_kind_of(like)].pop()
        except IndexError:
            self._free_one()  # of another kind, so that changing sizes cannot pile buffers up
            pinned = _Pinned(self._gpu, like)
        return _Borrowed(pinned, self._give_back, pinned.address)

    def _give_back(self, pinned: "_Pinned") -> None:
        pinned.idle_since = time.monotonic()
        self._idle[_kind_of(pinned.yuv)].append(pinned)

    def _free_one(self, idle_since: float = math.inf) -> None:
        for kind, idle in self._idle.copy().items():
            try:
                if idle[0].idle_since <= idle_since:
                    idle.popleft()
                    return
            except IndexError:
                self._idle.pop(kind, None)


class _Borrowed(Lease):
    address: int

    def picture(self, planes: list[int], owner: object) -> Picture:
        return cast(_Pinned, self.what).picture(owner)


def _kind_of(pixels: Yuv) -> Hashable:
    return *pixels.shapes, pixels.colors


class _InPlace:
    """For any of NVDEC's frames that is laid out like this one."""

    address = 0

    def __init__(self, like: GpuYuv) -> None:
        y, u, *v = like.planes
        # PyAV 17 does not tell the format. Rows are padded by less than the narrowest frame that
        # `decode.nvdec` takes, so only 16-bit samples make them twice as long.
        self._step = step = 2 if y.stride >= 2 * y.width else 1
        self._planar = bool(v)
        steps, shifts = (step, step if v else 2 * step), (u.width < y.width, u.height < y.height)
        self._layout = _LAYOUT.pack(y.stride, u.stride, *steps, *shifts, *like.colors)

    def picture(self, planes: list[int], owner: object) -> Picture:
        high = self._step - 1
        v = planes[2] if self._planar else planes[1] + self._step
        addresses = _ADDRESSES.pack(planes[0] + high, planes[1] + high, v + high)
        return Picture(addresses + self._layout, owner)


class _Pinned:
    """Room for one frame from the CPU. A GPU that shares the CPU's memory reads it in place."""

    def __init__(self, gpu: Gpu, like: Yuv) -> None:
        gpu.enter()
        self._gpu, self._copy = gpu, None if gpu.shares_memory else DeviceBuffer(like.size)
        size, registers = like.size, self._copy and gpu.can_register
        self._host = RegisteredBuffer(size) if registers else PinnedBuffer((size,), np.uint8)
        self.address, self.yuv = self._host.array.ctypes.data, like.laid_in(self._host.array)
        y, widths = (self._copy or self._host).address, (like.y.shape[1], like.u.shape[1])
        addresses = _ADDRESSES.pack(y, y + like.y.size, y + like.y.size + like.u.size)
        self._row = addresses + _LAYOUT.pack(*widths, 1, 1, *like.shifts, *like.colors)
        self.idle_since = 0.0

    def picture(self, owner: object) -> Picture:
        if self._copy:
            self._gpu.upload(self._copy.address, self._host.address, self._host.size)
        return Picture(self._row, owner)
