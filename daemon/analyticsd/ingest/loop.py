"""The decode loop: from socket to frame descriptor, for as long as nothing changes, with no GIL.

A thread that wakes for one frame runs Python with cold caches, and PyAV hands the GIL over nine
times a frame, which limits a process to some sixty cameras.
"""

from typing import Annotated, Any

import numpy as np
from numba import intc, uintp
from numpy.typing import NDArray

from analyticsd.decode import libav
from analyticsd.frames import Pixels as Bytes
from analyticsd.ingest import libc, semaphore, step
from analyticsd.ingest.batcher import FrameDescriptor
from analyticsd.ingest.clock import MAX_GAP
from analyticsd.ingest.rtsp.receiver import WHOLE, Receiver, await_unit, finish_unit
from analyticsd.ingest.sleep.keeping import Gathered
from analyticsd.ingest.step import StreamState
from analyticsd.jit import address_of, allocating, blocking, compiled
from analyticsd.records import Record, Table

# Why a run ends. An access unit that it has not admitted is left in the receiver.
TIME_IS_UP, NEEDS_PYTHON, NEEDS_A_BUFFER = range(3)
MAX_BUFFERS = 16
_BACKLOG = 3  # frames on their way, at which a camera is ahead of the batches
_FIRST_POLL = 0.002  # seconds
_ASKS_FOR = 3.0  # seconds after `recall_from`, in which Python may choose sleep at each keyframe
_OVERRUN, _MOST_OVERRUN = 0.1, 10.0  # seconds; a camera must get its keep-alives in the end


class LoopState(Record):
    decoder: Annotated[int, np.uintp]  # an AVCodecContext
    takes_turns: bool  # with other cameras, at a semaphore
    wakeup: Annotated[int, np.intc]
    until: float  # on the monotonic clock
    takes_keyframes: bool  # those that come with the same `parameters`
    parameters: int
    may_grow: bool  # whether to ask for more buffers
    look: Annotated[NDArray[np.int32], (np.int32, 4)]  # the frames are expected to stay so
    shapes: Annotated[NDArray[np.int32], (np.int32, (3, 2))]  # of the planes
    decoding: float  # seconds spent on it
    posted: int  # descriptors
    # Room for what C functions are given:
    packet: Annotated[Any, libav.PACKET]
    frame: Annotated[Any, libav.FRAME]
    spare: Annotated[Any, libav.FRAME]
    descriptor: FrameDescriptor
    waiter: semaphore.Waiter
    now: libc.Timespec


class Buffer(Record):
    """Room for one picture, until its frame has been through the pipeline."""

    address: Annotated[int, np.uintp]  # to copy the planes to; with 0, `frame` holds them instead
    taken: bool
    frame: Annotated[Any, libav.FRAME]


_DESCRIPTOR_BYTES = FrameDescriptor.DTYPE.itemsize


@blocking
def run(
    loop: LoopState,
    state: StreamState,
    source: Receiver,
    turns: semaphore.FifoSemaphore,
    buffers: Table[Buffer],
    back_to_python: semaphore.FifoSemaphore,
) -> int:
    due = loop.until
    while True:
        end = _run(loop, state, source, turns, buffers)
        if may_return(loop, end, due, back_to_python):
            return end


@compiled
def may_return(
    loop: LoopState, end: int, due: float, back_to_python: semaphore.FifoSemaphore
) -> bool:
    """A run that has only had its time goes on, rather than queue for Python. In the queue its
    camera is not read, and under overload all would soon be there, and be taken for silent."""
    now = libc.now(loop.now, libc.MONOTONIC)
    if end != TIME_IS_UP or now > due + _MOST_OVERRUN:
        semaphore.acquire(back_to_python, loop.waiter)
        return True
    loop.until = now + _OVERRUN
    return semaphore.try_acquire(back_to_python)


@allocating
def _run(
    loop: LoopState,
    state: StreamState,
    source: Receiver,
    turns: semaphore.FifoSemaphore,
    buffers: Table[Buffer],
) -> int:
    unit, receiver = source.unit, source.state
    while libc.now(loop.now, libc.MONOTONIC) < loop.until:
        if await_unit(source) != WHOLE:
            return NEEDS_PYTHON
        familiar = loop.takes_keyframes and unit.parameters == loop.parameters
        if unit.keyframe and (
            may_sleep_early(state) or not familiar or step.needs_flush(state, unit.idr)
        ):
            return NEEDS_PYTHON
        free = release_free(buffers)
        if needs_a_buffer(loop, buffers, free):
            return NEEDS_A_BUFFER
        data, stamp = source.data[: unit.size], unit.ticks * receiver.tick
        soonest = state.heard + min((stamp - state.clock.stamp) * state.clock.scale, MAX_GAP) / 2
        if not _admit(state, source):
            continue
        if soonest > state.heard and len(buffers) - free >= _BACKLOG:
            # Any faster than twice its rate, and a burst would only fill buffers and be dropped.
            libc.usleep(intc((soonest - state.heard) * 1e6))
            state.heard = libc.now(loop.now, libc.MONOTONIC)
        decode_in_turn(loop, state, data, turns, buffers)
        loop.decoding += libc.now(loop.now, libc.MONOTONIC) - state.heard
    return TIME_IS_UP


@compiled
def may_sleep_early(state: StreamState) -> bool:
    return state.heard < state.recall_from + _ASKS_FOR


@blocking
def skip(state: StreamState, source: Receiver, until: float) -> None:
    """Passes over units while a keyframe is awaited. It needs no decoder."""
    while state.heard < until and await_unit(source) == WHOLE and not source.unit.keyframe:
        _admit(state, source)


@blocking
def replay(
    loop: LoopState,
    state: StreamState,
    kept: Gathered,
    late: bool,
    most_taken: int,
    turns: semaphore.FifoSemaphore,
    buffers: Table[Buffer],
) -> tuple[int, int]:
    """Decodes what a sleeping camera kept. Returns how many packets it has done with, and why."""
    for index in range(len(kept.packets)):
        pause = _FIRST_POLL
        while len(buffers) - release_free(buffers) >= most_taken:
            if libc.now(loop.now, libc.MONOTONIC) > loop.until:
                return index, TIME_IS_UP
            libc.usleep(intc(pause * 1e6))
            pause *= 1.5
        if needs_a_buffer(loop, buffers, release_free(buffers)):
            return index, NEEDS_A_BUFFER
        packet, now = kept.packets[index], libc.now(loop.now, libc.MONOTONIC)
        data, times = kept.data[packet.start : packet.end], (now, packet.arrival, packet.pts)
        if step.admit_timed(state, data, False, packet.corrupt, late, *times):
            decode_in_turn(loop, state, data, turns, buffers)
    return len(kept.packets), TIME_IS_UP


@compiled
def _admit(state: StreamState, source: Receiver) -> bool:
    """The unit's data stays where it is until the next is awaited."""
    unit, receiver = source.unit, source.state
    data, stamp = source.data[: unit.size], unit.ticks * receiver.tick
    times = libc.now(receiver.now, libc.MONOTONIC), libc.now(receiver.now, libc.UNIX)
    admitted = step.admit(
        state, data, stamp, unit.keyframe, unit.damaged, receiver.caught_up, *times
    )
    finish_unit(source)
    return admitted


@compiled
def decode_in_turn(
    loop: LoopState,
    state: StreamState,
    data: Bytes,
    turns: semaphore.FifoSemaphore,
    buffers: Table[Buffer],
) -> None:
    if loop.takes_turns:
        semaphore.acquire(turns, loop.waiter)
    if not _decode(loop, state, data, buffers):
        step.lose(state, step.DAMAGE)
    if loop.takes_turns:
        semaphore.release(turns)


@compiled
def _decode(loop: LoopState, state: StreamState, data: Bytes, buffers: Table[Buffer]) -> bool:
    if not send(loop, data, state.units):
        return False
    while True:
        status = libav.receive_frame(loop.decoder, address_of(loop.frame))
        if status < 0:
            return bool(status == libav.AGAIN)
        if not is_as_expected(loop):
            return False
        if step.accept(state, loop.frame["pts"]) and not post(
            loop, buffers, state.arrival, state.pts
        ):
            state.dropped += 1


@compiled
def send(loop: LoopState, data: Bytes, number: int) -> bool:
    packet = loop.packet
    packet["data"], packet["size"] = data.ctypes.data, len(data)
    packet["pts"], packet["dts"] = number, libav.NO_STAMP
    return bool(libav.send_packet(loop.decoder, address_of(packet)) >= 0)


@compiled
def is_as_expected(loop: LoopState) -> bool:
    frame, look = loop.frame, loop.look
    seen = frame["width"], frame["height"], frame["format"], frame["linesize"][0]
    corrupt = frame["flags"] & libav.FRAME_CORRUPT or frame["decode_error_flags"]
    return not corrupt and seen == (look[0], look[1], look[2], look[3])


@compiled
def post(loop: LoopState, buffers: Table[Buffer], arrival: float, pts: float) -> bool:
    """Hands `loop.frame` to the batcher, if a buffer is free."""
    index = 0
    while index < len(buffers) and buffers[index].taken:
        index += 1
    if index == len(buffers):
        return False
    buffer, frame, descriptor = buffers[index], loop.frame, loop.descriptor
    buffer.taken, address = True, buffer.address
    descriptor.buffer, descriptor.arrival, descriptor.pts = index, arrival, pts
    for plane in range(3):
        descriptor.planes[plane] = source = frame["data"][plane]
        if address:
            height, width = loop.shapes[plane]
            libav.copy_plane(address, width, source, frame["linesize"][plane], width, height)
            address += uintp(width * height)
    if not address:
        libav.clear_frame(address_of(buffer.frame))
        libav.move_frame(address_of(buffer.frame), address_of(frame))
    loop.posted += 1
    while libc.write(loop.wakeup, address_of(descriptor), uintp(_DESCRIPTOR_BYTES)) < 0:
        pass  # the pipe is never closed, so only a signal can interrupt it
    return True


@compiled
def needs_a_buffer(loop: LoopState, buffers: Table[Buffer], free: int) -> bool:
    return free < 2 and len(buffers) < MAX_BUFFERS and loop.may_grow


@compiled
def release_free(buffers: Table[Buffer]) -> int:
    """Gives what the free buffers still hold back to the decoder, and counts them."""
    free = 0
    for buffer in buffers:
        if not buffer.taken:
            free += 1
            if buffer.frame["data"][0]:
                libav.clear_frame(address_of(buffer.frame))
    return free


@blocking
def clear(loop: LoopState, buffers: Table[Buffer]) -> None:
    """Frees every frame in one call, since the batch loop may be the last to use them."""
    libav.clear_frame(address_of(loop.frame))
    libav.clear_frame(address_of(loop.spare))
    for buffer in buffers:
        libav.clear_frame(address_of(buffer.frame))
