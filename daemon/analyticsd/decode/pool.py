"""Bounds the hardware decoders that are open, and passes idle ones from camera to camera."""

import threading
import time
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

from analyticsd.decode.base import Decoder, NoRoom, OpenDecoder, Stream
from analyticsd.decode.chain import DecoderChain
from analyticsd.decode.slots import Slots

_CHECKERS = 8  # decoders that work on sleeping cameras' keyframes at once
_IDLE_FOR = 60.0  # seconds, after which one is closed
_BETWEEN_CLOSINGS = 2.0  # seconds, since each holds up every camera


class _Idle(NamedTuple):
    kind: Hashable
    chain: DecoderChain
    since: float


class DecoderPool:
    """For any thread. A decoder closes when nothing refers to it."""

    def __init__(self, decoders: Sequence[OpenDecoder], slots: Slots | None = None) -> None:
        """The last of the `decoders` has no limit."""
        self.checkers = threading.Semaphore(_CHECKERS)
        self._slots, self._lock = slots or Slots(), threading.Lock()
        self._limited: weakref.WeakSet[Decoder] = weakref.WeakSet()
        self._idle: list[_Idle] = []  # oldest first
        self._decoders, self._next_closing = decoders, 0.0

    def open(self, stream: Stream, on_fallback: Callable[[str], None]) -> DecoderChain:
        *hardware, last = self._decoders
        limited = [partial(self._open_limited, each) for each in hardware]
        return DecoderChain(stream, [*limited, last], on_fallback)

    def take(
        self, kind: Hashable, stream: Stream, on_fallback: Callable[[str], None]
    ) -> DecoderChain:
        """The one that was last given back, so that the others can be closed. It may still hold
        another camera's pictures, whose numbers are `numbered` at most."""
        if not (chain := self._remove(lambda idle: idle.kind == kind, newest=True)):
            return self.open(stream, on_fallback)
        chain.on_fallback = on_fallback
        return chain

    def give_back(self, chain: DecoderChain) -> None:
        """One that stood in for hardware is closed, since there may be room by now."""
        now = time.monotonic()
        if not chain.displaced:
            with self._lock:
                self._idle.append(_Idle(kind_of(chain), chain, now))
        if now >= self._next_closing:
            self._next_closing = now + _BETWEEN_CLOSINGS
            self._remove(lambda idle: idle.since < now - _IDLE_FOR)

    def _remove(self, fits: Callable[[_Idle], bool], newest: bool = False) -> DecoderChain | None:
        with self._lock:
            places = range(len(self._idle))[:: -1 if newest else 1]
            place = next((place for place in places if fits(self._idle[place])), None)
            return None if place is None else self._idle.pop(place).chain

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
            if not self._remove(lambda idle: idle.chain.decoder in self._limited):
                raise NoRoom("the hardware decoder has no room for more cameras")
        return free


def kind_of(chain: DecoderChain) -> Hashable:
    """Streams of one kind can follow each other through a decoder, from an IDR on.

    NVDEC is opened for one SPS, which also says how many reference frames it must hold. Streams
    from FFmpeg's client bring a context of their own, and GStreamer follows one stream's clock.
    """
    stream, decoder = chain.stream, chain.decoder
    if stream.demuxed or decoder.name == "gstreamer":
        return id(stream)
    return stream.codec, stream.strict, decoder.reorders, chain.look, chain.sps
