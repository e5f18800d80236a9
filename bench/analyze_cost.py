"""The frames a second that `analyze` itself allows, and the CPU time that it spends on each.

    python -m bench.analyze_cost [FILES [FRAMES]]

The device is a stand-in for a GPU that takes no time, and finds ten simulated walkers. The frames
are so small that decoding them costs little.
"""

import contextlib
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import av
import numpy as np

from analyticsd.cli.analyze import analyze
from analyticsd.frames import Detections
from analyticsd.inference.cpu.uploader import HostMemory
from bench.analyze import CAMERA, folder_of
from bench.process import write_config
from bench.walkers import HEIGHT, WIDTH, simulate

SHRINK, RATE, PEOPLE, REPEATS = 12, 30, 10, 5


class InstantDevice(HostMemory):
    name, in_flight = "stand-in", 2

    def __init__(self, models, runtime, boxes):
        self.max_batch, self._boxes = runtime.batch, boxes
        self.started, self.calls = None, 0
        random, widths = np.random.default_rng(0), [m.width for m in models.on_crops]
        self._answers = [np.tile(random.random(n) ** 4, (512, 1)).astype("f4") for n in widths]

    def submit(self, frames):
        self.started = self.started or clocks()
        rows = [self._boxes[round(frame.pts * RATE)] for frame in frames]
        starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        detected = Detections(np.concatenate(rows), starts), [0] * len(frames)
        return SimpleNamespace(result=lambda: detected)

    def detect(self, frames):
        return self.submit(frames).result()

    def submit_crops(self, *arguments):
        return partial(self.classify, *arguments)

    def classify(self, classifier, frames, crops):
        self.calls += 1
        return self._answers[classifier][: len(crops.frames)]


def clocks() -> tuple[float, float]:
    """The time, and the CPU time of all threads."""
    return time.monotonic(), time.process_time()


def blank_clip(path: Path, frames: int) -> Path:
    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", RATE, {"g": str(RATE), "bf": "0"})
        stream.width, stream.height = WIDTH // SHRINK, HEIGHT // SHRINK
        blank = np.zeros((HEIGHT // SHRINK * 3 // 2, WIDTH // SHRINK), np.uint8)
        for _ in range(frames):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(blank, "yuv420p")))
        output.mux(stream.encode(None))
    return path


def run(source: Path, config: Path, boxes: list[np.ndarray]) -> tuple[float, float, int]:
    """The `clocks` from the first batch on, and the calls to classifiers."""
    devices = []

    def open_device(models, runtime):
        devices.append(InstantDevice(models, runtime, boxes))
        return devices[0]

    with (
        mock.patch("analyticsd.analytics.analyzer.open_device", open_device),
        mock.patch("os.sched_getaffinity", lambda _: set(range(16))),  # as many threads as on a GPU
        Path(os.devnull).open("w") as nowhere,
        contextlib.redirect_stdout(nowhere),
    ):
        analyze.main([str(source), f"--config={config}"], standalone_mode=False)
    return *np.subtract(clocks(), devices[0].started), devices[0].calls


def main(files: int = 1, frames: int = 3000) -> None:
    scale = np.array([1 / SHRINK] * 4 + [1, 1], np.float32)
    boxes = [sample.rows * scale for sample in simulate(0, PEOPLE, frames / RATE)]
    with tempfile.TemporaryDirectory() as scratch:
        clip = blank_clip(Path(scratch, "blank.mp4"), frames)
        tables = {"camera": [CAMERA], "classifier": {"min_px": 24 // SHRINK}}
        source = folder_of(clip, files) if files > 1 else clip
        config = write_config(scratch, tables)
        best = min(run(source, config, boxes) for _ in range(REPEATS))
    seconds, cpu, calls = np.divide(best, files * frames)
    print(
        f"{files} x {frames} frames: {1 / seconds:.0f} fps. "
        f"Each takes {cpu * 1e6:.0f} µs of CPU time, and {calls:.2f} calls to models"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
