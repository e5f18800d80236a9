"""Bounds the hardware decoders that are open, and passes idle ones from camera to camera."""

import copy
import time
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from analyticsd.decode.base import AccessUnit, Decoder, NoRoom, OpenDecoder, Stream, sps_of
from analyticsd.decode.chain import DecoderChain, Unopened
from analyticsd.decode.slots import Slots

_RESERVE = 32  # idle decoders that are left for cameras that wake
_IDLE_FOR = 300.0  # seconds, after which one is closed
_BETWEEN_CLOSINGS = 2.0  # seconds, for each one in use, since a closing stops them all for 0.18 s


class Kind(NamedTuple):
    """Streams of one kind can follow each other through a decoder, from an IDR on."""

    stream: Hashable  # all that is known before its first picture
    privacy: Hashable
    reorders: bool
    look: Hashable


class _Idle(NamedTuple):
    chain: DecoderChain
    since: float


class DecoderPool:
    """For any thread. A decoder closes when nothing refers to it.

    There is no lock: hundreds of threads would each have to win the GIL to pass it on.
    """

    def __init__(self, decoders: Sequence[OpenDecoder], slots: Slots | None = None) -> None:
        """The last of the `decoders` has no limit."""
        self._slots, self._decoders, self._next_closing = slots or Slots(), decoders, 0.0
        self._limited: weakref.WeakSet[Decoder] = weakref.WeakSet()
        self._idle: defaultdict[Kind, deque[_Idle]] = defaultdict(deque)  # oldest first

    def open(self, stream: Stream, on_fallback: Callable[[str], None]) -> DecoderChain:
        *hardware, last = self._decoders
        limited = [partial(self._open_limited, each) for each in hardware]
        return DecoderChain(stream, [*limited, last], on_fallback)

    def first_for(self, stream: Stream, on_fallback: Callable[[str], None]) -> DecoderChain:
        """Where an idle one might serve, the choice is left to `open_at`."""
        if stream.demuxed:
            return self.open(stream, on_fallback)
        return DecoderChain(stream, [Unopened], on_fallback)

    def open_at(self, keyframe: AccessUnit, unopened: DecoderChain) -> DecoderChain:
        """An idle one that fits is never closed to make room: that would stall every camera."""
        unopened.sps = sps_of(keyframe, unopened.stream.codec) if keyframe.idr else b""
        idle = self.take_instead_of(unopened, _RESERVE if self._slots.has_room() else 0)
        return idle or self.open(unopened.stream, unopened.on_fallback)

    def take(self, kind: Kind, stream: Stream, on_fallback: Callable[[str], None]) -> DecoderChain:
        """The one that was last given back, so that the others can be closed. It may still hold
        another camera's pictures, whose numbers are `numbered` at most."""
        try:
            chain = self._idle[kind].pop().chain
        except IndexError:
            chain = self.open(stream, on_fallback)
        chain.on_fallback, chain.privacy = on_fallback, kind.privacy
        return chain

    def take_instead_of(
        self, waiting: DecoderChain, reserve: int = _RESERVE
    ) -> DecoderChain | None:
        """An idle one for the same SPS, in place of one that has not been opened yet."""
        for kind, idle in self._idle.copy().items():
            if waiting.sps and kind[:2] == kind_of(waiting)[:2] and len(idle) > reserve:
                return self.take(kind, waiting.stream, waiting.on_fallback)
        return None

    def give_back(self, chain: DecoderChain) -> None:
        """One that stood in for hardware is closed, since there may be room by now."""
        if not chain.displaced:
            self._idle[kind_of(chain)].append(_Idle(chain, time.monotonic()))
        self.close_idle()

    def displace(self, chain: DecoderChain) -> Kind:
        """Moves a stream to its next decoder, and keeps the one that it leaves. Closing that would
        put the other cameras behind, and so make them move too. Returns what to `forget`."""
        left = copy.copy(chain)
        chain.displace()
        self._idle[kind := kind_of(left)].append(_Idle(left, time.monotonic()))
        return kind

    def forget(self, kind: Kind) -> None:
        """Closes one for a camera that has gone while it slept, or after it had moved."""
        with suppress(IndexError):
            self._idle[kind].pop()

    def close_idle(self) -> None:
        """For sleeping cameras to call now and then."""
        if (now := time.monotonic()) >= self._next_closing:
            in_use = len(self._limited) - sum(map(len, self._idle.copy().values()))
            self._next_closing = now + _BETWEEN_CLOSINGS * max(in_use, 1)
            self._close_one(lambda idle: idle.since < now - _IDLE_FOR)

    def _close_one(self, fits: Callable[[_Idle], bool]) -> bool:
        for kind, idle in self._idle.copy().items():
            for found in filter(fits, idle.copy()):
                with suppress(ValueError):  # a camera has just taken it
                    idle.remove(found)
                    return True
            if not idle:
                self._idle.pop(kind, None)
        return False

    def _open_limited(self, open_decoder: OpenDecoder, stream: Stream) -> Decoder:
        free = self._reserve()
        try:
            decoder = open_decoder(stream)
        except BaseException:
            free()
            raise
        weakref.finalize(decoder, free).atexit = False
        self._limited.add(decoder)
        return decoder

    def _reserve(self) -> Callable[[], None]:
        """Closes an idle decoder if it must."""
        while not (free := self._slots.take()):
            if not self._close_one(lambda idle: idle.chain.decoder in self._limited):
                raise NoRoom("the hardware decoder has no room for more cameras")
        return free


def kind_of(chain: DecoderChain) -> Kind:
    """NVDEC is opened for one SPS, which also says how many reference frames it must hold. Streams
    from FFmpeg's client bring a context of their own, and GStreamer follows one stream's clock."""
    stream, decoder = chain.stream, chain.decoder
    alone = stream.demuxed or decoder.name == "gstreamer"
    known = id(stream) if alone else (stream.codec, stream.strict, chain.sps)
    return Kind(known, chain.privacy, decoder.reorders, chain.look)
