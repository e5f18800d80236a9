"""Reads the configuration again, and applies what can change while running."""

import asyncio
import gc
import socket
import time
from collections.abc import Callable

import msgspec
import structlog

from analyticsd.config.schema import Config
from analyticsd.config.shard import Shard
from analyticsd.errors import ConfigError
from analyticsd.inference.sizes import total_fps
from analyticsd.models.model_set import ModelSet
from analyticsd.pipeline import Pipeline
from analyticsd.service import control, systemd
from analyticsd.service.control import Outcome
from analyticsd.service.manager import CameraManager
from analyticsd.threads import in_thread, yielding

log = structlog.get_logger()

_RELOADED = "cameras", "areas", "rules"
_LONGEST_REASON = 800  # characters; every `daemon/` message repeats it


def own_part(config: Config, shard: Shard | None) -> Config:
    """With only the cameras and areas that this daemon watches."""
    if not (config.cameras or config.http):
        raise ConfigError(
            "camera: there is none; add a [[camera]] with an `id` and a `url`, or [http] to add "
            "them from the page"
        )
    ids = {camera.id for camera in config.cameras if shard is None or shard.has(camera.id)}
    areas = []
    for area in config.areas:
        doors = {line.partition("/")[0] for line in area.lines}
        if doors <= ids:
            areas.append(area)
        elif doors & ids:
            raise ConfigError(
                f"area[{area.name}].lines: its cameras fall in different shards; give them a "
                "daemon and a file of their own"
            )
    cameras = tuple(camera for camera in config.cameras if camera.enabled and camera.id in ids)
    return msgspec.structs.replace(config, cameras=cameras, areas=tuple(areas))


class Reloader:
    def __init__(self, running: Config, read: Callable[[], Config], shard: Shard | None) -> None:
        self._running, self._read, self._shard = running, read, shard
        self._requested = asyncio.Event()
        self.turn = asyncio.Lock()  # from reading the file until what it says is in effect
        self._clients: list[asyncio.StreamWriter] = []  # waiting for the next reload
        self._outcome = Outcome()
        self._listener: socket.socket | None = None
        try:
            self._listener = control.listen()  # now, so that an early request waits its turn
        except OSError as error:
            log.warning("`analyticsd reload` will not work, but SIGHUP will", error=error.strerror)

    def request(self) -> None:
        self._requested.set()

    def problems(self) -> list[str]:
        return [self._outcome.problem] if self._outcome.problem else []

    async def run(self, pipeline: Pipeline, manager: CameraManager) -> None:
        if self._listener:
            await asyncio.start_unix_server(self._accept, sock=self._listener)
        while await self._requested.wait():
            self._requested.clear()
            clients, self._clients = self._clients, []
            systemd.notify(reloading=1, monotonic_usec=time.monotonic_ns() // 1000)
            async with self.turn:
                await self._reload(pipeline, manager)
            gc.collect(0)  # reading the file leaves cycles, and the next collection is far off
            # Before the answer, or systemd would take the daemon to be reloading still.
            systemd.notify(ready=1, status=self._outcome.problem or "Reloaded")
            for client in clients:
                _answer(client, self._outcome)

    def _accept(self, _: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        if control.is_allowed(client.get_extra_info("socket")):
            self._clients.append(client)
            self.request()
        else:
            _answer(client, Outcome(False, "Only root and the daemon's own user may reload it"))

    async def _reload(self, pipeline: Pipeline, manager: CameraManager) -> None:
        try:
            config = await in_thread("reload", lambda: yielding(self._read))
            own_part(config, self._shard)
            pipeline.scene.models.resolve_names(config)
        except Exception as error:
            # The text of any other error is left out, since it may quote the file.
            reason = str(error) if isinstance(error, ConfigError) else type(error).__name__
            reason = reason.encode(errors="replace").decode()[:_LONGEST_REASON]
            log.error("not reloaded; nothing has changed", error=reason)
            self._outcome = Outcome(False, f"Not reloaded, and running as before: {reason}")
        else:
            await self.apply(config, pipeline, manager)

    async def apply(self, config: Config, pipeline: Pipeline, manager: CameraManager) -> None:
        """One that has been checked. The caller holds `turn`."""
        own, models = own_part(config, self._shard), pipeline.scene.models
        if keys := _needing_restart(self._running, own, models):
            log.warning("these changes need a restart, and are not in effect", keys=keys)
        old, new = manager.cameras, {camera.id: camera for camera in own.cameras}
        reloaded = {name: getattr(own, name) for name in _RELOADED}
        applied = msgspec.structs.replace(self._running, **reloaded)
        await pipeline.after_frames(lambda: pipeline.configure(applied))
        await manager.apply(own.cameras)
        log.info(
            "reloaded",
            added=[id_ for id_ in new if id_ not in old],
            changed=[id_ for id_ in new if id_ in old and old[id_] != new[id_]],
            removed=[id_ for id_ in old if id_ not in new],
        )
        problem = f"Restart to apply the changes to {', '.join(keys)}" if keys else None
        self._outcome = Outcome(True, problem)


def _answer(client: asyncio.StreamWriter, outcome: Outcome) -> None:
    client.write(msgspec.json.encode(outcome))
    client.close()


def _needing_restart(running: Config, wanted: Config, models: ModelSet) -> list[str]:
    tables = [
        field.encode_name
        for field in msgspec.structs.fields(Config)
        if field.name not in _RELOADED
        and getattr(running, field.name) != getattr(wanted, field.name)
    ]
    if total_fps(wanted.cameras) > models.detector.most_fps:
        tables.append("detector.size, which is now smaller by default")
    floor = models.detector.suppression.floor  # it is compiled into the device's graphs
    low = [camera for camera in wanted.cameras if (camera.confidence or 1) < floor]
    return tables + [f"camera[{camera.id}].confidence" for camera in low]
