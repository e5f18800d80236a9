"""The real daemon, on cameras whose one visitor comes and goes between two keyframes."""

import resource
import signal
import time
from contextlib import ExitStack

import numpy as np
import pytest

from bench.looping_cameras import LoopingCameras
from bench.looping_server import Clip
from bench.process import RunningDaemon
from bench.rig import HOST, free_port
from tests.support import clips, networks
from tests.support.sites import RIGHT_HALF, RIGHTWARDS
from tests.support.web import Client

EMPTY = np.full((180, 320, 3), clips.GREY, np.uint8)  # NVDEC takes nothing narrower
VISIT = [clips.scene(320, 180, 0.15 + step / 20) for step in range(10)]
PICTURES = [EMPTY] * 73 + VISIT + [EMPTY] * 217  # at 10 fps, with a keyframe every 1.2 s
POSTER = {"name": "poster", "points": [[0, 0], [1, 0], [1, 1], [0, 1]], "ignore": True}
SLEEPERS = ["h264", "hevc-with-b-frames", "ffmpeg", "mjpeg"]
MOST_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[1]


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, MOST_FILES))


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, device_name):
    folder, port = tmp_path_factory.mktemp("sleep"), free_port()
    h265 = {"x265-params": "log-level=none:keyint=12:bframes=2:open-gop=0:scenecut=0"}
    files = {
        "h264": clips.write_clip(folder / "a.mp4", PICTURES, rate=10, g="12"),
        "hevc": clips.write_clip(folder / "b.mp4", PICTURES, "libx265", rate=10, **h265),
        "mjpeg": clips.write_clip(folder / "c.mkv", PICTURES, "mjpeg", "yuvj420p", rate=10),
        "poster": clips.write_clip(folder / "d.mp4", VISIT[:1] * 10, rate=10),
    }
    with ExitStack() as stack:
        h264, hevc, poster = (
            stack.enter_context(LoopingCameras(Clip(files[name]), 1)).urls[0]
            for name in ("h264", "hevc", "poster")
        )
        cameras = {
            "never": {"url": h264, "sleep": "never"},
            "auto": {"url": poster, "sleep": "auto", "zone": [POSTER]},
            "h264": {"url": h264},
            "hevc-with-b-frames": {"url": hevc},
            "ffmpeg": {"url": files["h264"]},
            "mjpeg": {"url": files["mjpeg"]},
            "poster": {"url": poster, "zone": [POSTER], "timeout": 3},
            "reloaded": {"url": poster, "zone": [POSTER]},
        }
        usual = {"sleep": "always", "zone": [RIGHT_HALF], "line": [RIGHTWARDS]}
        document = {
            "camera": [{"id": id_} | usual | camera for id_, camera in cameras.items()],
            "rule": [{"name": "door", "line": "door", "snapshot": False}],
            "detector": {"model": networks.color_detector(folder / "d.onnx", size=(160, 96))},
            "classifier": {"enabled": False},
            "runtime": {"device": device_name},
            "http": {"bind": f"{HOST}:{port}"},
        }
        daemon = stack.enter_context(RunningDaemon(folder, document, preexec_fn=few_files))
        daemon.client, daemon.document = Client(port), document
        daemon.next("frame/never/", pts=pytest.approx(14, abs=0.5))
        yield daemon


def story(daemon, camera):
    told = daemon.on(f"event/{camera}/") + daemon.on(f"alert/{camera}/")
    return [(message.get("kind") or message["state"], message["pts"]) for message in told]


@pytest.mark.parametrize("camera", SLEEPERS)
def test_it_gives_the_events_of_a_camera_that_never_sleeps(daemon, camera):
    status, never = daemon.on(f"status/{camera}/")[-1], daemon.on("status/never/")[-1]
    assert status["slept"] > 10 and not never["slept"] and not status["damaged"]
    assert ("line_cross", pytest.approx(7.8, abs=0.25)) in story(daemon, camera)
    if not (status["dropped"] or never["dropped"]):  # a busy machine may cost either a frame
        assert story(daemon, camera) == story(daemon, "never")
    frames = daemon.on(f"frame/{camera}/")
    assert (np.diff([frame["pts"] for frame in frames]) > 0.05).all()
    assert np.ptp([frame["time"] - frame["pts"] for frame in frames[20:]]) < 1


def test_it_sleeps_on_the_devices_own_decoder(daemon, device_name):
    decoder = "nvdec" if device_name == "cuda" else "cpu"
    assert {daemon.on(f"status/{id_}/")[-1]["decoder"] for id_ in SLEEPERS[:3]} == {decoder}


def test_a_poster_lets_it_sleep_and_the_page_wakes_it(daemon):
    status = daemon.on("status/poster/")[-1]
    assert status["asleep"] and status["slept"] > 40 and not status["reconnects"]
    assert daemon.client.metric("analyticsd_camera_asleep", camera="poster") == 1
    assert daemon.client.metric("analyticsd_camera_frames_slept_total", camera="poster") > 40
    assert not any(
        "too few" in text for m in daemon.on("daemon/") for text in m.get("problems", ())
    )
    deadline = time.monotonic() + 30
    while daemon.client.metric("analyticsd_camera_asleep", camera="poster"):
        assert daemon.client.json("/api/live?camera=poster")["picture"]
        assert time.monotonic() < deadline


def test_auto_stays_awake_while_no_frame_is_dropped(daemon):
    statuses = daemon.on("status/")
    assert not daemon.on("status/auto/")[-1]["slept"] or any(s["dropped"] for s in statuses)


def test_the_usual_limit_on_open_files_is_lifted_for_a_thousand_cameras(daemon):
    assert resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)[0] == MOST_FILES


def test_a_reload_reaches_a_sleeping_camera_without_reconnecting_it(daemon):
    daemon.next("status/reloaded/", asleep=True)
    daemon.document["camera"][-1]["zone"] = [RIGHT_HALF]
    daemon.write_config(daemon.document)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.next("event/reloaded/", kind="track_start")
    assert not daemon.next("status/reloaded/", asleep=False)["reconnects"]
