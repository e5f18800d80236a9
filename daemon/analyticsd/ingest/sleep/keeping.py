"""From socket to memory, with no GIL."""

from typing import Any, NamedTuple

import numpy as np

from analyticsd.frames import Pixels as Bytes
from analyticsd.ingest import libc, semaphore, step
from analyticsd.ingest.motion import is_moving
from analyticsd.ingest.rtsp.nal import copy
from analyticsd.ingest.rtsp.receiver import WHOLE, Receiver, await_unit, finish_unit
from analyticsd.ingest.step import StreamState
from analyticsd.jit import blocking, compiled, shared
from analyticsd.records import Record, Table


class Keeping(Record):
    until: float  # on the monotonic clock. Another thread may lower it
    awake: bool  # so motion need not be told
    now: libc.Timespec
    waiter: semaphore.Waiter


class Packet(Record):
    """An access unit."""

    start: int
    end: int
    stamp: float
    keyframe: bool
    idr: bool
    corrupt: bool
    arrival: float
    pts: float


class Gathered(NamedTuple):
    """Packets in a row, with their data."""

    packets: Table[Packet]
    data: Bytes


@blocking
def keep(
    keeping: Keeping,
    state: StreamState,
    source: Receiver,
    room: Gathered,
    back_to_python: semaphore.FifoSemaphore,
) -> int:
    """Up to a keyframe. Returns how many units it kept; one that it did not is in the receiver."""
    count: Any = np.int64(0)  # for a plain 0, Numba would compile its callee twice
    while (keeping.awake or not is_moving(state.motion)) and await_unit(source) == WHOLE:
        is_over = source.unit.keyframe or libc.now(keeping.now, libc.MONOTONIC) > keeping.until
        if is_over or not append(state, source, room, count):
            break
        count += 1
    semaphore.acquire(back_to_python, keeping.waiter)
    return int(count)


@compiled
def append(state: StreamState, source: Receiver, kept: Gathered, count: int) -> bool:
    """Takes the receiver's unit, if it fits after so many. A keyframe gets its parameter sets."""
    unit, receiver = source.unit, source.state
    start = end = kept.packets[count - 1].end if count else 0
    if count == len(kept.packets) or start + unit.size + unit.sets.size > len(kept.data):
        return False
    for row in range(len(unit.sets) * unit.keyframe):
        copy(unit.sets[row][: unit.set_sizes[row]], kept.data[end:])
        end += unit.set_sizes[row]
    copy(source.data[: unit.size], kept.data[end:])
    packet = kept.packets[count]
    packet.start, packet.end, packet.stamp = start, end + unit.size, unit.ticks * receiver.tick
    packet.keyframe, packet.idr, packet.corrupt = unit.keyframe, unit.idr, unit.damaged
    packet.arrival = libc.now(receiver.now, libc.UNIX)
    packet.pts = time_and_finish(state, source)
    return True


@compiled
def time_and_finish(state: StreamState, source: Receiver) -> float:
    """The receiver's unit moves the stream's clock on, kept or not. Returns its pts."""
    unit, receiver = source.unit, source.state
    stamp, now = unit.ticks * receiver.tick, libc.now(receiver.now, libc.MONOTONIC)
    pts = step.time_unit(state, unit.size, stamp, unit.keyframe, receiver.caught_up, now)
    finish_unit(source)
    return pts


@shared
def drop_first(dropped: int, kept: Gathered, count: int) -> None:
    """Moves the rest of `count` packets to the front. There must be one."""
    packets, start = kept.packets, kept.packets[dropped].start
    copy(kept.data[start : packets[count - 1].end], kept.data)
    for index in range(count - dropped):
        packets[index] = packets[dropped + index]
        packets[index].start -= start
        packets[index].end -= start


def compile_ahead(state: StreamState, source: Receiver) -> None:
    room = Gathered(Packet.table(2), source.data)
    keep(Keeping.new(), state, source, room, semaphore.FifoSemaphore.new(value=1))
    step.time_unit(state, 0, 0.0, True, False, 0.0)
    step.admit_timed(state, source.data[:0], True, False, False, 0.0, 0.0, 0.0)
