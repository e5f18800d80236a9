"""Where the cameras leave frames, and the detect thread takes them in batches.

There is no common lock: a thread that lost the GIL while holding one would stop every camera.
"""

import itertools
import os
import select
import struct
import time
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Annotated, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from analyticsd.frames import Frame
from analyticsd.ingest.camera import CameraState
from analyticsd.records import Record

DEPTH = 6  # frames that wait for each camera: room for a burst, and a bound on latency
_CROWDED_FOR = 1.0  # seconds of more cameras than a batch takes, which are then no burst
_BEHIND = 0.02  # of the frames are dropped, when the batch loop is the limit
_LARGE = 16  # frames; a batch that has so many without them leaves out the last one's cameras


class FrameDescriptor(Record):
    """What the decode loop writes to the wake-up pipe, in place of a frame."""

    sender: int  # 0 only wakes the batcher
    buffer: int
    arrival: float
    pts: float
    planes: Annotated[NDArray[np.uintp], (np.uintp, 3)]


_DESCRIPTOR = struct.Struct("2q2d3Q")

LazyFrame = partial[Frame]  # made only if it gets into a batch, since that may mean an upload


class Batch(NamedTuple):
    frames: list[Frame]
    tasks: list[Callable[[], None]]  # control tasks, to run after these frames and before any later


class FrameQueue:
    """Of one connection. Once closed it gives nothing, whatever its thread does."""

    def __init__(self, camera: CameraState) -> None:
        self.frames: deque[Frame | LazyFrame] = deque()
        self.open = True
        self.paced = False  # its camera waits for room, so overload takes none of its frames
        self._camera = camera

    def trim(self, keep: int) -> int:
        """Drops the oldest frames, and returns how many. Each is popped by just one thread."""
        dropped = 0
        while len(self.frames) > keep:
            try:
                self.frames.popleft()
            except IndexError:
                break
            dropped += 1
        if dropped:
            self._camera.drop(dropped)
        return dropped

    def close(self) -> None:
        self.open = False
        self.trim(0)


class Sender(Protocol):
    queue: FrameQueue

    def frame(self, buffer: int, arrival: float, pts: float, planes: list[int]) -> LazyFrame: ...


class Batcher:
    def __init__(self) -> None:
        self.taken = self.dropped = 0  # frames
        self.wait = 0.0  # seconds for which a camera waits to be in a batch, under overload
        self._pipe, self.wakeup = os.pipe()
        os.set_blocking(self._pipe, False)
        self._poll = select.poll()
        self._poll.register(self._pipe, select.POLLIN)
        self._asleep = False
        self._uncrowded = time.monotonic()  # when a batch last had room for every camera
        self._senders: dict[int, weakref.ref[Sender]] = {}  # a WeakValueDictionary is slow
        self._numbers = itertools.count(1)
        self._filled: deque[FrameQueue] = deque()
        self._ready: dict[FrameQueue, float] = {}  # those with frames, and since when, oldest first
        self._served: set[FrameQueue] = set()  # those in the last batch
        self._tasks: deque[Callable[[], None]] = deque()

    def put(self, queue: FrameQueue, frame: Frame) -> None:
        if queue.open:
            self._add(queue, frame)
            self._filled.append(queue)
            self._wake()

    def register(self, sender: Sender) -> int:
        """The number for its descriptors."""
        number = next(self._numbers)
        self._senders[number] = weakref.ref(sender, lambda _: self._senders.pop(number))
        return number

    @property
    def senders(self) -> int:
        return len(self._senders)

    def add_task(self, task: Callable[[], None]) -> None:
        self._tasks.append(task)
        self._wake()

    def take(self, limit: int) -> Batch:
        """Waits for any work. Cameras take turns, with one frame each."""
        while True:
            self._collect(now := time.monotonic())
            tasks = [self._tasks.popleft() for _ in range(len(self._tasks))]
            if (frames := self._round_robin(limit, now)) or tasks:
                self.taken += len(frames)
                return Batch(frames, tasks)
            self._asleep = True
            if not (self._filled or self._tasks):
                self._poll.poll()
            self._asleep, self._uncrowded = False, time.monotonic()

    def _add(self, queue: FrameQueue, frame: Frame | LazyFrame) -> None:
        queue.frames.append(frame)
        if len(queue.frames) > DEPTH:
            dropped = queue.trim(DEPTH)
            self.dropped += dropped

    def _wake(self) -> None:
        if self._asleep:
            self._asleep = False
            os.write(self.wakeup, bytes(_DESCRIPTOR.size))

    def _collect(self, now: float) -> None:
        while self._filled:
            self._ready.setdefault(self._filled.popleft(), now)
        try:
            descriptors = os.read(self._pipe, _DESCRIPTOR.size * 1024)
        except BlockingIOError:
            return
        senders, ready = self._senders, self._ready
        for number, buffer, arrival, pts, y, u, v in _DESCRIPTOR.iter_unpack(descriptors):
            sender = reference() if (reference := senders.get(number)) else None
            if sender and (queue := sender.queue).open:
                self._add(queue, sender.frame(buffer, arrival, pts, [y, u, v]))
                ready.setdefault(queue, now)

    def _round_robin(self, limit: int, now: float) -> list[Frame]:
        frames: list[Frame] = []
        if len(self._ready) <= limit:
            self._uncrowded = now
        overloaded = now > self._uncrowded + _CROWDED_FOR
        self.wait = now - next(iter(self._ready.values())) if overloaded else 0.0
        for queue in self._next_turns():
            if len(frames) == limit:
                break
            self._served.add(queue)
            del self._ready[queue]
            if overloaded and not queue.paced:
                dropped = queue.trim(1)
                self.dropped += dropped
            try:
                frame = queue.frames.popleft()
            except IndexError:  # it has been closed
                continue
            if queue.open:
                frames.append(frame() if isinstance(frame, partial) else frame)
            if queue.frames:
                self._ready[queue] = now
        return frames

    def _next_turns(self) -> list[FrameQueue]:
        """Two batches with no camera in common can be analysed side by side."""
        served, self._served = self._served, set()
        others = [queue for queue in self._ready if queue.paced or queue not in served]
        return others if len(others) >= _LARGE else list(self._ready)


class Losses:
    """Of frames that were decoded, and had no room in a batch."""

    def __init__(self, batcher: Batcher) -> None:
        self._batcher, self._totals = batcher, (batcher.taken, batcher.dropped)

    def are_many(self) -> bool:
        """Since the last call."""
        (taken, dropped), batcher = self._totals, self._batcher
        self._totals = batcher.taken, batcher.dropped
        return batcher.dropped - dropped > _BEHIND * (batcher.taken - taken)
