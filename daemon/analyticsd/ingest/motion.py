"""Notices motion from the sizes of a stream's access units, without decoding them.

Their running mean is compared with its own peaks in the last two windows. Windows hold whole GOPs,
so that B-frames and an encoder's habits after a keyframe are part of what is usual.
"""

import math

from analyticsd.jit import shared
from analyticsd.records import Record

_WINDOW = 1.9  # seconds, at least
_GAIN = 0.25  # the weight of a unit in the mean
_RISE = 1.3
_NOISY = 1.25  # keyframes' worth of bytes a second
_LEAST = 0.01  # of a keyframe's size; a still picture's units are so small that any change is large


class Motion(Record):
    level: float  # the running mean
    limit: float
    quiet_limit: float  # when the camera last slept; 0 until this stream has
    last_stir: float  # the pts of the last unit at which either limit was passed, or of a wake
    is_telling: bool  # false where noise or a constant bit rate would hide someone
    after_keyframe: bool
    # The present window:
    start: float  # its pts
    keyframe: int  # the size of its first unit
    total: float  # bytes, less the keyframes'
    peak: float
    last_limit: float  # by the window before alone


def new_motion() -> Motion:
    return Motion.new(limit=math.inf, start=-math.inf, peak=math.inf, last_limit=math.inf)


@shared
def note_size(motion: Motion, size: int, keyframe: bool, pts: float) -> None:
    if not keyframe or motion.after_keyframe:  # in MJPEG, someone may make a picture smaller too
        change = abs(size - motion.keyframe) if keyframe else size
        motion.level += _GAIN * (change - motion.level)
        motion.peak, motion.total = max(motion.peak, motion.level), motion.total + change
    motion.after_keyframe = keyframe
    if motion.level >= min(motion.limit, motion.quiet_limit):
        motion.last_stir = pts
    if keyframe and pts - motion.start > _WINDOW:
        limit = _RISE * motion.peak + _LEAST * size
        motion.limit, motion.last_limit = min(limit, motion.last_limit), limit
        motion.is_telling = motion.total < _NOISY * size * (pts - motion.start)
        motion.start, motion.keyframe, motion.total, motion.peak = pts, size, 0.0, 0.0


@shared
def is_moving(motion: Motion) -> bool:
    return motion.level > motion.limit


def is_quiet_again(motion: Motion) -> bool:
    return motion.level < motion.quiet_limit


def recall_quiet(motion: Motion) -> None:
    """After a visit, whose windows would hide the next one until a quiet window has passed."""
    motion.limit = min(motion.limit, motion.quiet_limit)
    motion.last_limit = min(motion.last_limit, motion.quiet_limit)
