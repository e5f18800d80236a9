"""The decode step: all that is decided about a camera's frames, whichever way they come.

Each access unit goes through `admit`, which repairs its time and says whether to decode it. Each
picture goes through `accept`, which applies `max_fps`. The camera's thread writes the state. In
sleep it calls only `time_unit`, and leaves the other fields to `sleep/`.
"""

import math
import time
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from analyticsd.frames import Pixels as Bytes
from analyticsd.ingest.clock import Clock, check_rate, live_pts, new_clock, recorded_pts
from analyticsd.ingest.h264 import References, follows
from analyticsd.ingest.lag import Lag, new_lag, should_skip
from analyticsd.ingest.motion import Motion, new_motion, note_size
from analyticsd.jit import compiled, entry_point, shared
from analyticsd.records import Record

START, LAG, DAMAGE = range(3)  # why a keyframe is awaited
LONGEST_PAUSE = 60.0  # seconds; a longer gap in a file is neither waited for, nor taken for damage
_BACKLOG = 0.5  # seconds of lag, past which arrivals say nothing of the camera's clock
_REMEMBERED = 64  # access units: more than a decoder holds back


class StreamState(Record):
    # Settings:
    live: bool  # whether frames are dropped to keep up
    interval: float  # between a recording's frames; 0 for a camera
    reorders: bool
    stamps_in_decoding_order: bool
    period: float  # from `max_fps`
    batch_wait: float  # for how long a camera waits to be in a batch

    clock: Clock
    lag: Lag
    motion: Motion
    references: References
    heard: float  # when the last unit came, on the monotonic clock

    # A decoder reorders pictures, so units go in numbered, and the number finds their times again.
    units: int
    times: Annotated[NDArray[np.float64], (float, (_REMEMBERED, 2))]  # arrival and pts

    waiting: bool  # for a keyframe,
    cause: int  # and why it last was,
    waiting_since: float
    resumed: int  # the number of the keyframe that ended the wait
    pictures: int  # since then
    keyframe: int  # the number of the last,
    pending: bool  # whose picture has not come yet
    keyframes: int
    keyframe_pts: float
    keyframe_interval: float
    fruitless: int  # keyframes since a picture last came,
    fruitless_since: float

    # The last picture:
    number: int  # of the unit whose times it took
    highest: int  # number of any so far
    arrival: float
    pts: float
    steady: bool  # each has come one interval after the one before
    damaged_before: int
    skipped: int  # frames since, for lag
    due: float  # the pts from which the next is analysed

    fell_asleep: float  # these three are on the monotonic clock
    woke: float
    recall_from: float  # when it woke; or when its last track ended, from the analysis thread
    asleep: bool
    slept: int
    decoded: int
    dropped: int
    damaged: int


def new_state() -> StreamState:
    parts = {"clock": new_clock(), "motion": new_motion()}
    return StreamState.new(**parts, pts=-1.0, steady=True, due=-math.inf, recall_from=-math.inf)


@entry_point
def admit(
    state: StreamState,
    data: Bytes,
    stamp: float,
    keyframe: bool,
    corrupt: bool,
    caught_up: bool,
    now: float,
    unix_time: float,
) -> bool:
    """Whether to decode an access unit. If so, its number is `state.units`."""
    pts = time_unit(state, len(data), stamp, keyframe, caught_up, now)
    late = state.live and should_skip(state.lag, now, pts, keyframe, caught_up)
    if _keyframes_suffice(state) and not keyframe:
        await_keyframe(state, LAG)
    return admit_timed(state, data, keyframe, corrupt, late, now, unix_time, pts)


@entry_point
def time_unit(
    state: StreamState, size: int, stamp: float, keyframe: bool, caught_up: bool, now: float
) -> float:
    """The first half of `admit`, as a unit arrives. Returns its pts."""
    if state.interval:
        pts = recorded_pts(state.clock, stamp, state.interval)
    else:
        if state.lag.seconds > _BACKLOG:  # TCP may pause within one, as if it had been cleared
            state.clock.run_seconds = state.clock.run_stamps = 0.0
        check_rate(state.clock, stamp, now, caught_up, state.reorders)
        pts = live_pts(state.clock, stamp, now, state.reorders and not keyframe)
    state.heard = now
    if keyframe:
        state.keyframes += 1
        state.keyframe_interval, state.keyframe_pts = pts - state.keyframe_pts, pts
    note_size(state.motion, size, keyframe, pts)
    if state.asleep:
        state.motion.quiet_limit = state.motion.limit
    return pts


@entry_point
def admit_timed(
    state: StreamState,
    data: Bytes,
    keyframe: bool,
    corrupt: bool,
    late: bool,
    now: float,
    unix_time: float,
    pts: float,
) -> bool:
    """The second half, which a sleeping camera leaves until it wakes."""
    if late:
        await_keyframe(state, LAG)
        if keyframe:  # it would have ended any other wait
            state.cause = LAG
    if late or (state.waiting and not keyframe):
        _count_loss(state)
        return False
    if state.waiting:
        state.waiting, state.resumed, state.pictures = False, state.units + 1, 0
    if corrupt or not follows(state.references, data, keyframe):
        lose(state, DAMAGE)
        return False
    state.units += 1
    times = state.times[state.units % _REMEMBERED]
    times[0], times[1] = unix_time, pts
    if keyframe:
        state.fruitless_since = state.fruitless_since if state.fruitless else now
        state.keyframe, state.pending, state.fruitless = state.units, True, state.fruitless + 1
    return True


@entry_point
def accept(state: StreamState, number: int) -> bool:
    """Whether to analyse a picture. If so, its times are `state.arrival` and `state.pts`."""
    if number < state.resumed:  # the decoder held it back, and now it is stale
        _count_loss(state)
        return False
    state.decoded, state.pictures, state.fruitless = state.decoded + 1, state.pictures + 1, 0
    state.highest = max(state.highest, number)
    if not state.stamps_in_decoding_order or state.number < state.resumed:
        state.number = number
    else:  # the next in order; by a keyframe's picture, all that went in before have come out
        state.number = max(state.number + 1, state.highest if number == state.keyframe else 0)
    state.pending &= number < state.keyframe
    times = state.times[state.number % _REMEMBERED]
    pts = max(times[1], state.pts + 0.001)
    count_unseen(state, pts)
    state.arrival, state.pts = times[0], pts
    due = min(state.due, pts + state.period)  # a reload may have shortened it
    if pts < due - 0.002:  # stamps are rounded
        state.due = due
        return False
    state.due = (due if pts < due + state.period else pts) + state.period
    return True


def held_back(state: StreamState) -> int:
    """Pictures that the decoder has yet to give, as it does with B-frames."""
    return 0 if state.waiting else max(int(state.units - state.resumed + 1 - state.pictures), 0)


def restart(state: StreamState) -> None:
    """A new decoder takes over, at the next keyframe."""
    state.waiting, state.cause, state.waiting_since = True, START, time.monotonic()
    state.pending, state.fruitless, state.lag = False, 0, new_lag()


@shared
def needs_flush(state: StreamState, idr: bool) -> bool:
    """Before a keyframe. A flush makes FFmpeg open NVDEC anew, which holds up every camera, so it
    is left for where an IDR does not come after a gap, or did not help."""
    return state.waiting and state.cause != START and (state.pending or not idr)


@shared
def await_keyframe(state: StreamState, cause: int) -> None:
    if not state.waiting:
        state.waiting, state.cause, state.waiting_since = True, cause, state.heard


@shared
def lose(state: StreamState, cause: int) -> None:
    """The last unit gives no picture, and so nothing will until a keyframe."""
    await_keyframe(state, cause)
    _count_loss(state)


@shared
def count_unseen(state: StreamState, pts: float) -> None:
    """Damage to a file also takes frames that the demuxer never saw, up to this `pts`."""
    step, counted = pts - max(state.pts, -state.interval), state.damaged - state.damaged_before
    if not counted:
        state.steady &= state.pts < 0 or abs(step - state.interval) < state.interval / 5
    elif state.interval and state.steady and step < LONGEST_PAUSE:
        state.damaged += max(round(step / state.interval) - 1 - counted - state.skipped, 0)
    state.damaged_before, state.skipped = state.damaged, 0


@shared
def _count_loss(state: StreamState) -> None:
    """Frames before a connection's first keyframe are no loss."""
    if state.cause == LAG:
        state.dropped, state.skipped = state.dropped + 1, state.skipped + 1
    state.damaged += int(state.cause == DAMAGE)


@compiled
def _keyframes_suffice(state: StreamState) -> bool:
    """Decoding frames that will never be in a batch would only take the detector's time."""
    longest = max(state.keyframe_interval, 2 * state.period, 0.5)
    return not state.pending and state.keyframes > 1 and state.batch_wait > longest
