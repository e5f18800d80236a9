"""Moves cameras that NVDEC has no room for to spare CPU cores."""

import os
import time
from collections import deque
from pathlib import Path

from analyticsd.cameras.inbox import Inbox

_SATURATED = 0.5  # of a camera's time spent waiting for NVDEC
_SAMPLE = 0.7  # seconds
_BETWEEN_MOVES = 0.5  # seconds, for each to show before the next
_RESERVE = 0.25  # of the cores stay idle: with fewer, the batch loop loses more than a move gains
_BEHIND = 0.02  # of the frames are dropped, when the batch loop is the limit
_CROWD, _CALM = 4, 3.0  # so many decoders, opened within so many seconds, hold up all the others


class Strain:
    """Whether one camera has kept waiting for its decoder."""

    def __init__(self) -> None:
        self._since, self._decoding, self._strikes = time.monotonic(), 0.0, 0

    def add(self, decoding: float) -> None:
        self._decoding += decoding

    def is_lasting(self, now: float) -> bool:
        if now - self._since > _SAMPLE:
            saturated = self._decoding > _SATURATED * (now - self._since)
            self._strikes = self._strikes + 1 if saturated else 0
            self._since, self._decoding = now, 0.0
        return self._strikes >= 2


class Overflow:
    """A camera moves back only when it reconnects, so none can flap."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._opened = deque([0.0] * _CROWD, maxlen=_CROWD)
        self._asked, self._idle = time.monotonic(), _idle_seconds()
        self._totals = inbox.taken, inbox.dropped

    def note_opened(self, now: float) -> None:
        """A camera has had its first frame from NVDEC."""
        self._opened.append(now)

    def has_room(self, now: float) -> bool:
        """True is a place for one camera."""
        since, before, (taken, dropped), inbox = self._asked, self._idle, self._totals, self._inbox
        # Neither a crowd's wait nor a batch loop that is behind would be helped by a move.
        if now < since + _BETWEEN_MOVES or now < self._opened[0] + _CALM:
            return False
        self._asked, self._totals = now, (inbox.taken, inbox.dropped)
        self._idle = _idle_seconds()
        if inbox.dropped - dropped > _BEHIND * (inbox.taken - taken):
            return False
        idle_cores = (self._idle - before) / (now - since)
        return idle_cores > max(_RESERVE * len(os.sched_getaffinity(0)), 1)


def _idle_seconds() -> float:
    """Of the cores that we may use, whoever else uses them."""
    ours = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    rows = map(str.split, Path("/proc/stat").read_text().splitlines())
    return sum(int(row[4]) for row in rows if row[0] in ours) / os.sysconf("SC_CLK_TCK")
