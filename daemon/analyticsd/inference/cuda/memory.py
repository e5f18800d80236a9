"""Buffers that the GPU can reach. Each is freed with its last reference."""

import ctypes
import math
import mmap
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from cuda.bindings import driver as cu
from numpy.typing import DTypeLike, NDArray

from analyticsd.inference.cuda.driver import Stream, call


class DeviceBuffer:
    def __init__(self, size: int) -> None:
        self.size = size
        self.address = int(call(cu.cuMemAlloc, max(size, 1)))
        _free_with(self, cu.cuMemFree, self.address)

    @classmethod
    def holding(cls, array: NDArray[Any]) -> "DeviceBuffer":
        buffer = cls(array.nbytes)
        buffer.write(array)
        return buffer

    def write(self, array: NDArray[Any]) -> None:
        dense = np.ascontiguousarray(array)
        call(cu.cuMemcpyHtoD, self.address, dense.ctypes.data, dense.nbytes)
        Stream(0).wait()  # from pageable memory, that call returns before the data has landed

    def read(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
        array = np.empty(shape, dtype)
        call(cu.cuMemcpyDtoH, array.ctypes.data, self.address, array.nbytes)
        return array


class PinnedBuffer:
    """Host memory, seen from Python as `array` and from kernels at `address`."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> None:
        self.size = math.prod(shape) * np.dtype(dtype).itemsize
        host = int(call(cu.cuMemHostAlloc, self.size, cu.CU_MEMHOSTALLOC_DEVICEMAP))
        self.address = int(call(cu.cuMemHostGetDevicePointer, host, 0))
        memory = (ctypes.c_byte * self.size).from_address(host)
        _free_with(memory, cu.cuMemFreeHost, host)  # so a view of `array` keeps it alive too
        self.array: NDArray[Any] = np.frombuffer(memoryview(memory), dtype).reshape(shape)


class RegisteredBuffer:
    """Pinned bytes, for copies. The driver's lock is held a fifth as long as for a `PinnedBuffer`,
    since the pages are there before it is asked."""

    def __init__(self, size: int) -> None:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        memory = (ctypes.c_byte * size).from_buffer(pages)
        self.size, self.address = size, ctypes.addressof(memory)
        ctypes.memset(self.address, 0, size)
        call(cu.cuMemHostRegister, self.address, size, 0)
        _free_with(memory, partial(_unregister, pages), self.address)
        self.array: NDArray[Any] = np.frombuffer(memoryview(memory), np.uint8)


def _unregister(_pages: mmap.mmap, address: int) -> None:
    """The pages must stay mapped until then."""
    cu.cuMemHostUnregister(address)


def _free_with(owner: object, free: Callable[[int], Any], address: int) -> None:
    context = call(cu.cuCtxGetCurrent)

    def release() -> None:  # on whichever thread drops the last reference
        cu.cuCtxPushCurrent(context)
        free(address)
        cu.cuCtxPopCurrent()

    weakref.finalize(owner, release).atexit = False
