import time

import pytest

from analyticsd.cameras import overflow
from analyticsd.cameras.inbox import DEPTH, Inbox, Slot
from analyticsd.cameras.overflow import Overflow, Strain
from tests.support.loading import feed_of


@pytest.fixture
def idle(monkeypatch):
    """Each reading finds a great deal more idle time."""
    monkeypatch.setattr(overflow, "_idle_seconds", iter(range(0, 10**9, 10**5)).__next__)


def test_only_a_lasting_wait_for_the_decoder_counts_as_strain():
    strain, start = Strain(), time.monotonic()
    verdicts = []
    for second, busy in enumerate([0.9, 0.9, 0.1, 0.9, 0.9, 0.9, 0.1], 1):
        strain.add(busy)
        verdicts.append(strain.is_lasting(start + second))
    assert verdicts == [False, True, False, False, True, True, False]


def test_cameras_move_one_at_a_time(idle):
    spare, now = Overflow(Inbox()), time.monotonic() + 5
    assert [spare.has_room(now + later) for later in (0, 0.4, 0.6)] == [True, False, True]


def test_none_moves_to_busy_cores(monkeypatch):
    monkeypatch.setattr(overflow, "_idle_seconds", lambda: 0)
    assert not Overflow(Inbox()).has_room(time.monotonic() + 5)


def test_none_moves_while_a_crowd_connects(idle):
    spare, now = Overflow(Inbox()), time.monotonic() + 5
    spare.note_opened(now)
    assert spare.has_room(now + 1)
    for _ in range(4):
        spare.note_opened(now + 1)
    assert [spare.has_room(now + later) for later in (2, 5)] == [False, True]


def test_none_moves_while_the_batch_loop_is_behind(idle):
    inbox, slot = Inbox(), Slot(feed_of("a"))
    spare, now = Overflow(inbox), time.monotonic()
    for number in range(DEPTH + 1):
        inbox.put(slot, number)
    assert not spare.has_room(now + 1)
    inbox.take(1)
    assert spare.has_room(now + 2)
