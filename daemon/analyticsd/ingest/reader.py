"""One connection to a camera, or one pass over a file, as frames: source, step, decoder, step."""

import math
import threading
import time
import weakref
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial

import structlog

from analyticsd.affinity import NOWHERE, Route
from analyticsd.decode import decoders_for
from analyticsd.decode.base import AccessUnit, Busy, Damaged, OpenDecoder, Surface
from analyticsd.decode.chain import DecoderChain
from analyticsd.decode.pool import DecoderPool, Kind
from analyticsd.frames import Frame
from analyticsd.inference.base import Target
from analyticsd.ingest import h264, lag, pacing, step
from analyticsd.ingest.bitstream import is_idr
from analyticsd.ingest.camera import CameraState
from analyticsd.ingest.connection import Connection
from analyticsd.ingest.errors import CameraError, ProtocolError
from analyticsd.ingest.fast_path import (
    LONGEST_RUN,
    FastPath,
    decode_in_python,
    fast_path_for,
    skip_to_keyframe,
)
from analyticsd.ingest.ffmpeg import is_file
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.overflow import GivingWay, Strain
from analyticsd.ingest.rtsp.source import RtspSource
from analyticsd.ingest.runs import Run, RunDecoder, in_runs
from analyticsd.ingest.sleep.fast_catch_up import FastCatchUp
from analyticsd.ingest.sleep.fast_sleep import Remainder
from analyticsd.ingest.sleep.onset import Onset, usual_picture
from analyticsd.ingest.sleep.policy import is_drowsy, privacy_of
from analyticsd.ingest.sleep.sleeper import Sleeper
from analyticsd.ingest.source import TRIES, Source, open_source

log = structlog.get_logger()

_KEYFRAME_PATIENCE = 60  # seconds, or the camera's timeout if that is longer
_SLOW_OPENING = 0.5  # seconds


class Reader:
    def __init__(
        self,
        camera: CameraState,
        device: Target,
        *,
        decoders: Sequence[OpenDecoder] = (),
        start: float | None = None,
        connection: Connection | None = None,
        interruptible: bool = False,
        route: Route = NOWHERE,
    ) -> None:
        """With a `start` time, a file is read whole and at full speed, rather than played.
        With a `connection`, the frames that take the fast path are not yielded."""
        self.cancelled = threading.Event()
        self.source: Source | None = None
        self.has_decoded = False
        self._is_live = False  # it has had a picture since it last slept and caught up
        # The last connection's thread may still be running, and must not write to this state.
        self._state = camera.stream = camera.stream.clone()
        self._camera, self._maker = camera, FrameMaker(camera, device.uploader())
        self._sleep = connection.sleep if connection else None
        self._sleeper: Sleeper | None = None  # from falling asleep until it has caught up
        decoders = decoders or decoders_for(device.nvdec, device.gstreamer)
        self._pool = self._sleep.pool if self._sleep else DecoderPool(decoders)
        self._start, self._connection, self._interruptible = start, connection, interruptible
        self._idle_since: float | None = time.monotonic()  # waiting for the camera, not working
        self._lost_before = camera.lost_packets
        self._fast: FastPath | None = None
        self._runs = None if start is None else RunDecoder(route)
        self._parked: Kind | None = None  # the decoder that it has left in the pool, by moving
        self._pixels = 0  # in its last picture
        self._last_alone = 0  # a unit's number
        self._parameters: int | None = None  # of the last keyframe that Python decoded
        self._strain = Strain(connection.overflow if connection else None)
        self._giving_way = GivingWay(connection.batcher) if connection else None

    def frames(self) -> Generator[Frame, None, None]:
        """Ends with the stream. Raises `CameraError`."""
        camera = self._camera
        loops = self._start is None and camera.settings.loop and is_file(camera.settings)
        on_progress = partial(Reader._on_progress, weakref.proxy(self))  # no cycle: see `_begin`
        while True:
            decoded = camera.decoded
            try:
                self.source = open_source(camera, self._interruptible, on_progress)
                with closing(self.source):
                    yield from self._read(self.source)
            except ProtocolError as error:
                camera.failures, camera.last_failure = camera.failures + 1, str(error)
                raise
            except CameraError:
                if not (loops and camera.decoded > decoded):
                    raise
            if not (loops and camera.decoded > decoded) or self.cancelled.wait(
                self._state.interval
            ):
                return

    def silence(self) -> float:
        """For how many seconds the camera has sent nothing. Any thread may ask."""
        since = self._idle_since
        return time.monotonic() - max(since, self._state.heard) if since else 0

    def _on_progress(self) -> None:
        if self.cancelled.is_set():
            raise CameraError("cancelled")
        self._idle_since = time.monotonic()

    def _read(self, source: Source) -> Iterator[Frame]:
        if self.cancelled.is_set():
            return
        self._idle_since, state, failure = None, self._state, None
        self._begin(source)
        self._idle_since = time.monotonic()
        try:
            for unit in self._units(source):
                if self.cancelled.is_set():
                    return
                if unit is None:
                    continue
                if isinstance(unit, list):
                    yield from self._frames_of(unit)
                    continue
                self._idle_since = None
                if source.stream is not self._stream:
                    self._wake()
                    self._close_parked()
                    self._begin(source)
                if self._sleeper:
                    self._keep(self._sleeper, source, unit)
                    continue
                if self._falls_asleep(source, unit):
                    continue
                yield from self._frames(self._decode(unit))
                self._idle_since, self._last_alone = time.monotonic(), int(state.units)
                if isinstance(source, RtspSource):
                    self._run_fast_path(source, unit.keyframe)
        except CameraError as error:
            if not source.stream.recorded:
                raise
            failure = str(error)
        finally:
            self._wake()  # its last moments may show why it ended
            self._close_parked()
        if self.cancelled.is_set():
            return
        yield from self._frames([] if state.waiting else self._decode(None))
        step.count_unseen(state, state.clock.latest + state.interval)
        absent = state.pts + state.interval - (state.decoded + state.damaged) * state.interval
        if self._start is not None and state.decoded > 1 and absent > 2 * state.interval:
            log.info(
                "the file has gaps, or a varying rate",
                seconds_without_frames=round(float(absent), 1),
            )
        if failure:
            raise CameraError(failure)

    def _begin(self, source: Source) -> None:
        state, stream = self._state, source.stream
        self._stream, self._fast, self._camera.client = stream, None, source.client
        stream.strict = not self._camera.failures
        # Not a method of ours: a cycle would keep the decoder's memory until a rare collection.
        self._chain = self._pool.first_for(stream, partial(_fell_back, self._camera))
        state.live, state.interval = self._start is None, source.interval * stream.recorded
        state.stamps_in_decoding_order = source.stamps_in_decoding_order
        state.clock.shift, state.references.width, state.asleep = math.nan, 0, False
        state.motion.quiet_limit = 0  # the stream may be another
        step.restart(state)
        self._awake_since = time.monotonic()
        self._follows_references = stream.codec == "h264" and not stream.extradata.startswith(b"\1")
        if self._follows_references:
            h264.note_parameters(state.references, stream.extradata)

    def _units(self, source: Source) -> Iterator[AccessUnit | Run | None]:
        if source.client == "own":
            return pacing.throttled(source.units())
        if not source.stream.recorded:
            return source.units()
        if self._start is None:
            return pacing.played(source.units(), self._pause)
        return in_runs(source.units(), source.stream)

    def _pause(self, seconds: float) -> None:
        self._idle_since = None  # a file is never silent
        self.cancelled.wait(seconds)

    def _is_drowsy(self, at: float) -> bool:
        sleep, since = self._sleep, self._awake_since
        is_known = self._is_live and self._chain.look
        return bool(sleep and is_known and is_drowsy(self._camera, sleep, since, at))

    def _falls_asleep(self, source: Source, unit: AccessUnit) -> bool:
        drowsy = unit.keyframe and not unit.late and self._is_drowsy(time.monotonic())
        if not (drowsy and self._connection and is_idr(unit, self._stream)):
            return False
        like = usual_picture(source, self._fast, self._chain, unit)
        self._fast, self._parameters, self._parked, self._is_live = None, None, None, False
        unit.idr, self._idle_since = True, time.monotonic()
        start: AccessUnit | Remainder | None = unit
        while start:
            onset = Onset(self._maker, self._connection, self._chain, like)
            del self._chain, like  # so that the pool can close the decoder
            woken = onset.sleep(source, start, self._update_settings, self.cancelled)
            if not isinstance(woken, FastCatchUp):
                self._sleeper = woken
                break
            silent_since, self._idle_since = self._idle_since, None
            self._awake_since = time.monotonic()  # its quiet while it catches up counts too
            start, like = woken.finish(self._update_settings), woken.like
            self._chain, self._idle_since = woken.chain, silent_since
            del woken  # and its backlog
        return True

    def _keep(self, sleeper: Sleeper, source: Source, unit: AccessUnit) -> None:
        self._update_settings()
        unit.idr = is_idr(unit, self._stream)
        sleeper.backlog.add(unit)
        if sleeper.has_caught_up():
            self._wake()
        self._idle_since = time.monotonic()
        if isinstance(source, RtspSource):
            sleeper.backlog.gather(source)

    def _wake(self) -> None:
        """Waits until all that was kept has been decoded, unless the reader is cancelled."""
        sleeper, self._sleeper = self._sleeper, None
        if sleeper:
            self._idle_since = None
            if chain := sleeper.finish():
                self._chain, self._awake_since = chain, time.monotonic()

    def _close_parked(self) -> None:
        if self._parked:
            self._pool.forget(self._parked)
        self._parked = None

    def _decode(self, unit: AccessUnit | None) -> list[Surface]:
        if unit and not self._admit(unit, time.monotonic()):
            return []
        state, started, surfaces = self._state, time.monotonic(), []
        try:
            surfaces = decode_in_python(self._chain, unit)
        except Damaged:
            step.lose(state, step.DAMAGE)
        except Busy:
            state.fruitless = 0
            step.lose(state, step.LAG)
            self._chain.privacy = privacy_of(self._camera.settings)
            if idle := self._pool.take_instead_of(self._chain):  # from one that has fallen asleep
                self._go_on_with(idle)
        self._strain.add(took := time.monotonic() - started)
        if took > _SLOW_OPENING and not (self.has_decoded or state.interval):
            # It waited in a crowd, whose backlogs together would swamp the running cameras.
            lag.abandon(state.lag, took)
            step.await_keyframe(state, step.LAG)
        return surfaces

    def _admit(self, unit: AccessUnit, now: float) -> bool:
        if unit.keyframe and not self._chain.is_open:
            self._chain.privacy = privacy_of(self._camera.settings)
            self._go_on_with(self._pool.open_at(unit, self._chain))
        state, chain = self._state, self._chain
        self._update(now)
        if unit.late:
            state.dropped += 1
            return False
        if unit.keyframe and self._follows_references:
            h264.note_parameters(state.references, data := unit.data.tobytes())
            unit.idr = unit.idr or h264.is_idr(data)
        flush = step.needs_flush(state, unit.idr)
        if not step.admit(
            state,
            unit.data,
            unit.stamp,
            unit.keyframe,
            unit.corrupt,
            unit.caught_up,
            now,
            time.time(),
        ):
            return False
        unit.number = int(state.units)
        if unit.keyframe and self._must_leave_nvdec(now):
            chain.numbered, chain.privacy = unit.number, privacy_of(self._camera.settings)
            self._parked = self._pool.displace(chain)
        elif flush:
            chain.decoder.flush()
        return True

    def _go_on_with(self, chain: DecoderChain) -> None:
        """Another camera's pictures that it still holds will be stale."""
        self._chain, self._state.pending = chain, False
        self._state.units = max(self._state.units, chain.numbered)

    def _frames(self, surfaces: list[Surface]) -> Iterator[Frame]:
        state = self._state
        for surface in map(self._maker.shaped, surfaces):
            self._note(surface)
            if step.accept(state, surface.number) and not self.cancelled.is_set():
                pts = float(state.pts)
                arrival = float(state.arrival) if self._start is None else self._start + pts
                yield self._maker.make(surface, arrival, pts)

    def _frames_of(self, run: Run) -> Iterator[Frame]:
        """Until the picture of the last unit outside a run is out, the format is unknown."""
        state, runs = self._state, self._runs
        assert runs and self._start is not None
        while run and (state.highest < self._last_alone or state.waiting or not runs.is_ready):
            yield from self._frames(self._decode(run.pop(0)))
        if run:
            yield from runs.frames(run, self._maker, self._start)

    def _note(self, surface: Surface) -> None:
        decoder, connection = self._chain.decoder, self._connection
        self._camera.decoder, first, self.has_decoded = decoder.name, not self.has_decoded, True
        self._is_live, self._pixels = True, math.prod(surface.pixels.shapes[0])
        if first:  # if ours has failed, it has one try on the next connection
            own = self._camera.client == "own"
            self._camera.failures = 0 if own else min(self._camera.failures, TRIES - 1)
        if self._runs:
            self._runs.follow(decoder, surface)
        if not connection:
            return
        if first and connection.overflow and decoder.name == "nvdec":
            connection.overflow.note_opened(time.monotonic())
        if first and connection.on_streaming:
            connection.on_streaming()
        if isinstance(self.source, RtspSource):
            self._fast = fast_path_for(self._fast, self._maker, connection, self._chain, surface)

    def _run_fast_path(self, source: RtspSource, after_keyframe: bool) -> None:
        state, needs_python = self._state, False
        if after_keyframe and not state.waiting:
            self._parameters = int(source.receiver.unit.parameters)
        if not ((fast := self._fast) and fast.can_run(self._chain, state)):
            if state.waiting:  # as hundreds of cameras do while they queue for a decoder
                skip_to_keyframe(state, source)
            return
        while not (needs_python or self.cancelled.is_set()):
            source.tick()
            self._update(now := time.monotonic())
            # A long run must not put off falling asleep.
            seconds = LONGEST_RUN if self._is_drowsy(now + fast.longest) else fast.longest
            may_leave = self._must_leave_nvdec(now) or self._is_drowsy(now + LONGEST_RUN)
            parameters = None if may_leave else self._parameters  # to see the next keyframe
            needs_python, decoding = fast.run(self._chain, state, source, parameters, seconds)
            self._strain.add(decoding)
        fast.drain()

    def _must_leave_nvdec(self, now: float) -> bool:
        return self._chain.decoder.name == "nvdec" and self._strain.should_move(now)

    def _update(self, now: float) -> None:
        """Brings the step's settings up to date, and gives up on a stream that yields nothing."""
        state, camera = self._state, self._camera.settings
        self._update_settings()
        state.reorders = self._chain.decoder.reorders
        state.batch_wait = self._connection.batcher.wait if self._connection else 0
        if self._chain.displaced and self._giving_way:
            self._strain.watch_cpu(now)
            if self._giving_way.is_due(now, self._pixels):
                state.batch_wait = math.inf  # so it decodes only keyframes
        if state.live and state.fruitless > 1 and now - state.fruitless_since > camera.timeout:
            raise ProtocolError("packets arrive, but no frame comes of them")
        patience = max(camera.timeout, _KEYFRAME_PATIENCE)
        if state.live and state.waiting and now - state.waiting_since > patience:
            raise ProtocolError("packets arrive, but no keyframe among them")

    def _update_settings(self) -> None:
        self._state.period = 1 / (self._camera.settings.max_fps or math.inf)
        if isinstance(self.source, RtspSource):
            self._camera.lost_packets = self._lost_before + int(self.source.receiver.state.lost)


def _fell_back(camera: CameraState, reason: str) -> None:
    if reason != camera.fallback:
        camera.fallback = reason
        log.warning("using the next decoder", camera=camera.settings.id, why=reason)
