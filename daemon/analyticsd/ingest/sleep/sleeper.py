"""One sleep of one camera, from giving up its decoder until it is live again."""

import math
import threading
import time
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue

from analyticsd.decode.base import Damaged, Surface
from analyticsd.decode.chain import DecoderChain
from analyticsd.decode.pool import kind_of
from analyticsd.frames import Check
from analyticsd.ingest import lag
from analyticsd.ingest.camera import CameraState
from analyticsd.ingest.connection import Connection, Sleep
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.motion import is_moving
from analyticsd.ingest.semaphore import FifoSemaphore, Waiter, turn
from analyticsd.ingest.sleep.backlog import MAX_BYTES, Backlog, Kept, Run
from analyticsd.ingest.sleep.catch_up import CatchUp, decode_patiently
from analyticsd.ingest.step import StreamState
from analyticsd.threads import start_thread

# All in seconds.
QUIET = 2.0  # with nobody, besides a keyframe interval in which the quiet sizes are learnt
_SPACING = 0.9  # between checks, at least
_LONGEST_GOP, _LONGEST_BLIND_GOP = 10.5, 2.2  # the latter where sizes would not show motion
_STALE = 3.0  # for which a keyframe may wait for its turn
_MOST_DELAYED = 16  # pictures, by a decoder
_CHECKERS = FifoSemaphore.new(value=16)  # decoders that work on keyframes at once


def is_drowsy(camera: CameraState, sleep: Sleep, awake_since: float, at: float) -> bool:
    """Whether to fall asleep at an IDR that comes at this time, if nobody has come by then."""
    if not sleep.is_allowed(camera.settings):
        return False
    state, quiet_for = camera.stream, at - max(awake_since, sleep.last_seen(camera.settings.id))
    return (
        quiet_for > QUIET + max(state.keyframe_interval, state.period)
        and state.keyframe_interval <= _longest_gop(state)
        and not is_moving(state.motion)
    )


def _longest_gop(state: StreamState) -> float:
    return _LONGEST_GOP if state.motion.is_telling else _LONGEST_BLIND_GOP


class Sleeper:
    def __init__(
        self,
        maker: FrameMaker,
        connection: Connection,
        chain: DecoderChain,
        cancelled: threading.Event,
    ) -> None:
        """The first unit for its `backlog` must be an IDR."""
        assert connection.sleep
        self._maker, self._connection, self._sleep = maker, connection, connection.sleep
        self._camera, self._state, self._cancelled = maker.camera, maker.camera.stream, cancelled
        self._wanted = kind_of(chain), chain.stream, chain.on_fallback
        self.backlog, self._waiter = Backlog(maker.camera), Waiter.new()
        self._runs: deque[Run] = deque()  # from an IDR on
        self._published: Kept | None = None  # that IDR, if it has been
        chain.numbered = int(self._state.units)
        self._sleep.pool.give_back(chain)
        self._state.asleep, self._state.lag, connection.queue.paced = True, lag.new_lag(), True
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
            self._state.asleep = False
            self.backlog.hurry()
        if self._cancelled.is_set():
            return None
        chain = self._sleep.pool.take(*self._wanted)
        catch_up = CatchUp(self._maker, self._connection, chain, self._published, self._cancelled)
        self._decode_backlog(catch_up)
        self.backlog.hurry()
        return catch_up

    def _next_run(self) -> Run | None:
        """None at the stream's end. Silence too, or the timeout would take what is kept."""
        patience = self._camera.settings.timeout / 4
        while not self._cancelled.is_set():
            with suppress(Empty):
                return self.backlog.runs.get(timeout=patience)
            if time.monotonic() > self._state.heard + patience:
                break
        return None

    def _sleeps_through(self, run: Run) -> bool:
        state, spacing = self._state, max(_SPACING, self._state.period - 0.002)
        unchecked = run.pts - self._runs[0].pts if self._runs else 0
        is_due = not self._runs or unchecked >= spacing
        self._runs.append(run)
        if run.moving or not self._sleep.is_allowed(self._camera.settings):
            return False
        if unchecked > max(2 * spacing, _longest_gop(state)) or self.backlog.size > MAX_BYTES / 2:
            return False
        if not (run.idr and is_due):
            return True
        if len(self._runs) > 1 and state.clock.latest - run.pts > _STALE:
            state.dropped += self._discard()
            self._published = None
        elif self._shows_nobody(run.idr):
            state.slept += self._discard()
            self._note_published(run.idr)
        else:
            return False
        return True

    def _shows_nobody(self, idr: Kept) -> bool:
        if idr.unit.corrupt or not (surface := self._decode_alone(idr)):
            return False  # catching up counts the damage
        answer: SimpleQueue[bool] = SimpleQueue()
        first = self._runs[0].idr or idr
        check, pts = Check(first.arrival, answer.put), self._pts_of(idr)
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
        with turn(_CHECKERS, self._waiter), suppress(Damaged):
            chain = pool.take(*self._wanted)
            idr.unit.number = chain.numbered = chain.numbered + 1
            for _ in range(_MOST_DELAYED + 1):
                for surface in decode_patiently(chain, idr.unit):
                    if surface.number == idr.unit.number:
                        self._wanted = kind_of(chain), *self._wanted[1:]
                        pool.give_back(chain)
                        return surface
        return None

    def _pts_of(self, idr: Kept) -> float:
        return max(idr.pts, float(self._state.pts) + 0.001)

    def _note_published(self, idr: Kept) -> None:
        """`max_fps` keeps its phase, so that the frames after a sleep are the same ones."""
        state, self._published = self._state, idr
        state.decoded, state.pts = state.decoded + 1, self._pts_of(idr)
        if state.period and math.isfinite(state.due):
            state.due += ((state.pts + 0.002 - state.due) // state.period + 1) * state.period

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
