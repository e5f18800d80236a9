import math
import random

import numpy as np
import pytest

from analyticsd.decode.software import SoftwareDecoder
from analyticsd.ingest import step
from analyticsd.ingest.lag import new_lag
from analyticsd.ingest.reader import Reader
from tests.ingest.test_reader import PAN
from tests.support import clips
from tests.support.loading import device_for, state_of

DATA = np.zeros(1, np.uint8)
TICKS = np.arange(6) / 10
OPEN_GOP = {"bf": "2", "x264-params": "open-gop=1:b-adapt=0"}


def admit(state, stamp, arrival=0.0, keyframe=True, caught_up=False):
    stamp = math.nan if stamp is None else float(stamp)
    return step.admit(state, DATA, stamp, keyframe, False, caught_up, float(arrival), 0.0)


def pts_of(state, stamp, arrival):
    admit(state, stamp, arrival)
    return state.times[state.units][1]


def is_analysed(state, stamp):
    return admit(state, stamp, stamp) and step.accept(state, int(state.units))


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
    state = step.new_state()
    times = [pts_of(state, stamp, 100 + tick) for stamp, tick in zip(stamps, TICKS, strict=True)]
    assert times == pytest.approx(TICKS)


def test_a_burst_of_reordered_frames_keeps_its_stamps():
    state, stamps = step.new_state(), [0, 0.3, 0.1, 0.2, 0.6]
    assert [pts_of(state, stamp + 5, 100) for stamp in stamps] == pytest.approx(stamps)


def test_an_outage_counts_as_time():
    state = step.new_state()
    admit(state, 50, 100)
    state.clock.shift = math.nan
    assert pts_of(state, 0, 130) == 30


def test_raising_max_fps_takes_effect_at_once():
    state, analysed = step.new_state(), []
    for stamp, state.period in enumerate([100, 100, 0]):
        analysed.append(is_analysed(state, stamp))
    assert analysed == [True, False, True]


@pytest.mark.parametrize(("fps", "expected"), [(10, 100), (12, 120), (30, 300), (60, 300)])
def test_max_fps_is_met_on_rounded_stamps(fps, expected):
    state = step.new_state()
    state.period = 1 / fps
    assert sum(is_analysed(state, round(n / 30, 3)) for n in range(300)) == expected


@pytest.mark.parametrize(("wait", "decoded"), [(0.9, 30), (1.1, 3)])
def test_a_camera_that_is_in_a_batch_less_often_than_it_has_keyframes_decodes_only_those(
    wait, decoded
):
    state = step.new_state()
    for number in range(50):
        state.batch_wait = wait * (number >= 20)
        if admit(state, number / 10, number / 10, keyframe=number % 10 == 0):
            step.accept(state, int(state.units))
    assert (state.decoded - 20, state.dropped) == (decoded, 30 - decoded)


@pytest.mark.parametrize(
    ("options", "flushes"),
    [({}, 0), ({"bf": "2"}, 0), (OPEN_GOP, 1)],
    ids=["plain", "B-frames", "open GOP"],
)
def test_after_a_gap_only_new_frames_come_and_an_idr_spares_the_flush(
    toy_models, device_name, tmp_path, monkeypatch, options, flushes
):
    flushed, flush = [], SoftwareDecoder.flush
    monkeypatch.setattr(SoftwareDecoder, "flush", lambda self: flushed.append(flush(self)))
    monkeypatch.setattr("analyticsd.ingest.runs._LONGEST", 1)  # so that the gap can begin anywhere
    camera = state_of(clips.write_clip(tmp_path / "a.ts", PAN, **options))
    frames = Reader(camera, device_for(toy_models, device_name), start=0).frames()
    next(frames), next(frames)
    step.await_keyframe(camera.stream, step.LAG)
    assert ([round(frame.pts * 30) for frame in frames], len(flushed)) == (
        [*range(10, 20)],
        flushes,
    )


@pytest.mark.parametrize(("cause", "damaged"), [(step.DAMAGE, 2), (step.START, 0)])
def test_frames_from_a_late_keyframe_on_are_dropped_whatever_it_was_awaited_for(cause, damaged):
    state = step.new_state()
    step.await_keyframe(state, cause)
    for pts, keyframe in enumerate([False, False, True, False, False]):
        assert not step.admit_timed(state, DATA, keyframe, False, True, 0.0, 0.0, float(pts))
    assert (state.damaged, state.dropped) == (damaged, 3)


@pytest.mark.parametrize(
    ("corrupt", "late", "counts"), [(14, 20, (24, 10, 6)), (20, 14, (24, 6, 10))]
)
def test_a_gap_in_a_file_from_both_damage_and_lag_counts_each_frame_once(corrupt, late, counts):
    state = step.new_state()
    state.interval = 0.1
    for number in range(40):
        flags = number % 10 == 0, number == corrupt, number == late
        if step.admit_timed(state, DATA, *flags, 0.0, 0.0, number / 10):
            step.accept(state, int(state.units))
    assert (state.decoded, state.dropped, state.damaged) == counts


@pytest.mark.parametrize("rate", [1 / 90, 0.5, 0.84, 1.2, 2, 90])
@pytest.mark.parametrize("fps", [2, 25])
def test_a_wrong_clock_rate_costs_no_frame_and_is_corrected(rate, fps):
    state, times = step.new_state(), []
    state.live, state.lag = True, new_lag()
    for number in range(30 * fps):
        arrival = 100 + number / fps + 0.01 * (number % 3)
        assert admit(state, 7 + number / fps * rate, arrival, number % 50 == 0, caught_up=True)
        step.accept(state, int(state.units))
        times.append(state.pts)
    assert times[-1] - times[-1 - 15 * fps] == pytest.approx(15, rel=0.02)


def test_stalls_and_reordering_do_not_pass_for_a_wrong_rate():
    state, chance, arrival = step.new_state(), random.Random(0), 0
    state.reorders = True
    for number in range(3000):
        waits = number / 5 > arrival
        arrival = max(arrival, number / 5 + chance.choice([0] * 50 + [1, 2, 4]))
        admit(state, (number + (2, -1, -1)[number % 3]) / 5, 100 + arrival, False, waits)
        assert state.clock.scale == 1


def test_a_backlog_of_our_own_is_not_taken_for_a_slow_clock():
    """Each keyframe waits 2 s for a decoder. TCP then pauses, so the socket seems to be empty."""
    state = step.new_state()
    state.live = True
    for number in range(300):
        arrival = 2 * ((number + 29) // 30) + number / 1e4
        admit(state, number / 30, arrival, number % 30 == 0, caught_up=number % 30 == 0)
        assert state.clock.latest == pytest.approx(number / 30)
