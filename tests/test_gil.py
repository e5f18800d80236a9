import pytest
from numba import intc, njit
from numba.types import ExternalFunction

from analyticsd import gil
from tests.support.playback import compiled_only

_is_held = ExternalFunction("PyGILState_Check", intc())


@njit
def held_during(frames):
    thread = gil.release(frames)
    held = _is_held()
    gil.acquire(thread)
    return held, _is_held()


@compiled_only
@pytest.mark.parametrize(("frames", "held"), [(0, 1), (15, 1), (16, 0), (64, 0)])
def test_only_a_large_batch_lets_other_threads_run(frames, held):
    assert held_during(frames) == (held, 1)
