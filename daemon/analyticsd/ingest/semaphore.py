"""A FIFO semaphore, which limits the threads that decode at once.

With hundreds inside NVDEC's driver, they wake each other so often that the decoders fall idle. A
plain semaphore would not do: a camera with a backlog takes it again before a waiting one wakes.
Nor would Python's, whose waiters must each win the GIL before the next can go on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import numpy as np
from numba import intc, uintp
from numba.types import ExternalFunction
from numpy.typing import NDArray

from analyticsd.jit import address_of, blocking, compiled, entry_point
from analyticsd.records import Record

_MOST_WAITING = 1 << 14  # far more than a GPU has memory for

_lock, _unlock, _sleep, _wake = (
    ExternalFunction(name, intc(uintp))
    for name in ("pthread_mutex_lock", "pthread_mutex_unlock", "sem_wait", "sem_post")
)
_prepare = ExternalFunction("sem_init", intc(uintp, intc, intc))


class Waiter(Record):
    """Each thread has its own."""

    sem_t: Annotated[object, (np.int64, 16)]


class FifoSemaphore(Record):
    mutex: Annotated[object, (np.int64, 16)]  # zeros are a `pthread_mutex_t`, ready for use
    value: int  # below zero, so many are waiting
    woken: int
    waiters: Annotated[NDArray[np.uintp], (np.uintp, _MOST_WAITING)]  # a ring


# A decode loop acquires it as it returns, and Python releases it once it has the GIL. That goes
# round all who wait for it, so with hundreds of cameras the batch loop would hardly get a turn.
BACK_TO_PYTHON = FifoSemaphore.new(value=2)


@compiled
def lock(semaphore: FifoSemaphore) -> None:
    """Its mutex, which may also guard what it counts."""
    _lock(address_of(semaphore))


@compiled
def unlock(semaphore: FifoSemaphore) -> None:
    _unlock(address_of(semaphore))


@compiled
def acquire(semaphore: FifoSemaphore, waiter: Waiter) -> None:
    lock(semaphore)
    ahead = -semaphore.value
    semaphore.value -= 1
    if ahead >= 0:
        _prepare(address_of(waiter), intc(0), intc(0))
        semaphore.waiters[(semaphore.woken + ahead) % _MOST_WAITING] = address_of(waiter)
    unlock(semaphore)
    while ahead >= 0 and _sleep(address_of(waiter)) < 0:
        pass  # only a signal can interrupt it


@compiled
def try_acquire(semaphore: FifoSemaphore) -> bool:
    lock(semaphore)
    is_free = semaphore.value > 0
    semaphore.value -= is_free
    unlock(semaphore)
    return is_free


@compiled
def release(semaphore: FifoSemaphore) -> None:
    waiter = uintp(0)
    lock(semaphore)
    semaphore.value += 1
    if semaphore.value <= 0:
        waiter = semaphore.waiters[semaphore.woken % _MOST_WAITING]
        semaphore.woken += 1
    unlock(semaphore)
    if waiter:
        _wake(waiter)


@contextmanager
def turn(semaphore: FifoSemaphore, waiter: Waiter) -> Iterator[None]:
    """For Python, which does not hold the GIL while it waits."""
    _acquire(semaphore, waiter)
    try:
        yield
    finally:
        release_from_python(semaphore)


@blocking
def _acquire(semaphore: FifoSemaphore, waiter: Waiter) -> None:
    acquire(semaphore, waiter)


@entry_point
def release_from_python(semaphore: FifoSemaphore) -> None:
    release(semaphore)
