"""Falling asleep: the camera gives up its decoder, and sleeps in the way that suits its client."""

import threading
from collections.abc import Callable

from analyticsd.decode.base import AccessUnit, Surface, sps_of
from analyticsd.decode.chain import DecoderChain
from analyticsd.decode.pool import kind_of
from analyticsd.ingest import lag
from analyticsd.ingest.connection import Connection
from analyticsd.ingest.fast_path import FastPath
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.rtsp.source import RtspSource
from analyticsd.ingest.sleep import policy
from analyticsd.ingest.sleep.checkers import CheckersByKind
from analyticsd.ingest.sleep.fast_catch_up import FastCatchUp
from analyticsd.ingest.sleep.fast_sleep import FastSleep, Remainder, remainder_at
from analyticsd.ingest.sleep.sleeper import Sleeper, Wanted
from analyticsd.ingest.source import Source

_CHECKERS = CheckersByKind()


def usual_picture(
    source: Source, fast: FastPath | None, chain: DecoderChain, idr: AccessUnit
) -> Surface | None:
    """One like this IDR's, if the camera can sleep in compiled code. That must be able to read its
    socket, and the decoder must have had its SPS."""
    is_readable = isinstance(source, RtspSource) and source.receiver.state.socket.fd >= 0
    is_usual = sps_of(idr, chain.stream.codec) == chain.sps != b""
    fits = len(idr.data) < policy.WAKE_BYTES
    return fast.like if fast and fast.takes(chain) and is_readable and is_usual and fits else None


class Onset:
    def __init__(
        self, maker: FrameMaker, connection: Connection, chain: DecoderChain, like: Surface | None
    ) -> None:
        """The caller must let go of `chain`. `like` is from `usual_picture`."""
        assert connection.sleep
        self._maker, self._connection, self._sleep = maker, connection, connection.sleep
        chain.privacy = policy.privacy_of(maker.camera.settings)
        self._wanted = Wanted(kind_of(chain), chain.stream, chain.on_fallback)
        self._kind, state = (self._sleep.pool, self._wanted.kind), maker.camera.stream
        chain.numbered, self._aspect = int(state.units), like.aspect if like else 1
        self._checkers, kept = _CHECKERS.join(self._kind, chain, like) if like else (None, False)
        if not kept:
            self._sleep.pool.give_back(chain)
        state.lag, connection.queue.paced = lag.new_lag(), True
        policy.note_falling_asleep(state)

    def sleep(
        self,
        source: Source,
        start: AccessUnit | Remainder,
        update: Callable[[], None],
        cancelled: threading.Event,
    ) -> Sleeper | FastCatchUp | None:
        """In compiled code, it calls `update` now and then, and returns when the camera wakes, or
        with None when it is cancelled."""
        if not self._checkers:
            assert isinstance(start, AccessUnit)
            sleeper = Sleeper(self._maker, self._connection, self._wanted, cancelled)
            sleeper.backlog.add(start)
            return sleeper

        def may_go_on() -> bool:
            update()
            self._sleep.pool.close_idle()
            settings = self._maker.camera.settings
            return policy.may_stay_asleep(settings, self._sleep, self._wanted.kind)

        try:
            assert isinstance(source, RtspSource)
            if isinstance(start, AccessUnit):
                start = remainder_at(start, source, self._maker.camera.stream)
            fast = FastSleep(self._maker, self._connection, self._checkers, self._aspect, start)
            fast.sleep(source, may_go_on, cancelled)
        finally:
            if spare := _CHECKERS.leave(self._kind):
                self._sleep.pool.give_back(spare)
        policy.note_waking(self._maker.camera.stream)
        if cancelled.is_set():
            self._sleep.pool.forget(self._wanted.kind)
            return None
        chain = self._sleep.pool.take(*self._wanted)
        return FastCatchUp(self._maker, self._connection, chain, fast, source, cancelled)
