"""Files to results.

decode threads    one file each (decoding.py)
  -> a queue      of chunks: a few consecutive frames of one file
detect thread     finds the boxes in a batch of chunks, of any files (detecting.py)
  -> a queue      of one batch
classify thread   runs the other models on them (lookahead.py)
  -> a queue      of one batch
caller's thread   analyses each frame in its own file's scene
"""

import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from structlog.contextvars import bound_contextvars

from analyticsd.affinity import PythonCore
from analyticsd.analytics.results import Results
from analyticsd.frames import Detections
from analyticsd.inference.base import Detected
from analyticsd.recording.ahead import Ahead
from analyticsd.recording.analysis import Recording
from analyticsd.recording.decoding import Decoders, Open
from analyticsd.recording.detecting import Batch, classified
from analyticsd.recording.files import File
from analyticsd.recording.loader import Loader


class Failure(NamedTuple):
    """It follows the results that the file did give."""

    file: File
    error: Exception


class Batches:
    """Set `stopping` to end the results early. The files under way still get their ends."""

    def __init__(self, loader: Loader, files: Sequence[File], open_: Open) -> None:
        """`open_` is called on the decode threads."""
        self.stopping, self.finished = threading.Event(), 0
        self._loader, self._files, self._open = loader, files, open_
        self._under_way: dict[Recording, File] = {}

    @property
    def progress(self) -> float:
        """In files."""
        return self.finished + sum(recording.progress for recording in self._under_way)

    def results(self) -> Generator[Results | Failure, None, None]:
        """Each file's are in order, and those of different files are interleaved."""
        device = self._loader.device
        core = PythonCore(wanted=bool(device.nvdec) and not self._loader.makes_pictures)
        decoders = Decoders(self._files, self._open, device, core.route)
        with closing(core), closing(decoders), closing(self):
            core.reserve()
            with closing(Ahead("classify", partial(classified, self._loader, decoders))) as ready:
                for batch in ready.items(self.stopping):
                    yield from self._analyze(batch)
            for recording in list(self._under_way):
                yield from self._end(recording)

    def close(self) -> None:
        """Completes the outputs."""
        with ExitStack() as stack:
            for recording in self._under_way:
                stack.callback(recording.close)

    def _analyze(self, batch: Batch) -> Iterator[Results | Failure]:
        self._loader.lookahead.begin(batch.frames, batch.answers)
        each = _by_frame(*batch.detected) if batch.detected else iter(())
        for file, recording, frames, is_last, error in batch.chunks:
            if self.stopping.is_set():
                return
            if recording:
                self._under_way[recording] = file
                for frame in frames:
                    yield from recording.analyze(frame, next(each))
                    if self.stopping.is_set():
                        return
                if is_last:
                    yield from self._end(recording)
            self.finished += is_last
            if error:
                yield Failure(file, error)

    def _end(self, recording: Recording) -> Iterator[Results]:
        with closing(recording):
            with bound_contextvars(**self._under_way.pop(recording).log_context):
                ends = recording.end()
            yield ends


def _by_frame(detections: Detections, excess: list[int]) -> Iterator[Detected]:
    """As if each frame had been a batch of its own."""
    rows, starts = detections
    for (start, stop), more in zip(pairwise(starts.tolist()), excess, strict=True):
        yield Detections(rows[start:stop], np.array((0, stop - start), np.int32)), [more]
