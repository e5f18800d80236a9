import itertools
import os
import time

import psutil
import pytest

from analyticsd.ingest import overflow
from analyticsd.ingest.batcher import DEPTH, Batcher, FrameQueue
from analyticsd.ingest.overflow import GivingWay, Overflow, Strain
from tests.support.loading import state_of


def readings(seconds):
    return (dict.fromkeys(os.sched_getaffinity(0), each) for each in seconds).__next__


@pytest.fixture
def idle(monkeypatch):
    """Each reading finds a great deal more idle time."""
    monkeypatch.setattr(overflow, "_idle_seconds", readings(range(0, 10**9, 10**5)))


def test_only_a_lasting_wait_for_the_decoder_counts_as_strain():
    strain, start = Strain(None), time.monotonic()
    verdicts = []
    for second, busy in enumerate([0.9, 0.9, 0.1, 0.9, 0.9, 0.9, 0.1], 1):
        strain.add(busy)
        verdicts.append(strain.is_lasting(start + second))
    assert verdicts == [False, True, False, False, True, True, False]


def test_cameras_move_one_at_a_time(idle):
    spare, now = Overflow(Batcher()), time.monotonic() + 1
    assert [spare.has_room(now + later) for later in (0, 0.4, 0.6)] == [True, False, True]


def test_none_moves_to_busy_cores(monkeypatch):
    monkeypatch.setattr(overflow, "_idle_seconds", readings([0, 0]))
    assert not Overflow(Batcher()).has_room(time.monotonic() + 1)


def test_a_core_that_we_gain_adds_only_its_recent_idle_time(monkeypatch):
    monkeypatch.setattr(overflow, "_idle_seconds", lambda: {0: 0, 1: 10**5})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    spare = Overflow(Batcher())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    assert not spare.has_room(time.monotonic() + 1)


def test_idle_time_is_the_kernels():
    idle = [times.idle for times in psutil.cpu_times(percpu=True)]
    assert list(overflow._idle_seconds().values()) == pytest.approx(idle, abs=2)


def test_none_moves_while_a_crowd_connects(idle):
    spare, now = Overflow(Batcher()), time.monotonic() + 1
    spare.note_opened(now)
    assert spare.has_room(now + 1)
    for _ in range(4):
        spare.note_opened(now + 1)
    assert [spare.has_room(now + later) for later in (2, 5)] == [False, True]


def test_none_moves_while_the_batch_loop_is_behind(idle):
    batcher, queue = Batcher(), FrameQueue(state_of("a"))
    spare, now = Overflow(batcher), time.monotonic()
    for number in range(DEPTH + 1):
        batcher.put(queue, number)
    assert not spare.has_room(now + 1)
    batcher.take(1)
    assert spare.has_room(now + 2)


@pytest.mark.parametrize("apart", [0.2, 0.5, 1.0])
def test_a_slow_crowd_counts_too_and_until_three_seconds_after_its_last(idle, apart):
    spare, now = Overflow(Batcher()), time.monotonic()
    for number in range(10):
        spare.note_opened(now := now + apart)
        assert not spare.has_room(now) or number < 3
    assert [spare.has_room(now + later) for later in (2.9, 3.1)] == [False, True]


def test_cores_that_were_idle_an_hour_ago_are_no_room(idle):
    spare, now = Overflow(Batcher()), time.monotonic() + 3600
    assert [spare.has_room(now + later) for later in (0, 1)] == [False, True]


def test_a_move_is_cancelled_if_the_cores_are_taken_before_the_keyframe(monkeypatch):
    monkeypatch.setattr(overflow, "_idle_seconds", readings([0, 10**5, 2 * 10**5, 2 * 10**5]))
    strain, start, verdicts = Strain(Overflow(Batcher())), time.monotonic(), []
    for second in range(1, 5):
        strain.add(0.9)
        verdicts.append(strain.should_move(start + second))
    assert verdicts == [False, True, True, False]


def test_waiting_for_nvdec_to_open_says_nothing_of_the_cpu(idle):
    strain, start = Strain(spare := Overflow(Batcher())), time.monotonic()
    for second in 1, 2:
        strain.add(0.9)
        strain.is_lasting(start + second)
    strain.watch_cpu(start + 2.1)
    assert spare.has_room(start + 3)


@pytest.mark.parametrize(
    ("on_the_cpu", "working", "has_room"), [(0.3, 0.2, True), (0.9, 0.2, False), (0.9, 0.8, True)]
)
def test_none_follows_a_camera_that_waits_on_the_cpu_too(
    idle, monkeypatch, on_the_cpu, working, has_room
):
    monkeypatch.setattr(time, "thread_time", itertools.count(100, working).__next__)
    strain, start = Strain(spare := Overflow(Batcher())), time.monotonic()
    for second in 1, 2:
        strain.add(0.9)
        moves = strain.should_move(start + second)
    strain.watch_cpu(start + 2.1)
    assert moves and spare.has_room(start + 2.6)
    for second in 3, 4:
        strain.add(on_the_cpu)
        strain.watch_cpu(start + second)
    assert spare.has_room(start + 4) == has_room
    for _ in range(4):
        spare.note_opened(start + 5)
    assert any(spare.has_room(start + second) for second in range(10, 60)) == has_room
    assert any(spare.has_room(start + second) for second in range(400, 402))


@pytest.mark.parametrize(
    ("height", "overloads", "expected"),
    [(1080, "011000", "001111"), (1080, "010100", "000000"), (360, "011111", "000000"),
     (720, "110101010101010101010101010", "011111111111111111111111111")],
)  # fmt: skip
def test_a_costly_camera_on_the_cpu_gives_way_while_the_batches_keep_dropping_frames(
    height, overloads, expected
):
    giving_way, start, verdicts = GivingWay(batcher := Batcher()), time.monotonic(), ""
    for second, overloaded in enumerate(overloads, 1):
        batcher.taken += 1000
        batcher.dropped += 30 if overloaded == "1" else 10
        verdicts += str(int(giving_way.is_due(start + second, height * height * 16 // 9)))
    assert verdicts == expected and not giving_way.is_due(start + 60, 10**7)
