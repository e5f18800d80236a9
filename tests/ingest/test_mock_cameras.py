"""Every mock camera at once, against one real daemon."""

import time
from itertools import pairwise
from typing import NamedTuple

import pytest

from bench.certificates import self_signed
from bench.process import RunningDaemon
from tests.mock_cameras import QUIRKS, footage
from tests.mock_cameras.mjpeg import MjpegRedirectsToHost
from tests.mock_cameras.replies import RedirectsToHost
from tests.mock_cameras.server import MockCamera, serving
from tests.mock_cameras.transport import UdpLossy
from tests.support import networks

SECONDS, LAST_SECONDS, CATCH_UP = 23, 9, 4
WRONG = {"password": "wrong"}
OTHERS = {
    "lossy": (UdpLossy, {"transport": "udp", "max_fps": 100}),
    "tcp-alone": (QUIRKS["udp-only"], {"transport": "tcp"}),
    "elsewhere": (RedirectsToHost, {}),
    "elsewhere-mjpeg": (MjpegRedirectsToHost, {}),
    "wrong-basic": (QUIRKS["basic-only"], WRONG),
    "wrong-digest": (QUIRKS["sha256-only"], WRONG),
    "wrong-new-nonces": (QUIRKS["nonce-used-once"], WRONG),
    "wrong-mjpeg": (QUIRKS["mjpeg-digest"], WRONG),
}


class Trial(NamedTuple):
    camera: MockCamera
    status: dict
    frames: list[dict]
    ended: float


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mocks")
    certificate = self_signed(folder / "camera")
    cases = {name: (behaviour, {}) for name, behaviour in QUIRKS.items()} | OTHERS
    cameras = {name: MockCamera(behaviour, certificate) for name, (behaviour, _) in cases.items()}
    document = {
        "detector": {"model": networks.color_detector(folder / "small.onnx", size=(160, 96))},
        "classifier": {"enabled": False},
        "tracking": {"enabled": False},
        "runtime": {"device": "cpu"},
        "camera_defaults": {"max_fps": 0.5},
        "camera": [cameras[name].settings(name) | keys for name, (_, keys) in cases.items()],
    }
    with serving(*cameras.values()), RunningDaemon(folder, document) as daemon:
        daemon.next("frame/")
        time.sleep(SECONDS)
        ended = time.time()
        for camera in cameras.values():
            camera.paused = True
        time.sleep(CATCH_UP)  # the totals in a status are a little behind
        assert daemon.process.poll() is None, daemon.log
        return {
            name: Trial(
                camera, last_status(daemon, name, ended), daemon.on(f"frame/{name}/"), ended
            )
            for name, camera in cameras.items()
        }


def last_status(daemon, name, ended):
    """Without the reconnections that the final pause has caused."""
    statuses = daemon.on(f"status/{name}/")
    playing = [status for status in statuses if status["time"] < ended]
    return statuses[-1] | {"reconnects": playing[-1]["reconnects"]}


def place_of(frame):
    """Which picture of the footage this is, if it is whole."""
    boxes = [found["box"] for found in frame["objects"] if found["label"] == "person"]
    places = range(footage.PLACES)
    return next(
        (n for n in places if boxes == [pytest.approx(footage.person_box(n), abs=3.5)]), None
    )


@pytest.mark.parametrize("name", QUIRKS)
def test_a_camera_plays_on_our_own_client(trials, name):
    camera, status, frames, ended = trials[name]
    assert status["decoded"] >= 0.9 * camera.sent > 0, str(status)
    assert status["reconnects"] <= 1, str(status)
    assert frames
    assert None not in map(place_of, frames)
    first, *_, last = (frame for frame in frames if frame["time"] > ended - LAST_SECONDS)
    assert last["time"] - first["time"] > LAST_SECONDS / 2
    assert last["pts"] - first["pts"] == pytest.approx(last["time"] - first["time"], rel=0.1)
    assert status["client"] == "own"


@pytest.mark.parametrize("name", ["plain", "udp-only", "udp-reordered", "udp-duplicated"])
def test_nothing_counts_as_lost_if_it_arrives(trials, name):
    status = trials[name].status
    assert (status["state"], status["damaged"], status["lost_packets"]) == ("streaming", 0, 0)


def test_udp_loss_is_counted_and_no_damaged_picture_is_shown(trials):
    camera, status, frames, _ = trials["lossy"]
    assert set(map(place_of, frames)) == set(range(UdpLossy.lossy))
    # A picture that was patched up from the one before would repeat a place.
    places = [place_of(frame) for frame in frames]
    assert all(before != after for before, after in pairwise(places))
    rounds = camera.sent // footage.PLACES
    assert status["damaged"] >= rounds >= 4
    assert rounds <= status["lost_packets"] <= 3 * rounds
    assert (status["reconnects"], status["client"]) == (0, "own")


def test_udp_is_not_tried_where_the_user_chose_tcp(trials):
    camera, status, frames, _ = trials["tcp-alone"]
    transports = [r.headers["transport"] for r in camera.requests if r.method == "SETUP"]
    assert {"/TCP" in transport for transport in transports} == {True}
    assert (status["decoded"], frames) == (0, [])


@pytest.mark.parametrize("name", ["elsewhere", "elsewhere-mjpeg"])
def test_a_redirect_to_another_host_gets_no_credentials(trials, name):
    requests = trials[name].camera.requests
    there = [request for request in requests if request.host == RedirectsToHost.second_host]
    assert there
    assert not any("authorization" in request.headers or "@" in request.url for request in there)


@pytest.mark.parametrize("name", [name for name in OTHERS if name.startswith("wrong")])
def test_a_wrong_password_is_reported_and_hardly_repeated(trials, name):
    camera, status, _, _ = trials[name]
    assert "password" in status["error"]
    assert 1 <= sum("authorization" in request.headers for request in camera.requests) <= 3
