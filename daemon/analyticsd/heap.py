"""Keeps glibc's heap from growing as cameras come and go. Another C library needs none of this."""

import ctypes
import threading

ARENAS = 8

_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8
_TRIM_AFTER = 1.0  # seconds
_trim_is_due = threading.Lock()


def share_arenas() -> None:
    """Before any thread starts. Each connection's thread would otherwise move on to the next of
    eight arenas a core, and leave half a megabyte behind in it."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_ARENA_MAX, ARENAS)


def trim() -> None:
    """Hands back what has been freed, such as the last connection's decoder."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)


def trim_soon() -> None:
    """Once for all who ask meanwhile, since every thread that allocates may have to wait for it."""

    def run() -> None:
        _trim_is_due.release()
        trim()

    if _trim_is_due.acquire(blocking=False):
        timer = threading.Timer(_TRIM_AFTER, run)
        timer.daemon = True
        timer.start()
