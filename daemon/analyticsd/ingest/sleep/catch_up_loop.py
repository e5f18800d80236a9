"""A woken camera's loop: it decodes what was kept, and keeps what comes meanwhile, with no GIL.

Under overload every awake camera is catching up, and any Python here would slow the batches more.
"""

from typing import NamedTuple

from numba import intc

from analyticsd.ingest import libc, loop, semaphore, step
from analyticsd.ingest.loop import NEEDS_A_BUFFER, NEEDS_PYTHON, TIME_IS_UP, Buffer, LoopState
from analyticsd.ingest.rtsp.receiver import WHOLE, Receiver, poll_unit
from analyticsd.ingest.sleep.keeping import Gathered, append, drop_first, time_and_finish
from analyticsd.ingest.sleep.policy import is_quiet_from
from analyticsd.ingest.sleep.schedule import HOPELESS, ON_THEIR_WAY, Schedule, behind
from analyticsd.ingest.step import StreamState
from analyticsd.jit import allocating, blocking, compiled
from analyticsd.records import Record, Table

MAY_SLEEP = NEEDS_A_BUFFER + 1  # a run ends so at an IDR, and the next one goes on from it
_FIRST_POLL, _LONGEST_POLL = 0.002, 0.05  # seconds, for room in the batches
_UNITS_FOR_EACH_FRAME = 3  # at most, so that a flood leaves time to decode


class Position(Record):
    count: int  # of the packets that are kept
    done: int  # so many of them have been decoded, or dropped
    hevc: bool  # a unit of the other codec is left in the receiver
    parameters: int  # of the keyframes while it slept
    changed: bool  # one has come with others, so keyframes need Python
    overflowed: bool  # units are being dropped, until a keyframe has room
    drowsy: bool  # Python may soon choose sleep
    offered: float  # the pts of the last IDR at which it could, so that it is asked once


class Waking(NamedTuple):
    position: Position
    kept: Gathered
    schedule: Schedule


@blocking
def run(
    state: LoopState,
    stream: StreamState,
    source: Receiver,
    waking: Waking,
    turns: semaphore.FifoSemaphore,
    buffers: Table[Buffer],
    back_to_python: semaphore.FifoSemaphore,
) -> int:
    """`NEEDS_PYTHON` is for the next packet, or because none is left."""
    due = state.until
    while True:
        end = _run(state, stream, source, waking, turns, buffers)
        if loop.may_return(state, end, due, back_to_python):
            return end


@allocating
def _run(
    state: LoopState,
    stream: StreamState,
    source: Receiver,
    waking: Waking,
    turns: semaphore.FifoSemaphore,
    buffers: Table[Buffer],
) -> int:
    position, pause = waking.position, _FIRST_POLL
    room = ON_THEIR_WAY if state.may_grow else min(ON_THEIR_WAY, len(buffers))
    while position.done < position.count:
        if libc.now(state.now, libc.MONOTONIC) > state.until:
            return TIME_IS_UP
        for _ in range(_UNITS_FOR_EACH_FRAME):
            if not receive(stream, source, waking):
                break
        packet, now = waking.kept.packets[position.done], libc.now(state.now, libc.MONOTONIC)
        late, free = behind(waking.schedule, stream, packet.pts, now), loop.release_free(buffers)
        if late <= 0 and len(buffers) - free >= room:
            libc.usleep(intc(pause * 1e6))
            pause = min(1.5 * pause, _LONGEST_POLL)
            continue
        if loop.needs_a_buffer(state, buffers, free):
            return NEEDS_A_BUFFER
        if packet.keyframe and (position.changed or step.needs_flush(stream, packet.idr)):
            return NEEDS_PYTHON
        if packet.idr and _should_offer_sleep(position, stream, packet.pts):
            position.offered = packet.pts
            return MAY_SLEEP
        position.done, pause = position.done + 1, _FIRST_POLL
        data, times = waking.kept.data[packet.start : packet.end], (now, packet.arrival, packet.pts)
        if step.admit_timed(stream, data, packet.keyframe, packet.corrupt, late > HOPELESS, *times):
            loop.decode_in_turn(state, stream, data, turns, buffers)
    return NEEDS_PYTHON


@blocking
def receive(stream: StreamState, source: Receiver, waking: Waking) -> bool:
    """Takes a unit, if one has come."""
    position, unit = waking.position, source.unit
    if poll_unit(source) != WHOLE or unit.hevc != position.hevc:
        return False
    position.changed |= unit.keyframe and unit.parameters != position.parameters
    position.overflowed &= not unit.keyframe
    position.overflowed = position.overflowed or not _keep(stream, source, waking)
    if position.overflowed:
        time_and_finish(stream, source)
        stream.dropped += 1
    return True


@compiled
def _should_offer_sleep(position: Position, stream: StreamState, pts: float) -> bool:
    is_drowsy = position.drowsy or loop.may_sleep_early(stream)
    return is_drowsy and pts > position.offered and is_quiet_from(stream, pts)


@compiled
def _keep(stream: StreamState, source: Receiver, waking: Waking) -> bool:
    position, kept = waking.position, waking.kept
    is_kept = append(stream, source, kept, position.count)
    if not is_kept and 4 * position.done >= position.count:  # moving the rest is then worthwhile
        if position.done < position.count:
            drop_first(position.done, kept, position.count)
        position.count, position.done = position.count - position.done, 0
        is_kept = append(stream, source, kept, position.count)
    position.count += is_kept
    return is_kept
