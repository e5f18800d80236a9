"""A camera's second thread: checks its keyframes and catches up, if compiled code cannot."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from analyticsd.decode.base import Damaged, Stream, Surface
from analyticsd.decode.chain import DecoderChain
from analyticsd.decode.pool import Kind, kind_of
from analyticsd.frames import Check
from analyticsd.ingest import lag
from analyticsd.ingest.connection import Connection
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.semaphore import FifoSemaphore, Waiter, turn
from analyticsd.ingest.sleep import policy
from analyticsd.ingest.sleep.backlog import Backlog, Kept, Run
from analyticsd.ingest.sleep.catch_up import CatchUp, decode_patiently
from analyticsd.threads import start_thread

_DECODING = FifoSemaphore.new(value=8)  # threads that decode keyframes at once


class Wanted(NamedTuple):
    """What the pool needs to know, to give a camera a decoder."""

    kind: Kind
    stream: Stream
    on_fallback: Callable[[str], None]


class Sleeper:
    def __init__(
        self,
        maker: FrameMaker,
        connection: Connection,
        wanted: Wanted,
        cancelled: threading.Event,
    ) -> None:
        """The first unit for its `backlog` must be an IDR."""
        assert connection.sleep
        self._maker, self._connection, self._sleep = maker, connection, connection.sleep
        self._camera, self._state, self._cancelled = maker.camera, maker.camera.stream, cancelled
        self._wanted, self.backlog, self._waiter = wanted, Backlog(maker.camera), Waiter.new()
        self._runs: deque[Run] = deque()  # from an IDR on
        self._published: Kept | None = None  # that IDR, if it has been
        self._thread = start_thread(f"sleep {maker.camera.settings.id}", self._run)

    def has_caught_up(self) -> bool:
        return self._thread.done()

    def finish(self) -> DecoderChain | None:
        """On the camera's thread: decodes what is left. Returns the decoder, unless cancelled."""
        self.backlog.runs.put(None)
        if catch_up := self._thread.result():
            self._decode_backlog(catch_up)
        self._state.lag, self._connection.queue.paced = lag.new_lag(), False
        return catch_up.chain if catch_up else None

    def _run(self) -> CatchUp | None:
        try:
            while (run := self._next_run()) and self._sleeps_through(run):
                pass
        finally:
            policy.note_waking(self._state)
            self.backlog.hurry()
        if self._cancelled.is_set():
            self._sleep.pool.forget(self._wanted.kind)
            return None
        chain = self._sleep.pool.take(*self._wanted)
        catch_up = CatchUp(self._maker, self._connection, chain, self._published, self._cancelled)
        self._decode_backlog(catch_up)
        self.backlog.hurry()
        return catch_up

    def _next_run(self) -> Run | None:
        """None at the stream's end, or after a silence."""
        while not self._cancelled.is_set():
            with suppress(Empty):
                return self.backlog.runs.get(timeout=self._camera.settings.timeout / 4)
            if policy.is_silent(self._camera, time.monotonic()):
                break
        return None

    def _sleeps_through(self, run: Run) -> bool:
        state, idr, action = self._state, run.idr, policy.CHECK
        if self._runs:
            action = policy.verdict(state, self._runs[0].pts, run.pts, bool(idr))
        self._runs.append(run)
        if run.moving or not policy.may_stay_asleep(
            self._camera.settings, self._sleep, self._wanted.kind
        ):
            return False
        if action == policy.WAKE or self.backlog.size > policy.WAKE_BYTES:
            return False
        if action == policy.DROP:
            state.dropped += self._discard()
            self._published = None
        elif action == policy.CHECK and idr:
            if not self._shows_nobody(idr):
                return False
            state.slept += self._discard()
            policy.note_published(state, idr.pts)
            self._published = idr
        return True

    def _shows_nobody(self, idr: Kept) -> bool:
        if idr.unit.corrupt or not (surface := self._decode_alone(idr)):
            return False  # catching up counts the damage
        answer: SimpleQueue[bool] = SimpleQueue()
        first = self._runs[0].idr or idr
        check, pts = (
            Check(first.arrival, answer.put),
            float(policy.pts_to_publish(self._state, idr.pts)),
        )
        frame = self._maker.make(self._maker.shaped(surface), idr.arrival, pts, check)
        self._connection.batcher.put(self._connection.queue, frame)
        del frame, surface
        while not self._cancelled.is_set():
            with suppress(Empty):
                return not answer.get(timeout=1)
        return False

    def _decode_alone(self, idr: Kept) -> Surface | None:
        """A stream with B-frames gives a picture up only as more units follow. So the IDR follows
        itself: to flush instead would open NVDEC anew."""
        pool = self._sleep.pool
        with turn(_DECODING, self._waiter), suppress(Damaged):
            chain = pool.take(*self._wanted)
            idr.unit.number = chain.numbered = chain.numbered + 1
            for _ in range(policy.MOST_DELAYED + 1):
                for surface in decode_patiently(chain, idr.unit):
                    if surface.number == idr.unit.number:
                        self._wanted = self._wanted._replace(kind=kind_of(chain))
                        pool.give_back(chain)
                        return surface
        return None

    def _discard(self) -> int:
        """All but the last run. Returns how many frames were never published."""
        frames = -bool(self._published)
        while len(self._runs) > 1:
            self.backlog.release(run := self._runs.popleft())
            frames += run.length
        return frames

    def _decode_backlog(self, catch_up: CatchUp) -> None:
        while (self._runs or not self.backlog.runs.empty()) and not self._cancelled.is_set():
            if run := self._runs.popleft() if self._runs else self.backlog.runs.get():
                catch_up.decode(run.units)
                self.backlog.release(run)
            if not self._runs and self.backlog.runs.empty():
                catch_up.await_room()
