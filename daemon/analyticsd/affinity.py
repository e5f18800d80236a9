"""Reserves a core for a batch loop, and for the threads that take turns with it at the GIL.

Apart, each leaves its core idle while it waits, and finds the caches cold when its turn comes.
Python then runs at little more than half its speed. Another core is left to the GPU's interrupts.
"""

import os
import random
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated

import numpy as np
from numba import intc, uintp
from numba.types import ExternalFunction
from numpy.typing import NDArray

from analyticsd.interrupts import GpuInterrupts
from analyticsd.jit import address_of, compiled
from analyticsd.records import Record

_LEAST_CORES = 8  # with fewer, none can be spared
_MOST_CORES = 1024  # in a `cpu_set_t`
_WATCH_EVERY = 1.0  # seconds
_CLAIMS = "\0analyticsd/core"  # names of abstract sockets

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
        self._closing = threading.Event()
        self._watcher: threading.Thread | None = None
        self.route = Route.new()
        can_spare = len(self._allowed) >= _LEAST_CORES
        self._use(_choose(self._claim, self._allowed) if can_spare else set(), self._allowed)

    def reserve(self) -> None:
        """For this thread, and any that it starts."""
        if self._core:
            owner = threading.get_native_id()
            self._place(lambda thread: thread == owner)
            watch = partial(self._watch, owner)
            self._watcher = threading.Thread(target=watch, name="interrupts", daemon=True)
            self._watcher.start()

    def close(self) -> None:
        self._closing.set()
        if self._watcher:
            self._watcher.join()
        for thread in _threads() if self._core else ():
            _move(thread, self._allowed)
        self._claim.close()

    def _watch(self, owner: int) -> None:
        """The GPU's interrupts show only under load, and irqbalance may move them."""
        _move(0, self._others)
        interrupts = GpuInterrupts()
        while not self._closing.wait(_WATCH_EVERY):
            with suppress(OSError):  # out of descriptors, for now
                self._avoid([it for it in interrupts.busy_cores() if it in self._allowed], owner)

    def _avoid(self, busy: list[int], owner: int) -> None:
        """With many GPUs, only some of their cores can be spared. Those stay the same ones."""
        last, others = self._core, self._others
        core = self._exchange(self._allowed.difference(busy)) if last.intersection(busy) else last
        busy = sorted((it for it in busy if it not in core), key=lambda it: it in others)
        avoided = set(busy[: len(self._allowed) // _LEAST_CORES])
        if core != last or avoided & others:
            self._use(core, self._allowed - avoided)
            self._place(lambda thread: thread == owner or _cores_of(thread) == last)

    def _exchange(self, usable: set[int]) -> set[int]:
        """Another core, if one is free."""
        claim = socket.socket(socket.AF_UNIX)
        if core := _choose(claim, usable):
            claim, self._claim = self._claim, claim
        claim.close()
        return core or self._core

    def _use(self, core: set[int], usable: set[int]) -> None:
        self._core, self._others = core, usable - core
        if core:
            self.route.away, self.route.back = _as_set(self._others), _as_set(core)

    def _place(self, is_on_the_core: Callable[[int], bool]) -> None:
        for thread in _threads():
            _move(thread, self._core if is_on_the_core(thread) else self._others)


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


def _choose(claim: socket.socket, usable: set[int]) -> set[int]:
    """At random, so that containers seldom choose the same. The first has the system's work."""
    cores = sorted(usable)[1:]
    for core in random.sample(cores, (len(cores) + 1) // 2):
        with suppress(OSError):
            claim.bind(f"{_CLAIMS}/{core}")
            return {core}
    return set()


def _as_set(cores: set[int]) -> CoreSet:
    bits = np.packbits([core in cores for core in range(_MOST_CORES)], bitorder="little")
    return CoreSet.new(bits=bits, count=len(cores))


def _threads() -> list[int]:
    return [int(name) for name in os.listdir("/proc/self/task")]  # noqa: PTH208


def _cores_of(thread: int) -> set[int]:
    with suppress(ProcessLookupError):
        return os.sched_getaffinity(thread)
    return set()


def _move(thread: int, cores: set[int]) -> None:
    if cores:
        with suppress(OSError):  # the thread has ended, or the core has been taken away
            os.sched_setaffinity(thread, cores)
