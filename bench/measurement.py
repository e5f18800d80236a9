"""Runs the real daemon on simulated cameras, and measures what a subscriber gets."""

import os
import signal
import subprocess
import time
from array import array
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import psutil
import zmq

from analyticsd.config.schema import Camera, Config
from analyticsd.config.secret import Secret
from analyticsd.inference import has_nvidia_gpu
from analyticsd.inference.sizes import runtime_for_cameras
from bench import stages
from bench.looping_cameras import LoopingCameras
from bench.placement import away_from_interrupts
from bench.process import RunningDaemon, waiting
from bench.rig import HOST, free_port
from bench.simulated_cameras import SimulatedCameras, with_state_in

REGIONS = {
    "zone": [{"name": "middle", "points": [[0.2, 0.2], [0.8, 0.2], [0.8, 1], [0.2, 1]]}],
    "line": [{"name": "across", "points": [[0.3, 1], [0.3, 0]]}],
}
HEADING = (
    "| Cameras | Seconds | Own client | On NVDEC | fps | Delivered | Worst camera | p50 ms "
    "| p99 ms | p99 after `time` | Cores | Host MiB | GPU MiB |\n" + "| ---: " * 13 + "|"
)


class Received(msgspec.Struct):
    type: str
    camera: str = ""
    time: float = 0
    pts: float = 0
    decoder: str | None = None
    client: str | None = None


class FrameTimes(defaultdict):
    """By camera. In lists, a million floats would stop the subscriber at each collection."""

    def __init__(self) -> None:
        super().__init__(partial(array, "d"))

    def of(self, camera: str) -> np.ndarray:
        """Three rows: when each frame was received, its `time`, and its `pts`."""
        return np.array(self[camera]).reshape(-1, 3).T


@dataclass
class Result:
    cameras: int
    seconds: float
    own_client: int
    on_nvdec: int
    fps: float
    delivered: float  # the share of the frames that the cameras sent
    worst_camera: float
    p50: float  # ms, from when the camera sent a frame until the subscriber has its message
    p99: float
    p99_after_time: float  # the same, from the message's `time`
    cores: float
    host_mib: float
    gpu_mib: float
    stages: str  # a row of `stages.HEADING`

    @property
    def holds(self) -> bool:
        return self.delivered >= 0.995 and self.p99 <= 50

    def __str__(self) -> str:
        return (
            f"| {self.cameras} | {self.seconds:g} | {self.own_client} | {self.on_nvdec} "
            f"| {self.fps:.0f} | {self.delivered:.2%} | {self.worst_camera:.1%} | {self.p50:.1f} "
            f"| {self.p99:.1f} | {self.p99_after_time:.1f} | {self.cores:.1f} "
            f"| {self.host_mib:.0f} | {self.gpu_mib:.0f} |"
        )


class Measurement:
    """One daemon, or several shards. Cameras are added by reloading, which spares a restart."""

    def __init__(
        self,
        simulator: SimulatedCameras | LoopingCameras,
        document: dict,
        flags: list[str],
        shards: int,
        cores: int | None,
    ) -> None:
        pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
        self._simulator, self._document = simulator, sized_for_many(document, flags)
        self._frames = FrameTimes()
        self._statuses: dict[str, Received] = {}
        self._decode, self._poller = msgspec.json.Decoder(Received).decode, zmq.Poller()
        self._gpu_before, started = gpu_mib(), time.time()
        self.daemons, self.http = [], [f"{HOST}:{free_port()}" for _ in range(shards)]
        with ExitStack() as running:
            for shard, http in enumerate(self.http):
                folder = simulator.folder / f"shard{shard}"
                folder.mkdir(exist_ok=True)
                arguments = [*flags, f"--set=http.bind={http}"]
                arguments += [f"--shard={shard}/{shards}"] * (shards > 1)
                options = {"preexec_fn": pin, "env": with_state_in(folder)}
                daemon = RunningDaemon(folder, self._with_cameras(1), *arguments, **options)
                self.daemons.append(running.enter_context(daemon))
                self._poller.register(daemon.socket, zmq.POLLIN)
            while not self._frames:
                self._listen(0.05)
            self._running = running.pop_all()
        self.first_result = self._frames.of(simulator.names[0])[0, 0] - started

    def __enter__(self) -> "Measurement":
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def measure(self, count: int, seconds: float, settle: float) -> Result:
        """`count` must not be less than the last one."""
        self._simulator.grow(count)
        for daemon in self.daemons:
            daemon.write_config(self._with_cameras(count))
            daemon.process.send_signal(signal.SIGHUP)
        deadline = time.time() + 60
        while len(self._frames) < count and time.time() < deadline:
            self._listen(0.1)
        self._wait_for_stable_decoders(settle)
        before = self.totals()
        processes = [psutil.Process(daemon.process.pid) for daemon in self.daemons]
        with away_from_interrupts(self._listen, but=processes):  # which also outlasts the scrape
            begin, cpu = time.time(), -sum(sum(p.cpu_times()[:2]) for p in processes)
            self._listen(seconds)
            end, cpu = time.time(), cpu + sum(sum(p.cpu_times()[:2]) for p in processes)
            self._listen(0.8)
        shares, delays = zip(
            *(self._of(n, begin, end) for n in self._simulator.names[:count]), strict=True
        )
        (got, due), delays = np.transpose(shares), np.concatenate(delays) * 1000
        delays = delays if len(delays) else np.full((1, 2), np.nan)
        return Result(
            count,
            seconds,
            sum(status.client == "own" for status in self._statuses.values()),
            sum(status.decoder == "nvdec" for status in self._statuses.values()),
            got.sum() / (end - begin),
            got.sum() / due.sum(),
            (got / due).min(),
            *np.percentile(delays[:, 0], [50, 99]),
            np.percentile(delays[:, 1], 99),
            cpu / (end - begin),
            sum(process.memory_info().rss for process in processes) / 2**20,
            gpu_mib() - self._gpu_before,
            stages.row(count, self.totals() - before),
        )

    def totals(self) -> Counter[tuple[str, str]]:
        token_file = self._document.get("http", {}).get("token_file")
        return stages.totals(self.http, Path(token_file).read_text().strip() if token_file else "")

    def _wait_for_stable_decoders(self, seconds: float) -> None:
        """Until no camera has left NVDEC for so long, or four times that has passed."""
        started = moved_at = time.time()
        moved = self._moved()
        while time.time() < min(moved_at + seconds, started + 4 * seconds):
            self._listen(0.5)
            if moved != (moved := self._moved()):
                moved_at = time.time()

    def _moved(self) -> int:
        return sum(daemon.log.count("using the next decoder") for daemon in self.daemons)

    def _of(self, name: str, begin: float, end: float) -> tuple[tuple[int, int], np.ndarray]:
        """A camera's frames received and sent in that time, and the delays of the former."""
        received, times, pts = self._frames.of(name)
        sent = self._simulator.sending_times(name, times, pts) if len(times) else times
        counted = (begin <= sent) & (sent < end)
        delays = np.column_stack([received - sent, received - times])[counted]
        return (counted.sum(), self._simulator.count_sent(name, begin, end)), delays

    def _with_cameras(self, count: int) -> dict:
        cameras = map(self._simulator.settings, self._simulator.names[:count])
        return self._document | {"camera": [camera | REGIONS for camera in cameras]}

    def _listen(self, seconds: float) -> None:
        until = time.time() + seconds
        while time.time() < until:
            ready = self._poller.poll(50)
            for daemon in () if ready else self.daemons:
                if daemon.process.poll() is not None:
                    raise SystemExit(f"the daemon has stopped:\n{daemon.log}")
            for socket, _ in ready:
                for now, payload in waiting(socket):
                    if (message := self._decode(payload)).type == "frame":
                        self._frames[message.camera].extend((now, message.time, message.pts))
                    elif message.type == "status":
                        self._statuses[message.camera] = message


def sized_for_many(document: dict, flags: list[str]) -> dict:
    """With the default input size for many cameras. One camera would get a larger size."""
    if "detector" in document or any("detector.model" in flag for flag in flags):
        return document
    return document | {"detector": {"size": [640, 384]}}


def batched_for(cameras: int, document: dict) -> dict:
    """With the default `max_batch` for so many. The daemon starts with one, and gets more later."""
    many = Config(cameras=(Camera(id="any", url=Secret("unused")),) * cameras)
    batch = {"max_batch": runtime_for_cameras(many).batch}
    return document | {"runtime": batch | document.get("runtime", {})}


def gpu_mib() -> float:
    """In use on the first GPU, by all processes."""
    if not has_nvidia_gpu():
        return 0
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return float(subprocess.check_output(query))
