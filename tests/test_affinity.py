import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from analyticsd import affinity
from analyticsd.affinity import PythonCore, move_to

ALLOWED = os.sched_getaffinity(0)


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
            core.reserve([threading.get_native_id()])
            ours, theirs = cores()
        assert len(ours) == 1 and theirs == ALLOWED - ours
        assert cores() == (ALLOWED, ALLOWED)


def test_a_route_leads_to_the_other_cores_and_back(enough_cores):
    with closing(PythonCore()) as core:
        move_to(core.route.away)
        away = os.sched_getaffinity(0)
        move_to(core.route.back)
        assert os.sched_getaffinity(0) == ALLOWED - away and len(away) == len(ALLOWED) - 1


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
        core.reserve([threading.get_native_id()])
        move_to(core.route.back)
        assert os.sched_getaffinity(0) == ALLOWED
