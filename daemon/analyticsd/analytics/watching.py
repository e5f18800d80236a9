"""A frame's objects against its camera's zones and lines, as raw events."""

import math

from analyticsd.analytics import regions
from analyticsd.analytics.regions import ENTERED, IGNORED_ZONE, LINE, ON_HEAD, STARTED, ZONE
from analyticsd.analytics.tables import Layout, Log
from analyticsd.jit import compiled
from analyticsd.records import NONE, Table
from analyticsd.tracking import tracker
from analyticsd.tracking.labels import HEAD
from analyticsd.tracking.records import CameraMeta, Detection, FrameMeta, Pool, Track


@compiled
def adjust_to_edits(
    frame: FrameMeta, camera: CameraMeta, layout: Layout, pool: Pool, log: Log
) -> None:
    """Places each track, as last seen, against the zones and lines that a reload has changed."""
    points, watched = layout.points[frame.camera], layout.watched[frame.camera]
    for index in range(camera.regions):
        region = layout.regions[frame.camera, index]
        slot, region.edited = camera.first if region.edited else NONE, False
        while slot != NONE:
            track, state = pool.tracks[slot], layout.states[slot, index]
            applies = _applies(watched[index], track.kind, track.has_head)
            if region.role == ZONE:
                depth = regions.depth_in_zone(track.last, region, points, camera)
                depth = depth if applies else -math.inf
                what = regions.adjust_to_zone(state, track.last, depth, camera.frame)
                report(log, what, frame, slot, index)
            elif region.role == LINE and applies:
                position = regions.position_at_line(track.last, region, points, camera.frame)
                regions.adjust_to_line(state, position)
            else:
                state.side = 0
            slot = track.next


@compiled
def drop_ignored(found: Table[Detection], camera: CameraMeta, layout: Layout) -> None:
    for index in range(camera.regions):
        if layout.regions[camera.frame.camera, index].role == IGNORED_ZONE:
            for detection in found:
                if detection.kind != NONE and _is_inside(detection, index, camera, layout):
                    detection.kind = NONE


@compiled
def watch(
    found: Table[Detection], camera: CameraMeta, layout: Layout, tracks: Table[Track], log: Log
) -> None:
    """Updates the region states of the tracks sighted in this frame, tentative ones too."""
    frame = camera.frame
    points, watched = layout.points[frame.camera], layout.watched[frame.camera]
    for detection in found:
        slot = detection.slot
        if slot == NONE or detection.weak:
            continue
        if detection.confirmed and tracks[slot].id == 0:
            report(log, STARTED, frame, slot, NONE)
        for index in range(camera.regions):
            region, state = layout.regions[frame.camera, index], layout.states[slot, index]
            if detection.unseen == math.inf:  # a new track
                state.side, state.waited = 0, 0.0
            elif detection.kind_changed and region.role == LINE and region.anchor != ON_HEAD:
                state.side = 0  # a head has gained a body: its anchor jumps, which is no crossing
            what, applies = NONE, _applies(watched[index], detection.kind, tracks[slot].has_head)
            if applies and region.role == LINE:
                position = regions.position_at_line(detection, region, points, frame)
                what = regions.watch_line(state, detection, position, camera)
            elif applies and region.role == ZONE:
                depth = regions.depth_in_zone(detection, region, points, camera)
                what = regions.watch_zone(state, detection, depth, camera)
            report(log, what, frame, slot, index)


@compiled
def locate(
    found: Table[Detection], start: int, camera: CameraMeta, layout: Layout, pool: Pool, log: Log
) -> None:
    """Without tracking: an object's slot is its index in the batch."""
    for detection in found:
        detection.slot, start = start, start + 1
        tracker.clear(pool, detection.slot)
        for index in range(camera.regions):
            is_zone = layout.regions[camera.frame.camera, index].role == ZONE
            if is_zone and _is_inside(detection, index, camera, layout):
                report(log, ENTERED, camera.frame, detection.slot, index)


@compiled
def _is_inside(detection: Detection, index: int, camera: CameraMeta, layout: Layout) -> bool:
    row = camera.frame.camera
    if not _applies(layout.watched[row, index], detection.kind, detection.head_score > 0):
        return False
    zone = layout.regions[row, index]
    return regions.depth_in_zone(detection, zone, layout.points[row], camera) >= 0


@compiled
def _applies(watched: Table[bool], kind: int, has_head: bool) -> bool:
    """A region that watches heads also watches the people they belong to."""
    return watched[kind] or (watched[HEAD] and has_head)


@compiled
def report(log: Log, what: int, frame: FrameMeta, slot: int, region: int) -> None:
    if what != NONE:
        event = log.events[log.length[0]]
        log.length[0] += 1
        event.what, event.frame, event.slot, event.region = what, frame.index, slot, region
