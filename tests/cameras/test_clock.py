import numpy as np
import pytest

from analyticsd.cameras.clock import Clock, Lag
from analyticsd.cameras.timeline import Timeline

TICKS = np.arange(6) / 10


@pytest.mark.parametrize(
    "stamps",
    [
        [7, 7.1, 7.2, 7.3, 7.4, 7.5],
        [7, 7.1, 7.2, 9000, 9000.1, 9000.2],
        [47721.7, 47721.8, 0.04, 0.14, 0.24, 0.34],
        [None] * 6,
        [None, 3, 3.1, None, 3.3, 3.4],
        [5] * 6,
    ],
    ids=["steady", "jump", "wrap", "missing", "patchy", "stuck"],
)
def test_time_goes_on_whatever_the_stamps_do(stamps):
    clock = Clock()
    assert [clock.live(s, 100 + t) for s, t in zip(stamps, TICKS, strict=True)] == pytest.approx(
        TICKS
    )


def test_a_burst_of_reordered_frames_keeps_its_stamps():
    clock, stamps = Clock(), [0, 0.3, 0.1, 0.2, 0.6]
    assert [clock.live(stamp + 5, 100) for stamp in stamps] == pytest.approx(stamps)


def test_an_outage_counts_as_time():
    clock = Clock()
    clock.live(50, 100)
    clock.restart()
    assert clock.live(0, 130) == 30


def read(arrivals, decoding, group=30):
    """The lag of each decoded frame of a 30 fps stream, for a decoder that takes this long."""
    lag, now, lags = Lag(), 0.0, []
    for number, arrival in enumerate(arrivals):
        now = max(now, arrival)
        if not lag.should_skip(now, number / 30, keyframe=number % group == 0):
            lags.append(now - arrival)
            now += decoding
    return lags


def test_a_slow_decoder_skips_to_keyframes_and_stays_live():
    lags = read(np.arange(3000) / 30, decoding=1.5 / 30)
    assert max(lags) < 0.4
    assert len(lags) > 0.6 * 3000


@pytest.mark.parametrize(("group", "bound"), [(1, 0.45), (2, 0.45), (30, 0.4)])
def test_the_lag_stays_bounded_wherever_in_a_group_the_skipping_starts(group, bound):
    for load in np.arange(1.02, 4, 0.01):
        assert max(read(np.arange(900) / 30, load / 30, group)) < bound, load


@pytest.mark.parametrize(("group", "live"), [(30, 60), (1, 38)])
def test_a_backlog_that_is_abandoned_is_skipped_until_a_keyframe_is_live(group, live):
    lag = Lag()
    lag.should_skip(0, 0, keyframe=True)
    lag.abandon(1.5)
    skips = {n: lag.should_skip(max(n / 30, 1.5), n / 30, n % group == 0) for n in range(1, 70)}
    assert [n for n, skipped in skips.items() if not skipped] == [*range(live, 70)]


def test_a_stall_in_the_network_costs_no_frame():
    arrivals = np.arange(300) / 30
    arrivals[100:130] = arrivals[130]
    assert len(read(arrivals, decoding=0.004)) == 300


@pytest.mark.parametrize(("slowness", "kept"), [(1.0005, 1), (2, 0.98)])
def test_a_camera_whose_clock_is_slow_is_not_taken_for_a_backlog(slowness, kept):
    assert len(read(np.arange(60_000) / 30 * slowness, decoding=0.004)) >= kept * 60_000


def test_a_clock_that_is_set_back_costs_at_most_one_group_of_frames():
    arrivals = np.arange(3000) / 30 + np.random.default_rng(0).uniform(0, 0.08, 3000)
    arrivals[100:] += 0.4
    assert len(read(arrivals, decoding=0.004)) >= 3000 - 30


def test_raising_max_fps_takes_effect_at_once():
    timeline = Timeline()
    rates = [0.01, 0.01, None]
    admitted = [timeline.admit(timeline.number(0, n), fps) for n, fps in enumerate(rates)]
    assert admitted == [(0, 0), None, (0, 2)]


@pytest.mark.parametrize(("fps", "expected"), [(10, 100), (12, 120), (30, 300), (60, 300)])
def test_max_fps_is_met_on_rounded_stamps(fps, expected):
    timeline = Timeline()
    admitted = [timeline.admit(timeline.number(0, round(n / 30, 3)), fps) for n in range(300)]
    assert sum(map(bool, admitted)) == expected
