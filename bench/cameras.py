"""How the daemon does on rising numbers of RTSP cameras. docs/performance.md has the method.

python -m bench.cameras CLIP 1 64 128 160:60 [--ceiling] [--ultralytics yolov8n.pt] [--plot a.png]
"""

import argparse
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from analyticsd.config.load import read_toml
from analyticsd.errors import ConfigError
from analyticsd.inference import has_nvidia_gpu
from bench import stages
from bench.measurement import HEADING, Measurement, Result, batched_for
from bench.simulated_cameras import SimulatedCameras


def models_of(path: Path | None) -> dict:
    """A configuration's tables, with paths that hold from any folder."""
    try:
        document = read_toml(path) if path else {}
    except ConfigError as error:
        raise SystemExit(f"{path}: {error}") from None
    for table in (document.get("detector", {}), document.get("classifier", {})):
        if "model" in table:
            table["model"] = str(path.absolute().parent / table["model"])
    return document


def figure_from(module: str, *arguments: object) -> float:
    """In a process of its own, so that it leaves nothing on the GPU."""
    output = subprocess.check_output([sys.executable, "-m", module, *map(str, arguments)])
    return float(output.split()[-1])


def measure_ultralytics(clip: Path, model: str, counts: list[int], seconds: float) -> None:
    """It does not tell when a frame was sent, so it is judged on its rate alone."""
    for mode in ("predict", "track"):
        for count in counts:
            with SimulatedCameras(clip, count) as simulator:
                urls = map(simulator.rig.url, simulator.names)
                fps = figure_from("bench.baseline", mode, model, seconds, *urls)
            sent = count * simulator.rate
            print(f"Ultralytics {mode}, {count} cameras: {fps:.0f} of {sent:.0f} fps", flush=True)
            if fps < 0.99 * sent:
                break


def plot(results: list[Result], ceiling: float | None, path: Path) -> None:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(7, 3.6), layout="constrained").subplots()
    for name in ("p99", "p50"):
        latencies = [getattr(result, name) for result in results]
        axes.plot([result.cameras for result in results], latencies, "o-", label=name)
    if ceiling:
        axes.axvline(ceiling, color="grey", linestyle=":", label="NVDEC's ceiling")
    axes.set(xlabel="cameras", ylabel="camera to subscriber, ms", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend()
    axes.figure.savefig(path)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def duration(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"{text} is not more than 0 seconds")
    return float(text)


def count_and_seconds(text: str) -> tuple[int, float]:
    count, _, seconds = text.partition(":")
    try:
        return positive(count), duration(seconds) if seconds else 0
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not like 64 or 64:10") from None


def existing(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text)


def command_line() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("clip", type=existing, help="H.264 or H.265 with no B-frames, for every camera to loop")
    add("counts", type=count_and_seconds, nargs="+", metavar="CAMERAS[:SECONDS]", help="a row each")
    add("--config", type=existing, help="its models are used, and not its cameras")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for the daemon")
    add("--seconds", type=duration, default=30, help="a row's default; Ultralytics gets a quarter")
    add("--settle", type=float, default=4, help="seconds with no decoder change before a row")
    add("--transport", choices=["tcp", "udp", "tls"], default="tcp", help="to the daemon")
    add("--shards", type=positive, default=1, help="daemons that share the cameras")
    add("--cores", type=positive, help="pin the daemon, and nothing else, to so many")
    add("--ceiling", action="store_true", help="measure NVDEC alone, first")
    add("--ultralytics", metavar="MODEL", help="measure it too, last")
    add("--its-cameras", type=positive, nargs="+", default=[4, 8, 16, 32], help="Ultralytics' rows")
    add("--plot", type=Path, help="a picture of latency against cameras")
    options = parser.parse_args()
    for package, wanted in (("matplotlib", options.plot), ("ultralytics", options.ultralytics)):
        if wanted and not find_spec(package):
            parser.error(f"that needs `pip install {package}`")
    if options.ceiling and not has_nvidia_gpu():
        parser.error("--ceiling needs an NVIDIA GPU")
    if (options.cores or 0) > (cores := len(os.sched_getaffinity(0))):
        parser.error(f"--cores: there are only {cores}")
    if any("msgpack" in override for override in options.set):
        parser.error("--set: the subscriber reads only JSON")
    return options


def main() -> None:
    options, results = command_line(), []
    flags = [f"--set={override}" for override in options.set]
    most_fps = figure_from("bench.ceiling", options.clip) if options.ceiling else 0
    with SimulatedCameras(options.clip, 1, options.transport) as simulator:
        if most_fps:
            print(f"NVDEC alone: {most_fps:.0f} fps, or {most_fps / simulator.rate:.0f} cameras")
        models = batched_for(max(options.counts)[0], models_of(options.config))
        with Measurement(simulator, models, flags, options.shards, options.cores) as measurement:
            print(f"First result after {measurement.first_result:.1f} s\n\n{HEADING}", flush=True)
            for count, seconds in sorted(options.counts):
                results.append(
                    measurement.measure(count, seconds or options.seconds, options.settle)
                )
                print(results[-1], flush=True)
        print("", stages.HEADING, *(result.stages for result in results), sep="\n")
        print(f"\nMost held: {max((r.cameras for r in results if r.holds), default=0)} cameras")
        if options.plot:
            plot(results, most_fps / simulator.rate, options.plot)
    if options.ultralytics:
        measure_ultralytics(
            options.clip, options.ultralytics, options.its_cameras, options.seconds / 4
        )


if __name__ == "__main__":
    main()
