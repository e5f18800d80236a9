"""Uses the first of several decoders that takes a stream."""

import time
from collections.abc import Callable, Hashable, Sequence

from analyticsd.decode.base import (
    AccessUnit,
    Busy,
    CannotDecode,
    Damaged,
    Decoder,
    NoRoom,
    OpenDecoder,
    Stream,
    Surface,
    sps_of,
)

_MOST_HELD = 32  # access units; no decoder holds back more
_PATIENCE = 30.0  # seconds for which a decoder may be too busy to start


class Unopened:
    """Stands in until a stream's first keyframe, before which nothing is decoded."""

    name, reorders = "none", False

    def __init__(self, stream: Stream) -> None:
        pass

    def decode(self, unit: AccessUnit | None) -> list[Surface]:
        return []

    def flush(self) -> None:
        pass


class DecoderChain:
    def __init__(
        self, stream: Stream, decoders: Sequence[OpenDecoder], on_fallback: Callable[[str], None]
    ) -> None:
        self.stream, self.on_fallback, self._made = stream, on_fallback, time.monotonic()
        self.displaced = False  # a better decoder had no room for it
        self.look: Hashable = None  # of its last picture: size, colours and aspect, on any decoder
        self.sps = b""  # of its last keyframe
        self.privacy: Hashable = None  # what may be shown of the pictures that it has held
        self.numbered = 0  # the highest number that another camera's units had
        self._held: list[AccessUnit] = []  # a keyframe and what followed, until a picture comes
        self.decoder, self._others = self._open_first(decoders)

    @property
    def is_open(self) -> bool:
        return not isinstance(self.decoder, Unopened)

    def decode(self, unit: AccessUnit | None) -> list[Surface]:
        if unit and self._others and (unit.keyframe or 0 < len(self._held) < _MOST_HELD):
            self._held = [*(() if unit.keyframe else self._held), unit]
        if unit and unit.keyframe:
            self.sps = sps_of(unit, self.stream.codec) or self.sps
        try:
            surfaces = self.decoder.decode(unit)
        except Busy:
            if not self._held or time.monotonic() < self._made + _PATIENCE:
                raise
            surfaces = self.displace(replay=True)
        except (CannotDecode, Damaged) as error:
            if not self._held:
                raise Damaged from None
            surfaces = self.fall_back(f"{self.decoder.name} fails on {self.stream.codec}: {error}")
        if surfaces:
            pixels, _, aspect = surfaces[-1]
            self._held, self.look = [], (pixels.shapes[0], pixels.colors, aspect)
        return surfaces

    def displace(self, replay: bool = False) -> list[Surface]:
        self.displaced = True
        return self.fall_back(f"{self.decoder.name} has no room for more cameras", replay)

    def fall_back(self, reason: str, replay: bool = True) -> list[Surface]:
        """If the next decoder fails on the same units, they are damaged, and nothing changes."""
        (decoder, others), held, self._held = self._open_first(self._others), self._held, []
        surfaces = [surface for unit in held if replay for surface in decoder.decode(unit)]
        self.decoder, self._others = decoder, others
        self.on_fallback(reason)
        return surfaces

    def _open_first(self, decoders: Sequence[OpenDecoder]) -> tuple[Decoder, Sequence[OpenDecoder]]:
        for index, open_decoder in enumerate(decoders[:-1], 1):
            try:
                return open_decoder(self.stream), decoders[index:]
            except CannotDecode as error:
                self.displaced |= isinstance(error, NoRoom)
                self.on_fallback(str(error))
        return decoders[-1](self.stream), ()
