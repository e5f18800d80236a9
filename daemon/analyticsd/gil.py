"""Lets an entry point give up the GIL for a large batch, and keep it for a small one."""

from typing import Any

from numba import uintp, void
from numba.extending import overload
from numba.types import ExternalFunction

_LARGE = 16  # frames, whose work takes longer than winning the GIL back does

_save_thread = ExternalFunction("PyEval_SaveThread", uintp())
_restore_thread = ExternalFunction("PyEval_RestoreThread", void(uintp))


def release(frames: int) -> int:
    """Returns what `acquire` needs. An exception in between, as for lack of memory, crashes the
    process. `blocking` code must not call it, and in plain Python it does nothing."""
    return 0


def acquire(thread: int) -> None:
    pass


@overload(release)  # type: ignore[untyped-decorator]
def _release(frames: Any) -> Any:
    def compiled(frames: Any) -> Any:
        return _save_thread() if frames >= _LARGE else uintp(0)

    return compiled


@overload(acquire)  # type: ignore[untyped-decorator]
def _acquire(thread: Any) -> Any:
    def compiled(thread: Any) -> None:
        if thread:
            _restore_thread(thread)

    return compiled
