"""Python's side of a woken camera's loop."""

import threading
import time
from collections.abc import Callable

from analyticsd.decode.base import AccessUnit, Surface
from analyticsd.decode.chain import DecoderChain
from analyticsd.ingest import lag, step
from analyticsd.ingest.connection import Connection
from analyticsd.ingest.fast_path import LONGEST_RUN
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.loop import NEEDS_PYTHON
from analyticsd.ingest.rtsp.source import RtspSource
from analyticsd.ingest.sleep import policy
from analyticsd.ingest.sleep.backlog import Kept
from analyticsd.ingest.sleep.catch_up import CatchUp
from analyticsd.ingest.sleep.catch_up_loop import Waking, receive
from analyticsd.ingest.sleep.fast_sleep import FastSleep, Remainder, remainder_of

_MOST_AT_ONCE = 500  # units, at each look while Python waits


class FastCatchUp(CatchUp):
    """On the camera's own thread, after a sleep in compiled code."""

    def __init__(
        self,
        maker: FrameMaker,
        connection: Connection,
        chain: DecoderChain,
        slept: FastSleep,
        source: RtspSource,
        cancelled: threading.Event,
    ) -> None:
        super().__init__(maker, connection, chain, None, cancelled)
        self._source, self._waking = source, Waking(slept.position, slept.kept, self._schedule)
        self._first = self._take()
        self._published = self._first if slept.published else None

    @property
    def like(self) -> Surface | None:
        return self._fast.like if self._fast else None

    def finish(self, update: Callable[[], None]) -> Remainder | None:
        """Until it is live, cancelled, or to sleep on what is left. Calls `update` now and then.

        If only a live camera could sleep, each that was behind would decode more for that, and a
        decoder that had once been full would stay so.
        """
        position, source, stream = self._waking.position, self._source, self._state
        self._decode_in_python(self._first)
        end = None  # of the last run, unless Python has decoded since
        remainder = None
        while position.done < position.count and not self._cancelled.is_set():
            source.tick()
            update()
            position.drowsy = self._is_drowsy(time.monotonic() + LONGEST_RUN)
            if position.drowsy and (remainder := self._left_to_sleep_on()):
                break
            fast = None if end == NEEDS_PYTHON else self._fast
            if fast and (end is not None or fast.can_run(self.chain, stream)):
                end = fast.catch_up(self.chain, stream, source, self._waking)
            else:
                end = None
                self._decode_in_python(self._take())
        if self._fast:
            self._fast.drain()
        if position.overflowed:
            step.await_keyframe(stream, step.LAG)
        stream.lag, self._connection.queue.paced = lag.new_lag(), bool(remainder)
        return remainder

    def _is_drowsy(self, at: float) -> bool:
        sleep, camera = self._connection.sleep, self._maker.camera
        return bool(sleep and policy.is_drowsy(camera, sleep, self._state.woke, at))

    def _left_to_sleep_on(self) -> Remainder | None:
        position, kept, _ = self._waking
        packet, chain = kept.packets[position.done], self.chain
        is_usual = not (position.changed or position.overflowed or chain.displaced)
        if not (packet.idr and is_usual and self._fast and self._fast.takes(chain)):
            return None
        if policy.is_quiet_from(self._state, packet.pts) and self._is_drowsy(time.monotonic()):
            return remainder_of(kept, position)
        return None

    def _take(self) -> Kept:
        """With a copy of its data, which a decoder may hold after the loop has moved it."""
        position, (packets, data), _ = self._waking
        start, end, stamp, keyframe, idr, corrupt, arrival, pts = packets[position.done].item()
        position.done += 1
        return Kept(AccessUnit(data[start:end].copy(), stamp, keyframe, idr, corrupt), arrival, pts)

    def _meanwhile(self) -> None:
        """Units are timed as they are read, and a server hangs up on a camera that is not."""
        self._source.tick()
        for _ in range(_MOST_AT_ONCE):
            if not receive(self._state, self._source.receiver, self._waking):
                break
