"""Sources share the models and the device, and nothing else. So none can change another's
messages: each has its own tracks, rules, areas and `run`."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from analyticsd.analytics.analyzer import Analyzer
from analyticsd.analytics.scene import Scene
from analyticsd.config.models import Tracking
from analyticsd.config.schema import Camera, Config
from analyticsd.config.timezone import site_zone
from analyticsd.drawing import Output
from analyticsd.errors import ConfigError
from analyticsd.recording.analysis import Recording
from analyticsd.recording.footage import Footage
from analyticsd.recording.lookahead import Lookahead
from analyticsd.sinks.snapshots import SnapshotWriter
from analyticsd.stamp import Stamp


class Loader:
    """Making one loads the models, for sources that have this camera's settings."""

    def __init__(
        self,
        config: Config,
        camera: Camera,
        *,
        one_by_one: bool = False,
        only_stills: bool = False,
        draws: bool = False,
        snapshots: Path | None = None,
    ) -> None:
        """An engine for frames that come `one_by_one` is quicker to build."""
        self.makes_pictures = draws or bool(snapshots)
        if self.makes_pictures and camera.pictures == "none":
            raise ConfigError(f'camera[{camera.id}].pictures: is "none", so none is made')
        if one_by_one or only_stills:
            config = replace(config, runtime=replace(config.runtime, max_batch=1))
        door = f"{camera.id}/"
        areas = tuple(a for a in config.areas if any(line.startswith(door) for line in a.lines))
        self._config = replace(config, cameras=(camera,), areas=areas)
        scene = Analyzer.load(self._config_for(camera, only_stills), Stamp()).scene
        self.camera, self.models, self.device = camera, scene.models, scene.device()
        self.lookahead, self._labels = Lookahead(scene), scene.labels
        zone = site_zone(config)
        self._snapshots = SnapshotWriter(snapshots, self.device, zone) if snapshots else None
        self._runs = itertools.count(int(scene.stamp.run, 16))  # random ones could collide

    def open(
        self,
        footage: Footage,
        outputs: Sequence[Output] = (),
        start: float = 0,
        name: str | None = None,
    ) -> Recording:
        """`name` is its messages' `file`. Any thread may call this."""
        config = self._config_for(footage.camera, footage.is_still)
        stamp = Stamp(run=f"{next(self._runs) % 2**32:08x}", file=name)
        analyzer = Analyzer(Scene(config, self.models, stamp, self.lookahead.device, self._labels))
        return Recording(analyzer, footage, outputs, start, self._snapshots)

    def _config_for(self, camera: Camera, is_still: bool) -> Config:
        config = _with_camera(self._config, camera)
        return replace(config, tracking=Tracking(enabled=False)) if is_still else config


def _with_camera(config: Config, camera: Camera) -> Config:
    """In place of its only one. The rules and areas follow, if the id is another."""
    old, new = config.cameras[0].id, camera.id
    if old == new:
        return replace(config, cameras=(camera,))
    rules = [replace(rule, cameras=(new,)) if rule.cameras else rule for rule in config.rules]
    areas = [
        replace(area, lines=tuple(new + line.removeprefix(old) for line in area.lines))
        for area in config.areas
    ]
    return replace(config, cameras=(camera,), rules=tuple(rules), areas=tuple(areas))
