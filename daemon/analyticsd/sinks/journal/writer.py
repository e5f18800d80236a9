"""Gives events their offsets, waits for their commit, and then publishes them."""

import queue
import threading
import time
from collections.abc import Callable, Sequence

from analyticsd.config.schema import Config
from analyticsd.counts.records import Measured
from analyticsd.messages import Area, Journalled, Message
from analyticsd.sinks.journal.location import LockFile
from analyticsd.sinks.journal.recorder import Recorder

COMMITTED_FIRST = Journalled | Area
_COMMIT_WITHIN = 1.0  # seconds; after that, subscribers no longer wait for the disk
_COMMIT_EVERY = 0.05  # at most: each costs an fsync, and takes the GIL some twenty times


class Writer:
    def __init__(self, config: Config, lock: LockFile) -> None:
        self._lock = lock
        self._waiting: queue.SimpleQueue[Sequence[Message | Measured] | None] = queue.SimpleQueue()
        self.recorder = Recorder(config, lock, self.add)
        self.id, self.first_offset = self.recorder.backlog.id, self.recorder.backlog.last_offset + 1
        self.last_released = self.first_offset - 1  # may be published or replayed
        self.released = threading.Condition()  # notified when that has risen
        self.last_offset = self.last_released  # has gone to the publisher
        lock.note_published(self.id, self.last_offset)

    def add(self, items: Sequence[Message | Measured]) -> None:
        """All are counted. Events, alerts and areas are then published, in their order."""
        self._waiting.put(items)

    def stop(self) -> None:
        """`run` returns once it has dealt with what was added before this."""
        self._waiting.put(None)

    def run(self, publish: Callable[[Sequence[Message]], None], with_offsets: bool) -> None:
        backlog = self.recorder.backlog
        while True:
            groups = [self._waiting.get()]
            groups += [self._waiting.get() for _ in range(self._waiting.qsize())]
            items, started = [item for group in groups for item in group or ()], time.monotonic()
            if numbered := backlog.add(items):
                self._release()
            if messages := [item for item in items if isinstance(item, COMMITTED_FIRST)]:
                publish(_numbered(messages, numbered) if with_offsets else messages)
            self.last_offset = backlog.last_offset
            if None in groups:
                return backlog.close()
            time.sleep(max(started + _COMMIT_EVERY - time.monotonic(), 0))

    def _release(self) -> None:
        backlog = self.recorder.backlog
        backlog.wait_until_stored(_COMMIT_WITHIN)
        self._lock.note_published(self.id, backlog.last_offset)
        with self.released:
            self.last_released = backlog.last_offset
            self.released.notify_all()


def _numbered(messages: Sequence[Message], numbered: list[Journalled]) -> list[Message]:
    following = iter(numbered)
    return [message if isinstance(message, Area) else next(following) for message in messages]
