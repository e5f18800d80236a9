"""How fast a camera that has woken must catch up. It drops frames only if it would otherwise never
be live again."""

import math

from analyticsd.ingest.step import StreamState
from analyticsd.jit import shared
from analyticsd.records import Record

ON_THEIR_WAY = 4  # frames from the decode loop. With two from Python, they fit in the queue
HOPELESS = 2.0  # seconds behind the schedule, at which it gives up
_GAIN = 0.2  # seconds that it must gain in each
_LIVE = 0.005  # seconds behind, at which no schedule asks for more
_OVERDUE, _NEARLY_LIVE = 1.0, 0.25  # seconds after the schedule's end; seconds behind the stream


class Schedule(Record):
    started: float  # on the monotonic clock
    grace: float  # seconds by which it may fall further behind at first
    first_lag: float  # negative until it is known
    given_up: bool


@shared
def behind(schedule: Schedule, stream: StreamState, pts: float, now: float) -> float:
    """In seconds, for the frame at this `pts`. It also notes the stream's lag.

    It is infinite once the camera has given up, which bounds the delay on a full decoder.
    """
    stream.lag.seconds = lag = max(stream.clock.latest - pts, 0.0)
    if schedule.first_lag < 0:
        schedule.first_lag = lag
    allowed = schedule.first_lag + schedule.grace - _GAIN * (now - schedule.started)
    late, is_overdue = lag - max(allowed, -_LIVE), allowed < -_GAIN * _OVERDUE
    schedule.given_up |= late > HOPELESS or (is_overdue and lag > _NEARLY_LIVE)
    return math.inf if schedule.given_up else late
