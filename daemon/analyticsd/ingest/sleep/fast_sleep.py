"""Python's side of a sleeping camera's loop."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from analyticsd.config.schema import Camera
from analyticsd.decode import libav
from analyticsd.decode.base import AccessUnit
from analyticsd.frames import Check, Frame
from analyticsd.ingest import fast_path, step
from analyticsd.ingest.connection import Connection
from analyticsd.ingest.fast_path import FastPath, Taken
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.loop import MAX_BUFFERS, NEEDS_A_BUFFER, NEEDS_PYTHON, Buffer, LoopState
from analyticsd.ingest.rtsp.receiver import Receiver, pages
from analyticsd.ingest.rtsp.source import RtspSource
from analyticsd.ingest.semaphore import BACK_TO_PYTHON, FifoSemaphore, release_from_python
from analyticsd.ingest.sleep import checkers, loop
from analyticsd.ingest.sleep.backlog import MAX_BYTES
from analyticsd.ingest.sleep.catch_up_loop import Position
from analyticsd.ingest.sleep.checkers import Checker, Checkers, CheckerTable
from analyticsd.ingest.sleep.keeping import Gathered, Packet
from analyticsd.ingest.sleep.policy import WAKE_BYTES, is_silent
from analyticsd.jit import monomorphic
from analyticsd.threads import poll_until

_MOST_PACKETS = 2048
_run = monomorphic(loop.run)


class Remainder(NamedTuple):
    """What a camera has yet to decode as it falls asleep, from an IDR on."""

    kept: Gathered
    position: Position


def remainder_at(idr: AccessUnit, source: RtspSource, stream: step.StreamState) -> Remainder:
    """For a camera that is live. The IDR is the receiver's last unit."""
    room, unit, size = _new_room(), source.receiver.unit, len(idr.data)
    pts = step.time_unit(stream, size, idr.stamp, True, idr.caught_up, time.monotonic())
    room.data[:size] = idr.data
    room.packets[0] = 0, size, idr.stamp, True, True, idr.corrupt, time.time(), pts  # type: ignore[call-overload]
    return Remainder(room, Position.new(count=1, hevc=unit.hevc, parameters=unit.parameters))


def remainder_of(kept: Gathered, position: Position) -> Remainder | None:
    """None if it is more than a sleeping camera may keep. A copy, so that the rest is freed."""
    packets = kept.packets[position.done : position.count]
    data = kept.data[packets[0].start : packets[-1].end]
    if len(packets) > _MOST_PACKETS or len(data) > WAKE_BYTES:
        return None
    room, count = _new_room(), len(packets)
    room.packets[:count], room.data[: len(data)] = packets, data
    for edge in "start", "end":
        room.packets[edge][:count] -= packets[0].start
    stream = {"hevc": position.hevc, "parameters": position.parameters}
    return Remainder(room, Position.new(count=count, **stream))


def _new_room() -> Gathered:
    return Gathered(Packet.table(2 * _MOST_PACKETS), pages(MAX_BYTES))


class FastSleep(FastPath):
    """One sleep of one camera, up to its waking. Each of its frames is a check."""

    def __init__(
        self,
        maker: FrameMaker,
        connection: Connection,
        shared: Checkers,
        aspect: float,
        start: Remainder,
    ) -> None:
        super().__init__(maker, connection, shared.look, shared.like._replace(aspect=aspect))
        self._checkers, self._stream = shared.table, maker.camera.stream
        self.kept, self._position = start
        self._progress = loop.Progress.new(count=start.position.count)
        self._loop.parameters = start.position.parameters

    @property
    def position(self) -> Position:
        """To catch up from."""
        self._position.count = self._progress.count
        return self._position

    @property
    def published(self) -> bool:
        """Whether the first unit that is kept has been."""
        return bool(self._progress.published)

    def sleep(
        self, source: RtspSource, may_go_on: Callable[[], bool], cancelled: threading.Event
    ) -> None:
        """Until the camera must wake."""
        state, progress, end = self._loop, self._progress, None
        # It wakes while there is still room for what comes as it catches up.
        kept = Gathered(self.kept.packets[:_MOST_PACKETS], self.kept.data[:WAKE_BYTES])
        while end != NEEDS_PYTHON and not cancelled.is_set() and may_go_on():
            source.tick()
            state.until = time.monotonic() + source.tick_every
            asleep = loop.Asleep(progress, kept, self._checkers, self._usable())
            end = _run(state, self._stream, source.receiver, asleep, BACK_TO_PYTHON)
            release_from_python(BACK_TO_PYTHON)
            if end == NEEDS_A_BUFFER and len(self._pictures) < MAX_BUFFERS:
                self._grow(needed=True)
            elif end == NEEDS_A_BUFFER or is_silent(self._camera, time.monotonic()):
                break
        poll_until(lambda: progress.answer != loop.AWAITED or cancelled.is_set())
        loop.settle(self._stream, progress, self.kept)

    def _frame(
        self, camera: Camera, arrival: float, pts: float, planes: list[int], lease: Taken
    ) -> Frame:
        frame = super()._frame(camera, arrival, pts, planes, lease)
        frame.check = Check(float(self.kept.packets[0].arrival), self._answer)
        return frame

    def _answer(self, someone: bool) -> None:
        self._progress.answer = loop.SOMEONE if someone else loop.NOBODY


def compile_ahead() -> None:
    """With all that a camera needs while it is awake."""
    fast_path.compile_ahead()
    if not libav.KNOWN:
        return
    checkers.compile_ahead()
    source, table = Receiver.new(0, 1, hevc=False), Checker.table(2)
    kept, shared = Gathered(Packet.table(2), source.data), CheckerTable(FifoSemaphore.new(), table)
    asleep = loop.Asleep(loop.Progress.new(), kept, shared, Buffer.table(2))
    loop.run(LoopState.new(), step.new_state(), source, asleep, FifoSemaphore.new(value=1))
