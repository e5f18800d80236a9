"""A sleeping camera's loop: from socket to memory, between two keyframes, with no GIL."""

from typing import NamedTuple

from analyticsd.frames import Pixels as Bytes
from analyticsd.ingest import libc, semaphore, step
from analyticsd.ingest.motion import is_moving
from analyticsd.ingest.rtsp.nal import copy
from analyticsd.ingest.rtsp.receiver import WHOLE, Receiver, await_unit, finish_unit
from analyticsd.ingest.step import StreamState
from analyticsd.jit import blocking
from analyticsd.records import Record, Table


class Keeping(Record):
    until: float  # on the monotonic clock. Another thread may lower it
    awake: bool  # so motion need not be told
    now: libc.Timespec
    waiter: semaphore.Waiter


class Packet(Record):
    """An access unit that is no keyframe."""

    start: int
    end: int
    stamp: float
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
    packets: Table[Packet],
    data: Bytes,
    back_to_python: semaphore.FifoSemaphore,
) -> int:
    """Returns how many units it kept. One that it did not is left in the receiver."""
    unit, count, start = source.unit, 0, 0
    while count < len(packets) and (keeping.awake or not is_moving(state.motion)):
        if await_unit(source) != WHOLE:
            break
        now, end = libc.now(keeping.now, libc.MONOTONIC), start + unit.size
        if unit.keyframe or end > len(data) or now > keeping.until:
            break
        packet, stamp = packets[count], unit.ticks * source.state.tick
        packet.start, packet.end, packet.stamp, packet.corrupt = start, end, stamp, unit.damaged
        packet.arrival = libc.now(keeping.now, libc.UNIX)
        packet.pts = step.time_unit(state, unit.size, stamp, False, source.state.caught_up, now)
        copy(source.data[: unit.size], data[start:])
        finish_unit(source)
        count, start = count + 1, end
    semaphore.acquire(back_to_python, keeping.waiter)
    return count


def compile_ahead(state: StreamState, source: Receiver) -> None:
    keep(
        Keeping.new(),
        state,
        source,
        Packet.table(2),
        source.data,
        semaphore.FifoSemaphore.new(value=1),
    )
    step.time_unit(state, 0, 0.0, True, False, 0.0)
    step.admit_timed(state, source.data[:0], True, False, False, 0.0, 0.0, 0.0)
