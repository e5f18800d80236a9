"""Counts a GPU's open decoders across the processes that share it."""

import socket
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

MOST_OPEN = 256  # a GPU allows 288, at which no other process can even make a context


class Slots:
    """Each is a name among Linux's abstract sockets, and so is freed however its process ends.

    There is no lock, since a collection may free a slot in a thread that is taking one.
    """

    def __init__(self, gpu: str | None = None, count: int = MOST_OPEN) -> None:
        """With no `gpu`, they are shared with nobody."""
        self._prefix = f"\0analyticsd/decoder/{gpu or uuid.uuid4()}/"
        self._not_ours = deque(range(count))

    def take(self) -> Callable[[], None] | None:
        """What frees it, or None if all are taken."""
        holder = socket.socket(socket.AF_UNIX)
        with suppress(IndexError):  # other threads are trying the rest
            for _ in range(len(self._not_ours)):
                number = self._not_ours.popleft()
                try:
                    holder.bind(f"{self._prefix}{number}")
                    return partial(self._free, holder, number)
                except OSError:
                    self._not_ours.append(number)
        holder.close()
        return None

    def has_room(self) -> bool:
        if free := self.take():
            free()
        return bool(free)

    def _free(self, holder: socket.socket, number: int) -> None:
        holder.close()
        self._not_ours.appendleft(number)
