import threading

import numba

from analyticsd.ingest import semaphore
from bench.rig import wait_for

acquire = numba.njit(nogil=True)(lambda gate, own: semaphore.acquire(gate, own))


def test_those_beyond_the_limit_get_in_by_turns_and_nobody_jumps_the_queue():
    gate, inside = semaphore.FifoSemaphore.new(value=2), []
    gate.woken = len(gate.waiters) - 2  # so that the ring wraps

    def arrive(number):
        def wait():
            acquire(gate, semaphore.Waiter.new())
            inside.append(number)

        before = gate.value
        threading.Thread(target=wait, daemon=True).start()
        wait_for(lambda: gate.value < before)

    for number in range(5):
        arrive(number)
    wait_for(lambda: sorted(inside) == [0, 1])
    for number in range(2, 8):
        semaphore.release_from_python(gate)
        arrive(number + 3)
        wait_for(lambda number=number: len(inside) > number)
        assert inside[2:] == [*range(2, number + 1)]
