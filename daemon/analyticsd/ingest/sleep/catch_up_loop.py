"""A woken camera's loop: it decodes what was kept, and keeps what comes meanwhile, with no GIL.

Under overload every awake camera is catching up, and any Python here would slow the batches more.
"""

from typing import NamedTuple

from numba import intc

from analyticsd.ingest import libc, loop, semaphore, step
from analyticsd.ingest.loop import (
    MAX_BUFFERS,
    NEEDS_A_BUFFER,
    NEEDS_PYTHON,
    TIME_IS_UP,
    Buffer,
    LoopState,
)
from analyticsd.ingest.rtsp.receiver import WHOLE, Receiver, poll_unit
from analyticsd.ingest.sleep.keeping import Gathered, append, drop_first
from analyticsd.ingest.sleep.schedule import HOPELESS, ON_THEIR_WAY, Schedule, behind
from analyticsd.ingest.step import StreamState
from analyticsd.jit import allocating, blocking
from analyticsd.records import Record, Table

_FIRST_POLL, _LONGEST_POLL = 0.002, 0.05  # seconds, for room in the batches
_UNITS_FOR_EACH_FRAME = 3  # at most, so that a flood leaves time to decode


class Position(Record):
    count: int  # of the packets that are kept
    done: int  # so many of them have been decoded, or dropped
    parameters: int  # a keyframe with others is left in the receiver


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
        if free < 2 and len(buffers) < MAX_BUFFERS and state.may_grow:
            return NEEDS_A_BUFFER
        if packet.keyframe and step.needs_flush(stream, packet.idr):
            return NEEDS_PYTHON
        position.done, pause = position.done + 1, _FIRST_POLL
        data, times = waking.kept.data[packet.start : packet.end], (now, packet.arrival, packet.pts)
        if step.admit_timed(stream, data, packet.keyframe, packet.corrupt, late > HOPELESS, *times):
            loop.decode_in_turn(state, stream, data, turns, buffers)
    return NEEDS_PYTHON


@blocking
def receive(stream: StreamState, source: Receiver, waking: Waking) -> bool:
    """Keeps a unit, if one has come and there is room."""
    position, unit = waking.position, source.unit
    if poll_unit(source) != WHOLE or (unit.keyframe and unit.parameters != position.parameters):
        return False
    if append(stream, source, waking.kept, position.count):
        position.count += 1
        return True
    if position.count < 2 * position.done < 2 * position.count:  # moving them is then worthwhile
        drop_first(position.done, waking.kept, position.count)
        position.count, position.done = position.count - position.done, 0
    return False
