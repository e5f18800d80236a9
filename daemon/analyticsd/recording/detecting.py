"""Takes batches through the detector, and their crops through the classifiers."""

import threading
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from analyticsd.frames import Frame
from analyticsd.inference.base import Detected, Detecting, Device
from analyticsd.recording.ahead import Ahead
from analyticsd.recording.decoding import Chunk, Decoders
from analyticsd.recording.loader import Loader
from analyticsd.recording.lookahead import Answers


class Batch(NamedTuple):
    chunks: list[Chunk]
    frames: list[Frame]
    detected: Detected | None = None  # if it has frames
    answers: Sequence[Answers] = ()


def classified(
    loader: Loader, decoders: Decoders, stopping: threading.Event
) -> Generator[Batch, None, None]:
    """The detector has a thread of its own, or it would fall idle at each wait for a classifier."""
    with closing(Ahead("detect", partial(_detected, loader.device, decoders))) as detector:
        for batch in detector.items(stopping):
            if batch.detected:
                answers = loader.lookahead.answers(batch.frames, batch.detected[0])
                batch = batch._replace(answers=answers)
            yield batch


def _detected(
    device: Device, decoders: Decoders, stopping: threading.Event
) -> Generator[Batch, None, None]:
    submitted: deque[tuple[Batch, Detecting | None]] = deque()
    try:
        for chunks in decoders.batches(stopping):
            frames = [frame for chunk in chunks for frame in chunk.frames]
            submitted.append((Batch(chunks, frames), device.submit(frames) if frames else None))
            if len(submitted) == device.in_flight:
                yield _finished(*submitted.popleft())
        while submitted:
            yield _finished(*submitted.popleft())
    finally:
        for waiting in filter(None, (detecting for _, detecting in submitted)):
            with suppress(Exception):  # after an error, the device may still read their frames
                waiting.result()


def _finished(batch: Batch, detecting: Detecting | None) -> Batch:
    return batch._replace(detected=detecting.result()) if detecting else batch
