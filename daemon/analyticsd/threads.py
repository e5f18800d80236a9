"""Blocking work, awaited."""

import asyncio
import gc
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

# Seconds that a batch waits for a busy thread, several times over; and for one that is `yielding`.
_SWITCH_AFTER, _YIELD_AFTER = 0.001, 0.0002
_yielding: set[int] = set()  # threads


def tune_for_batches() -> None:
    """For a process that runs a batch loop."""
    # A collection stops every thread, and finds little: imports stay, and messages hold no cycles.
    gc.set_threshold(5000, 1, 1000)
    sys.setswitchinterval(_SWITCH_AFTER)


def in_thread(name: str, work: Callable[[], T]) -> "asyncio.Future[T]":
    """Unlike `asyncio.to_thread`, this never holds up the exit: a blocked read cannot be ended."""
    return asyncio.wrap_future(start_thread(name, work))


def start_thread(name: str, work: Callable[[], T]) -> "Future[T]":
    future: Future[T] = promise()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return future


def promise() -> "Future[T]":
    """A future that a thread can always fulfil, even if whoever awaited it has given up."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    return future


def poll_until(condition: Callable[[], bool]) -> None:
    """Ever more slowly, or hundreds of waiting threads would take the GIL from what they await."""
    pause = 0.003
    while not condition():
        time.sleep(pause)
        pause = min(1.5 * pause, 0.1)


def yielding(work: Callable[[], T]) -> T:
    """For long work in pure Python, beside a batch loop."""
    _yielding.add(threading.get_ident())
    sys.setswitchinterval(_YIELD_AFTER)
    try:
        return work()
    finally:
        _yielding.remove(threading.get_ident())
        if not _yielding:
            sys.setswitchinterval(_SWITCH_AFTER)
