"""Decoders that sleeping cameras of one kind share, in a table that compiled code can use."""

import math
import threading
from collections.abc import Hashable
from typing import Annotated, NamedTuple, cast

import numpy as np

from analyticsd.decode import libav
from analyticsd.decode.base import Surface
from analyticsd.decode.chain import DecoderChain
from analyticsd.decode.software import SoftwareDecoder
from analyticsd.ingest import semaphore
from analyticsd.ingest.semaphore import FifoSemaphore, Waiter
from analyticsd.jit import blocking, compiled
from analyticsd.records import Record, Table

_MOST, _CAMERAS_FOR_EACH = 32, 16  # a check takes a hundredth to a thirtieth of a second


class Checker(Record):
    free: bool
    decoder: Annotated[int, np.uintp]  # an AVCodecContext
    numbered: int  # as in `DecoderChain`


class CheckerTable(NamedTuple):
    semaphore: FifoSemaphore  # counts the free ones
    checkers: Table[Checker]


class Checkers:
    """While any camera has joined, there is at least one decoder, and no more than cameras."""

    def __init__(self, look: libav.Look, like: Surface) -> None:
        """Every decoder gives pictures like this one."""
        self.look, self.like, self.cameras = look, like, 0
        self.table = CheckerTable(FifoSemaphore.new(), Checker.table(_MOST))
        self.count, self._chains = 0, dict[int, DecoderChain]()

    @property
    def wanted(self) -> int:
        return min(math.ceil(self.cameras / _CAMERAS_FOR_EACH), _MOST)

    def add(self, chain: DecoderChain) -> bool:
        decoder, index = cast(SoftwareDecoder, chain.decoder), self._vacancy()
        if (
            self.count >= self.wanted
            or index is None
            or chain.displaced
            or decoder.look != self.look
        ):
            return False
        self._chains[index], self.count = chain, self.count + 1
        checker = self.table.checkers[index]
        checker.decoder, checker.numbered = libav.address_of(decoder.context), chain.numbered
        _put_back(self.table, index)
        return True

    def remove(self) -> DecoderChain:
        """Waits until one is free."""
        index = _take(self.table, Waiter.new())
        numbered = int(self.table.checkers[index].numbered)
        (chain := self._chains.pop(index)).numbered = numbered
        return chain

    def _vacancy(self) -> int | None:
        return next((index for index in range(_MOST) if index not in self._chains), None)


class CheckersByKind:
    """For any thread."""

    def __init__(self) -> None:
        self._lock, self._kinds = threading.Lock(), dict[Hashable, Checkers]()

    def join(
        self, kind: Hashable, chain: DecoderChain, like: Surface
    ) -> tuple[Checkers | None, bool]:
        """None if there is no decoder to share. Also says whether they have kept this one."""
        look = cast(SoftwareDecoder, chain.decoder).look
        with self._lock:
            if kind not in self._kinds and (chain.displaced or not look):
                return None, False
            checkers = self._kinds.get(kind) or Checkers(cast(libav.Look, look), like)
            self._kinds[kind], checkers.cameras = checkers, checkers.cameras + 1
            return checkers, checkers.add(chain)

    def leave(self, kind: Hashable) -> DecoderChain | None:
        """A decoder that the others no longer need."""
        with self._lock:
            checkers = self._kinds[kind]
            checkers.cameras -= 1
            if not checkers.cameras:
                del self._kinds[kind]
            spare = checkers.count > checkers.wanted
            checkers.count -= spare
        return checkers.remove() if spare else None


@compiled
def take(table: CheckerTable, waiter: Waiter) -> int:
    semaphore.acquire(table.semaphore, waiter)
    semaphore.lock(table.semaphore)
    index = 0
    while not table.checkers[index].free:
        index += 1
    table.checkers[index].free = False
    semaphore.unlock(table.semaphore)
    return index


@compiled
def put_back(table: CheckerTable, index: int) -> None:
    semaphore.lock(table.semaphore)
    table.checkers[index].free = True
    semaphore.unlock(table.semaphore)
    semaphore.release(table.semaphore)


@blocking
def _take(table: CheckerTable, waiter: Waiter) -> int:
    return take(table, waiter)


@blocking
def _put_back(table: CheckerTable, index: int) -> None:
    put_back(table, index)


def compile_ahead() -> None:
    table = CheckerTable(FifoSemaphore.new(), Checker.table(2))
    _put_back(table, 0)
    _take(table, Waiter.new())
