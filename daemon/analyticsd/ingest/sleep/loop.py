"""A sleeping camera's loop: it keeps packets, has keyframes checked, and discards, with no GIL.

In Python a check took the GIL seven times, and 360 sleeping cameras left it no idle time.
"""

from typing import NamedTuple

from analyticsd.decode import libav
from analyticsd.frames import Pixels as Bytes
from analyticsd.ingest import libc, loop, semaphore
from analyticsd.ingest.loop import NEEDS_A_BUFFER, NEEDS_PYTHON, TIME_IS_UP, Buffer, LoopState
from analyticsd.ingest.motion import is_moving
from analyticsd.ingest.rtsp.receiver import NOT_YET, WHOLE, Receiver, await_unit
from analyticsd.ingest.sleep import checkers, policy
from analyticsd.ingest.sleep.checkers import CheckerTable
from analyticsd.ingest.sleep.keeping import Gathered, append, drop_first
from analyticsd.ingest.step import StreamState
from analyticsd.jit import address_of, allocating, blocking, compiled, shared
from analyticsd.records import Record, Table

NO_CHECK, AWAITED, NOBODY, SOMEONE = range(4)
_FIRST_POLL, _LONGEST_POLL = 0.01, 0.25  # seconds, for an answer


class Progress(Record):
    count: int  # of the packets that are kept; the first is an IDR
    judged: int  # so many of them have had their verdict
    published: bool  # the first has been
    asked: float  # when the last check was posted, on the monotonic clock
    answer: int  # for the last that was judged. The analysis thread writes it


class Asleep(NamedTuple):
    progress: Progress
    kept: Gathered
    checkers: CheckerTable
    buffers: Table[Buffer]


@blocking
def run(
    state: LoopState,
    stream: StreamState,
    source: Receiver,
    asleep: Asleep,
    back_to_python: semaphore.FifoSemaphore,
) -> int:
    """`NEEDS_PYTHON` wakes the camera. A unit that it has not kept is left in the receiver."""
    due = state.until
    while True:
        end = _run(state, stream, source, asleep)
        if loop.may_return(state, end, due, back_to_python):
            return end


@allocating
def _run(state: LoopState, stream: StreamState, source: Receiver, asleep: Asleep) -> int:
    progress, packets, unit = asleep.progress, asleep.kept.packets, source.unit
    while libc.now(state.now, libc.MONOTONIC) < state.until:
        free = loop.release_free(asleep.buffers)
        if progress.answer == SOMEONE or is_moving(stream.motion):
            return NEEDS_PYTHON
        settle(stream, progress, asleep.kept)
        if progress.answer == NO_CHECK and progress.judged < progress.count:
            packet, action = packets[progress.judged], policy.CHECK
            if progress.judged:
                action = policy.verdict(stream, packets[0].pts, packet.pts, packet.idr)
            if action == policy.CHECK and not free:
                return NEEDS_A_BUFFER
            progress.judged += 1
            if action == policy.DROP:
                stream.dropped += _discard(progress, asleep.kept)
                progress.published = False
            elif action == policy.WAKE or (
                action == policy.CHECK and not _check(state, stream, asleep)
            ):
                return NEEDS_PYTHON
        elif progress.answer == NO_CHECK or libc.is_readable(
            source.state.socket, _pause(state, progress)
        ):
            outcome = await_unit(source)
            if outcome == NOT_YET:
                return TIME_IS_UP
            if outcome != WHOLE or (unit.keyframe and unit.parameters != state.parameters):
                return NEEDS_PYTHON
            if not append(stream, source, asleep.kept, progress.count):
                return NEEDS_PYTHON
            progress.count += 1
    return TIME_IS_UP


@compiled
def _pause(state: LoopState, progress: Progress) -> float:
    """Ever longer, or hundreds of cameras would take the cores from the batches that they await."""
    waited = libc.now(state.now, libc.MONOTONIC) - progress.asked
    return min(max(waited, _FIRST_POLL), _LONGEST_POLL)


@shared
def settle(stream: StreamState, progress: Progress, kept: Gathered) -> None:
    """What came before a keyframe that shows nobody is not needed."""
    if progress.answer == NOBODY:
        stream.slept += _discard(progress, kept)
        policy.note_published(stream, kept.packets[0].pts)
        progress.published, progress.answer = True, NO_CHECK


@shared
def _discard(progress: Progress, kept: Gathered) -> int:
    """All before the last that was judged. Returns how many frames were never published."""
    first = progress.judged - 1
    drop_first(first, kept, progress.count)
    progress.count, progress.judged = progress.count - first, 1
    return first - int(progress.published)


@compiled
def _check(state: LoopState, stream: StreamState, asleep: Asleep) -> bool:
    """False if the IDR is damaged, which catching up will count."""
    packet = asleep.kept.packets[asleep.progress.judged - 1]
    if packet.corrupt:
        return False
    index = checkers.take(asleep.checkers, state.waiter)
    checker = asleep.checkers.checkers[index]
    state.decoder, checker.numbered = checker.decoder, checker.numbered + 1
    decoded = _decode_alone(state, asleep.kept.data[packet.start : packet.end], checker.numbered)
    checkers.put_back(asleep.checkers, index)
    stream.heard = libc.now(state.now, libc.MONOTONIC)  # or a long wait would pass for silence
    if decoded:
        asleep.progress.answer, asleep.progress.asked = AWAITED, stream.heard
        loop.post(state, asleep.buffers, packet.arrival, policy.pts_to_publish(stream, packet.pts))
    libav.clear_frame(address_of(state.frame))
    return decoded


@compiled
def _decode_alone(state: LoopState, data: Bytes, number: int) -> bool:
    """Leaves its picture in `state.frame`. `Sleeper._decode_alone` says why it is repeated."""
    for _ in range(policy.MOST_DELAYED + 1):
        if not loop.send(state, data, number):
            break
        while libav.receive_frame(state.decoder, address_of(state.frame)) >= 0:
            if state.frame["pts"] == number:
                while libav.receive_frame(state.decoder, address_of(state.spare)) >= 0:
                    pass  # or the decoder might refuse the next camera's packet
                return loop.is_as_expected(state)
    return False
