"""Whether cameras that sleep give the events of every frame. docs/sleep.md has the method.

python -m bench.fleet CLIP... --cameras 250 500 [--sleep auto never] [--ceiling] [--plot a.png]

Each clip, from `bench.footage`, is one busy share. Its rows stop at the first that loses events.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import msgspec
import numpy as np
import psutil

from bench.cameras import duration, existing, figure_from, models_of, positive
from bench.looping_cameras import LoopingCameras
from bench.looping_server import Clip
from bench.measurement import REGIONS, FrameTimes, sized_for_many
from bench.placement import away_from_interrupts
from bench.process import COMMAND, RunningDaemon, waiting, write_config
from bench.simulated_cameras import with_state_in

# For `bench.footage`, in which people enter the zone at once, and cross each line once.
LINES = [
    {"name": "arrival", "points": [[0.1, 0.55], [0.9, 0.55]], "anchor": "head"},
    {"name": "exit", "points": [[0.75, 1], [0.75, 0]]},
]
PLACES = {"zone": REGIONS["zone"], "line": LINES}
COUNTED = "line_cross", "zone_enter"
AWAKE_AFTER = 3  # seconds with someone in view
LINGER = 6  # seconds after a row, for its late events
NEAR = 0.25  # seconds
HEADING = (
    "| Cameras | `sleep` | Events | Same `pts` | Near | Extra | Late, median s | Late, most s "
    "| Awake p99 ms | Asleep | On the CPU | Analysed | Dropped | Reconnects | Cores | Host MiB "
    "| Verdict |\n" + "| ---: " * 17 + "|"
)


class Heard(msgspec.Struct, gc=False):
    type: str
    camera: str = ""
    time: float = 0
    pts: float = 0
    kind: str = ""
    zone: str = ""
    line: str = ""
    direction: str = ""
    asleep: bool = False
    decoder: str | None = None
    analyzed: int = 0
    slept: int = 0
    dropped: int = 0
    reconnects: int = 0

    @property
    def what(self) -> tuple[str, ...]:
        return self.kind, self.zone, self.line, self.direction


@dataclass
class Result:
    busy: float
    keyframe_interval: float
    cameras: int
    mode: str
    events: int  # crossings and zone entries in the reference
    same: float  # shares of those
    near: float
    extra: float
    late: np.ndarray  # seconds, for these and the tracks' starts
    p99: float  # ms
    asleep: float
    on_cpu: float  # and awake
    analyzed: float
    dropped: float
    reconnects: int
    cores: float
    host_mib: float

    @property
    def keeps_events(self) -> bool:
        return self.same >= 0.99 and self.extra <= 0.01

    @property
    def holds(self) -> bool:
        on_time = _percentile(self.late, 100) <= self.keyframe_interval + 0.3
        return self.keeps_events and on_time and self.p99 <= 50

    def __str__(self) -> str:
        verdict = "held" if self.holds else "late" if self.keeps_events else "events differ"
        return (
            f"| {self.cameras} | {self.mode} | {self.events} | {self.same:.1%} | {self.near:.1%} "
            f"| {self.extra:.1%} | {_percentile(self.late, 50):.2f} "
            f"| {_percentile(self.late, 100):.2f} | {self.p99:.0f} | {self.asleep:.0%} "
            f"| {self.on_cpu:.1%} | {self.analyzed:.0%} | {self.dropped:.1%} "
            f"| {self.reconnects} | {self.cores:.2f} "
            f"| {self.host_mib:.0f} | {verdict if self.events else 'no events'} |"
        )


class Reference:
    """What `analyze` finds in every frame of the clip, by the frames' numbers."""

    def __init__(self, path: Path, rate: float, document: dict, flags: list[str]) -> None:
        camera = {"id": "clip", "url": path.absolute(), "max_fps": 2 * rate} | PLACES
        with tempfile.TemporaryDirectory() as folder:
            config = write_config(folder, document | {"camera": [camera]})
            output = subprocess.check_output([*COMMAND, "analyze", "-c", config, *flags, path])
        busy, self.events = [], {}  # for each event, how many frames later it is certain
        for line in output.splitlines():
            message = msgspec.json.decode(line, type=Heard)
            if message.type == "frame":
                busy.append(bool(json.loads(line)["objects"]))
            elif message.kind in (*COUNTED, "track_start"):
                number = round(message.pts * rate)
                self.events[number, message.what] = len(busy) - 1 - number
        self.busy = np.array(busy)
        self.awake = np.all([np.roll(busy, n) for n in range(round(AWAKE_AFTER * rate) + 1)], 0)


class Row:
    """One daemon's run."""

    def __init__(self, cameras: LoopingCameras, reference: Reference, daemon: RunningDaemon):
        self._cameras, self._reference, self._daemon = cameras, reference, daemon
        self._decode = msgspec.json.Decoder(Heard).decode
        self._frames = FrameTimes()
        self._events, self._statuses = defaultdict(list), {}
        self._states: list[tuple[bool, bool]] = []  # asleep, and awake on the CPU

    def measure(self, mode: str, seconds: float, settle: float) -> Result:
        clip, names, deadline = self._cameras.clip, self._cameras.names, time.time() + 120
        while len(self._frames) < len(names) and time.time() < deadline:
            self._listen(0.2)
        if starved := len(names) - len(self._frames):
            print(f"{starved} cameras have given no frame", flush=True)
        self._listen(settle)
        process = psutil.Process(self._daemon.process.pid)
        interval = len(clip) / len(clip.keyframes) / clip.rate
        with away_from_interrupts(self._listen, but=[process]):
            self._states = []
            begin, cpu, before = time.time(), sum(process.cpu_times()[:2]), self._totals()
            self._listen(seconds)
            end, cpu = time.time(), sum(process.cpu_times()[:2]) - cpu
            (analyzed, slept, dropped), states = self._totals() - before, np.mean(self._states, 0)
            self._listen(LINGER + interval)
        scores = [self._score(name, begin, end) for name in names]
        expected, same, near, extra, late, delays = map(np.hstack, zip(*scores, strict=True))
        return Result(
            self._reference.busy.mean(),
            interval,
            len(names),
            mode,
            expected.sum(),
            *(count.sum() / max(expected.sum(), 1) for count in (same, near, extra)),
            late,
            1000 * _percentile(delays, 99),
            *states,
            *(count / max(analyzed + slept + dropped, 1) for count in (analyzed, dropped)),
            sum(status.reconnects for status in self._statuses.values()),
            cpu / (end - begin),
            process.memory_info().rss / 2**20,
        )

    def _totals(self) -> np.ndarray:
        return np.sum([(s.analyzed, s.slept, s.dropped) for s in self._statuses.values()], axis=0)

    def _score(self, name: str, begin: float, end: float) -> tuple:
        """Events expected, same, near and extra; how late they came; and awake frames' delays."""
        cameras, clip, reference = self._cameras, self._cameras.clip, self._reference
        zero, offset = cameras.zeros[int(name)] or begin, cameras.offsets[int(name)]
        received, times, pts = self._frames.of(name)
        first_pts = cameras.first_pts(name, times, pts)
        window = range(*(round((moment - zero) * clip.rate) for moment in (begin, end)))
        expected = {
            (number, what): lead
            for (index, what), lead in reference.events.items()
            for number in window[(index - offset - window.start) % len(clip) :: len(clip)]
        }
        heard = [
            (round((event.pts - first_pts) * clip.rate), event.what, at)
            for at, event in self._events[name]
        ]
        late = [
            at - zero - (number + expected[number, what]) / clip.rate
            for number, what, at in heard
            if (number, what) in expected
        ]
        wanted = {key for key in expected if key[1][0] in COUNTED}
        counted = [(n, what) for n, what, _ in heard if what[0] in COUNTED and n in window]
        same = len(wanted.intersection(counted))
        near = sum(
            any(what == other and abs(number - n) <= NEAR * clip.rate for n, other, _ in heard)
            for number, what in wanted
        )
        numbers = np.rint((pts - first_pts) * clip.rate).astype(int)
        awake = np.isin(numbers, window) & reference.awake[(numbers + offset) % len(clip)]
        delays = received - zero - numbers / clip.rate
        return len(wanted), same, near, len(counted) - same, late, delays[awake]

    def _listen(self, seconds: float) -> None:
        until, socket = time.time() + seconds, self._daemon.socket
        while time.time() < until:
            if not socket.poll(50):
                if self._daemon.process.poll() is not None:
                    raise SystemExit(f"the daemon has stopped:\n{self._daemon.log}")
                continue
            for now, payload in waiting(socket):
                if (message := self._decode(payload)).type == "frame":
                    self._frames[message.camera].extend((now, message.time, message.pts))
                elif message.type == "event":
                    self._events[message.camera].append((now, message))
                elif message.type == "status":
                    self._statuses[message.camera] = message
                    on_cpu = message.decoder == "cpu" and not message.asleep
                    self._states.append((message.asleep, on_cpu))


def _percentile(values: np.ndarray, rank: float) -> float:
    return np.percentile(values, rank) if len(values) else np.nan


def rows(path: Path, options: argparse.Namespace) -> Iterator[Result]:
    """Each has a daemon of its own."""
    flags = [f"--set={override}" for override in options.set]
    clip, models = Clip(path), sized_for_many(models_of(options.config), flags)
    reference = Reference(path, clip.rate, models, flags)
    print(f"Someone is in view for {reference.busy.mean():.0%} of it\n\n{HEADING}", flush=True)
    for mode in options.sleep:
        for count in sorted(options.cameras):
            with LoopingCameras(clip, count) as cameras:
                tables = [cameras.settings(n) | {"sleep": mode} | PLACES for n in cameras.names]
                config, state = models | {"camera": tables}, with_state_in(cameras.folder)
                with RunningDaemon(cameras.folder, config, *flags, env=state) as daemon:
                    row = Row(cameras, reference, daemon)
                    result = row.measure(mode, options.seconds, options.settle)
            print(result, flush=True)
            yield result
            if not result.keeps_events:
                break


def plot(results: list[Result], ceiling: float | None, path: Path) -> None:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(7, 3.6), layout="constrained").subplots()
    shares = sorted({result.busy for result in results})
    for mode in dict.fromkeys(result.mode for result in results):
        for test, style, label in ("keeps_events", "o--", "same events"), ("holds", "s-", "held"):
            passed = [r for r in results if r.mode == mode and getattr(r, test)]
            most = [max((r.cameras for r in passed if r.busy == s), default=None) for s in shares]
            axes.plot(100 * np.array(shares), most, style, label=f"{mode}: {label}")
    if ceiling:
        axes.axhline(ceiling, color="grey", linestyle=":", label="decoding every frame")
    axes.set(xlabel="time with someone in view, %", ylabel="cameras", xscale="log", yscale="log")
    for axis in axes.xaxis, axes.yaxis:
        axis.set(major_formatter="{x:g}", minor_formatter="{x:g}")
    axes.grid(alpha=0.3, which="both")
    axes.legend()
    axes.figure.savefig(path)


def command_line() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("clips", type=existing, nargs="+")
    add("--cameras", type=positive, nargs="+", required=True, help="a row for each count")
    add("--sleep", choices=["auto", "always", "never"], nargs="+", default=["auto"])
    add("--config", type=existing, help="its models are used, and not its cameras")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for the daemon")
    add("--seconds", type=duration, default=30)
    add("--settle", type=float, default=30, help="seconds after the last camera's first frame")
    add("--ceiling", action="store_true", help="measure decoding alone, first")
    add("--plot", type=Path, help="a picture of cameras against the busy share")
    options = parser.parse_args()
    if options.plot and not find_spec("matplotlib"):
        parser.error("that needs `pip install matplotlib`")
    return options


def main() -> None:
    options, results, ceiling = command_line(), [], None
    for path in options.clips:
        print(f"\n{path.name}", flush=True)
        if options.ceiling and not ceiling:
            fps, keyframes = (figure_from("bench.ceiling", path, *k) for k in ([], ["keyframes"]))
            ceiling = fps / Clip(path).rate
            print(f"Decoding alone: {fps:.0f} fps, or {ceiling:.0f} cameras")
            print(f"Keyframes alone: {keyframes:.0f} a second")
        results += rows(path, options)
    if options.plot:
        plot(results, ceiling, options.plot)


if __name__ == "__main__":
    main()
