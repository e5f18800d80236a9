"""Busy cameras in H.264, H.265 and as substreams, each beside its ceiling, and then too many.

python -m bench.scenarios CLIP h264 hevc substream

CLIP is 1080p at 30 fps. docs/performance.md has the method.
"""

import argparse
import math
import subprocess
import sys
import tempfile
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av

from analyticsd.inference import has_nvidia_gpu
from bench import stages
from bench.cameras import duration, existing, figure_from, models_of, positive
from bench.looping_cameras import LoopingCameras
from bench.looping_server import Clip
from bench.measurement import HEADING, Measurement, batched_for


class Scenario(NamedTuple):
    cameras: int
    loads: tuple[float, ...]  # a row for each multiple of them. The middle one finds the best rate
    encoder: str | None = None  # or the clip as it is
    height: int = 1080
    fps: int = 30
    kbps: int = 2000


SCENARIOS = {
    "h264": Scenario(160, (1, 1.15, 1.5)),
    "hevc": Scenario(240, (1, 1.15, 1.5), "libx265"),
    "substream": Scenario(500, (1,), "libx264", height=360, fps=10, kbps=500),
}


def encode(clip: Path, scenario: Scenario, path: Path) -> Path:
    """With a keyframe each second, and no B-frames."""
    encoder, fps, height = scenario.encoder, scenario.fps, scenario.height
    if not encoder:
        return clip
    ours = f"keyint={fps}:min-keyint={fps}:scenecut=0:bframes=0:open-gop=0"
    ours += ":log-level=none" * (encoder == "libx265")
    options = {"b": f"{scenario.kbps}k", "preset": "veryfast", f"{encoder[3:]}-params": ours}
    with av.open(clip) as source, av.open(path, "w") as output:
        stream = output.add_stream(encoder, fps, options)
        stream.width, stream.height, stream.thread_type = height * 16 // 9, height, "FRAME"
        step = max(round(source.streams.video[0].guessed_rate / fps), 1)
        for number, frame in enumerate(source.decode(video=0)):
            if number % step == 0:
                frame.pts, frame.time_base, frame.pict_type = number // step, Fraction(1, fps), 0
                output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def can_share_gpu(clip: Path) -> bool:
    """Whether another process can make a context, open decoders and get frames from them."""
    try:
        return figure_from("bench.ceiling", clip) > 0
    except subprocess.CalledProcessError:
        return False


def run(clip: Path, scenario: Scenario, options: argparse.Namespace) -> bool:
    most_fps, flags = figure_from("bench.ceiling", clip), [f"--set={o}" for o in options.set]
    counts = {math.ceil(load * (options.cameras or scenario.cameras)) for load in scenario.loads}
    results, shared, models = [], True, batched_for(min(counts), models_of(options.config))
    with (
        LoopingCameras(Clip(clip), 1) as cameras,
        Measurement(cameras, models, flags, 1, None) as measurement,
    ):
        print(f"Decoding alone: {most_fps:.0f} fps, or {most_fps / cameras.rate:.0f} cameras")
        print(f"\n{HEADING}", flush=True)
        for count in sorted(counts):
            seconds = options.seconds / (1 if count in (min(counts), max(counts)) else 3)
            results.append(measurement.measure(count, seconds, options.settle))
            print(results[-1], flush=True)
        print("", stages.HEADING, *(result.stages for result in results), "", sep="\n")
        if has_nvidia_gpu():
            shared = can_share_gpu(clip)
            print(f"Another process {'can' if shared else 'cannot'} use the GPU")
    first, last = results[0], results[-1]
    kept = last.fps / max(1, *(result.fps for result in results))
    print(f"{first.cameras} cameras are {'held' if first.holds else 'not held'}")
    if last is not first:
        print(f"{last.cameras} cameras give {kept:.0%} of the best rate")
    return first.holds and kept >= 0.9 and shared


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("clip", type=existing)
    add("scenarios", nargs="+", choices=SCENARIOS)
    add("--cameras", type=positive, help="in place of each scenario's own number")
    add("--config", type=existing, help="its models are used, and not its cameras")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for the daemon")
    add("--seconds", type=duration, default=30, help="of a row; a middle one takes a third")
    add("--settle", type=float, default=8, help="seconds with no decoder change before a row")
    options, failed = parser.parse_args(), []
    for name in options.scenarios:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            clip = encode(options.clip, SCENARIOS[name], Path(folder, "clip.mp4"))
            failed += [] if run(clip, SCENARIOS[name], options) else [name]
    print(f"\nFAIL: {', '.join(failed)}" if failed else "\nPASS")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
