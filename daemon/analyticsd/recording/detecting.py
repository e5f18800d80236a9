"""The thread that takes batches through the detector, and their crops through the classifiers."""

import queue
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from analyticsd.frames import Frame
from analyticsd.inference.base import Detected, Detecting
from analyticsd.recording.decoding import Chunk, Decoders
from analyticsd.recording.loader import Loader
from analyticsd.recording.lookahead import Answers
from analyticsd.threads import start_thread


class Batch(NamedTuple):
    chunks: list[Chunk]
    frames: list[Frame]
    detected: Detected | None = None  # if it has frames
    answers: Sequence[Answers] = ()


class DetectThread:
    """One finished batch may wait, while the device works on the next."""

    def __init__(self, loader: Loader, decoders: Decoders) -> None:
        self._device, self._lookahead = loader.device, loader.lookahead
        self._finished: queue.Queue[Batch | None] = queue.Queue(1)
        self._ended, self._cancelled = False, threading.Event()
        self._thread = start_thread("detect", lambda: self._work(decoders))

    def batches(self, stopping: threading.Event) -> Iterator[Batch]:
        """Raises what the device does."""
        while not (stopping.is_set() or self._ended):
            with suppress(queue.Empty):
                if batch := self._next(timeout=0.1):
                    yield batch
        if self._ended:
            self._thread.result()

    def close(self) -> None:
        self._cancelled.set()
        while not self._ended:
            self._next()

    def _next(self, timeout: float | None = None) -> Batch | None:
        batch = self._finished.get(timeout=timeout)
        self._ended = batch is None
        return batch

    def _work(self, decoders: Decoders) -> None:
        submitted: deque[tuple[Batch, Detecting | None]] = deque()
        try:
            for chunks in decoders.batches(self._cancelled):
                frames = [frame for chunk in chunks for frame in chunk.frames]
                detecting = self._device.submit(frames) if frames else None
                submitted.append((Batch(chunks, frames), detecting))
                if len(submitted) == self._device.in_flight:
                    self._finish(*submitted.popleft())
            while submitted:
                self._finish(*submitted.popleft())
        finally:
            for waiting in filter(None, (detecting for _, detecting in submitted)):
                with suppress(Exception):  # after an error, the device may still read their frames
                    waiting()
            self._finished.put(None)

    def _finish(self, batch: Batch, detecting: Detecting | None) -> None:
        if detecting:
            detected = detecting()
            answers = self._lookahead.answers(batch.frames, detected[0])
            batch = batch._replace(detected=detected, answers=answers)
        self._finished.put(batch)
