"""Decodes a file several frames at a time, without the GIL. Keyframes go through Python."""

import time
import weakref
from collections.abc import Iterator
from itertools import accumulate, compress
from typing import Annotated, Any, NamedTuple

import numpy as np

from analyticsd.affinity import NOWHERE, Route, leave, move_to
from analyticsd.decode import libav
from analyticsd.decode.base import AccessUnit, Decoder, Stream, Surface
from analyticsd.decode.software import SoftwareDecoder
from analyticsd.decode.yuv import GpuYuv
from analyticsd.frames import Frame
from analyticsd.frames import Pixels as Bytes
from analyticsd.inference.base import Lease
from analyticsd.ingest import step
from analyticsd.ingest.bitstream import may_change_format
from analyticsd.ingest.errors import CameraError
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.loop import LoopState, is_as_expected, send
from analyticsd.ingest.step import StreamState
from analyticsd.jit import address_of, blocking, compiled, monomorphic
from analyticsd.records import NONE, Record, Table

_LONGEST = 8  # units of up to 1080p; a run's pictures are freed together
_FULL_HD = 1920 * 1080
_MOST_HELD = 32  # pictures that a decoder may have held back

Run = list[AccessUnit]


class _Joined(NamedTuple):
    data: Bytes
    starts: Table[int]
    stamps: Table[float]


class _Picture(Record):
    frame: Annotated[Any, libav.FRAME]
    wanted: bool
    pts: float


def in_runs(units: Iterator[AccessUnit | None], stream: Stream) -> Iterator[AccessUnit | Run]:
    """Gathers those that are nothing but their data, and keep the pictures' format."""
    length, run = max(_LONGEST // in_full_hd(stream.demuxed.width, stream.demuxed.height), 1), Run()
    try:
        for unit in filter(None, units):
            alone = unit.demuxed is not None or may_change_format(unit, stream)
            if run and (alone or len(run) == length):
                yield run
                run = []
            if alone:
                yield unit
            else:
                run.append(unit)
    except CameraError:
        yield run
        raise
    yield run


def in_full_hd(width: int, height: int) -> int:
    """For how many frames one of this size counts, where memory is to be bounded."""
    return max(round(width * height / _FULL_HD), 1)


class RunDecoder:
    """Takes over from a decoder for the pictures that are like its last."""

    def __init__(self, route: Route = NOWHERE) -> None:
        """The thread takes the `route` round each run, while the GPU does the decoding."""
        self.is_ready, self._loop, self._tables = False, LoopState.new(), _Tables()
        self._route, self._route_on_gpu = NOWHERE, route

    def follow(self, decoder: Decoder, surface: Surface) -> None:
        """After each surface that the decoder has given in Python."""
        self.is_ready = False
        if isinstance(surface.pixels, GpuYuv):
            self._route = self._route_on_gpu
        elif self._route is not NOWHERE:
            leave(self._route)
            self._route = NOWHERE
        if isinstance(decoder, SoftwareDecoder) and decoder.look:
            self.is_ready, self._decoder, self._like = True, decoder, surface
            self._loop.decoder, self._loop.look[:] = libav.address_of(decoder.context), decoder.look

    def frames(self, run: Run, maker: FrameMaker, start: float) -> Iterator[Frame]:
        """Takes a run through the decode step. Its file began at the Unix time `start`."""
        owner, state, now = self._tables.borrow(), maker.camera.stream, time.monotonic()
        count = _step_through(self._loop, state, _joined(run), now, owner.what, self._route)
        like, wanted = maker.shaped(self._like), _wanted(owner.what[:count])
        if isinstance(like.pixels, GpuYuv):  # they differ only in their addresses
            (height, width), camera = like.pixels.shapes[0], maker.camera.settings
            picture = maker.uploader.buffer(like.pixels).picture
            for at, _, pts in wanted:
                yield Frame(
                    camera, start + pts, pts, width, height, picture(at, owner), like.aspect
                )
        else:
            for at, strides, pts in wanted:
                yield maker.make(_moved(like, at, strides, owner), start + pts, pts)

    def one_for_each(self, run: Run) -> list[Surface]:
        """Stops at the first unit that does not give exactly one picture."""
        owner = self._tables.borrow()
        wanted = _wanted(owner.what[: _decode_each(self._loop, _joined(run), owner.what)])
        return [_moved(self._like, at, strides, owner) for at, strides, _ in wanted]


def _wanted(pictures: Table[_Picture]) -> Iterator[tuple[list[int], list[int], float]]:
    """Each one's planes, their strides, and its pts."""
    frames = pictures["frame"]
    columns = frames["data"].tolist(), frames["linesize"].tolist(), pictures["pts"].tolist()
    return compress(zip(*columns, strict=True), pictures["wanted"].tolist())


def _moved(like: Surface, planes: list[int], strides: list[int], owner: Lease) -> Surface:
    return Surface(like.pixels.moved_to(planes, strides, owner), 0, like.aspect)


class _Tables:
    """Each holds a run's pictures until they are dropped. A later run frees them, with no GIL."""

    def __init__(self) -> None:
        self._idle: list[Table[_Picture]] = []
        weakref.finalize(self, _clear_all, self._idle).atexit = False

    def borrow(self) -> Lease:
        table = self._idle.pop(0) if self._idle else _Picture.table(_LONGEST + _MOST_HELD)
        return Lease(table, self._give_back)

    def _give_back(self, table: Table[_Picture]) -> None:
        self._idle.append(table)


def _clear_all(tables: list[Table[_Picture]]) -> None:
    for table in tables:
        _clear(table)


def _joined(run: Run) -> _Joined:
    data = np.frombuffer(bytearray().join([unit.data.data for unit in run]), np.uint8)
    starts: Any = np.array([0, *accumulate(len(unit.data) for unit in run)])
    stamps: Any = np.array([unit.stamp for unit in run], np.float64)
    return _Joined(data, starts, stamps)


@monomorphic
@blocking
def _step_through(
    loop: LoopState,
    state: StreamState,
    run: _Joined,
    now: float,
    pictures: Table[_Picture],
    route: Route,
) -> int:
    move_to(route.away)
    _clear(pictures)
    count = 0
    for index in range(len(run.stamps)):
        data = run.data[run.starts[index] : run.starts[index + 1]]
        if not step.admit(state, data, run.stamps[index], False, False, False, now, 0.0):
            continue
        made = _decode(loop, data, state.units, pictures[count:])
        if made == NONE:
            step.lose(state, step.DAMAGE)
            continue
        for picture in pictures[count : count + made]:
            picture.wanted, picture.pts = step.accept(state, picture.frame["pts"]), state.pts
            if not picture.wanted:
                libav.clear_frame(address_of(picture.frame))
        count += made
    move_to(route.back)
    return count


@monomorphic
@blocking
def _decode_each(loop: LoopState, run: _Joined, pictures: Table[_Picture]) -> int:
    _clear(pictures)
    for index in range(len(run.stamps)):
        data = run.data[run.starts[index] : run.starts[index + 1]]
        if _decode(loop, data, index, pictures[index:]) != 1:
            return index
        pictures[index].wanted = True
    return len(run.stamps)


@compiled
def _decode(loop: LoopState, data: Bytes, number: int, pictures: Table[_Picture]) -> int:
    """Returns how many pictures have come, or NONE for damage."""
    if not send(loop, data, number):
        return NONE
    count, sound, status = 0, True, 0
    while count < len(pictures):
        status = libav.receive_frame(loop.decoder, address_of(loop.frame))
        if status < 0:
            break
        sound &= is_as_expected(loop)
        libav.move_frame(address_of(pictures[count].frame), address_of(loop.frame))
        count += 1
    if sound and (count or status == libav.AGAIN):
        return count
    _clear(pictures[:count])
    return NONE


@blocking
def _clear(pictures: Table[_Picture]) -> None:
    for picture in pictures:
        if picture.frame["data"][0]:
            libav.clear_frame(address_of(picture.frame))
