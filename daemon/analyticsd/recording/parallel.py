"""Decodes one file on several decoders, since each uses only one NVDEC engine, or one core.

Each lane reads the file for itself, ahead of the reader, and decodes every third group of pictures.
At the first thing that could make a picture differ, the usual decoder takes over for good.
"""

import itertools
import queue
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing

from analyticsd.config.schema import Camera
from analyticsd.decode.base import AccessUnit, Decoder, OpenDecoder, Stream, Surface
from analyticsd.ingest.bitstream import CODECS, is_idr, parameter_sets
from analyticsd.ingest.ffmpeg import FfmpegSource
from analyticsd.ingest.runs import Run, RunDecoder, in_runs
from analyticsd.threads import start_thread

LANES = 3
_RUNS_AHEAD = 9  # of each lane: some 60 frames of 1080p
_LONGEST_GROUP = 1000  # frames; its coded pictures are kept

_Decoded = tuple[tuple[float, int], Surface]  # with its unit's time and size


def in_lanes(stack: ExitStack, camera: Camera, usual: OpenDecoder, stream: Stream) -> Decoder:
    """Just the `usual` decoder, where lanes cannot help. The `stack` closes them."""
    if stream.codec not in CODECS or stream.demuxed.has_b_frames:
        return usual(stream)
    return stack.enter_context(closing(_ParallelDecoder(camera, usual, stream)))


class _ParallelDecoder:
    def __init__(self, camera: Camera, open_decoder: OpenDecoder, stream: Stream) -> None:
        self._usual, self._stream = open_decoder(stream), stream
        self.name = self._usual.name
        self._group: list[AccessUnit] = []  # since the last keyframe
        self._groups = 0
        self._parameters: list[bytes] | None = None  # that came with the first keyframe
        self._lanes = [_Lane(camera, open_decoder, number) for number in range(LANES)]

    @property
    def reorders(self) -> bool:
        return self._usual.reorders

    def decode(self, unit: AccessUnit | None) -> list[Surface]:
        if self._lanes and not unit:
            return []
        if self._lanes and unit and (surface := self._take(unit)):
            return [surface._replace(number=unit.number)]
        self._step_aside()
        return self._usual.decode(unit)

    def flush(self) -> None:
        self._step_aside()
        self._usual.flush()

    def close(self) -> None:
        while self._lanes:
            self._lanes.pop().close()

    def _take(self, unit: AccessUnit) -> Surface | None:
        if not self._is_regular(unit):
            return None
        self._groups += unit.keyframe
        decoded = self._lanes[(self._groups - 1) % LANES].take()
        if not decoded or decoded[0] != _mark(unit):  # the reader has skipped some
            return None
        if unit.keyframe:
            self._group = []
        self._group.append(unit)
        return decoded[1]

    def _is_regular(self, unit: AccessUnit) -> bool:
        """Whether its group decodes the same, whichever groups a decoder has had before."""
        parameters = parameter_sets(unit, self._stream)
        if not unit.keyframe:
            return not parameters and 0 < len(self._group) < _LONGEST_GROUP
        self._parameters = parameters if self._parameters is None else self._parameters
        return parameters == self._parameters and is_idr(unit, self._stream)

    def _step_aside(self) -> None:
        """The usual decoder needs the pictures that the next may refer to."""
        self.close()
        group, self._group = self._group, []
        for unit in group:
            self._usual.decode(unit)


class _Lane:
    def __init__(self, camera: Camera, open_decoder: OpenDecoder, number: int) -> None:
        self._runs: queue.Queue[list[_Decoded] | None] = queue.Queue(_RUNS_AHEAD)
        self._decoded = itertools.chain.from_iterable(iter(self._runs.get, None))
        self._closing = threading.Event()
        start_thread("decode", lambda: self._run(camera, open_decoder, number))

    def take(self) -> _Decoded | None:
        """None at the end, or after a fault, which the usual decoder will meet and report."""
        return next(self._decoded, None)

    def close(self) -> None:
        self._closing.set()
        while self.take():
            pass

    def _run(self, camera: Camera, open_decoder: OpenDecoder, number: int) -> None:
        try:
            with closing(FfmpegSource(camera)) as source:
                decoder, runs = open_decoder(source.stream), RunDecoder()
                for unit_or_run in in_runs(self._own(source, number), source.stream):
                    units = unit_or_run if isinstance(unit_or_run, list) else [unit_or_run]
                    if isinstance(unit_or_run, list) and runs.is_ready:
                        surfaces = runs.one_for_each(units)
                    elif surfaces := _one_for_each(decoder, units):
                        runs.follow(decoder, surfaces[-1])
                    self._runs.put(list(zip(map(_mark, units), surfaces, strict=False)))
                    if len(surfaces) < len(units):
                        return
        finally:
            self._runs.put(None)

    def _own(self, source: FfmpegSource, number: int) -> Iterator[AccessUnit]:
        group = -1
        for unit in filter(None, source.units()):
            group += unit.keyframe
            if self._closing.is_set():
                return
            if group % LANES == number:
                yield unit


def _one_for_each(decoder: Decoder, units: Run) -> list[Surface]:
    pictures = itertools.takewhile(lambda made: len(made) == 1, map(decoder.decode, units))
    return [surface for [surface] in pictures]


def _mark(unit: AccessUnit) -> tuple[float, int]:
    return unit.stamp, len(unit.data)
