import pytest

from analyticsd.ingest.sleep.schedule import HOPELESS, Schedule, behind
from analyticsd.ingest.step import new_state

RATE = 30


def catch_up(speed, kept=1.0):
    """With a decoder of so many times the camera's rate. Returns the seconds until it is live,
    or a minute, and the frames that it has skipped."""
    schedule, stream = Schedule.new(grace=2, first_lag=-1), new_state()
    now, done, skipped = 0.0, 0, 0
    while done / RATE <= kept + now and now < 60:
        stream.clock.latest = kept + now
        if behind(schedule, stream, done / RATE, now) > HOPELESS:
            skipped += 1
        else:
            now += 1 / (speed * RATE)
        done += 1
    return now, skipped


@pytest.mark.parametrize(("speed", "kept"), [(1.1, 1), (1.2, 10), (20, 10)])
def test_a_decoder_with_time_to_spare_skips_nothing(speed, kept):
    assert catch_up(speed, kept) == (pytest.approx(kept / (speed - 1), abs=0.5), 0)


@pytest.mark.parametrize(("speed", "seconds"), [(0.3, 4.5), (0.7, 8), (1, 16), (1.03, 16)])
def test_on_a_full_decoder_it_gives_up_so_that_it_can_sleep_again(speed, seconds):
    took, skipped = catch_up(speed)
    assert took == pytest.approx(seconds, abs=0.2) and 0 < skipped < 5 * RATE
