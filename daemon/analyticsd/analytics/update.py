"""Two compiled passes over a batch: from the detector's rows to tracked objects and raw events.

Between them the device embeds the crops that the first asks for.
"""

from typing import Any, NamedTuple

import numpy as np

from analyticsd import gil
from analyticsd.analytics import watching
from analyticsd.analytics.regions import LOST
from analyticsd.analytics.tables import Layout, Log
from analyticsd.frames import Detections, Floats, Ints
from analyticsd.jit import allocating, compiled, entry_point
from analyticsd.records import NONE, Grid, Table, empty
from analyticsd.tracking import appearance, pairing, tracker
from analyticsd.tracking.assignment import LINK, Link, unassigned
from analyticsd.tracking.geometry import load
from analyticsd.tracking.records import FREE, CameraMeta, Detection, FrameMeta, Pool


class Settings(NamedTuple):
    tracking: bool  # without it, an object in a zone has ENTERED in every frame
    lost_after: float
    threshold: float  # the embedder's; 0 without one
    estimate_heads: bool


@entry_point
def prepare(
    metadata: Table[FrameMeta],
    raw: Detections,
    kind_of_class: Ints,
    settings: Settings,
    cameras: Table[CameraMeta],
    layout: Layout,
    pool: Pool,
    log: Log,
    detections: Table[Detection],
) -> tuple[Table[int], Table[Link], Table[int], Ints, Floats]:
    """Fills `detections`, links them to the tracks, and begins the log anew.

    Returns their starts, the links and their starts, and the crops' frames and boxes.
    """
    thread, log.length[0] = gil.release(len(metadata)), 0
    crops: Any = np.int64(0)  # for a plain 0, Numba would compile its callee twice
    starts, link_starts = unassigned(len(metadata) + 1), unassigned(len(metadata) + 1)
    starts[0] = link_starts[0] = 0
    every_link: Table[Link] = empty(4 * len(detections), LINK)
    for frame in metadata:
        camera, start = cameras[frame.camera], starts[frame.index]
        camera.analyzed, camera.excess = camera.analyzed + 1, camera.excess + frame.excess
        slots = tracker.slots_of(camera, pool.tracks)
        watching.adjust_to_edits(frame, camera, layout, pool, log)
        tracker.advance(camera, frame, slots, pool.tracks)

        rows = raw.rows[raw.starts[frame.index] : raw.starts[frame.index + 1]]
        found = detections[start : start + len(rows)]
        pairing.pair(rows, kind_of_class, settings.estimate_heads, frame, found)
        watching.drop_ignored(found, camera, layout)
        found = found[: pairing.compact(found)]
        starts[frame.index + 1] = start + len(found)

        if settings.tracking:
            _end_lost(camera, slots, pool, settings.lost_after, log)
            slots = tracker.slots_of(camera, pool.tracks)
            links = tracker.link(found, camera, slots, pool.tracks)
            every_link = _extended(every_link, link_starts[frame.index], links)
            link_starts[frame.index + 1] = link_starts[frame.index] + len(links)
            if settings.threshold:
                crops = appearance.choose(links, pool.tracks, slots, found, camera, crops)
    owners, boxes = np.empty(crops, np.int32), np.empty((crops, 4), np.float32)
    for index in range(len(metadata)):
        for detection in detections[starts[index] : starts[index + 1]]:
            row = detection.embedding
            if row != NONE:
                owners[row] = index
                boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3] = load(detection.box)
    gil.acquire(thread)
    return starts, every_link, link_starts, owners, boxes


@entry_point
def finish(
    metadata: Table[FrameMeta],
    starts: Table[int],
    every_link: Table[Link],
    link_starts: Table[int],
    embeddings: Grid[float],
    settings: Settings,
    cameras: Table[CameraMeta],
    layout: Layout,
    pool: Pool,
    log: Log,
    spare: Table[int],
    detections: Table[Detection],
) -> tuple[int, int, int]:
    """Updates the tracks, and leaves in `detections` and `starts` only what is to be published.

    Returns how many detections remain, events are in the log, and spare slots were taken.
    """
    thread, taken, stop = gil.release(len(metadata)), 0, 0
    for frame in metadata:
        camera, start = cameras[frame.camera], stop
        found = detections[starts[frame.index] : starts[frame.index + 1]]
        if settings.tracking:
            slots = tracker.slots_of(camera, pool.tracks)
            links = every_link[link_starts[frame.index] : link_starts[frame.index + 1]]
            appearance.compare(links, pool, slots, found, embeddings, camera, settings.threshold)
            taken += tracker.update(found, links, camera, slots, pool, spare[taken:])
            watching.watch(found, camera, layout, pool.tracks, log)
            _end_lost(camera, slots, pool, settings.lost_after, log)
        for detection in found:
            if detection.confirmed and not detection.weak:
                appearance.remember(detection, pool, embeddings, camera)
            else:  # then it is published as if it had no track, or not at all
                pairing.drop_weak(detection, camera.confidence)
                detection.slot = NONE
            if detection.kind != NONE:
                detections[stop], stop = detection, stop + 1
        if not settings.tracking:
            watching.locate(detections[start:stop], start, camera, layout, pool, log)
        starts[frame.index] = start
    starts[len(metadata)] = stop
    gil.acquire(thread)
    return stop, log.length[0], taken


@allocating
def _extended(links: Table[Link], count: int, more: Table[Link]) -> Table[Link]:
    """The first `count` links and then `more`, in a larger table if they need one."""
    room: Table[Link] = links
    if count + len(more) > len(links):
        room = empty(2 * (count + len(more)), LINK)
        for index in range(count):
            room[index] = links[index]
    for index in range(len(more)):
        room[count + index] = more[index]
    return room


@compiled
def _end_lost(camera: CameraMeta, slots: Table[int], pool: Pool, after: float, log: Log) -> None:
    tracker.free_lost(camera, pool, after)
    for slot in slots:
        if pool.tracks[slot].state == FREE and pool.tracks[slot].id:
            watching.report(log, LOST, camera.frame, slot, NONE)
