import subprocess
import sys
import uuid
from types import SimpleNamespace

import numpy as np
import pytest

from analyticsd.decode import chain, pool
from analyticsd.decode.base import AccessUnit, Busy, CannotDecode, Stream, Surface
from analyticsd.decode.pool import DecoderPool, kind_of
from analyticsd.decode.slots import Slots
from analyticsd.decode.yuv import GpuPlane, GpuYuv, Yuv, colors_for


class Software:
    """Its pictures are as wide as the unit is long."""

    name, reorders = "cpu", False

    def __init__(self, stream):
        pass

    def decode(self, unit):
        plane = unit.data[None]
        return [Surface(Yuv(plane, plane, plane, colors_for(1, False, True)), unit.number)]


class Hardware(Software):
    name = "toy"

    def __init__(self, stream):
        if stream.codec != "h264":
            raise CannotDecode("toy takes only H.264")

    def decode(self, unit):
        """In two planes, as NVDEC's are."""
        planes = [GpuPlane(0, len(unit.data), 1, 256)] * 2
        return [Surface(GpuYuv(planes, colors_for(1, False, True), None), unit.number)]


def keyframe(width=4):
    return AccessUnit(np.zeros(width, np.uint8), 0, True)


def camera(decoders, codec="h264", width=4, told=None):
    opened = decoders.open(Stream(codec), [].append if told is None else told.append)
    assert opened.decode(keyframe(width))
    return opened


def test_past_the_limit_cameras_go_to_the_cpu_and_a_closed_decoder_makes_room():
    decoders, told = DecoderPool([Hardware, Software]), []
    cameras = [camera(decoders, told=told) for _ in range(640)]
    assert [c.decoder.name for c in cameras] == ["toy"] * 256 + ["cpu"] * 384
    assert len(told) == 384 and "no room" in told[0]
    del cameras[0]
    cameras[0].displace()
    late = [camera(decoders) for _ in range(3)]
    assert [c.decoder.name for c in late] == ["toy", "toy", "cpu"]


def test_processes_on_one_gpu_share_the_limit_and_a_killed_one_leaves_room():
    gpu = str(uuid.uuid4())
    shard = (
        f"from analyticsd.decode.slots import Slots; slots = Slots('{gpu}');"
        "held = [slots.take() for _ in range(200)]; print(flush=True); input()"
    )
    decoders = DecoderPool([Hardware, Software], Slots(gpu))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", shard], **pipes) as other:
        assert other.stdout.readline()
        cameras = [camera(decoders) for _ in range(57)]
        assert Slots(f"not {gpu}").take()
        other.kill()
    cameras += [camera(decoders) for _ in range(201)]
    names = ["toy"] * 56 + ["cpu"] + ["toy"] * 200 + ["cpu"]
    assert [c.decoder.name for c in cameras] == names


def test_a_stream_that_the_hardware_refuses_takes_no_room():
    decoders = DecoderPool([Hardware, Software], Slots(count=1))
    refused = camera(decoders, "vp8")
    assert (refused.decoder.name, camera(decoders).decoder.name) == ("cpu", "toy")


def test_an_idle_decoder_serves_only_its_kind_and_gives_way_at_the_limit():
    decoders = DecoderPool([Hardware, Software], Slots(count=2))
    narrow, wide = camera(decoders), camera(decoders, width=8)
    decoders.give_back(narrow)
    decoders.give_back(wide)
    assert decoders.take(kind_of(narrow), Stream("h264"), print) is narrow
    del wide
    another = decoders.take(kind_of(narrow), Stream("h264"), print)
    assert another.decoder.name == "toy" and another.look is None


def test_an_idle_decoder_gives_way_though_one_on_the_cpu_has_been_idle_for_longer():
    decoders = DecoderPool([Hardware, Software], Slots(count=1))
    on_hardware, on_cpu = camera(decoders), camera(decoders)
    on_cpu.displaced = False
    decoders.give_back(on_cpu)
    decoders.give_back(on_hardware)
    del on_hardware
    assert camera(decoders, width=8).decoder.name == "toy"


def test_a_camera_on_the_cpu_wakes_on_the_hardware_once_there_is_room():
    decoders = DecoderPool([Hardware, Software], Slots(count=1))
    first, second = camera(decoders), camera(decoders)
    decoders.give_back(first)
    decoders.give_back(second)
    assert decoders.take(kind_of(second), Stream("h264"), print) is first


def test_a_decoder_that_stays_idle_is_closed(monkeypatch):
    decoders = DecoderPool([Software])
    monkeypatch.setattr(pool, "_BETWEEN_CLOSINGS", 0)
    decoders.give_back(old := camera(decoders))
    monkeypatch.setattr(pool, "_IDLE_FOR", 0)
    decoders.close_idle()
    assert decoders.take(kind_of(old), Stream("h264"), print) is not old


def test_the_more_decoders_are_in_use_the_rarer_are_closings(monkeypatch):
    decoders, now = DecoderPool([Hardware, Software]), [0.0]
    monkeypatch.setattr(pool, "time", SimpleNamespace(monotonic=lambda: now[0]))
    cameras = [camera(decoders) for _ in range(13)]
    for _ in range(3):
        decoders.give_back(cameras.pop())
    left = []
    for now[0] in 1000, 1019, 1021:
        decoders.close_idle()
        left.append(len(decoders._limited))
    assert left == [12, 12, 11]


def test_a_camera_that_queues_to_open_a_decoder_takes_an_idle_one_for_its_sps():
    def with_sps(sps):
        chain = camera(decoders)
        chain.sps = sps
        return chain

    decoders = DecoderPool([Hardware, Software])
    for _ in range(pool._RESERVE + 1):
        decoders.give_back(idle := with_sps(b"a"))
    assert decoders.take_instead_of(with_sps(b"b")) is None
    assert decoders.take_instead_of(with_sps(b"a")) is idle
    assert decoders.take_instead_of(with_sps(b"a")) is None


def test_a_camera_whose_decoder_never_gets_to_start_goes_to_the_cpu(monkeypatch):
    class Crowded(Hardware):
        def decode(self, unit):
            raise Busy

    waiting = DecoderPool([Crowded, Software]).open(Stream("h264"), [].append)
    with pytest.raises(Busy):
        waiting.decode(keyframe())
    monkeypatch.setattr(chain, "_PATIENCE", 0)
    assert waiting.decode(keyframe()) and waiting.decoder.name == "cpu"


@pytest.mark.parametrize(
    ("slots", "sps", "idr", "reused"),
    [
        (1, b"a", True, True),
        (2, b"a", True, False),
        (1, b"b", True, False),
        (1, b"a", False, False),
    ],
)
def test_at_the_limit_a_new_camera_takes_an_idle_decoder_that_fits(slots, sps, idr, reused):
    def start(sps, idr):
        unit = AccessUnit(np.frombuffer(b"\0\0\1\x67%b\0\0\1\x65" % sps, np.uint8), 0, True, idr)
        opened = decoders.open_at(unit, decoders.first_for(Stream("h264"), print))
        assert opened.decode(unit)
        return opened

    decoders = DecoderPool([Hardware, Software], Slots(count=slots))
    decoders.give_back(first := start(b"a", True))
    first.numbered = 7
    del first
    second = start(sps, idr)
    assert (second.decoder.name, second.numbered == 7) == ("toy", reused)
