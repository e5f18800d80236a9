import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numba
import pytest

from analyticsd import affinity
from analyticsd.affinity import PythonCore, follow_main_thread, leave, move_to

ALLOWED = os.sched_getaffinity(0)
compiled_move_to = numba.njit(lambda cores: move_to(cores))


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


def test_a_change_takes_another_core_and_frees_the_last_unless_none_is_free(monkeypatch):
    def claimed(core):
        core.reserve()
        return placed[threading.get_native_id()]

    placed, cores = {}, {1000, 1001, 1002}
    monkeypatch.setattr(affinity, "_LEAST_CORES", 3)
    monkeypatch.setattr(affinity, "_move", placed.__setitem__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: cores)
    monkeypatch.setattr(random, "sample", lambda all_, _: all_)
    with closing(PythonCore()) as core:
        assert claimed(core) == {1001}
        core.change()
        assert placed[threading.get_native_id()] == {1002}
        with closing(PythonCore()) as other:
            core.change()
            assert (claimed(core), claimed(other)) == ({1002}, {1001})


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
