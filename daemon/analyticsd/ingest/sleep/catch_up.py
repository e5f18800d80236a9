"""Decodes what a camera kept while asleep, as fast as the batches take it."""

import threading
import time
from contextlib import suppress

from analyticsd.decode.base import AccessUnit, Busy, Damaged, Surface
from analyticsd.decode.chain import DecoderChain
from analyticsd.ingest import h264, step
from analyticsd.ingest.connection import Connection
from analyticsd.ingest.fast_path import FastPath, decode_in_python, fast_path_for
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.loop import MAX_BUFFERS
from analyticsd.ingest.sleep.backlog import Kept
from analyticsd.ingest.sleep.keeping import Gathered
from analyticsd.threads import poll_until

_ON_THEIR_WAY = 4  # frames from the decode loop. With two from Python, they fit in the queue
# Frames are dropped only if the camera would otherwise never be live again:
_GRACE = 2.0  # seconds by which it may fall further behind at first
_GAIN = 0.2  # seconds that it must then gain in each
_HOPELESS = 2.0  # seconds behind that schedule, at which it does not even decode
_LIVE = 0.005  # seconds behind, at which no schedule asks for more
_AT_ONCE = 16  # packets, between looks at the schedule


class CatchUp:
    def __init__(
        self,
        maker: FrameMaker,
        connection: Connection,
        chain: DecoderChain,
        published: object,
        cancelled: threading.Event,
    ) -> None:
        """The first unit is an IDR. If it is `published`, it is decoded only for the others."""
        self.chain, self._maker, self._connection = chain, maker, connection
        self._published, self._cancelled, self._state = published, cancelled, maker.camera.stream
        self._fast: FastPath | None = None
        self._started, self._first_lag = time.monotonic(), -1.0
        step.restart(self._state)
        # So that another camera's pictures are stale.
        self._state.units = max(self._state.units, chain.numbered)

    def decode(self, units: Kept | Gathered) -> None:
        if isinstance(units, Kept):
            self._decode_in_python(units)
            return
        packets, data = units
        while len(packets) and not self._cancelled.is_set():
            start, end, stamp, _, _, corrupt, arrival, pts = packets[0].item()
            if self._fast and self._fast.can_run(self.chain, self._state):
                behind, some = self._behind(pts), Gathered(packets[:_AT_ONCE], data)
                room = MAX_BUFFERS + 1 if behind > 0 else _ON_THEIR_WAY
                done = self._fast.replay(self.chain, self._state, some, behind > _HOPELESS, room)
            else:
                unit, done = AccessUnit(data[start:end], stamp, False, corrupt=corrupt), 1
                self._decode_in_python(Kept(unit, arrival, pts))
            packets = packets[done:]

    def await_room(self) -> None:
        """Until one frame at most is queued, or the schedule runs out."""
        if self._fast:
            self._fast.drain()
        queued, state = self._connection.queue.frames, self._state
        poll_until(lambda: len(queued) <= 1 or self._behind(float(state.pts)) > 0)

    def _decode_in_python(self, kept: Kept) -> None:
        state, unit = self._state, kept.unit
        if unit.keyframe and state.references.width:
            h264.note_parameters(state.references, unit.data.tobytes())
        flush, late = step.needs_flush(state, unit.idr), self._behind(kept.pts) > _HOPELESS
        times = time.monotonic(), kept.arrival, kept.pts
        if not step.admit_timed(state, unit.data, unit.keyframe, unit.corrupt, late, *times):
            return
        unit.number = int(state.units)
        state.resumed += kept is self._published
        if flush:
            self.chain.decoder.flush()
        try:
            for surface in decode_patiently(self.chain, unit):
                self._deliver(self._maker.shaped(surface))
        except Damaged:
            step.lose(state, step.DAMAGE)

    def _deliver(self, surface: Surface) -> None:
        state, maker, connection = self._state, self._maker, self._connection
        self.await_room()
        if not self.chain.stream.demuxed:
            self._fast = fast_path_for(self._fast, maker, connection, self.chain, surface)
        if step.accept(state, surface.number):
            frame = maker.make(surface, float(state.arrival), float(state.pts))
            connection.batcher.put(connection.queue, frame)

    def _behind(self, pts: float) -> float:
        """Seconds behind the schedule."""
        self._state.lag.seconds = lag = max(float(self._state.clock.latest) - pts, 0)
        self._first_lag = lag if self._first_lag < 0 else self._first_lag
        allowed = self._first_lag + _GRACE - _GAIN * (time.monotonic() - self._started)
        return lag - max(allowed, -_LIVE)


def decode_patiently(chain: DecoderChain, unit: AccessUnit) -> list[Surface]:
    """No socket waits for this thread, and the chain gives up on a decoder that stays busy."""
    while True:
        with suppress(Busy):
            return decode_in_python(chain, unit)
