import numpy as np
import pytest

from analyticsd.ingest.motion import is_moving, is_quiet_again, new_motion, note_size, recall_quiet

STREAMS = {  # a GOP's sizes at 10 fps, how much they vary, and what someone adds to each
    "plain": ([9000] + [600] * 19, 0.2, 900),
    "B-frames": ([9000] + [700, 60, 60] * 6, 0.2, 700),
    "refined after each keyframe": ([9000, 2000, 900] + [100] * 37, 0.1, 1500),
    "still": ([9000] + [12] * 9, 0.5, 300),
    "MJPEG, someone plain": ([7000], 0.002, -400),
}


def play(gop, spread, added):
    """Someone comes at frame 305."""
    motion, random, moving = new_motion(), np.random.default_rng(1), []
    for number in range(315):
        size = gop[number % len(gop)] * random.uniform(1 - spread, 1 + spread)
        note_size(motion, int(size) + added * (number >= 305), number % len(gop) == 0, number / 10)
        moving.append(is_moving(motion))
    return motion, moving


@pytest.mark.parametrize("stream", STREAMS)
def test_someone_shows_within_half_a_second_and_an_encoders_habits_do_not(stream):
    motion, moving = play(*STREAMS[stream])
    assert 305 <= moving.index(True) < 310 and motion.is_telling


def test_a_constant_bit_rate_is_known_to_tell_nothing():
    motion, moving = play([9000] + [3600] * 19, 0.1, 0)
    assert not any(moving) and not motion.is_telling


def play_more(motion, sizes, first):
    """At 10 fps, with a keyframe each second. Returns whether it was moving after each."""
    moving = []
    for number, size in enumerate(sizes, first):
        note_size(motion, 9000 if number % 10 == 0 else size, number % 10 == 0, number / 10)
        moving.append(is_moving(motion))
    return moving


@pytest.mark.parametrize("gap", range(0, 50, 3))
def test_someone_who_follows_a_visit_shows_as_soon_as_in_a_quiet_room(gap):
    motion = new_motion()
    play_more(motion, [600] * 100, 0)
    motion.quiet_limit = motion.limit
    play_more(motion, [3000] * 100, 100)
    assert not is_quiet_again(motion)
    play_more(motion, [600] * 10, 200)
    recall_quiet(motion)
    moving = play_more(motion, [600] * gap + [1500] * 5, 210)
    assert not any(moving[:gap]) and any(moving[gap:])
