"""More cameras than one decoder checks or one slice of statuses holds, all out of phase."""

import numpy as np
import pytest

from bench.looping_cameras import LoopingCameras
from bench.looping_server import Clip
from bench.process import RunningDaemon
from tests.support import clips, networks
from tests.support.sites import RIGHTWARDS

CAMERAS, RATE, LENGTH, ENTERS = 20, 5, 60, 22
EMPTY = np.full((180, 320, 3), clips.GREY, np.uint8)
VISIT = [clips.scene(320, 180, 0.15 + step / 20) for step in range(10)]


def test_each_sleeps_and_then_has_its_own_visitor_at_the_right_frame(tmp_path, device_name):
    pictures = [EMPTY] * ENTERS + VISIT + [EMPTY] * (LENGTH - ENTERS - len(VISIT))
    clip = Clip(clips.write_clip(tmp_path / "a.mp4", pictures, rate=RATE, g=str(RATE)))
    with LoopingCameras(clip, CAMERAS) as cameras:
        document = {
            "camera": list(map(cameras.settings, cameras.names)),
            "camera_defaults": {"sleep": "always", "line": [RIGHTWARDS]},
            "detector": {"model": networks.color_detector(tmp_path / "d.onnx", size=(160, 96))},
            "classifier": {"enabled": False},
            "runtime": {"device": device_name},
        }
        with RunningDaemon(tmp_path, document) as daemon:
            daemon.next("frame/0/", pts=pytest.approx(21, abs=1))
            statuses = [daemon.on(f"status/{name}/") for name in cameras.names]
            frames = [daemon.on(f"frame/{name}/") for name in cameras.names]
    for offset, told, seen in zip(cameras.offsets, statuses, frames, strict=False):
        assert told[-1]["slept"] and not told[-1]["damaged"]
        assert [status["seq"] for status in told] == list(range(1, len(told) + 1))
        numbers = [round(frame["pts"] * RATE) + offset for frame in seen]
        in_view = [0 <= number % LENGTH - ENTERS < len(VISIT) for number in numbers]
        assert [bool(frame["objects"]) for frame in seen] == in_view
        assert sum(in_view) >= len(VISIT) or told[-1]["dropped"]
