"""Python's side of the loop: what it lends for a trip, and the frames that tickets stand for."""

import time
import weakref
from functools import partial
from typing import NamedTuple

import numpy as np
from av import VideoFrame
from av.codec.context import CodecContext

from analyticsd.cameras.express import libav, loop
from analyticsd.cameras.feed import Feed
from analyticsd.cameras.h264 import References
from analyticsd.cameras.inbox import Inbox, Promised, Slot
from analyticsd.cameras.rtsp import rtp
from analyticsd.cameras.timeline import Timeline
from analyticsd.config.schema import Camera
from analyticsd.devices.base import Berth, Intake, Lease
from analyticsd.frames import Frame

_LONGEST_TRIP = 1.5  # seconds; between trips come keep-alives, totals and reloads


class Outcome(NamedTuple):
    damaged: bool
    discarded: int  # frames
    decoding: float  # seconds


class Lane:
    """Serves one connection, for as long as its frames are `like` the first."""

    def __init__(
        self, feed: Feed, intake: Intake, inbox: Inbox, slot: Slot, like: VideoFrame
    ) -> None:
        self._feed, self._intake, self._inbox, self.slot = feed, intake, inbox, slot
        self._like, self._size = like, (like.width, like.height)
        self._berths: list[Berth] = []
        self._table = np.zeros(loop.MAX_BERTHS, loop.BERTH)
        self._taken = self._table["taken"]
        self._frames = np.zeros(loop.MAX_BERTHS + 1, libav.FRAME)
        weakref.finalize(self, libav.clear_frames, self._frames).atexit = False
        self._trips = np.zeros(1, loop.TRIP)
        self._trip = trip = self._trips[0]
        self._collected = 0
        trip["like"], trip["doorbell"] = libav.fields_of(like), inbox.doorbell
        for index, plane in enumerate(like.planes):
            trip["planes"][index] = plane.width, plane.height
        trip["ticket"]["sender"] = inbox.register(self)

    def suits(self, frame: VideoFrame) -> bool:
        return _look(frame) == _look(self._like)

    @property
    def heard(self) -> float:
        """When the last frame came, on the monotonic clock."""
        return float(self._trip["heard"])

    def travel(
        self, wire: rtp.Wire, tick: float, decoder: CodecContext | None, references: References
    ) -> Outcome:
        """Until a frame comes that needs Python. With no decoder, frames are discarded."""
        feed, trip, timeline = self._feed, self._trip, self._feed.timeline
        self._lend(timeline, tick, wire.ticks)
        trip["decoder"], trip["discard"] = libav.address_of(decoder) if decoder else 0, not decoder
        while True:
            berths = self._table[: len(self._berths)]
            end = loop.travel(
                self._trips, wire, references.table, timeline.times, berths, self._frames
            )
            if end != loop.SHORT_OF_BERTHS:
                break
            self._berths.append(berth := self._intake.berth(self._like))
            self._table["address"][len(berths)] = berth.address
        while self.slot.open and self._collected < trip["posted"]:
            time.sleep(0.005)  # or Python's next frame would overtake them
        if self.slot.open:
            self._take_back(timeline, tick)
            thinned, dropped = int(trip["thinned"]), int(trip["dropped"])
            feed.decoded += thinned + dropped
            feed.dropped += dropped
        return Outcome(end == loop.DAMAGED, int(trip["discarded"]), float(trip["decoding"]))

    def redeem(self, berth: int, arrival: float, pts: float, planes: list[int]) -> Promised:
        """On the batch loop's thread."""
        self._collected += 1
        self._feed.decoded += 1
        lease = Lease(berth, self._release)
        return partial(self._frame, self._feed.camera, arrival, pts, planes, lease)

    def _frame(
        self, camera: Camera, arrival: float, pts: float, planes: list[int], lease: Lease
    ) -> Frame:
        picture = self._berths[lease.what].picture(planes, lease)
        return Frame(camera, arrival, pts, *self._size, picture)

    def _release(self, berth: int) -> None:
        self._taken[berth] = False

    def _lend(self, timeline: Timeline, tick: float, ticks: int) -> None:
        trip, now = self._trip, time.monotonic()
        trip["until"], trip["late"] = now + _LONGEST_TRIP, timeline.lag.limit(now)
        trip["tick"], trip["ticks"], trip["shift"] = tick, ticks, timeline.clock.shift
        trip["packets"], trip["pts"], trip["due"] = timeline.packets, timeline.pts, timeline.due
        trip["period"], trip["heard"] = 1 / (self._feed.camera.max_fps or np.inf), 0
        trip["decoding"] = trip["discarded"] = trip["thinned"] = trip["dropped"] = 0

    def _take_back(self, timeline: Timeline, tick: float) -> None:
        trip = self._trip
        timeline.packets, timeline.pts = int(trip["packets"]), float(trip["pts"])
        timeline.due = float(trip["due"])
        if self.heard:
            timeline.clock.live(int(trip["ticks"]) * tick, self.heard)


def compile_ahead() -> None:
    """Or the first cameras would wait for the compiler, and time out."""
    wire, references = rtp.Wire.on(-1, 0, 0, hevc=False), References(b"")
    rtp.read_frame(wire)
    if libav.KNOWN:
        tables = np.zeros(1, loop.BERTH), np.zeros(2, libav.FRAME)
        loop.travel(np.zeros(1, loop.TRIP), wire, references.table, Timeline().times, *tables)


def _look(frame: VideoFrame) -> tuple[object, ...]:
    strides = [plane.line_size for plane in frame.planes]
    return (
        frame.width,
        frame.height,
        frame.format.name,
        frame.colorspace,
        frame.color_range,
        strides,
    )
