"""Keeps a benchmark's cameras and subscriber off the core that has the GPU's interrupts.

Fifty cameras would stall there at once, as real ones never do.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from analyticsd.interrupts import GpuInterrupts

_PAUSE = 0.7  # seconds: one to count the interrupts, and one to catch up after the move


@contextmanager
def away_from_interrupts(
    pause: Callable[[float], None], but: list[psutil.Process]
) -> Iterator[None]:
    """For this process and its children, but not the daemons, which must see to it themselves."""
    interrupts, allowed = GpuInterrupts(), os.sched_getaffinity(0)
    pause(_PAUSE)
    us = psutil.Process()
    ours = [process for process in (us, *us.children()) if process not in but]
    _move(ours, allowed - set(interrupts.busy_cores()[:1]) or allowed)
    try:
        pause(_PAUSE)
        yield
    finally:
        _move(ours, allowed)


def _move(processes: list[psutil.Process], cores: set[int]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for thread in process.threads():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.id, cores)
