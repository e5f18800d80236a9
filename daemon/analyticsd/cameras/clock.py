"""A stream's time: repairing it, and noticing that we have fallen behind it."""

import math

REORDERING = 0.5  # seconds by which any packet may step back
MAX_GAP = 2.0  # seconds by which live stamps may outrun the frames' arrival
_DRIFT = 1e-3  # more than any camera's crystal loses on ours
_LAG_BOUND = 0.25
_LAG_GROWTH = 0.05


class Clock:
    """Seconds from the first packet, through jumps, wraps, missing stamps and reconnections."""

    def __init__(self) -> None:
        self._latest = self._raw = self._arrival = math.nan
        self.shift = math.nan  # from the stream's stamps to ours

    @property
    def is_anchored(self) -> bool:
        return not math.isnan(self.shift)

    def restart(self) -> None:
        """The stamps that follow have nothing to do with those before."""
        self.shift = math.nan

    def live(self, raw: float | None, arrival: float, reordered: bool = False) -> float:
        """A packet that may have been `reordered` can step back further: B-frames at 1 fps do."""
        elapsed, self._arrival = arrival - self._arrival, arrival
        return self._tick(raw, elapsed, -20 if reordered else -REORDERING, elapsed + MAX_GAP)

    def recorded(self, raw: float | None, interval: float, reordered: bool = False) -> float:
        """A recording may have real gaps, such as one made only on motion."""
        return self._tick(raw, interval, -3600 if reordered else -REORDERING, 3600)

    def _tick(self, raw: float | None, elapsed: float, least: float, most: float) -> float:
        stamp = math.nan if raw is None or raw == self._raw else raw
        pts, self._raw = stamp + self.shift, math.nan if raw is None else raw
        if not least < pts - self._latest < most:  # also where any of them is unknown
            pts = 0.0 if math.isnan(self._latest) else self._latest + elapsed
            self.shift = pts - stamp
        self._latest = max(pts, self._latest)
        return pts


class Lag:
    """How much later than at best the packets are being read.

    A slow decoder leaves packets waiting unseen in the socket, and only their stamps tell.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self._best = math.inf
        self._bound = _LAG_BOUND
        self._mark = math.inf  # the lag to compare with, to see which way it is going
        self._skipping = False
        self._pts = self._marked = -math.inf  # of the last packet, and of the one at the mark

    def should_skip(self, arrival: float, pts: float, keyframe: bool) -> bool:
        offset = arrival * (1 - _DRIFT) - pts
        self._best = min(self._best, offset)
        self.seconds = lag = offset - self._best
        self._pts = pts
        if self._skipping:
            if keyframe:
                self._at_keyframe(lag)
        elif lag <= self._bound:
            self._mark = math.inf
        elif lag > self._mark + _LAG_GROWTH:  # after a burst it only shrinks
            self.abandon(lag)
        else:
            self._mark = min(self._mark, lag)
        return self._skipping

    def abandon(self, backlog: float) -> None:
        """So many seconds are waiting, and are not worth catching up with."""
        self._skipping, self._mark, self._marked = True, backlog, self._pts

    def limit(self, now: float) -> float:
        """While arrival less pts stays under this, `should_skip` need not be asked."""
        allowed = self._bound if math.isinf(self._mark) else self._mark + _LAG_GROWTH
        return self._best + allowed + now * _DRIFT

    def _at_keyframe(self, lag: float) -> None:
        if lag > self._bound and self._pts - self._marked < 2 * _LAG_GROWTH:
            return  # too little has been skipped to tell whether it helps
        if lag > self._mark + _LAG_GROWTH:
            # Skipping has not helped, so the camera's clock is slow, not our decoder.
            self._best, self._bound = self._best + lag, self._bound * 2
        elif self._bound < lag < self._mark - _LAG_GROWTH:
            self.abandon(lag)
            return
        elif lag > self._bound:  # nor has it grown: the camera's clock was set back
            self._best += lag
        self._skipping, self._mark = False, math.inf
