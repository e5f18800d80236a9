"""Python's side of a woken camera's loop."""

import threading

from analyticsd.decode.base import AccessUnit
from analyticsd.decode.chain import DecoderChain
from analyticsd.ingest import lag
from analyticsd.ingest.connection import Connection
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.loop import NEEDS_PYTHON
from analyticsd.ingest.rtsp.source import RtspSource
from analyticsd.ingest.sleep.backlog import Kept
from analyticsd.ingest.sleep.catch_up import CatchUp
from analyticsd.ingest.sleep.catch_up_loop import Position, Waking, receive
from analyticsd.ingest.sleep.fast_sleep import FastSleep

_MOST_AT_ONCE = 500  # units, between tries to open a decoder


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
        position = Position.new(count=slept.count, parameters=slept.parameters)
        self._source, self._waking = source, Waking(position, slept.kept, self._schedule)
        self._first = self._take()
        self._published = self._first if slept.published else None

    def finish(self) -> DecoderChain:
        """Returns the decoder once the camera is live, or cancelled."""
        position, source, end = self._waking.position, self._source, None
        self._decode_in_python(self._first)
        while position.done < position.count and not self._cancelled.is_set():
            source.tick()
            if end != NEEDS_PYTHON and self._fast and self._fast.can_run(self.chain, self._state):
                end = self._fast.catch_up(self.chain, self._state, source, self._waking)
            else:
                end = None
                self._decode_in_python(self._take())
        if self._fast:
            self._fast.drain()
        self._state.lag, self._connection.queue.paced = lag.new_lag(), False
        return self.chain

    def _take(self) -> Kept:
        """With a copy of its data, which a decoder may hold after the loop has moved it."""
        position, (packets, data), _ = self._waking
        start, end, stamp, keyframe, idr, corrupt, arrival, pts = packets[position.done].item()
        position.done += 1
        return Kept(AccessUnit(data[start:end].copy(), stamp, keyframe, idr, corrupt), arrival, pts)

    def _while_busy(self) -> None:
        """A server hangs up on a camera that is not being read."""
        self._source.tick()
        for _ in range(_MOST_AT_ONCE):
            if not receive(self._state, self._source.receiver, self._waking):
                break
