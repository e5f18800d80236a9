"""Python's side of the decode loop: its buffers, and the frames that its descriptors stand for."""

import os
import time
import weakref
from contextlib import nullcontext
from functools import partial
from typing import cast

import msgspec

from analyticsd.config.schema import Camera
from analyticsd.decode import libav
from analyticsd.decode.base import AccessUnit, Surface
from analyticsd.decode.chain import DecoderChain
from analyticsd.decode.software import SoftwareDecoder
from analyticsd.decode.yuv import GpuYuv
from analyticsd.frames import Frame
from analyticsd.inference.base import PictureBuffer
from analyticsd.ingest import demuxer, loop, step
from analyticsd.ingest.batcher import LazyFrame
from analyticsd.ingest.connection import Connection
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.rtsp.receiver import Receiver, await_unit
from analyticsd.ingest.rtsp.source import RtspSource
from analyticsd.ingest.semaphore import (
    BACK_TO_PYTHON,
    FifoSemaphore,
    Waiter,
    release_from_python,
    turn,
)
from analyticsd.ingest.sleep import catch_up_loop, keeping
from analyticsd.ingest.sleep.catch_up_loop import Position, Waking
from analyticsd.ingest.sleep.keeping import Gathered
from analyticsd.ingest.sleep.schedule import Schedule
from analyticsd.jit import monomorphic
from analyticsd.records import Table
from analyticsd.threads import poll_until

LONGEST_RUN = 1.5  # seconds; between runs come keep-alives and reloads
_MANY = 180  # decode loops, past which a run may take twice that
_LONGEST_WAIT = 0.25  # seconds, for room in the batches
# H.264 needs that many to keep every engine busy. H.265 is quicker, and more only contend.
_NVDEC = {"h264": FifoSemaphore.new(value=64), "hevc": FifoSemaphore.new(value=32)}
# For cameras that NVDEC has no room for. With every core, they would starve the batch loop.
_SPARE_CORES = FifoSemaphore.new(value=max((os.cpu_count() or 1) // 2, 1))
_run, _catch_up = monomorphic(loop.run), monomorphic(catch_up_loop.run)


def fast_path_for(
    last: "FastPath | None",
    maker: FrameMaker,
    connection: Connection,
    chain: DecoderChain,
    surface: Surface,
) -> "FastPath | None":
    """For the pictures after this one, if the decode loop can take them."""
    if not (look := _look_of(chain)):
        return None
    suits = last and last.kind == (look, surface.pixels.colors, surface.aspect)
    return last if suits else FastPath(maker, connection, look, surface)


def skip_to_keyframe(stream: step.StreamState, source: RtspSource) -> None:
    loop.skip(stream, source.receiver, time.monotonic() + min(LONGEST_RUN, source.tick_every))


def decode_in_python(chain: DecoderChain, unit: AccessUnit | None) -> list[Surface]:
    """With the same limit on the cores as in the decode loop."""
    with turn(_SPARE_CORES, Waiter.new()) if chain.displaced else nullcontext():
        return chain.decode(unit)


class Taken(msgspec.Struct):
    """A `Lease` on one of the loop's buffers, which costs a call less for each frame."""

    buffer: int
    flags: memoryview  # each buffer's `taken`
    owner: object  # keeps the buffers alive

    def __del__(self) -> None:
        self.flags[self.buffer] = False


class FastPath:
    """Serves one connection, for as long as it gets surfaces like this one.

    It does not hold the decoder: its last frame may be dropped by the batch loop, which has no
    time to close one.
    """

    def __init__(
        self, maker: FrameMaker, connection: Connection, look: libav.Look, like: Surface
    ) -> None:
        (self._camera, self._uploader), self.queue = maker, connection.queue
        self.kind, self.like = (look, like.pixels.colors, like.aspect), like
        self._height, self._width = like.pixels.shapes[0]
        self._pictures: list[PictureBuffer] = []
        self._buffers = loop.Buffer.table(loop.MAX_BUFFERS)
        self._loop = state = loop.LoopState.new()
        weakref.finalize(self, loop.clear, state, self._buffers).atexit = False
        self._taken = self._buffers["taken"].data
        self._batcher, self._collected = connection.batcher, 0
        self._on_nvdec, self._turns = isinstance(like.pixels, GpuYuv), _SPARE_CORES
        state.wakeup, state.look[:], state.may_grow = connection.batcher.wakeup, look, True
        state.shapes[: len(like.pixels.shapes)] = like.pixels.shapes
        state.descriptor.sender = connection.batcher.register(self)

    @property
    def longest(self) -> float:
        """Seconds of a run. Each return to Python interrupts the batch loop."""
        return LONGEST_RUN * (2 if self._batcher.senders > _MANY else 1)

    def takes(self, chain: DecoderChain) -> bool:
        return _look_of(chain) == self.kind[0]

    def can_run(self, chain: DecoderChain, stream: step.StreamState) -> bool:
        """Until a keyframe's own picture is out, the size and format of the next are unknown."""
        return self.takes(chain) and (stream.waiting or not stream.pending)

    def run(
        self,
        chain: DecoderChain,
        stream: step.StreamState,
        source: RtspSource,
        parameters: int | None,
        seconds: float,
    ) -> tuple[bool, float]:
        """Takes the keyframes that have these `parameters`. Returns whether the next unit needs
        Python, and the seconds spent in decoding."""
        state = self._begin(chain, min(seconds, source.tick_every))
        state.takes_keyframes, state.parameters = parameters is not None, parameters or 0
        state.decoding, state.may_grow = 0, True
        while True:
            given = source.receiver, self._turns, self._usable(), BACK_TO_PYTHON
            end = _run(state, stream, *given)
            release_from_python(BACK_TO_PYTHON)
            if end != loop.NEEDS_A_BUFFER:
                return end == loop.NEEDS_PYTHON, state.decoding
            state.may_grow = self._grow()
            if not self._pictures:
                step.await_keyframe(stream, step.LAG)
                skip_to_keyframe(stream, source)
                return True, state.decoding

    def replay(
        self, chain: DecoderChain, stream: step.StreamState, kept: Gathered, late: bool, room: int
    ) -> int:
        """Waits while `room` frames are on their way. Returns how many packets it has taken."""
        state = self._begin(chain, _LONGEST_WAIT)
        room = room if state.may_grow else min(room, len(self._pictures))
        done, end = loop.replay(state, stream, kept, late, room, self._turns, self._usable())
        self._grow_to_catch_up(end)
        return done

    def catch_up(
        self, chain: DecoderChain, stream: step.StreamState, source: RtspSource, waking: Waking
    ) -> int:
        """One run of a woken camera's loop. Returns why it ended."""
        longest = LONGEST_RUN if self._loop.may_grow else _LONGEST_WAIT
        state = self._begin(chain, min(longest, source.tick_every))
        given = source.receiver, waking, self._turns, self._usable(), BACK_TO_PYTHON
        end = _catch_up(state, stream, *given)
        release_from_python(BACK_TO_PYTHON)
        self._grow_to_catch_up(end)
        return end

    def drain(self) -> None:
        """Or Python's next frame would overtake those in the pipe."""
        poll_until(self.is_drained)

    def is_drained(self) -> bool:
        return bool(self._collected >= self._loop.posted or not self.queue.open)

    def frame(self, buffer: int, arrival: float, pts: float, planes: list[int]) -> LazyFrame:
        """On the detect thread."""
        self._collected += 1
        lease = Taken(buffer, self._taken, self)
        return partial(self._frame, self._camera.settings, arrival, pts, planes, lease)

    def _begin(self, chain: DecoderChain, seconds: float) -> loop.LoopState:
        state, decoder = self._loop, cast(SoftwareDecoder, chain.decoder)
        state.decoder, state.until = libav.address_of(decoder.context), time.monotonic() + seconds
        state.takes_turns = chain.displaced or self._on_nvdec
        if self._on_nvdec:
            self._turns = _NVDEC[chain.stream.codec]
        return state

    def _usable(self) -> Table[loop.Buffer]:
        return self._buffers[: len(self._pictures)]

    def _grow_to_catch_up(self, end: int) -> None:
        """A refusal holds for one run."""
        needed = len(self._pictures) < 2
        self._loop.may_grow = end != loop.NEEDS_A_BUFFER or self._grow(needed)

    def _grow(self, needed: bool = False) -> bool:
        """Adds a buffer, if one can be spared. Those that take no memory come all at once."""
        if not (needed or self._uploader.can_spare(self.like.pixels)):
            return False
        picture = self._uploader.buffer(self.like.pixels)
        for _ in range(loop.MAX_BUFFERS if self._on_nvdec else 1):
            self._buffers[len(self._pictures)].address = picture.address
            self._pictures.append(picture)
        return True

    def _frame(
        self, camera: Camera, arrival: float, pts: float, planes: list[int], lease: Taken
    ) -> Frame:
        picture = self._pictures[lease.buffer].picture(planes, lease)
        return Frame(camera, arrival, pts, self._width, self._height, picture, self.like.aspect)


def _look_of(chain: DecoderChain) -> libav.Look | None:
    return chain.decoder.look if isinstance(chain.decoder, SoftwareDecoder) else None


def compile_ahead() -> None:
    """Or the first cameras would wait for the compiler, and time out."""
    source, state = Receiver.new(0, 1, hevc=False), step.new_state()
    await_unit(source)
    step.admit(state, source.data[:0], 0.0, True, False, False, 0.0, 0.0)
    step.accept(state, 1)
    with turn(_SPARE_CORES, Waiter.new()):
        keeping.compile_ahead(state, source)
    loop.skip(state, source, 0.0)
    demuxer.compile_ahead()
    if libav.KNOWN:
        idle, buffers = loop.LoopState.new(), loop.Buffer.table(2)
        loop.run(idle, state, source, _SPARE_CORES, buffers, FifoSemaphore.new(value=1))
        loop.clear(idle, buffers)
        nothing = Gathered(keeping.Packet.table(0), source.data)
        loop.replay(idle, state, nothing, False, 1, _SPARE_CORES, buffers)
        waking = Waking(Position.new(), nothing, Schedule.new())
        catch_up_loop.receive(state, source, waking)
        given = source, waking, _SPARE_CORES, buffers, FifoSemaphore.new(value=1)
        catch_up_loop.run(idle, state, *given)
