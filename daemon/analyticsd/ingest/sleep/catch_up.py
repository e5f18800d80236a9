"""Decodes what a camera kept while asleep, as fast as the batches take it."""

import threading
import time
from collections.abc import Callable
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
from analyticsd.ingest.sleep.schedule import HOPELESS, ON_THEIR_WAY, Schedule, behind
from analyticsd.threads import poll_until

_GRACE = 2.0  # seconds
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
        self._schedule = Schedule.new(started=time.monotonic(), grace=_GRACE, first_lag=-1)
        self._is_open, self._pts = False, float(self._state.pts)  # of the last unit to be judged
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
                late, some = self._behind(pts), Gathered(packets[:_AT_ONCE], data)
                room = MAX_BUFFERS + 1 if late > 0 else ON_THEIR_WAY
                done = self._fast.replay(self.chain, self._state, some, late > HOPELESS, room)
            else:
                unit, done = AccessUnit(data[start:end], stamp, False, corrupt=corrupt), 1
                self._decode_in_python(Kept(unit, arrival, pts))
            packets = packets[done:]

    def await_room(self) -> None:
        """Until one frame at most is queued, or the schedule runs out."""

        def has_room() -> bool:
            self._meanwhile()
            is_drained = not self._fast or self._fast.is_drained()
            return is_drained and (len(queued) <= 1 or self._behind(self._pts) > 0)

        queued = self._connection.queue.frames
        poll_until(has_room)

    def _decode_in_python(self, kept: Kept) -> None:
        state, unit = self._state, kept.unit
        if unit.keyframe and state.references.width:
            h264.note_parameters(state.references, unit.data.tobytes())
        flush, late = step.needs_flush(state, unit.idr), self._behind(kept.pts) > HOPELESS
        times = time.monotonic(), kept.arrival, kept.pts
        if not step.admit_timed(state, unit.data, unit.keyframe, unit.corrupt, late, *times):
            return
        unit.number = int(state.units)
        state.resumed += kept is self._published
        if flush:
            self.chain.decoder.flush()
        try:
            surfaces = decode_patiently(self.chain, unit, self._meanwhile)
        except Damaged:
            step.lose(state, step.DAMAGE)
            return
        if not self._is_open:  # the wait to open a decoder says nothing of its speed
            self._is_open = True
            self._schedule.started, self._schedule.first_lag = time.monotonic(), -1
        for surface in surfaces:
            self._deliver(self._maker.shaped(surface))

    def _deliver(self, surface: Surface) -> None:
        state, maker, connection = self._state, self._maker, self._connection
        self.await_room()
        if not self.chain.stream.demuxed:
            self._fast = fast_path_for(self._fast, maker, connection, self.chain, surface)
        if step.accept(state, surface.number):
            frame = maker.make(surface, float(state.arrival), float(state.pts))
            connection.batcher.put(connection.queue, frame)

    def _behind(self, pts: float) -> float:
        self._pts = pts
        return float(behind(self._schedule, self._state, pts, time.monotonic()))

    def _meanwhile(self) -> None:
        """While it waits for the decoder, or for room. No socket waits for a sleeper's thread."""


def decode_patiently(
    chain: DecoderChain, unit: AccessUnit, meanwhile: Callable[[], None] = lambda: None
) -> list[Surface]:
    """The chain gives up on a decoder that stays busy."""
    while True:
        with suppress(Busy):
            return decode_in_python(chain, unit)
        meanwhile()
