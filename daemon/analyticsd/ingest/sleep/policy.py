"""When a camera falls asleep, which of its keyframes are checked, and when it must wake."""

import math
import time
from collections.abc import Hashable

from analyticsd.config.schema import Camera
from analyticsd.decode.pool import Kind
from analyticsd.ingest.camera import CameraState
from analyticsd.ingest.connection import Sleep
from analyticsd.ingest.motion import is_moving, is_quiet_again, recall_quiet
from analyticsd.ingest.step import StreamState, held_back
from analyticsd.jit import shared

KEEP, CHECK, DROP, WAKE = range(4)  # what is done about an access unit
WAKE_BYTES = 16 << 20  # kept since the last check
MOST_DELAYED = 16  # pictures, by a decoder

# All in seconds.
QUIET = 2.0  # with nobody, besides a keyframe interval in which the quiet sizes are learnt
_RECALLED_FOR = 120.0  # after a sleep; by then the light, and so the noise, may be different
_SPACING = 0.9  # between checks, at least
_LONGEST_GOP, _LONGEST_BLIND_GOP = 10.5, 2.2  # the latter where sizes would not show motion
_STALE = 3.0  # for which a keyframe may wait for its turn


def is_drowsy(camera: CameraState, sleep: Sleep, awake_since: float, at: float) -> bool:
    """Whether to fall asleep at an IDR that comes at this time, if nobody has come by then."""
    if not sleep.is_allowed(camera.settings):
        return False
    state, last_seen = camera.stream, sleep.last_seen(camera.settings.id)
    has_learnt = at > max(awake_since, last_seen) + _learning(state)
    return (
        (has_learnt or (last_seen < state.recall_from and _may_recall(state, at)))
        and state.keyframe_interval <= _longest_gop(state)
        and not is_moving(state.motion)
    )


@shared
def is_quiet_from(state: StreamState, pts: float) -> bool:
    """Whether a camera that is catching up may leave all after this IDR to its checks."""
    return (
        pts > max(state.motion.last_stir, state.clock.latest - _STALE)
        and state.keyframe_interval <= _LONGEST_BLIND_GOP
    )


def note_falling_asleep(state: StreamState) -> None:
    """If it keeps waking for nobody, its limit is left to rise: the noise may have changed."""
    now, is_after_a_visit = time.monotonic(), state.recall_from > state.woke
    has_rested = state.woke > state.fell_asleep + _learning(state)
    if (is_after_a_visit or has_rested) and _may_recall(state, now):
        recall_quiet(state.motion)
    state.asleep, state.fell_asleep, state.slept = True, now, state.slept + held_back(state)


def note_waking(state: StreamState) -> None:
    state.asleep, state.motion.last_stir = False, state.clock.latest
    state.woke = state.recall_from = time.monotonic()


def privacy_of(camera: Camera) -> Hashable:
    """Only cameras with the same share decoders: where a frame has lost slices, a decoder may
    leave an earlier picture, to which another camera's masks would not be applied."""
    return camera.pictures, any(zone.mask for zone in camera.zones) and camera.id


def may_stay_asleep(camera: Camera, sleep: Sleep, kind: Kind) -> bool:
    return sleep.is_allowed(camera) and privacy_of(camera) == kind.privacy


def is_silent(camera: CameraState, now: float) -> bool:
    """It must wake well before its timeout, which would take what it has kept."""
    return bool(now > camera.stream.heard + camera.settings.timeout / 4)


@shared
def verdict(state: StreamState, first_pts: float, pts: float, idr: bool) -> int:
    """On each unit after the IDR at `first_pts`, which is the oldest that is kept."""
    spacing = max(_SPACING, state.period - 0.002)
    if pts - first_pts > max(2 * spacing, _longest_gop(state)):
        return WAKE
    if not idr or pts - first_pts < spacing:
        return KEEP
    return DROP if state.clock.latest - pts > _STALE else CHECK


@shared
def pts_to_publish(state: StreamState, pts: float) -> float:
    return max(pts, state.pts + 0.001)


@shared
def note_published(state: StreamState, pts: float) -> None:
    """`max_fps` keeps its phase, so that the frames after a sleep are the same ones."""
    state.decoded, state.pts = state.decoded + 1, pts_to_publish(state, pts)
    if state.period and math.isfinite(state.due):
        state.due += ((state.pts + 0.002 - state.due) // state.period + 1) * state.period


def _learning(state: StreamState) -> float:
    return QUIET + max(state.keyframe_interval, state.period)


def _may_recall(state: StreamState, at: float) -> bool:
    """With the quiet sizes of its last sleep, a camera need not stay awake to learn them. They
    are not trusted where a whole visit could fall between two keyframes."""
    return (
        at < min(state.recall_from + _learning(state), state.woke + _RECALLED_FOR)
        and state.keyframe_interval <= _LONGEST_BLIND_GOP
        and is_quiet_again(state.motion)
    )


@shared
def _longest_gop(state: StreamState) -> float:
    return _LONGEST_GOP if state.motion.is_telling else _LONGEST_BLIND_GOP
