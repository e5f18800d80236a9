import os
import queue
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from unittest import mock

import numba
import numpy as np
import pytest

from analyticsd import affinity
from analyticsd.affinity import PythonCore, follow_main_thread, leave, move_to
from bench.rig import wait_for

ALLOWED = os.sched_getaffinity(0)
compiled_move_to = numba.njit(lambda cores: move_to(cores))


@pytest.fixture(autouse=True)
def _own_claims(monkeypatch):
    monkeypatch.setattr(affinity, "_CLAIMS", f"\0analyticsd/test/{os.getpid()}")


@pytest.fixture
def enough_cores(monkeypatch):
    if len(ALLOWED) < 2:
        pytest.skip("needs two cores")
    monkeypatch.setattr(affinity, "_LEAST_CORES", 2)


def test_the_core_is_for_the_chosen_threads_until_it_is_closed(enough_cores):
    with ThreadPoolExecutor(1) as other:

        def cores():
            return os.sched_getaffinity(0), other.submit(os.sched_getaffinity, 0).result()

        cores()
        with closing(PythonCore()) as core:
            core.reserve()
            ours, theirs = cores()
        assert len(ours) == 1 and theirs == ALLOWED - ours
        assert cores() == (ALLOWED, ALLOWED)


def test_the_watcher_runs_on_the_other_cores_and_ends_with_the_reservation(enough_cores):
    with closing(PythonCore()) as core:
        core.reserve()
        [watcher] = [thread for thread in threading.enumerate() if thread.name == "interrupts"]
        wait_for(
            lambda: os.sched_getaffinity(watcher.native_id) == ALLOWED - os.sched_getaffinity(0)
        )
    assert not watcher.is_alive()


def test_a_route_leads_to_the_other_cores_and_back(enough_cores):
    with closing(PythonCore()) as core:
        compiled_move_to(core.route.away)
        away = os.sched_getaffinity(0)
        compiled_move_to(core.route.back)
        assert os.sched_getaffinity(0) == ALLOWED - away and len(away) == len(ALLOWED) - 1
        leave(core.route)
        assert os.sched_getaffinity(0) == away


def test_a_thread_that_was_started_on_the_core_can_leave_it(enough_cores):
    def start_another():
        core.reserve()
        with ThreadPoolExecutor(1, initializer=follow_main_thread) as another:
            return os.sched_getaffinity(0), another.submit(os.sched_getaffinity, 0).result()

    with closing(PythonCore()) as core, ThreadPoolExecutor(1) as first:
        ours, theirs = first.submit(start_another).result()
    assert theirs == ALLOWED - ours


class Machine:
    """Sixteen cores and three threads, of which the first reserves a core."""

    CORES = frozenset(range(1000, 1016))

    def __init__(self):
        self.placed = {threading.get_native_id(): self.CORES, -1: self.CORES, -2: self.CORES}
        self._busy = queue.Queue()

    def move(self, thread, cores):
        if thread:
            self.placed[thread] = cores

    def busy_cores(self):
        if (busy := self._busy.get_nowait() if self._busy.qsize() else None) is not None:
            self._busy.task_done()
        return busy or []

    def interrupt(self, *cores):
        """Each thread's cores, once the watcher has seen that and asked again."""
        self._busy.put(cores)
        self._busy.put(())
        self._busy.join()
        return list(self.placed.values())


def reserved(core):
    return np.unpackbits(core.route.back.bits, bitorder="little").nonzero()[0].tolist()


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    monkeypatch.setattr(affinity, "GpuInterrupts", lambda: machine)
    monkeypatch.setattr(affinity, "_WATCH_EVERY", 0.001)
    monkeypatch.setattr(affinity, "_threads", lambda: list(machine.placed))
    monkeypatch.setattr(affinity, "_move", machine.move)
    monkeypatch.setattr(
        os, "sched_getaffinity", lambda t: set(machine.placed.get(t, machine.CORES))
    )
    monkeypatch.setattr(random, "sample", lambda all_, count: all_[:count])
    return machine


def test_threads_keep_off_the_core_with_the_gpus_interrupts_wherever_they_go(machine):
    with closing(PythonCore()) as core:
        core.reserve()
        for busy in 1014, 1003:
            others = machine.CORES - {1001, busy}
            assert machine.interrupt(busy) == [{1001}, others, others]
            assert machine.interrupt() == [{1001}, others, others]
            assert core.route.away.count == len(others)
    assert list(machine.placed.values()) == [machine.CORES] * 3


def test_interrupts_on_the_reserved_core_move_its_threads_to_another(machine):
    with closing(PythonCore()) as core:
        core.reserve()
        machine.placed[-1] = {1001}
        assert machine.interrupt(1001) == [{1002}, {1002}, machine.CORES - {1001, 1002}]
        with closing(PythonCore()) as second, closing(PythonCore()) as third:
            assert [reserved(it) for it in (core, second, third)] == [[1002], [1001], [1003]]


def test_the_core_gets_its_thread_back_after_taskset_has_freed_all(machine):
    with closing(PythonCore()) as core:
        core.reserve()
        machine.placed |= dict.fromkeys(machine.placed, machine.CORES)
        assert machine.interrupt(1014)[0] == {1001}


def test_the_reserved_core_is_kept_if_no_other_is_free(machine):
    with ExitStack() as stack:
        first, *_ = [stack.enter_context(closing(PythonCore())) for _ in range(8)]
        first.reserve()
        assert machine.interrupt(1001)[:2] == [{1001}, machine.CORES - {1001}]


def test_an_eighth_of_the_cores_at_most_is_left_to_interrupts(machine):
    with closing(PythonCore()) as core:
        core.reserve()
        others = machine.CORES - {1001, 1009, 1008}
        assert machine.interrupt(7, 1009, 1008, 1007)[1] == others
        assert machine.interrupt(1007, 1008, 1009)[1] == others
        assert machine.interrupt(1009, 1008, 1002, 1001)[0] == {1003}


def test_the_watcher_outlasts_a_lack_of_descriptors(machine):
    with closing(PythonCore()) as core:
        core.reserve()
        with mock.patch("socket.socket", side_effect=OSError):
            assert machine.interrupt(1001)[0] == {1001}
        assert machine.interrupt(1001)[0] == {1002}


def test_no_core_is_claimed_twice(enough_cores):
    cores = [PythonCore() for _ in ALLOWED]
    claimed = [core.route.back.bits.tobytes() for core in cores if core.route.back.count]
    for core in cores:
        core.close()
    assert 0 < len(claimed) == len(set(claimed)) < len(ALLOWED)


@pytest.mark.parametrize("wanted", [True, False])
def test_threads_stay_free_with_few_cores_or_where_none_is_wanted(monkeypatch, wanted):
    monkeypatch.setattr(affinity, "_LEAST_CORES", len(ALLOWED) + wanted)
    with closing(PythonCore(wanted)) as core:
        core.reserve()
        compiled_move_to(core.route.back)
        assert os.sched_getaffinity(0) == ALLOWED
