"""How well each detection of a frame fits each track, by position, size and head.

A link's gain is the log of the odds that its detection continues its track, and is not someone new.
"""

import math

import numpy as np

from analyticsd.jit import allocating, compiled
from analyticsd.records import Table
from analyticsd.tracking import kalman, occlusion
from analyticsd.tracking.assignment import Link, overlapping
from analyticsd.tracking.evidence import is_at_edge
from analyticsd.tracking.geometry import Box, area, center, load, overlap, size
from analyticsd.tracking.kalman import HEIGHT, WIDTH, X, Y, likelihood
from analyticsd.tracking.labels import HEAD
from analyticsd.tracking.records import BOX, CONFIRMED, CameraMeta, Detection, Track

PERFECT = 11.0  # the gain of a box that lies exactly on a certain prediction
IMPOSSIBLE = -math.inf
REACH = 2.0  # standard deviations by which a prediction is padded, to find its candidates
WEAK_COST, UNSEEN_COST, HEAD_ONLY_COST, PARTIAL_COST = 2.0, 1.0, 1.0, 3.0
USUAL_SCORE = 0.6  # a box gains as much as its score is above this
HIDDEN = 0.2  # seconds unseen, after which someone may have stopped or turned
STOPPED = 0.1  # the odds of that, against their having walked on
LONG_HIDDEN = 0.5  # seconds unseen, after which a weak box or a lone head is more likely another's
HEAD_NOISE = 1.4, 2.0  # of a head's place and height, as multiples of a body's
HEAD_GAIN = 2.0  # the most that a head adds to its body's gain, or takes from it
HEAD_ONLY_WEIGHT = 1.3  # it has three measurements, where a body has four
EDGE_INSIDE, EDGE_WITHIN = 0.65, 0.25  # the share of one box inside the other; seconds
EDGE_GAIN = 2.0
TENTATIVE_PRIORITY = 1 / 8


@allocating
def link(
    tracks: Table[Track], slots: Table[int], detections: Table[Detection], camera: CameraMeta
) -> Table[Link]:
    """A link's row is an index into `slots`, and its column into `detections`.

    As in ByteTrack, weak boxes may continue a track if they fit it closely. They compete with the
    strong ones, at a disadvantage, so a hidden person's track does not jump to whoever is in front.
    """
    reaches, boxes = np.empty(len(slots), BOX), np.empty(len(detections), BOX)
    for row in range(len(slots)):
        box = reaches[row]
        box.x1, box.y1, box.x2, box.y2 = _reach(tracks[slots[row]], camera)
    for column in range(len(detections)):
        boxes[column] = detections[column].box
    links = overlapping(reaches, boxes)
    for one in links:
        track, detection = tracks[slots[one.row]], detections[one.column]
        gain = _gain(track, detection, camera)
        if hidden_for(track, camera) > LONG_HIDDEN:
            gain = _reappearing(track, detection, camera, gain)
        one.gain = gain * priority(track, detection)
    return links


@compiled
def priority(track: Track, detection: Detection) -> float:
    """Someone who reappears gets their old track, though a new one or their head's fits better."""
    is_new = track.state != CONFIRMED or (track.kind == HEAD and detection.kind != HEAD)
    return TENTATIVE_PRIORITY if is_new else 1.0


@compiled
def hidden_for(track: Track, camera: CameraMeta) -> float:
    """Seconds of frames that have not shown it."""
    return camera.frame.pts - camera.interval - track.last.pts if track.missed else 0.0


@compiled
def predicted_head(track: Track) -> Box:
    box, head = kalman.predicted_box(track), track.head
    width, height = size(box)
    return Box(
        box.x1 + head.x1 * width,
        box.y1 + head.y1 * height,
        box.x1 + head.x2 * width,
        box.y1 + head.y2 * height,
    )


@compiled
def _reach(track: Track, camera: CameraMeta) -> Box:
    box, last, aspect = kalman.predicted_box(track), track.last.box, camera.frame.aspect
    unit = REACH * kalman.size_of(track, aspect)
    x = unit * math.sqrt(kalman.uncertainty(track.x, X)) / aspect
    y = unit * math.sqrt(kalman.uncertainty(track.y, Y))
    x1, y1 = min(box.x1, last.x1) - x, min(box.y1, last.y1) - y
    return Box(x1, y1, max(box.x2, last.x2) + x, max(box.y2, last.y2) + y)


@compiled
def _gain(track: Track, detection: Detection, camera: CameraMeta) -> float:
    hidden = hidden_for(track, camera)
    if track.hits == 0 and not _could_start(track, detection, camera):  # tentative, and missed
        return IMPOSSIBLE
    has_heads = track.has_head and detection.head_score > 0 and not detection.estimated
    if track.kind == detection.kind:
        gain = PERFECT + math.log(_box_likelihood(track, detection, camera))
        if has_heads and track.kind != HEAD and hidden <= LONG_HIDDEN:
            agreement = HEAD_GAIN + math.log(_head_likelihood(track, detection, camera)) / 2
            gain += detection.head_score * max(agreement, -HEAD_GAIN)
    elif has_heads:
        by_head = math.log(_head_likelihood(track, detection, camera))
        gain = PERFECT + HEAD_ONLY_WEIGHT * by_head - HEAD_ONLY_COST
    else:
        return IMPOSSIBLE
    gain += detection.score - USUAL_SCORE - UNSEEN_COST * min(hidden / HIDDEN, 1.0)
    if gain < EDGE_GAIN and crosses_edge(track, detection, camera):
        gain = EDGE_GAIN
    return gain - WEAK_COST * detection.weak


@compiled
def _reappearing(track: Track, detection: Detection, camera: CameraMeta, gain: float) -> float:
    """A part of someone says little of who they are, so both tracks wait for more of them."""
    if not detection.weak and occlusion.is_partial(track, detection, camera):
        if gain > 0 and track.state == CONFIRMED:
            detection.contested, track.emerging = True, detection.pts
        gain -= PARTIAL_COST
    return gain if _could_start(track, detection, camera) else IMPOSSIBLE


@compiled
def _could_start(track: Track, detection: Detection, camera: CameraMeta) -> bool:
    shows_it = detection.kind == track.kind or track.kind == HEAD
    return shows_it and not detection.weak and detection.score >= camera.confidence


@compiled
def _box_likelihood(track: Track, detection: Detection, camera: CameraMeta) -> float:
    seen, noise, aspect = load(detection.box), kalman.noise_of(detection.score), camera.frame.aspect
    predicted, last = kalman.predicted_box(track), load(track.last.box)
    whole = occlusion.completed(track, seen, camera)
    place = _place_likelihood(track, predicted, whole, noise, aspect)
    if hidden_for(track, camera) > HIDDEN and not is_at_edge(last, camera):
        place = max(place, STOPPED * _place_likelihood(track, last, seen, noise, aspect))
    wider = (size(seen)[0] - size(predicted)[0]) * aspect / kalman.size_of(track, aspect)
    by_width = math.sqrt(likelihood(track.width, WIDTH, wider, noise))  # it changes at each stride
    return place * by_width * _height_likelihood(track, predicted, seen, noise)


@compiled
def _head_likelihood(track: Track, detection: Detection, camera: CameraMeta) -> float:
    predicted, seen = predicted_head(track), load(detection.head)
    place = _place_likelihood(track, predicted, seen, HEAD_NOISE[0], camera.frame.aspect)
    return place * HEAD_NOISE[1] * _height_likelihood(track, predicted, seen, HEAD_NOISE[1])


@compiled
def _place_likelihood(track: Track, expected: Box, seen: Box, noise: float, aspect: float) -> float:
    unit = kalman.size_of(track, aspect)
    x, y = (center(seen)[0] - center(expected)[0]) * aspect / unit, (seen.y1 - expected.y1) / unit
    return likelihood(track.x, X, x, noise) * likelihood(track.y, Y, y, noise)


@compiled
def _height_likelihood(track: Track, expected: Box, seen: Box, noise: float) -> float:
    before, now = size(expected)[1], size(seen)[1]
    return likelihood(track.height, HEIGHT, (now - before) / math.sqrt(now * before), noise)


@compiled
def crosses_edge(track: Track, detection: Detection, camera: CameraMeta) -> bool:
    """At the frame's edge a box shrinks or grows faster than the filter follows."""
    if track.kind != detection.kind or detection.pts - track.last.pts >= EDGE_WITHIN:
        return False
    seen, last = load(detection.box), load(track.last.box)
    smaller = last if area(last) < area(seen) and not track.missed else seen
    return overlap(seen, last) > EDGE_INSIDE * area(smaller) and is_at_edge(smaller, camera)
