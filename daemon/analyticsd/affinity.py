"""Reserves a core for a batch loop, and for the threads that take turns with it at the GIL.

Apart, each leaves its core idle while it waits, and finds the caches cold when its turn comes.
Python then runs at little more than half its speed.
"""

import os
import random
import socket
import threading
from contextlib import suppress
from typing import Annotated

import numpy as np
from numba import intc, uintp
from numba.types import ExternalFunction
from numpy.typing import NDArray

from analyticsd.jit import address_of, compiled
from analyticsd.records import Record

_LEAST_CORES = 8  # with fewer, none can be spared
_MOST_CORES = 1024  # in a `cpu_set_t`

_set_affinity = ExternalFunction("sched_setaffinity", intc(intc, uintp, uintp))


class CoreSet(Record):
    """A `cpu_set_t`. An empty one leaves a thread where it is."""

    bits: Annotated[NDArray[np.uint8], (np.uint8, _MOST_CORES // 8)]
    count: int


class Route(Record):
    """For a thread that does long work without the GIL."""

    away: CoreSet
    back: CoreSet


NOWHERE = Route.new()


class PythonCore:
    """One that no other process of ours has, unless that is in another network namespace."""

    def __init__(self, wanted: bool = True) -> None:
        self._allowed = os.sched_getaffinity(0) if wanted else set()
        self._claim = socket.socket(socket.AF_UNIX)
        self.route = Route.new()
        self._use(self._choose(self._claim) if len(self._allowed) >= _LEAST_CORES else set())

    def reserve(self) -> None:
        """For this thread, and any that it starts."""
        for thread in _threads() if self._core else ():
            _move(thread, self._core if thread == threading.get_native_id() else self._others)

    def change(self) -> None:
        """Reserves another, if one is free. A core can be slow for reasons that we cannot see,
        such as a busy sibling on a virtual machine's host."""
        claim = socket.socket(socket.AF_UNIX)
        if core := self._core and self._choose(claim):
            claim, self._claim = self._claim, claim
            self._use(core)
            self.reserve()
        claim.close()

    def close(self) -> None:
        for thread in _threads() if self._core else ():
            _move(thread, self._allowed)
        self._claim.close()

    def _use(self, core: set[int]) -> None:
        self._core, self._others = core, self._allowed - core
        if core:
            self.route.away, self.route.back = _as_set(self._others), _as_set(core)

    def _choose(self, claim: socket.socket) -> set[int]:
        """At random, so that containers seldom choose the same. The first takes most interrupts."""
        cores = sorted(self._allowed)[1:]
        for core in random.sample(cores, (len(cores) + 1) // 2):
            with suppress(OSError):
                claim.bind(f"\0analyticsd/core/{core}")
                return {core}
        return set()


def follow_main_thread() -> None:
    """For a thread that may have been started on the reserved core, and does not belong there."""
    _move(0, os.sched_getaffinity(os.getpid()))


def leave(route: Route) -> None:
    """For Python, before work of its own that is long."""
    if route.away.count:
        _move(0, set(np.unpackbits(route.away.bits, bitorder="little").nonzero()[0].tolist()))


@compiled
def move_to(cores: CoreSet) -> None:
    if cores.count:
        _set_affinity(intc(0), uintp(_MOST_CORES // 8), address_of(cores))


def _as_set(cores: set[int]) -> CoreSet:
    bits = np.packbits([core in cores for core in range(_MOST_CORES)], bitorder="little")
    return CoreSet.new(bits=bits, count=len(cores))


def _threads() -> list[int]:
    return [int(name) for name in os.listdir("/proc/self/task")]  # noqa: PTH208


def _move(thread: int, cores: set[int]) -> None:
    if cores:
        with suppress(OSError):  # the thread has ended, or the core has been taken away
            os.sched_setaffinity(thread, cores)
