"""Python's side of the decode loop: its buffers, and the frames that its descriptors stand for."""

import os
import time
import weakref
from functools import partial

from analyticsd.config.schema import Camera
from analyticsd.decode import libav
from analyticsd.decode.base import Surface
from analyticsd.decode.software import SoftwareDecoder
from analyticsd.decode.yuv import GpuYuv
from analyticsd.frames import Frame
from analyticsd.inference.base import Lease, PictureBuffer, Uploader
from analyticsd.ingest import loop, step
from analyticsd.ingest.batcher import Batcher, FrameQueue, LazyFrame
from analyticsd.ingest.camera import CameraState
from analyticsd.ingest.rtsp.receiver import Receiver, await_unit
from analyticsd.ingest.rtsp.source import RtspSource
from analyticsd.ingest.semaphore import FifoSemaphore
from analyticsd.ingest.sleep import keeping

_LONGEST_RUN = 1.5  # seconds; between runs come keep-alives and reloads
_NVDEC = FifoSemaphore.new(value=64)
# For cameras that NVDEC has no room for. With every core, they would starve the batch loop.
_SPARE_CORES = FifoSemaphore.new(value=max((os.cpu_count() or 1) // 2, 1))


class FastPath:
    """Serves one connection, for as long as its decoder gives surfaces like this one."""

    def __init__(
        self,
        camera: CameraState,
        uploader: Uploader,
        batcher: Batcher,
        queue: FrameQueue,
        decoder: SoftwareDecoder,
        like: Surface,
        displaced: bool,
    ) -> None:
        self._camera, self._uploader, self.queue = camera, uploader, queue
        self._decoder, self._look, self._like = decoder, decoder.look, like
        self._height, self._width = like.pixels.shapes[0]
        self._pictures: list[PictureBuffer] = []
        self._buffers, loops = loop.Buffer.table(loop.MAX_BUFFERS), loop.LoopState.table(1)
        weakref.finalize(
            self, libav.clear_frames, self._buffers["frame"], loops["frame"]
        ).atexit = False
        self._taken = self._buffers["taken"].data
        self._collected = 0
        self._loop = state = loops[0]
        state.decoder, state.wakeup = libav.address_of(decoder.context), batcher.wakeup
        on_nvdec = isinstance(like.pixels, GpuYuv)
        self._turns = _NVDEC if on_nvdec else _SPARE_CORES
        state.takes_turns, state.look[:] = on_nvdec or displaced, decoder.look or 0
        state.shapes[: len(like.pixels.shapes)] = like.pixels.shapes
        state.descriptor.sender = batcher.register(self)

    def suits(self, decoder: SoftwareDecoder, surface: Surface) -> bool:
        ours = self._decoder, self._look, self._like.pixels.colors, self._like.aspect
        return ours == (decoder, decoder.look, surface.pixels.colors, surface.aspect)

    def run(
        self, stream: step.StreamState, source: RtspSource, parameters: int | None
    ) -> tuple[bool, float]:
        """Takes the keyframes that have these `parameters`. Returns whether the next unit needs
        Python, and the seconds spent in decoding."""
        state = self._loop
        state.takes_keyframes, state.parameters = parameters is not None, parameters or 0
        state.until, state.decoding = time.monotonic() + min(_LONGEST_RUN, source.tick_every), 0
        while True:
            end = loop.run(
                state, stream, source.receiver, self._turns, self._buffers[: len(self._pictures)]
            )
            if end != loop.NEEDS_A_BUFFER:
                return end == loop.NEEDS_PYTHON, state.decoding
            picture = self._uploader.buffer(self._like.pixels)
            self._buffers[len(self._pictures)].address = picture.address
            self._pictures.append(picture)

    def drain(self) -> None:
        """Or Python's next frame would overtake those in the pipe."""
        while self.queue.open and self._collected < self._loop.posted:
            time.sleep(0.005)

    def frame(self, buffer: int, arrival: float, pts: float, planes: list[int]) -> LazyFrame:
        """On the detect thread."""
        self._collected += 1
        lease = Lease(buffer, self._release)
        return partial(self._frame, self._camera.settings, arrival, pts, planes, lease)

    def _frame(
        self, camera: Camera, arrival: float, pts: float, planes: list[int], lease: Lease
    ) -> Frame:
        picture = self._pictures[lease.what].picture(planes, lease)
        return Frame(camera, arrival, pts, self._width, self._height, picture, self._like.aspect)

    def _release(self, buffer: int) -> None:
        self._taken[buffer] = False


def compile_ahead() -> None:
    """Or the first cameras would wait for the compiler, and time out."""
    source, state = Receiver.new(0, 1, hevc=False), step.new_state()
    await_unit(source)
    step.admit(state, source.data[:0], 0.0, True, False, False, 0.0, 0.0)
    step.accept(state, 1)
    keeping.compile_ahead(state, source)
    if libav.KNOWN:
        loop.run(loop.LoopState.new(), state, source, _NVDEC, loop.Buffer.table(2))
