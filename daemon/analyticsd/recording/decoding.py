"""Threads that each take the next file, and pass on its frames a few at a time."""

import math
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from structlog.contextvars import bound_contextvars

from analyticsd.affinity import Route
from analyticsd.frames import Frame
from analyticsd.inference.base import Device
from analyticsd.ingest.runs import in_full_hd
from analyticsd.recording.analysis import Recording
from analyticsd.recording.files import File
from analyticsd.recording.parallel import LANES
from analyticsd.threads import start_thread

MOST_THREADS = 16  # they fill the seven NVDEC engines of an H100
_CHUNK = 8  # frames at most; waking a thread for each would cost more than analysing it

Open = Callable[[File], Recording]


class Chunk(NamedTuple):
    """Consecutive frames of one file."""

    file: File
    recording: Recording | None  # None if it could not be opened
    frames: list[Frame]
    is_last: bool = False
    error: Exception | None = None


class Decoders:
    """Each thread has one file open. Besides the chunk that each is filling, one batch waits."""

    def __init__(self, files: Sequence[File], open_: Open, device: Device, route: Route) -> None:
        self._files, self._open, self._room = iter(files), open_, device.max_batch
        self._size = self._room // math.ceil(self._room / _CHUNK)
        self._chunks: queue.Queue[Chunk | None] = queue.Queue(self._room // self._size)
        self._cancelled, self._route = threading.Event(), route
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 2
        threads = MOST_THREADS if device.nvdec else min(cores, MOST_THREADS)
        self._running = min(len(files), threads)
        # The CPU device needs the cores itself, and GStreamer holds pictures back.
        waits_for_decoders = device.name != "cpu" and not device.gstreamer
        self._in_parallel = waits_for_decoders and len(files) * LANES <= threads
        for _ in range(self._running):
            start_thread("decode", self._work)

    def batches(self, stopping: threading.Event) -> Iterator[list[Chunk]]:
        """Each is as full as it can be, with every file's frames in their order."""
        while self._running and not stopping.is_set():
            chunks, room = [], self._room
            while self._running and room >= self._size and not stopping.is_set():
                with suppress(queue.Empty):
                    if chunk := self._next(timeout=0.1):
                        chunks.append(chunk)
                        room -= _room_for(chunk.frames) or 1  # so that bad files cannot pile up
            yield chunks

    def close(self) -> None:
        self._cancelled.set()
        while self._running:
            self._next()

    def _next(self, timeout: float | None = None) -> Chunk | None:
        chunk = self._chunks.get(timeout=timeout)
        self._running -= chunk is None
        return chunk

    def _work(self) -> None:
        try:
            while not self._cancelled.is_set() and (file := next(self._files, None)):
                with bound_contextvars(**file.log_context):
                    self._decode(file)
        finally:
            self._chunks.put(None)

    def _decode(self, file: File) -> None:
        recording, frames, length = None, [], 0
        try:
            recording = self._open(file)
            decoded = recording.frames(self._cancelled, self._in_parallel, self._route)
            with closing(decoded):
                for frame in decoded:
                    frames.append(frame)
                    if len(frames) == 1:
                        length = math.ceil(self._size / _room_for(frames))
                    if len(frames) == length:
                        self._chunks.put(Chunk(file, recording, frames))
                        frames = []
        except Exception as error:  # whatever one file causes, the others go on
            self._chunks.put(Chunk(file, recording, frames, True, error))
        else:
            self._chunks.put(Chunk(file, recording, frames, True))


def _room_for(frames: list[Frame]) -> int:
    return len(frames) * in_full_hd(frames[0].width, frames[0].height) if frames else 0
