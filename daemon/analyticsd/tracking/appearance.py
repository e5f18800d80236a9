"""Settles doubtful matches by how people look. A track keeps a running mean of its embeddings."""

import math

from analyticsd.jit import allocating, compiled, summing
from analyticsd.records import NONE, Grid, Table, empty
from analyticsd.tracking import occlusion
from analyticsd.tracking.assignment import Link, unassigned
from analyticsd.tracking.association import (
    HIDDEN,
    IMPOSSIBLE,
    LONG_HIDDEN,
    crosses_edge,
    hidden_for,
    priority,
)
from analyticsd.tracking.geometry import area, clamp, load, overlap, size
from analyticsd.tracking.labels import PERSON
from analyticsd.tracking.records import CONFIRMED, CameraMeta, Detection, Pool, Track

MOST_FOR, MOST_AGAINST = 2.0, 4.0  # what appearance can add to a link's gain, and take from it
WEIGHT = 2.0  # of the log of the threshold over the distance
DOUBT = MOST_FOR + MOST_AGAINST  # no appearance overturns a larger lead
STRANGER = 3.0  # thresholds, beyond which nobody gets a hidden track, wherever they appear
AT_EDGE = 0.1  # the gain that it leaves someone coming into view, whose hair came before their coat
REFRESH = 0.29  # seconds between a track's embeddings: just under a whole number of frames
MOST_COVERED = 0.3  # of a box, by someone nearer, for it to show its own person
LEVEL = 0.03  # of a box's height: feet this close to its own may be nearer
LEAST_MEAN_GAIN = 0.25  # the weight of a new embedding in a track's
LEAST_SPREAD_GAIN = 0.02  # the weight of a new distance in a camera's `spread`
SPREADS = 2.5  # the threshold is at least this many, so noise and changing light raise it
MOST_CROPS = 64  # of one frame


@allocating
def choose(
    links: Table[Link],
    tracks: Table[Track],
    slots: Table[int],
    detections: Table[Detection],
    camera: CameraMeta,
    count: int,
) -> int:
    """Numbers the detections that need an embedding, from `count`, and returns the new count."""
    best, limit = unassigned(len(detections)), count + MOST_CROPS
    second: Table[float] = empty(len(detections))  # the next best gain; a new track has 0
    for index in range(len(links)):
        column, gain = links[index].column, links[index].gain
        if best[column] == NONE:
            best[column], second[column] = index, 0.0
        else:
            second[column] = max(second[column], min(gain, links[best[column]].gain))
            if gain > links[best[column]].gain:
                best[column] = index
    for column in range(len(detections)):
        detection = detections[column]
        if best[column] == NONE or not _shows_a_body(detection, camera) or count == limit:
            continue
        gain, track = links[best[column]].gain, tracks[slots[links[best[column]].row]]
        if gain < -MOST_FOR or (track.state != CONFIRMED and second[column] == 0):
            continue
        doubtful = gain - second[column] < DOUBT or hidden_for(track, camera) > HIDDEN
        if doubtful or _is_due(track, detection):
            partial = occlusion.is_partial(track, detection, camera)
            detection.clear = not partial and _is_clear(column, detections, camera)
            if doubtful or detection.clear:
                detection.embedding, count = count, count + 1
    return count


@compiled
def compare(
    links: Table[Link],
    pool: Pool,
    slots: Table[int],
    detections: Table[Detection],
    embeddings: Grid[float],
    camera: CameraMeta,
    threshold: float,
) -> None:
    """Adds to the gain of links that look alike, and takes from those that do not."""
    threshold = max(threshold, SPREADS * camera.spread)
    for link in links:
        slot, detection = slots[link.row], detections[link.column]
        track = pool.tracks[slot]
        if detection.embedding == NONE or not track.embedded or link.gain < -MOST_FOR:
            continue
        ratio = _distance(pool.embeddings[slot], embeddings[detection.embedding]) / threshold
        if ratio > STRANGER and hidden_for(track, camera) > LONG_HIDDEN:
            link.gain = IMPOSSIBLE
        elif math.isfinite(ratio):
            evidence = clamp(-WEIGHT * math.log(ratio), -MOST_AGAINST, MOST_FOR)
            least = (
                min(link.gain, AT_EDGE) if crosses_edge(track, detection, camera) else IMPOSSIBLE
            )
            link.gain = max(link.gain + evidence * priority(track, detection), least)


@compiled
def remember(detection: Detection, pool: Pool, embeddings: Grid[float], camera: CameraMeta) -> None:
    """Adds a clear view to its track's mean, and notes how much one person's views differ."""
    track, mean = pool.tracks[detection.slot], pool.embeddings[detection.slot]
    if detection.embedding == NONE or not (detection.clear and _is_due(track, detection)):
        return
    new, track.embedded_pts = embeddings[detection.embedding], detection.pts
    length = _length(new)
    if not 0 < length < math.inf:
        return
    if track.embedded:
        camera.compared += 1
        gain = max(1 / camera.compared, LEAST_SPREAD_GAIN)
        camera.spread += gain * (_distance(mean, new) - camera.spread)
    track.embedded += 1
    gain = max(1 / track.embedded, LEAST_MEAN_GAIN)
    for index in range(len(mean)):
        mean[index] += gain * (new[index] / length - mean[index])


@compiled
def forget(pool: Pool, slot: int) -> None:
    pool.tracks[slot].embedded, pool.tracks[slot].embedded_pts = 0, -math.inf
    mean = pool.embeddings[slot]
    for index in range(len(mean)):
        mean[index] = 0.0


@compiled
def _shows_a_body(detection: Detection, camera: CameraMeta) -> bool:
    return detection.kind == PERSON and detection.score >= camera.confidence and not detection.weak


@compiled
def _is_due(track: Track, detection: Detection) -> bool:
    return track.state == CONFIRMED and detection.pts - track.embedded_pts >= REFRESH


@compiled
def _is_clear(column: int, detections: Table[Detection], camera: CameraMeta) -> bool:
    box = load(detections[column].box)
    feet, most = box.y2 - LEVEL * size(box)[1], MOST_COVERED * area(box)
    for index in range(len(detections)):
        other = detections[index]
        is_nearer = index != column and other.box.y2 > feet and _shows_a_body(other, camera)
        if is_nearer and overlap(box, load(other.box)) > most:
            return False
    return True


@summing
def _distance(a: Table[float], b: Table[float]) -> float:
    """The cosine distance, above 0. It is NaN if the model gave zeros, or what is no number."""
    ab = aa = bb = 0.0
    for index in range(len(a)):
        ab, aa, bb = ab + a[index] * b[index], aa + a[index] * a[index], bb + b[index] * b[index]
    return abs(1 - ab / math.sqrt(aa * bb)) + 1e-6


@summing
def _length(vector: Table[float]) -> float:
    total = 0.0
    for index in range(len(vector)):
        total += vector[index] * vector[index]
    return math.sqrt(total)
