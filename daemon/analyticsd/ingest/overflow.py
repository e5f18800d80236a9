"""Moves cameras that NVDEC has no room for to spare CPU cores."""

import os
import random
import re
import time
from collections import deque
from pathlib import Path

from analyticsd.ingest.batcher import Batcher, Losses

_SATURATED = 0.5  # of a camera's time spent waiting for NVDEC
_COSTLY = 500_000  # pixels: 720p has more, and a substream fewer
_AWAY = 3.0, 20.0  # seconds for which it then gives way; cameras must not all return at once
_SAMPLE = 0.7  # seconds
_BETWEEN_MOVES = 0.5  # seconds, for each to show before the next
_RESERVE = 0.25  # of the cores stay idle: with fewer, the batch loop loses more than a move gains
_STALE = 5.0  # seconds; a mean over more than this says little about now
_CROWD, _WITHIN = 4, 5.0  # so many decoders, opened within so many seconds, hold up all the others
_CALM = 3.0  # seconds with no move after a crowd, for the others to catch up
_FULL = 300.0  # seconds with none after the cores were full; a lull would let in too many


class Strain:
    """Whether one camera has kept waiting for its decoder, and so should move."""

    def __init__(self, overflow: "Overflow | None") -> None:
        self._overflow, self._scheduled = overflow, False
        self._since, self._decoding, self._strikes = time.monotonic(), 0.0, 0
        self._cpu: float | None = None  # its thread's CPU time, while it is off NVDEC

    def add(self, decoding: float) -> None:
        self._decoding += decoding

    def is_lasting(self, now: float) -> bool:
        if now - self._since > _SAMPLE:
            share = self._decoding / (now - self._since)
            self._strikes = self._strikes + 1 if share > _SATURATED else 0
            self._since, self._decoding = now, 0.0
        return self._strikes >= 2

    def watch_cpu(self, now: float) -> None:
        """On the thread of a camera that has left NVDEC. If it still waits, none should follow."""
        cpu = time.thread_time()
        if self._cpu is None:  # so far it has waited for NVDEC
            self._scheduled, self._since, self._decoding, self._strikes = False, now, 0.0, 0
        else:
            self._decoding -= cpu - self._cpu  # its own work is no wait
        self._cpu = cpu
        if self._overflow and self.is_lasting(now):
            self._overflow.note_full(now)

    def should_move(self, now: float) -> bool:
        """A move waits for a keyframe, and is cancelled if by then the CPU is busy."""
        self._cpu = None
        if overflow := self._overflow:
            ask = overflow.can_spare if self._scheduled else overflow.has_room
            self._scheduled = self.is_lasting(now) and ask(now)
        return self._scheduled


class GivingWay:
    """Whether a camera that has had to leave NVDEC should decode only keyframes. If it is costly
    to decode, each frame that it adds takes two from an overloaded batch loop."""

    def __init__(self, batcher: Batcher) -> None:
        self._losses, self._sampled = Losses(batcher), time.monotonic()
        self._was_behind, self._back = False, 0.0

    def is_due(self, now: float, pixels: int) -> bool:
        """One stall of the batch loop is no overload, but is a reason not to return yet."""
        if now - self._sampled > _SAMPLE:
            is_behind = self._losses.are_many()
            if is_behind and (self._was_behind or now < self._back):
                self._back = now + random.uniform(*_AWAY)
            self._sampled, self._was_behind = now, is_behind
        return now < self._back and pixels > _COSTLY


class Overflow:
    """A camera moves back only when it reconnects or has slept, so none can flap."""

    def __init__(self, batcher: Batcher) -> None:
        self._losses = Losses(batcher)
        self._opened: deque[float] = deque(maxlen=_CROWD)
        self._next_move = 0.0
        self._sampled, self._idle, self._can_spare = time.monotonic(), _idle_seconds(), False

    def note_opened(self, now: float) -> None:
        """A camera has had its first frame from NVDEC."""
        self._opened.append(now)
        if len(self._opened) == _CROWD and now < self._opened[0] + _WITHIN:
            self._next_move = max(self._next_move, now + _CALM)

    def note_full(self, now: float) -> None:
        """The cores that cameras may use are taken, though others may be idle."""
        self._next_move = now + _FULL

    def has_room(self, now: float) -> bool:
        """True schedules one camera to move."""
        if not self.can_spare(now) or now < self._next_move:
            return False
        self._next_move = now + _BETWEEN_MOVES
        return True

    def can_spare(self, now: float) -> bool:
        """Whether cores are idle, and the batch loop has time for the frames that a move adds."""
        if (seconds := now - self._sampled) >= _BETWEEN_MOVES:
            idle, is_behind = self._idle, self._losses.are_many()
            self._sampled, self._idle = now, _idle_seconds()
            ours = os.sched_getaffinity(0) & idle.keys() & self._idle.keys()  # they may change
            spare = sum(self._idle[core] - idle[core] for core in ours) / seconds
            self._can_spare = (
                seconds < _STALE and not is_behind and spare > max(_RESERVE * len(ours), 1)
            )
        return self._can_spare


def _idle_seconds() -> dict[int, float]:
    """Of each core, whoever uses it."""
    rows = re.findall(r"^cpu(\d+)(?: \d+){3} (\d+)", Path("/proc/stat").read_text(), re.MULTILINE)
    return {int(core): int(ticks) / os.sysconf("SC_CLK_TCK") for core, ticks in rows}
