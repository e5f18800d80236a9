"""The arrays that hold the scene's state, and how they grow."""

from typing import NamedTuple, cast

import numpy as np

from analyticsd.analytics.regions import Point, RegionMeta, RegionState
from analyticsd.records import NONE, Grid, Record, Table, grown, zeros
from analyticsd.tracking.labels import Labels
from analyticsd.tracking.records import FREE, CameraMeta, CropHistory, Pool, Track, Vote


class Layout(NamedTuple):
    """Every camera's zones and lines."""

    regions: Grid[RegionMeta]  # [camera, region]
    points: Grid[Point]  # [camera, point]
    watched: Grid[Table[bool]]  # [camera, region, kind]: whether the region applies to the kind
    states: Grid[RegionState]  # [slot, region]


class RawEvent(Record):
    what: int  # STARTED, ENTERED and so on
    frame: int
    slot: int
    region: int


class Log(NamedTuple):
    """What has happened in a batch."""

    events: Table[RawEvent]
    length: Table[int]  # one number


class Tables:
    """Growing replaces an array, so keep no reference to one."""

    def __init__(self, labels: Labels, dimensions: int) -> None:
        """An embedding has so many `dimensions`."""
        self.cameras = CameraMeta.table(0)
        # [camera, attribute]: whether the camera may publish the attribute
        self.allowed: Grid[bool] = zeros((0, len(labels.attributes)), bool)
        self.layout = Layout(
            zeros((0, 0), RegionMeta.DTYPE),
            zeros((0, 0), Point.DTYPE),
            zeros((0, 0, len(labels.names)), bool),
            zeros((0, 0), RegionState.DTYPE),
        )
        self.pool = Pool(
            Track.table(0),
            zeros((0, len(labels.classifiers)), CropHistory.DTYPE),
            zeros((0, len(labels.attributes)), Vote.DTYPE),
            zeros((0, labels.width)),
            zeros((0, dimensions), np.float32),
        )
        self.spare: Table[int] = zeros(0, np.int64)  # free slots, in the order of their use
        self.log = Log(RawEvent.table(0), zeros(1, np.int64))

    def reserve_cameras(self, count: int, regions: int, points: int) -> None:
        self.cameras, self.allowed = grown(self.cameras, count), grown(self.allowed, count)
        self.layout = Layout(
            grown(self.layout.regions, count, regions),
            grown(self.layout.points, count, points),
            grown(self.layout.watched, count, regions),
            grown(self.layout.states, 0, regions),
        )
        self._reserve_log()

    def reserve_slots(self, count: int) -> None:
        used = int(np.count_nonzero(self.pool.tracks["state"] != FREE))
        if len(self.pool.tracks) < used + 2 * count:
            size = 2 * (used + count)
            self.pool = Pool._make(grown(table, size) for table in self.pool)
            self.layout = self.layout._replace(states=grown(self.layout.states, size))
            self._reserve_log()
        self.spare = cast(Table[int], np.flatnonzero(self.pool.tracks["state"] == FREE))

    def slots_of(self, camera: int) -> list[int]:
        """Oldest first."""
        slots, slot = [], self.cameras[camera].first
        while slot != NONE:
            slots.append(int(slot))
            slot = self.pool.tracks[slot].next
        return slots[::-1]

    def _reserve_log(self) -> None:
        """For all that can happen to every slot, in each of the two passes."""
        slots, regions = self.layout.states.shape
        if len(self.log.events) < (size := 2 * slots * (1 + 2 * regions)):
            self.log = self.log._replace(events=RawEvent.table(size))
