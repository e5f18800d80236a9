"""One camera in the scene: its settings, its rows in the tables, and its counts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from analyticsd.analytics.regions import CENTER, FEET, IGNORED_ZONE, LINE, ON_HEAD, ZONE
from analyticsd.analytics.tables import Tables
from analyticsd.config.schema import Camera, Line, Region, Zone
from analyticsd.messages import LineCount, ZoneCount
from analyticsd.tracking.labels import HEAD, PERSON, Labels

_ANCHORS = {"feet": FEET, "center": CENTER, "head": ON_HEAD}


@dataclass(slots=True)
class CameraEntry:
    """Other threads read the counts, so a count is replaced, never changed."""

    camera: Camera
    row: int
    seqs: Iterator[int]  # of its frames
    regions: tuple[Region, ...] = ()
    lines: dict[str, LineCount] = field(default_factory=dict)
    zones: dict[str, ZoneCount] = field(default_factory=dict)

    def counts(self, camera: Camera) -> tuple[dict[str, LineCount], dict[str, ZoneCount]]:
        """For the lines and zones of these settings."""
        zones = [zone for zone in camera.zones if not zone.ignore]
        return (
            {line.name: self.lines.get(line.name, LineCount()) for line in camera.lines},
            {zone.name: self.zones.get(zone.name, ZoneCount()) for zone in zones},
        )

    def allow(self, camera: Camera, slots: list[int], tables: Tables, labels: Labels) -> None:
        """Its tracks lose at once the attributes that these settings do not allow."""
        for index, name in enumerate(labels.attribute_names):
            tables.allowed[self.row, index] = camera.attributes is None or name in camera.attributes
            if not tables.allowed[self.row, index]:
                tables.pool.votes[slots, index] = 0

    def configure(self, camera: Camera, slots: list[int], tables: Tables, labels: Labels) -> None:
        """A zone or line that keeps its name keeps its counts and its tracks' states."""
        before, regions = self.regions, (*camera.zones, *camera.lines)
        self.lines, self.zones = self.counts(camera)
        self.camera, self.regions = camera, regions
        tables.reserve_cameras(0, len(regions), sum(len(region.points) for region in regions))
        tables.cameras["roi"][self.row], tables.cameras[self.row].regions = camera.roi, len(regions)
        layout, start = tables.layout, 0
        states = {(_role(old), old.name): layout.states[slots, i] for i, old in enumerate(before)}
        for index, region in enumerate(regions):
            role, stop = _role(region), start + len(region.points)
            edited = region not in before
            layout.regions[self.row, index] = role, _ANCHORS[region.anchor], start, stop, edited
            layout.points[self.row, start:stop] = list(region.points)
            layout.states[slots, index] = states.get((role, region.name), 0)
            kinds = {labels.kinds.get(label) for label in region.labels}
            if role == IGNORED_ZONE and PERSON in kinds:
                kinds.add(HEAD)  # a poster often shows no more than a face
            layout.watched[self.row, index] = [kind in kinds for kind in range(len(labels.names))]
            start = stop


def _role(region: Region) -> int:
    if isinstance(region, Line):
        return LINE
    return IGNORED_ZONE if isinstance(region, Zone) and region.ignore else ZONE
