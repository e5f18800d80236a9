import itertools
import math
import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from msgspec.structs import replace

from analyticsd.decode.base import Busy
from analyticsd.decode.pool import DecoderPool
from analyticsd.decode.software import SoftwareDecoder
from analyticsd.ingest import fast_path
from analyticsd.ingest.connection import Sleep
from analyticsd.ingest.semaphore import BACK_TO_PYTHON, Waiter, turn
from analyticsd.ingest.sleep import catch_up, checkers, fast_sleep, onset, policy
from analyticsd.ingest.sleep.catch_up_loop import Position
from analyticsd.ingest.sleep.fast_sleep import remainder_of
from analyticsd.ingest.sleep.keeping import Gathered, Packet
from tests.ingest.test_fast_path import connected, numbering
from tests.ingest.test_reader import PAN
from tests.support import clips
from tests.support.loading import device_for


@pytest.fixture
def asleep(rig, toy_models, tmp_path):
    @contextmanager
    def asleep(codec="libx264", options=None, **settings):
        """A camera that has had one check, and sleeps until one is told to show someone."""

        def is_check(someone=False):
            if check := (frame := take()).check:
                camera.allowed, camera.checked = not someone, camera.checked if someone else frame
                check.answer(someone)
            return bool(check)

        clip = clips.write_clip(tmp_path / "a.mp4", PAN, codec, **options or {})
        camera = SimpleNamespace(allowed=True, is_check=is_check, number=numbering(clip, device))
        camera.pool, camera.last_seen = DecoderPool([SoftwareDecoder]), 0
        rig.play(clip, "a")
        sleep = Sleep(camera.pool, lambda _: camera.allowed, lambda _: camera.last_seen)
        with connected(rig.url("a"), device, sleep, **settings) as (camera.state, take):
            assert any(is_check() for _ in range(600))
            camera.take = take
            yield camera

    fast_sleep.compile_ahead()
    device = device_for(toy_models, "cpu")
    return asleep


def assert_catches_up(camera, pause=0.0, frames=120, each=0.0):
    """Every frame after the last empty keyframe comes, whole and in its turn."""
    assert camera.is_check(someone=True)
    dropped, first, seen = camera.state.dropped, camera.number(camera.checked), []
    time.sleep(pause)
    for _ in range(frames):
        seen.append((camera.number(frame := camera.take()), frame.pts))
        time.sleep(each)
    numbers, stamps = np.transpose(seen)
    assert numbers.tolist() == [(first + step) % len(PAN) for step in range(1, frames + 1)]
    assert np.diff([camera.checked.pts, *stamps]) == pytest.approx(1 / 30, abs=1e-3)
    assert (camera.state.dropped, camera.state.damaged) == (dropped, 0)


@pytest.mark.parametrize(
    ("codec", "options", "transport"),
    [("libx264", {}, "tcp"), ("libx264", {"bf": "2"}, "tcp"), ("libx265", {}, "udp")],
)
def test_it_catches_up_without_python_on_what_it_kept_and_what_comes_meanwhile(
    asleep, monkeypatch, codec, options, transport
):
    by_python, decode = [], catch_up.CatchUp._decode_in_python
    monkeypatch.setattr(catch_up, "_GRACE", 60)
    monkeypatch.setattr(
        catch_up.CatchUp, "_decode_in_python", lambda *given: by_python.append(1) or decode(*given)
    )
    with asleep(codec, options, transport=transport) as camera:
        assert_catches_up(camera, pause=1.5)
    assert 0 < len(by_python) <= 8


def test_it_makes_room_for_what_comes_by_moving_what_is_left(asleep, monkeypatch):
    monkeypatch.setattr(catch_up, "_GRACE", 60)
    monkeypatch.setattr(fast_sleep, "_MOST_PACKETS", 44)
    with asleep() as camera:
        assert_catches_up(camera, pause=0.5, frames=200, each=1 / 30)


def test_what_has_no_room_is_still_read_and_is_counted(asleep, monkeypatch):
    monkeypatch.setattr(catch_up, "_GRACE", 60)
    monkeypatch.setattr(fast_sleep, "_MOST_PACKETS", 36)
    with asleep() as camera:
        assert camera.is_check(someone=True)
        dropped = camera.state.dropped
        time.sleep(3.5)
        assert time.monotonic() - camera.state.stream.heard < 1
        seen = [(camera.number(frame := camera.take()), frame.pts) for _ in range(100)]
    numbers, stamps = np.transpose(seen)
    steps = np.rint(np.diff(stamps) * 30)
    assert (np.diff(numbers) - steps) % len(PAN) == pytest.approx(0) and not camera.state.damaged
    assert (steps - 1).sum() == camera.state.dropped - dropped > 0


def test_new_parameters_and_settings_are_taken_while_it_catches_up(asleep, monkeypatch):
    def other_parameters(slept):
        (position := original(slept)).parameters += 1
        return position

    original = fast_sleep.FastSleep.position.fget
    monkeypatch.setattr(catch_up, "_GRACE", 60)
    monkeypatch.setattr(fast_sleep.FastSleep, "position", property(other_parameters))
    with asleep() as camera:
        assert camera.is_check(someone=True)
        camera.state.settings = replace(camera.state.settings, max_fps=60)
        time.sleep(3)
        assert time.monotonic() - camera.state.stream.heard < 1
        assert camera.state.stream.period == 1 / 60
        numbers = [camera.number(camera.take()) for _ in range(140)]
    assert set(np.diff(numbers) % len(PAN)) == {1}


def test_it_is_still_read_while_it_waits_to_open_a_decoder(asleep, monkeypatch):
    def busy_at_first(decoder, unit):
        if len(heard) < 3:
            time.sleep(0.3)
            heard.append(float(camera.state.stream.heard))
            raise Busy
        return decode(decoder, unit)

    heard, decode = [], SoftwareDecoder.decode
    monkeypatch.setattr(catch_up, "_GRACE", 60)
    with asleep() as camera:
        monkeypatch.setattr(SoftwareDecoder, "decode", busy_at_first)
        assert_catches_up(camera)
    assert heard[0] < heard[1] < heard[2]


def test_a_long_wait_to_open_a_decoder_costs_no_frame(asleep, monkeypatch):
    def busy_at_first(decoder, unit):
        if next(tries) < 15:
            time.sleep(0.3)
            raise Busy
        return decode(decoder, unit)

    tries, decode = itertools.count(), SoftwareDecoder.decode
    with asleep() as camera:
        monkeypatch.setattr(SoftwareDecoder, "decode", busy_at_first)
        assert_catches_up(camera, frames=180)


def test_after_giving_up_it_is_live_before_it_sleeps_again_in_compiled_code(asleep, monkeypatch):
    monkeypatch.setattr(catch_up, "_GRACE", -60)
    monkeypatch.setattr(policy, "QUIET", -60)
    with asleep() as camera:
        monkeypatch.setattr(onset, "Sleeper", in_python := mock.Mock(wraps=onset.Sleeper))
        assert camera.is_check(someone=True)
        camera.allowed, live = True, 0
        while not camera.take().check:
            live += 1
        assert live and not in_python.called


def test_with_no_room_in_the_batches_it_drops_frames_and_is_live_again(asleep, monkeypatch):
    monkeypatch.setattr(catch_up, "_GRACE", -60)
    with asleep() as camera:
        assert camera.is_check(someone=True)
        time.sleep(1.5)
        frames = [camera.take().time for _ in range(30)]
        assert camera.state.dropped and time.time() - frames[-1] < 1


def test_a_long_catching_up_with_nobody_in_view_counts_as_quiet(asleep, monkeypatch):
    monkeypatch.setattr(catch_up, "_GRACE", 60)
    with asleep() as camera:
        assert camera.is_check(someone=True)
        time.sleep(4)
        camera.allowed = True
        while time.time() - (frame := camera.take()).time > 0.2:
            pass
        while not (later := camera.take()).check:
            pass
    assert later.pts - frame.pts < policy.QUIET


def test_it_sleeps_at_the_first_keyframe_after_its_last_track_ends(asleep, monkeypatch):
    with asleep() as camera:
        assert all(camera.is_check() for _ in range(4))
        monkeypatch.setattr(policy, "QUIET", 60)
        monkeypatch.setattr(fast_path, "LONGEST_RUN", 60)
        assert camera.is_check(someone=True)
        camera.allowed, camera.last_seen = True, math.inf
        assert not any(camera.is_check() for _ in range(100))
        stream, camera.last_seen = camera.state.stream, 0
        stream.recall_from, left = time.monotonic(), stream.clock.latest
        assert any(camera.is_check() for _ in range(100))
        assert camera.checked.pts - left <= stream.keyframe_interval + 0.1


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_it_sleeps_again_before_it_has_caught_up_and_loses_nothing(asleep, monkeypatch, codec):
    monkeypatch.setattr(catch_up, "_GRACE", 60)
    with asleep(codec) as camera:
        assert all(camera.is_check() for _ in range(4))
        assert camera.is_check(someone=True)
        woken_at, camera.allowed = camera.state.stream.clock.latest, True
        time.sleep(2)
        stamps = []
        while not (frame := camera.take()).check:
            stamps.append(frame.pts)
        assert woken_at < frame.pts <= woken_at + 1.01 < camera.state.stream.clock.latest - 0.5
        assert np.diff([*stamps, frame.pts]) == pytest.approx(1 / 30, abs=1e-3)
        camera.checked = frame
        frame.check.answer(False)
        assert_catches_up(camera)


def test_a_remainder_starts_at_the_next_packet_and_has_a_limit(monkeypatch):
    kept = Gathered(Packet.table(4), np.arange(20, dtype=np.uint8))
    kept.packets["start"], kept.packets["end"] = [0, 3, 7, 9], [3, 7, 9, 20]
    (packets, data), position = remainder_of(kept, given := Position.new(done=1, count=3, hevc=1))
    assert [data[p.start : p.end].tolist() for p in packets[:2]] == [[3, 4, 5, 6], [7, 8]]
    assert (position.done, position.count, position.hevc) == (0, 2, True)
    monkeypatch.setattr(fast_sleep, "WAKE_BYTES", 5)
    assert remainder_of(kept, given) is None


def test_a_long_wait_for_a_shared_decoder_does_not_wake_a_camera(asleep):
    with asleep(timeout=5) as camera:
        kinds = onset._CHECKERS._kinds
        [table] = [shared.table for kind, shared in kinds.items() if camera.pool in kind]
        index = checkers._take(table, Waiter.new())
        time.sleep(3.2)
        checkers._put_back(table, index)
        assert all(camera.is_check() for _ in range(4))


def test_it_goes_on_being_checked_while_other_cameras_keep_python_busy(asleep):
    with asleep(timeout=5) as camera:
        assert all(camera.is_check() for _ in range(3))  # by then it has its buffers
        with turn(BACK_TO_PYTHON, Waiter.new()), turn(BACK_TO_PYTHON, Waiter.new()):
            assert all(camera.is_check() for _ in range(6))
        assert all(camera.is_check() for _ in range(2))
