"""From a socket to the depacketizer: interleaved frames or datagrams, their order and their loss.

It is compiled, and reads the socket itself, so that packets never take the GIL.
"""

import mmap
from typing import Annotated, NamedTuple

import numpy as np
from numba import intc, uintp
from numpy.typing import NDArray

from analyticsd.frames import Pixels as Bytes
from analyticsd.ingest import libc, tls
from analyticsd.ingest.rtsp import depacketizer
from analyticsd.ingest.rtsp.depacketizer import Unit
from analyticsd.ingest.rtsp.nal import checksum, copy, number
from analyticsd.jit import blocking, compiled, shared
from analyticsd.records import Record

WHOLE, NOT_YET, CLOSED = range(3)
WAKE_EVERY = 0.5  # seconds, even if no access unit has come
MAX_UNIT_BYTES = 16 << 20  # pages that are never written cost nothing

_PACKET_BYTES = 1 << 16
_RECEIVED_BYTES = 96 << 10  # a packet and a TLS record
_TEXT_BYTES = 4096
_WINDOW = 512  # datagrams by which one may be early or late
_FIRST_PATIENCE, _MOST_PATIENCE = 0.1, 0.5  # seconds for a missing datagram
_LONGEST_GAP = 3000  # packets; beyond it the numbering has started anew
_FIRST_DYNAMIC = 35  # payload type, as cameras use them
_GIVEN_UP = -1


class ReceiverState(Record):
    socket: libc.PollFd  # -1: Python feeds the bytes
    ssl: Annotated[int, np.uintp]
    udp: bool
    channel: int
    payload_type: int
    tick: float  # seconds
    as_described: bool  # a packet with that channel and payload type has come
    ssrc: int
    caught_up: bool  # the socket was found empty while the access unit came
    heard: float  # when the last was whole
    now: libc.Timespec

    read: int  # of `received`
    filled: int
    text: Annotated[Bytes, (np.uint8, _TEXT_BYTES)]  # what was not in an interleaved frame
    text_size: int

    started: bool
    sequence: int
    foreign: int  # packets of other payload types since, which may or may not take numbers
    gaps: int  # over UDP, those in a row
    gaps_are_real: bool  # one has cut a NAL unit, or has been filled
    lost: int  # packets

    early: int  # datagrams that wait for a missing one,
    early_since: float
    early_sizes: Annotated[NDArray[np.int32], (np.int32, _WINDOW)]
    patience: float
    overdue: bool
    taken: Annotated[NDArray[np.int64], (np.int64, _WINDOW)]  # a signature of each, or _GIVEN_UP


class Receiver(NamedTuple):
    state: ReceiverState
    unit: Unit
    received: Bytes
    early: Bytes
    data: Bytes  # of the access unit

    @classmethod
    def new(cls, payload_type: int, rate: int, hevc: bool) -> "Receiver":
        state = ReceiverState.new(payload_type=payload_type, tick=1 / rate)
        state.socket.fd, state.patience = -1, _FIRST_PATIENCE
        unit = Unit.new(hevc=hevc, after_gap=True)  # we may join in the middle of a frame
        return cls(
            state, unit, *map(pages, (_RECEIVED_BYTES, _WINDOW * _PACKET_BYTES, MAX_UNIT_BYTES))
        )

    def feed(self, data: bytes | bytearray) -> None:
        """At first, or after NOT_YET: a datagram, or up to 32 KiB of a TCP stream."""
        self.received[self.state.filled :][: len(data)] = np.frombuffer(data, np.uint8)
        self.state.filled += len(data)

    def take_text(self) -> bytes:
        size, self.state.text_size = self.state.text_size, 0
        return self.state.text[:size].tobytes()


def pages(size: int) -> Bytes:
    """Straight from the kernel. NumPy would ask for huge pages, and malloc would keep them."""
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), np.uint8)


@blocking
def await_unit(receiver: Receiver) -> int:
    """A whole access unit stays until `finish_unit`."""
    return _next_unit(receiver, np.bool_(True))


@compiled
def poll_unit(receiver: Receiver) -> int:
    """The same, from what has come already."""
    return _next_unit(receiver, np.bool_(False))


@compiled
def _next_unit(receiver: Receiver, waits: np.bool_) -> int:
    state = receiver.state
    deadline = libc.now(state.now, libc.MONOTONIC) + WAKE_EVERY
    while True:
        if state.udp:
            _take_datagrams(receiver)
        else:
            _take_interleaved(receiver)
        now = libc.now(state.now, libc.MONOTONIC)
        if receiver.unit.whole:
            state.heard = now
            return WHOLE
        if now > deadline or state.socket.fd < 0:
            return NOT_YET
        gives_up = state.early > 0 and now > state.early_since + state.patience
        if not (waits or gives_up or libc.is_readable(state.socket, 0.0)):
            state.caught_up = True
            return NOT_YET
        if not _read(state, receiver.received[state.filled :], now):
            return CLOSED


@shared
def finish_unit(receiver: Receiver) -> None:
    receiver.state.caught_up = False
    depacketizer.clear(receiver.unit)


@compiled
def _read(state: ReceiverState, room: Bytes, now: float) -> bool:
    """False at the stream's end. A plain socket blocks, for `WAKE_EVERY` at most."""
    state.caught_up = state.caught_up or not libc.is_readable(state.socket, 0.0)
    if state.early and not libc.is_readable(state.socket, state.early_since + state.patience - now):
        state.overdue = True
        return True
    if state.ssl:
        count = tls.read(state.ssl, room.ctypes.data, intc(len(room)))
        if count <= 0:
            is_open = tls.last_error(state.ssl, count) == tls.WANT_READ
            if is_open:
                libc.is_readable(state.socket, WAKE_EVERY)
            return bool(is_open)
    else:  # after an error other than a timeout, the next call sees the end
        count = libc.recv(state.socket.fd, room.ctypes.data, uintp(len(room)), intc(0))
    state.filled += max(count, 0)
    return bool(count != 0 or state.udp)


@compiled
def _take_interleaved(receiver: Receiver) -> None:
    state, received = receiver.state, receiver.received
    while state.read < state.filled and not receiver.unit.whole:
        start, left = state.read, state.filled - state.read
        if received[start] == 0x24 and left < 5:
            break
        if received[start] != 0x24 or not _is_frame(state, received[start : start + 5]):
            if state.text_size < _TEXT_BYTES:
                state.text[state.text_size] = received[start]
                state.text_size += 1
            state.read += 1
            continue
        end = start + 4 + number(received, start + 2, 2)
        if end > state.filled:
            break
        packet = received[start + 4 : end]
        if not _is_video(state, received[start + 1], packet) or _take_packet(receiver, packet):
            state.read = end
    if state.read and not receiver.unit.whole:
        copy(received[state.read : state.filled], received)
        state.read, state.filled = 0, state.filled - state.read


@compiled
def _is_frame(state: ReceiverState, start: Bytes) -> bool:
    """Text may have a `$` too, but not before a channel and RTP's version."""
    is_channel = start[1] <= 8 or 0 <= start[1] - state.channel <= 1
    return bool(is_channel and start[4] >> 6 == 2)


@compiled
def _take_datagrams(receiver: Receiver) -> None:
    state = receiver.state
    while (state.filled or state.early) and not receiver.unit.whole:
        packet = receiver.received[: state.filled]
        if state.filled and not (
            _is_video(state, state.channel, packet) and _is_due(receiver, packet)
        ):
            state.filled = 0
            continue
        step = 1
        while state.early and not state.early_sizes[(state.sequence + step) % _WINDOW]:
            step += 1
        is_far = state.filled and _step(state, packet) > step
        if state.early and (step <= 1 + state.foreign or state.overdue or is_far):
            slot = (state.sequence + step) % _WINDOW
            for missing in range(1, step):
                state.taken[(state.sequence + missing) % _WINDOW] = _GIVEN_UP
            if _take_packet(
                receiver, receiver.early[slot * _PACKET_BYTES :][: state.early_sizes[slot]]
            ):
                state.early_sizes[slot], state.early = 0, state.early - 1
                state.overdue &= state.early > 0
        elif not state.filled:
            return
        elif _take_packet(receiver, packet):
            state.filled = 0


@compiled
def _is_due(receiver: Receiver, packet: Bytes) -> bool:
    """If not, a datagram is kept until its turn, or dropped as too late."""
    state, step = receiver.state, _step(receiver.state, packet)
    if state.started and (step == 0 or step > (1 << 16) - _WINDOW):
        taken = state.taken[number(packet, 2, 2) % _WINDOW]
        if taken == _GIVEN_UP:
            state.patience = min(2 * state.patience, _MOST_PATIENCE)
        return bool(taken != _GIVEN_UP and taken != _signature(packet))  # the number lies
    if not (state.started and 1 + state.foreign < step < _WINDOW and _trusts_gaps(state)):
        state.gaps_are_real |= state.early > 0 and step == 1
        return True
    slot = (state.sequence + step) % _WINDOW
    if not state.early:
        state.early_since = libc.now(state.now, libc.MONOTONIC)
    state.early += state.early_sizes[slot] == 0
    state.early_sizes[slot] = min(len(packet), _PACKET_BYTES)
    copy(packet[:_PACKET_BYTES], receiver.early[slot * _PACKET_BYTES :])
    return False


@compiled
def _is_video(state: ReceiverState, channel: int, packet: Bytes) -> bool:
    """Until a packet comes as described, either its channel or its payload type may be another."""
    if len(packet) < 12 or packet[0] >> 6 != 2:
        return False
    payload_type = packet[1] & 0x7F
    if 72 <= payload_type <= 76:  # RTCP
        return False
    right_channel, right_type = channel == state.channel, payload_type == state.payload_type
    state.as_described |= right_channel and right_type
    if state.as_described:
        state.foreign += right_channel and not right_type
        return right_channel and right_type
    return right_type or (right_channel and payload_type >= _FIRST_DYNAMIC)


@compiled
def _take_packet(receiver: Receiver, packet: Bytes) -> bool:
    """False if the access unit is whole without it."""
    state, unit = receiver.state, receiver.unit
    start = 12 + 4 * (packet[0] & 0x0F)
    if packet[0] & 0x10 and start + 4 <= len(packet):  # an extension
        start += 4 + 4 * number(packet, start + 2, 2)
    padding = number(packet, len(packet) - 1, 1) if packet[0] & 0x20 else 0
    payload = packet[start : max(len(packet) - padding, 0)]
    missing = _step(state, packet) - 1 - state.foreign
    gap = state.started and 0 < missing < _LONGEST_GAP
    state.gaps_are_real |= gap and unit.in_fragment != depacketizer.continues_fragment(
        unit, payload
    )
    lost, marker = gap and _trusts_gaps(state), packet[1] >= 0x80
    signature = _signature(packet)  # before a fragment's header is rewritten
    if not depacketizer.push(unit, receiver.data, payload, number(packet, 4, 4), marker, lost):
        return False
    state.lost += missing if lost else 0
    state.gaps = state.gaps + gap if gap or not state.udp else 0
    state.taken[number(packet, 2, 2) % _WINDOW] = signature
    state.started, state.foreign = True, 0
    state.sequence, state.ssrc = number(packet, 2, 2), number(packet, 8, 4)
    return True


@compiled
def _trusts_gaps(state: ReceiverState) -> bool:
    """Some cameras skip numbers. Over TCP, real loss is rare, and soon cuts a NAL unit."""
    return state.gaps_are_real or state.gaps < (3 if state.udp else 1)


@compiled
def _signature(packet: Bytes) -> int:
    return checksum(packet[-4:]) + number(packet, 4, 4) + len(packet)


@compiled
def _step(state: ReceiverState, packet: Bytes) -> int:
    return (number(packet, 2, 2) - state.sequence) & 0xFFFF
