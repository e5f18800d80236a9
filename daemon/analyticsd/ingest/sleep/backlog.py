"""The access units that a camera's thread has received, and its sleeper has not yet done with."""

import time
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from analyticsd.decode.base import AccessUnit
from analyticsd.ingest import step
from analyticsd.ingest.camera import CameraState
from analyticsd.ingest.fast_path import LONGEST_RUN
from analyticsd.ingest.motion import is_moving
from analyticsd.ingest.rtsp.source import RtspSource
from analyticsd.ingest.semaphore import BACK_TO_PYTHON, release_from_python
from analyticsd.ingest.sleep.keeping import Gathered, Keeping, Packet, keep

MAX_BYTES = 32 << 20  # past this, units are dropped until there is room for a keyframe
_OVERHEAD = 512  # bytes that a unit takes besides its data
_RUN_BYTES, _RUN_UNITS = 1 << 20, 128
_SHARE_OF_LAG = 0.25  # a run's length while catching up, so that the last ones are short


class Kept(NamedTuple):
    unit: AccessUnit
    arrival: float
    pts: float


class Run(NamedTuple):
    """Units in a row. A keyframe is a run of its own."""

    units: Kept | Gathered
    length: int
    size: int
    pts: float  # of the last
    moving: bool

    @property
    def idr(self) -> Kept | None:
        return self.units if isinstance(self.units, Kept) and self.units.unit.idr else None


class Backlog:
    """`add`, `put` and `gather` are for the camera's thread, and the rest for the sleeper's."""

    def __init__(self, camera: CameraState) -> None:
        self.runs: SimpleQueue[Run | None] = SimpleQueue()  # None: the stream has ended
        self._camera, self._state = camera, camera.stream
        self._added = self._released = 0  # bytes
        self._overflowed = False
        self._keeping = Keeping.new()
        self._room = Gathered(Packet.table(_RUN_UNITS), np.empty(_RUN_BYTES, np.uint8))

    @property
    def size(self) -> int:
        return self._added - self._released

    def add(self, unit: AccessUnit) -> None:
        if unit.late:
            self._camera.drop(1)
            return
        size, now = len(unit.data), time.monotonic()
        pts = step.time_unit(self._state, size, unit.stamp, unit.keyframe, unit.caught_up, now)
        self.put(Kept(unit, time.time(), pts))

    def gather(self, source: RtspSource) -> None:
        """Takes what comes up to the next keyframe, unless something moves."""
        keeping, longest = self._keeping, min(LONGEST_RUN, source.tick_every)
        keeping.until = (now := time.monotonic()) + longest
        if keeping.awake:
            keeping.until = now + min(_SHARE_OF_LAG * self._state.lag.seconds, longest)
        count = keep(keeping, self._state, source.receiver, self._room, BACK_TO_PYTHON)
        release_from_python(BACK_TO_PYTHON)
        if count:
            packets = self._room.packets[:count].copy()
            self.put(Gathered(packets, self._room.data[: packets[-1].end].copy()))

    def hurry(self) -> None:
        """The run under way ends at its next unit, and later ones are short."""
        self._keeping.awake, self._keeping.until = True, 0

    def release(self, run: Run) -> None:
        self._released += run.size

    def put(self, units: Kept | Gathered) -> None:
        """Those that have their times."""
        if isinstance(units, Kept):
            length, size, pts, keyframe = 1, len(units.unit.data), units.pts, units.unit.keyframe
        else:
            first, last, keyframe = units.packets[0], units.packets[-1], False
            length, size, pts = len(units.packets), int(last.end - first.start), float(last.pts)
        size += length * _OVERHEAD
        self._overflowed = self.size + size > MAX_BYTES or (self._overflowed and not keyframe)
        if self._overflowed:
            self._camera.drop(length)
        else:
            self._added += size
            self.runs.put(Run(units, length, size, pts, is_moving(self._state.motion)))
