"""Python's side of a woken camera's loop."""

import threading
from collections.abc import Callable

from analyticsd.decode.base import AccessUnit
from analyticsd.decode.chain import DecoderChain
from analyticsd.ingest import lag, step
from analyticsd.ingest.connection import Connection
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.loop import NEEDS_PYTHON
from analyticsd.ingest.rtsp.source import RtspSource
from analyticsd.ingest.sleep.backlog import Kept
from analyticsd.ingest.sleep.catch_up import CatchUp
from analyticsd.ingest.sleep.catch_up_loop import Position, Waking, receive
from analyticsd.ingest.sleep.fast_sleep import FastSleep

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
        position = Position.new(count=slept.count, hevc=slept.hevc, parameters=slept.parameters)
        self._source, self._waking = source, Waking(position, slept.kept, self._schedule)
        self._first = self._take()
        self._published = self._first if slept.published else None

    def finish(self, update: Callable[[], None]) -> DecoderChain:
        """Calls `update` now and then. Returns the decoder once it is live, or cancelled."""
        position, source, stream = self._waking.position, self._source, self._state
        self._decode_in_python(self._first)
        end = None  # of the last run, unless Python has decoded since
        while position.done < position.count and not self._cancelled.is_set():
            source.tick()
            update()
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
        stream.lag, self._connection.queue.paced = lag.new_lag(), False
        return self.chain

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
