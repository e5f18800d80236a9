"""Keeps glibc's heap from growing as cameras come and go. Another C library needs none of this."""

import ctypes
import math
import time

ARENAS = 8

_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8
_TRIMMING = 0.005  # of the time, at most: every thread that allocates may have to wait for it
_next_trim = 0.0


def share_arenas() -> None:
    """Before any thread starts. Each connection's thread would otherwise move on to the next of
    eight arenas a core, and leave half a megabyte behind in it."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_ARENA_MAX, ARENAS)


def trim() -> None:
    """Hands back what has been freed, such as the last connection's decoder."""
    global _next_trim
    if hasattr(_LIBC, "malloc_trim") and (started := time.monotonic()) >= _next_trim:
        _next_trim = math.inf
        _LIBC.malloc_trim(0)
        _next_trim = started + (time.monotonic() - started) / _TRIMMING
