"""Remembers the tracks, visits and alerts that have begun, so that a crash leaves none open."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress

import msgspec

from analyticsd.config.schema import Config
from analyticsd.errors import AnalyticsError
from analyticsd.messages import Alert, Event, Journalled
from analyticsd.models.model_set import load_models

_ENDS = {
    "zone_enter": "zone_exit",
    "track_start": "track_end",
    "start": "end",
}


class Unended:
    """The changes to that table which are yet to be stored. None removes a key."""

    def __init__(self) -> None:
        self._changes: dict[str, Journalled | None] = {}
        self._on_disk: set[str] = set()  # or on the way there

    def load(self, starts: Mapping[str, Journalled | None]) -> None:
        self._on_disk.update(starts)
        self._changes |= {key: None for key, start in starts.items() if start is None}

    def note(self, events: Iterable[Journalled]) -> None:
        for event in events:
            kind = event.state if isinstance(event, Alert) else event.kind
            if kind in _ENDS:
                self._changes[_key(event)] = event
            elif kind in _ENDS.values():
                if (key := _key(event)) in self._on_disk:
                    self._changes[key] = None
                else:  # so the changes do not pile up while the disk is full
                    self._changes.pop(key, None)

    def changes(self) -> dict[str, Journalled | None]:
        self._on_disk.update(self._changes)  # `|=` with a dict's keys would copy the set
        return dict(self._changes)

    def stored(self, changes: Mapping[str, Journalled | None]) -> None:
        for key, start in changes.items():
            if self._changes[key] is start:
                del self._changes[key]
                if start is None:
                    self._on_disk.discard(key)


def _key(event: Journalled) -> str:
    if isinstance(event, Alert):
        return event.id
    return f"{event.run}/{event.track}/{event.zone or ''}"


def endings(starts: list[Event], alive: float, last_seqs: Mapping[str, int]) -> list[Event]:
    """As the crashed run would have sent them, had it stopped when it was last `alive`."""
    seqs, ends = Counter(last_seqs), []
    for start in sorted(starts, key=lambda event: event.kind == "track_start"):
        if start.kind not in _ENDS:  # a damaged row
            continue
        duration = round(max(alive - start.time, 0), 3)
        end = msgspec.structs.replace(
            start,
            kind=_ENDS[start.kind],
            time=round(start.time + duration, 4),
            pts=round(start.pts + duration, 3),
            duration=duration,
            reason="shutdown",
            zones=[],
        )
        seqs[end.topic] = end.seq = seqs[end.topic] + 1
        ends.append(end)
    return ends


def remove_disabled_attributes(events: list[Event], config: Config) -> None:
    """The configuration may have turned some off since the events were stored."""
    if not any(event.attributes for event in events):
        return
    enabled: list[str] = []
    with suppress(AnalyticsError):  # it is reported when the daemon loads the models
        enabled = load_models(config).attributes
    allowed = {c.id: enabled if c.attributes is None else c.attributes for c in config.cameras}
    for event in events:
        names = allowed.get(event.camera, ())
        event.attributes = {k: v for k, v in event.attributes.items() if k in names}
