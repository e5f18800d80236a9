"""The few parts of the CUDA driver that we use."""

import ctypes
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from cuda.bindings import driver as cu

from analyticsd.config.schema import Runtime
from analyticsd.decode.base import Nvdec
from analyticsd.errors import AnalyticsError
from analyticsd.inference.cuda.cache import default_folder

_PCI = "DOMAIN", "BUS", "DEVICE"


class CudaError(AnalyticsError):
    """Most leave the context unusable, so the process ends and its supervisor starts another."""


class OutOfMemory(CudaError, MemoryError):
    """The context survives this one."""


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's first result, if it has one."""
    status, *results = function(*arguments)
    if status:
        raise _error(function.__name__, status)
    return results[0] if results else None


def _submit(name: str, *arguments: Any) -> None:
    """A call that only queues work. It keeps the GIL, which takes longer to reacquire
    than the call does."""
    if status := _holding_the_gil(name, len(arguments))(*map(int, arguments)):
        raise _error(name, cu.CUresult(status))


@cache
def _holding_the_gil(name: str, arguments: int) -> Callable[..., int]:
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * arguments)
    return prototype((name, ctypes.CDLL("libcuda.so.1")))


def _error(name: str, status: Any) -> CudaError:
    kind = OutOfMemory if status == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY else CudaError
    return kind(f"{name} failed with {status.name}")


class Gpu:
    """One GPU's primary context, which FFmpeg and TensorRT share with us."""

    def __init__(self, index: int = 0, cache_dir: Path | None = None) -> None:
        """Our kernels are kept in `cache_dir`, if there is one."""
        try:
            call(cu.cuInit, 0)
        except (CudaError, RuntimeError, OSError) as error:
            cause = str(error).splitlines()[0]
            raise AnalyticsError(
                f"no usable NVIDIA GPU ({cause}); check the driver with nvidia-smi, "
                "or pass --set runtime.device=cpu"
            ) from None
        if index >= (count := call(cu.cuDeviceGetCount)):
            raise AnalyticsError(f"runtime.device: there is no cuda:{index} among {count} GPU(s)")
        self.index, self.cache_dir = index, cache_dir
        self._device = call(cu.cuDeviceGet, index)
        # FFmpeg refuses a primary context with any other flags.
        call(cu.cuDevicePrimaryCtxSetFlags, self._device, cu.CUctx_flags.CU_CTX_SCHED_BLOCKING_SYNC)
        self._context = call(cu.cuDevicePrimaryCtxRetain, self._device)
        self.name: str = call(cu.cuDeviceGetName, 256, self._device).split(b"\0")[0].decode()
        major, minor = (self._attribute(f"COMPUTE_CAPABILITY_{n}") for n in ("MAJOR", "MINOR"))
        self.architecture = f"sm_{major}{minor}"
        self.shares_memory = bool(self._attribute("INTEGRATED"))  # with the CPU, as on a Jetson
        self.can_register = bool(self._attribute("HOST_REGISTER_SUPPORTED"))
        self.multiprocessors = self._attribute("MULTIPROCESSOR_COUNT")
        self.address = ":".join(str(self._attribute(f"PCI_{n}_ID")) for n in _PCI)
        self._threads = threading.local()
        self.enter()
        self._pictures = Stream(urgent=True)  # NVDEC's frames are copied on it,
        self._uploads = Stream(urgent=True)  # and the host's on this
        self._of_decoders, self._has_uploaded = [self._pictures], False

    def enter(self) -> None:
        """Each thread must do this before its first CUDA call."""
        if not hasattr(self._threads, "entered"):
            call(cu.cuCtxSetCurrent, self._context)
            self._threads.entered = True

    def await_pictures(self, stream: "Stream") -> None:
        """Frames are handed on while their pixels are still being copied."""
        for source in self._of_decoders:
            stream.follow(source, contended=True)
        if self._has_uploaded:
            stream.follow(self._uploads)

    def upload(self, destination: int, source: int, size: int) -> None:
        """Starts to copy a picture from pinned memory."""
        self.enter()
        self._has_uploaded = True
        self._uploads.copy(destination, source, size)

    def nvdec(self) -> Nvdec:
        handle = int(self._pictures.handle)
        return Nvdec(self.index, handle, self._await_default_stream, self.address)

    def memory_used(self) -> int:
        """Bytes, by all processes."""
        self.enter()
        _, free, total = cu.cuMemGetInfo()
        return int((total or 0) - (free or 0))

    def _await_default_stream(self) -> None:
        """Only once a decoder uses it, since an event on it can take 10 ms to record."""
        self._of_decoders = [self._pictures, Stream(0)]

    def _attribute(self, name: str) -> int:
        attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call(cu.cuDeviceGetAttribute, attribute, self._device))


def gpu_for(runtime: Runtime) -> Gpu:
    return Gpu(int(runtime.device.partition(":")[2] or 0), runtime.cache_dir or default_folder())


class Event:
    def __init__(self) -> None:
        flags = cu.CUevent_flags.CU_EVENT_DISABLE_TIMING | cu.CUevent_flags.CU_EVENT_BLOCKING_SYNC
        self.handle = call(cu.cuEventCreate, flags)

    def record(self, stream: "Stream") -> None:
        _submit("cuEventRecord", self.handle, stream.handle)

    def has_passed(self) -> bool:
        """An error counts as passed, and is left for `wait` to raise."""
        status = _holding_the_gil("cuEventQuery", 1)(int(self.handle))
        return bool(status != cu.CUresult.CUDA_ERROR_NOT_READY)

    def wait(self) -> None:
        call(cu.cuEventSynchronize, self.handle)


class Stream:
    def __init__(self, handle: Any = None, *, urgent: bool = False) -> None:
        """With a handle, a stream that someone else owns."""
        if handle is None:
            flags = cu.CUstream_flags.CU_STREAM_NON_BLOCKING
            handle = call(cu.cuStreamCreateWithPriority, flags, -1 if urgent else 0)
        self.handle = cu.CUstream(int(handle))
        self._event: Event | None = None

    def follow(self, other: "Stream", contended: bool = False) -> None:
        """What comes next here waits for all that `other` has been given so far. If many threads
        use it, its lock can take 30 ms to get, which is no time to keep the GIL."""
        self._event = self._event or Event()
        if contended:
            call(cu.cuEventRecord, self._event.handle, other.handle)
        else:
            self._event.record(other)
        _submit("cuStreamWaitEvent", self.handle, self._event.handle, 0)

    def copy(self, destination: int, source: int, size: int) -> None:
        _submit("cuMemcpyAsync", destination, source, size, self.handle)

    def wait(self) -> None:
        call(cu.cuStreamSynchronize, self.handle)

    def capture(self, work: Callable[[], None]) -> Any:
        """What `work` puts on this stream, as a graph to `replay`."""
        work()  # TensorRT finishes its set-up on the first run, which cannot be captured
        self.wait()
        mode = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call(cu.cuStreamBeginCapture, self.handle, mode)
        try:
            work()
        finally:
            graph = call(cu.cuStreamEndCapture, self.handle)
        executable = call(cu.cuGraphInstantiate, graph, 0)
        call(cu.cuGraphDestroy, graph)
        call(cu.cuGraphUpload, executable, self.handle)
        return executable

    def replay(self, graph: Any) -> None:
        _submit("cuGraphLaunch", graph, self.handle)
