"""Python's side of a sleeping camera's loop."""

import threading
import time
from collections.abc import Callable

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
from analyticsd.ingest.sleep.checkers import Checker, Checkers, CheckerTable
from analyticsd.ingest.sleep.keeping import Gathered, Packet
from analyticsd.ingest.sleep.policy import WAKE_BYTES, is_silent
from analyticsd.jit import monomorphic
from analyticsd.threads import poll_until

_MOST_PACKETS = 2048
_run = monomorphic(loop.run)


class FastSleep(FastPath):
    """One sleep of one camera, up to its waking. Each of its frames is a check."""

    def __init__(
        self, maker: FrameMaker, connection: Connection, shared: Checkers, aspect: float
    ) -> None:
        super().__init__(maker, connection, shared.look, shared.like._replace(aspect=aspect))
        self._checkers, self._stream = shared.table, maker.camera.stream
        self._progress, self.hevc = loop.Progress.new(), False
        self.kept = Gathered(Packet.table(2 * _MOST_PACKETS), pages(MAX_BYTES))

    @property
    def count(self) -> int:
        """Of the packets that are kept."""
        return int(self._progress.count)

    @property
    def parameters(self) -> int:
        """Of every keyframe among them."""
        return int(self._loop.parameters)

    @property
    def published(self) -> bool:
        """Whether the first unit that is kept has been."""
        return bool(self._progress.published)

    def sleep(
        self,
        source: RtspSource,
        idr: AccessUnit,
        may_go_on: Callable[[], bool],
        cancelled: threading.Event,
    ) -> None:
        """From this IDR, which is the receiver's last, until the camera must wake."""
        state, progress, end = self._loop, self._progress, None
        state.parameters, self.hevc = source.receiver.unit.parameters, source.receiver.unit.hevc
        self._keep_first(idr)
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

    def _keep_first(self, idr: AccessUnit) -> None:
        size, now = len(idr.data), time.monotonic()
        pts = step.time_unit(self._stream, size, idr.stamp, True, idr.caught_up, now)
        self.kept.data[:size], self._progress.count = idr.data, 1
        self.kept.packets[0] = 0, size, idr.stamp, True, True, idr.corrupt, time.time(), pts  # type: ignore[assignment]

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
