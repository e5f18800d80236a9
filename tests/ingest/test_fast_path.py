"""Frames that take the fast path are those that Python would have given."""

import asyncio
import threading
import time
from contextlib import contextmanager

import av
import numpy as np
import pytest

from analyticsd.decode import nvdec
from analyticsd.decode.base import Surface
from analyticsd.decode.pool import DecoderPool
from analyticsd.decode.software import SoftwareDecoder, to_yuv
from analyticsd.inference.cpu.uploader import HostMemory
from analyticsd.ingest import fast_path, lag, loop
from analyticsd.ingest.batcher import Batcher, FrameQueue
from analyticsd.ingest.connection import Connection, Sleep
from analyticsd.ingest.fast_path import FastPath, compile_ahead
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.overflow import Strain
from analyticsd.ingest.rtsp.source import RtspSource
from analyticsd.ingest.supervisor import Supervisor
from bench.rig import wait_for
from tests.ingest.test_reader import PAN, rewritten
from tests.support import clips
from tests.support.loading import device_for, frames_of, state_of


@pytest.fixture(scope="module")
def device(toy_models, device_name):
    compile_ahead()
    return device_for(toy_models, device_name)


@pytest.fixture
def fast(monkeypatch):
    """The pts of each frame that came by the fast path."""
    stamps, frame = [], FastPath.frame

    def noting(path, buffer, arrival, pts, planes):
        stamps.append(pts)
        return frame(path, buffer, arrival, pts, planes)

    monkeypatch.setattr(FastPath, "frame", noting)
    return stamps


@contextmanager
def connected(url, device, sleep=None, **settings):
    batcher, loop = Batcher(), asyncio.new_event_loop()
    supervisor = Supervisor(
        state_of(url, **settings).settings, device, batcher, None, lambda _: None, sleep
    )
    task = loop.create_task(supervisor.run())
    thread = threading.Thread(target=loop.run_until_complete, args=[asyncio.wait([task])])
    thread.start()
    try:
        yield supervisor.camera, lambda: batcher.take(1).frames[0]
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()
        loop.close()


def numbering(clip, device):
    """Tells which of the clip's frames a frame is, if its pixels are exactly that one's."""
    numbers = {device.render(f, 64).tobytes(): n for n, f in enumerate(frames_of(clip, device))}
    return lambda frame: numbers[device.render(frame, 64).tobytes()]


@pytest.mark.parametrize(
    ("codec", "options"),
    [("libx264", {}), ("libx264", {"bf": "2"}), ("libx265", {})],
    ids=["h264", "h264 with B-frames", "h265"],
)
def test_frames_come_whole_in_order_and_mostly_by_the_fast_path(
    rig, device, tmp_path, fast, codec, options
):
    clip = clips.write_clip(tmp_path / "a.mp4", PAN, codec, rate=15, **options)
    number = numbering(clip, device)
    rig.play(clip, "a")
    with connected(rig.url("a"), device) as (state, take):
        held = [take() for _ in range(10)]  # their buffers must not be used again meanwhile
        seen = [(number(frame), frame.pts) for frame in held]
        held.clear()
        seen += [(number(frame := take()), frame.pts) for _ in range(20)]
    numbers, stamps = np.transpose(seen)
    steps = np.diff(numbers) % len(PAN)
    assert np.diff(stamps) == pytest.approx(steps / 15, abs=1e-3)
    assert (steps - 1).sum() <= state.dropped
    assert len(fast) > 20 and state.damaged == 0


@pytest.mark.parametrize("client", ["auto", "ffmpeg"])
def test_a_live_camera_keeps_the_shape_of_its_pixels(rig, device, tmp_path, client):
    rig.play(clips.write_clip(tmp_path / "a.mp4", [clips.scene(352, 288)] * 20, aspect=2), "a")
    with connected(rig.url("a"), device, rtsp_client=client) as (_, take):
        assert {device.render(take(), 704).shape for _ in range(15)} == {(288, 704, 3)}


def test_max_fps_holds_across_both_ways(rig, device, tmp_path, fast):
    rig.play(clips.write_clip(tmp_path / "a.mp4", [clips.scene()] * 20), "a")
    with connected(rig.url("a"), device, max_fps=7.5) as (_, take):
        stamps = [take().pts for _ in range(10)]
    assert np.diff(stamps) == pytest.approx(4 / 30, abs=1e-3)
    assert fast


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_lost_reference_is_noticed_on_the_fast_path(rig, device, tmp_path, codec):
    clip = clips.write_clip(tmp_path / "a.mp4", PAN, codec)
    number = numbering(clip, device)
    rig.play(rewritten(clip, lambda _: None, ".mkv"), "a")
    with connected(rig.url("a"), device) as (state, take):
        seen = {number(take()) for _ in range(30)}
    assert seen <= {0, 1, 2, 3, *range(10, 20)}
    assert state.damaged >= 5


def test_a_camera_that_waits_to_open_its_decoder_is_still_read(rig, device, tmp_path, monkeypatch):
    if not device.nvdec:  # only the queue is tested, so any decoder will do
        monkeypatch.setattr(device, "nvdec", True)
        monkeypatch.setattr(nvdec, "_context", lambda *_: None)
        monkeypatch.setattr(nvdec.NvdecDecoder, "_pixels", SoftwareDecoder._pixels)
    monkeypatch.setattr(nvdec, "_LONGEST_WAIT", 0.1)
    clip = clips.write_clip(tmp_path / "a.mp4", PAN)
    number = numbering(clip, device)
    rig.play(clip, "a")
    nvdec._OPENING.acquire()
    with connected(rig.url("a"), device, timeout=1) as (state, take):
        try:
            wait_for(lambda: state.dropped > 60)
        finally:
            nvdec._OPENING.release()
        assert not state.decoded
        assert number(take()) in (0, 10)
        assert not state.damaged and not state.failures


def test_a_frame_that_is_dropped_is_never_made(rig, device, tmp_path, fast, monkeypatch):
    made, frame = [], FastPath._frame
    monkeypatch.setattr(FastPath, "_frame", lambda *given: made.append(1) or frame(*given))
    rig.play(clips.write_clip(tmp_path / "a.mp4", [clips.scene()] * 20), "a")
    with connected(rig.url("a"), device) as (state, take):
        for _ in range(10):
            take()
            time.sleep(0.15)
    assert 0 < len(made) <= 10 < len(fast) and state.dropped


def test_a_camera_that_is_spared_no_buffer_gives_its_keyframes_until_it_is(
    rig, device, tmp_path, monkeypatch
):
    spare = []
    monkeypatch.setattr(
        type(device.uploader()), "can_spare", lambda *_: bool(spare and spare.pop())
    )
    clip = clips.write_clip(tmp_path / "a.mp4", PAN)
    number = numbering(clip, device)
    rig.play(clip, "a")
    with connected(rig.url("a"), device) as (state, take):
        assert {number(take()) for _ in range(4)} == {0, 10}
        spare.append(True)
        assert len({number(take()) for _ in range(30)}) > 10
    assert state.dropped >= 27 and not state.damaged


def test_a_camera_that_is_refused_a_buffer_while_it_catches_up_asks_again(monkeypatch):
    answers, rooms = iter([False, True, True]), []

    def replay(state, _stream, _kept, _late, room, *_):
        rooms.append(room)
        return 0, loop.NEEDS_A_BUFFER if state.may_grow else loop.TIME_IS_UP

    monkeypatch.setattr(loop, "replay", replay)
    monkeypatch.setattr(HostMemory, "can_spare", lambda *_: next(answers))
    monkeypatch.setattr(FastPath, "_begin", lambda path, *_: path._loop)
    like = Surface(to_yuv(av.VideoFrame(64, 32, "yuv420p")), 0)
    connection = Connection(Batcher(), FrameQueue(camera := state_of("a")))
    path = FastPath(FrameMaker(camera, HostMemory()), connection, (64, 32, 0, 64), like)
    for _ in range(6):
        path.replay(None, None, None, False, 4)
    assert (rooms, len(path._pictures)) == ([4, 4, 4, 2, 4, 4], 4)


@pytest.fixture
def by_python(monkeypatch):
    """The number of each packet that Python decoded."""
    numbers, decode = [], SoftwareDecoder.decode
    monkeypatch.setattr(
        SoftwareDecoder,
        "decode",
        lambda self, unit: numbers.append(unit.number) or decode(self, unit),
    )
    return numbers


@pytest.mark.parametrize(("many", "seconds"), [(1, 0.2), (0, 0.4)])
def test_one_of_many_cameras_returns_to_python_half_as_often(
    rig, device, tmp_path, monkeypatch, many, seconds
):
    runs, run = [], FastPath.run
    monkeypatch.setattr(FastPath, "run", lambda *given: runs.append(given[-1]) or run(*given))
    monkeypatch.setattr(fast_path, "LONGEST_RUN", 0.2)
    monkeypatch.setattr(fast_path, "_MANY", many)
    rig.play(clips.write_clip(tmp_path / "a.mp4", [clips.scene()] * 20), "a")
    with connected(rig.url("a"), device) as (_, take):
        for _ in range(15):
            take()
    assert set(runs) == {seconds}


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_steady_camera_is_kept_alive_and_needs_no_python_for_its_keyframes(
    rig, device, tmp_path, by_python, monkeypatch, codec
):
    pings = []
    monkeypatch.setattr(RtspSource, "tick", lambda _: pings.append(1))
    monkeypatch.setattr(fast_path, "LONGEST_RUN", 0.5)
    rig.play(clips.write_clip(tmp_path / "a.mp4", [clips.scene()] * 20, codec), "a")
    with connected(rig.url("a"), device) as (_, take):
        for _ in range(5):
            take()
        del by_python[:], pings[:]
        for _ in range(60):
            take()
    assert len(by_python) <= 2 and len(pings) >= 3  # of six keyframes; a stall may cost some


@pytest.mark.parametrize("change", [{"size": (480, 320)}, {"colorspace": "ITU601"}])
def test_new_parameters_at_a_keyframe_cost_no_frame(rig, device, tmp_path, change):
    with av.open(str(joined := tmp_path / "joined.mp4"), "w") as output:
        for half, options in enumerate([{}, dict(change)]):
            pictures = [clips.scene(*options.pop("size", (640, 360)))] * 20
            options["x264-params"] = "repeat-headers=1"
            with av.open(str(clips.write_clip(tmp_path / "a.mp4", pictures, **options))) as clip:
                if not half:
                    stream = output.add_stream_from_template(clip.streams.video[0])
                for packet in (packet for packet in clip.demux() if packet.size):
                    packet.pts = packet.dts = packet.pts + half * 20 * packet.duration
                    packet.stream = stream
                    output.mux(packet)
    rig.play(joined, "a")
    with connected(rig.url("a"), device) as (state, take):
        pictures = [device.render(take(), 64) for _ in range(70)]
    assert len({picture.shape for picture in pictures}) == (2 if "size" in change else 1)
    for picture in pictures:
        assert picture[len(picture) // 2, 24, ::-1].tolist() == pytest.approx(clips.RED, abs=6)
    assert not state.damaged


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx264", {}),
        ("libx264", {"bf": "2"}),
        ("libx265", {"x265-params": "log-level=none:keyint=10:bframes=2:open-gop=0"}),
        ("libx265", {"x265-params": "log-level=none:keyint=10:bframes=2:open-gop=1"}),
    ],
    ids=["h264", "h264 with B-frames", "h265", "h265 with open groups"],
)
def test_after_skipping_for_lag_the_frames_are_whole_and_keep_their_times(
    rig, device, tmp_path, codec, options
):
    clip = clips.write_clip(tmp_path / "a.mp4", PAN, codec, rate=15, **options)
    number = numbering(clip, device)
    rig.play(clip, "a")
    with connected(rig.url("a"), device) as (state, take):
        seen = []
        for count in range(1, 31):
            seen.append((number(frame := take()), frame.pts))
            if count % 12 == 0:
                lag.abandon(state.stream.lag, 0.3)
        wait_for(lambda: state.dropped)
    numbers, stamps = np.transpose(seen)
    steps = np.diff(numbers) % len(PAN)
    assert np.diff(stamps) == pytest.approx(steps / 15, abs=1e-3)
    assert steps.max() > 1 and not state.damaged


@pytest.mark.parametrize("run", [0.01, 1.5], ids=["between runs", "within a run"])
def test_stalls_and_their_bursts_leave_pts_on_the_cameras_clock(
    rig, device, tmp_path, monkeypatch, run
):
    monkeypatch.setattr(fast_path, "LONGEST_RUN", run)
    clip = clips.write_clip(tmp_path / "a.mp4", PAN, rate=15)
    number = numbering(clip, device)
    rig.play(clip, "a")
    with connected(rig.url("a"), device, timeout=30) as (_, take):
        seen = [(number(frame := take()), frame.pts) for _ in range(5)]
        for stall in (4.3, 1.3):
            rig.freeze("a")
            time.sleep(stall)
            rig.resume("a")
            until = time.monotonic() + 3
            while time.monotonic() < until:
                seen.append((number(frame := take()), frame.pts))
    numbers, stamps = np.transpose(seen)
    steps = np.diff(stamps) * 15
    assert steps == pytest.approx(steps.round(), abs=0.02)
    assert (steps.round() % len(PAN) == np.diff(numbers) % len(PAN)).all()


def test_a_camera_that_moves_to_the_cpu_loses_no_frame_and_its_decoder_stays_open_until_it_goes(
    rig, toy_models, tmp_path, monkeypatch
):
    class Hardware(SoftwareDecoder):
        name = "nvdec"

    compile_ahead()
    device, strained = device_for(toy_models, "cpu"), []
    monkeypatch.setattr(Strain, "should_move", lambda *_: bool(strained))
    rig.play(clip := clips.write_clip(tmp_path / "a.mp4", PAN), "a")
    number, pool = numbering(clip, device), DecoderPool([Hardware, SoftwareDecoder])
    with connected(rig.url("a"), device, Sleep(pool, lambda _: False, lambda _: 0)) as both:
        camera, take = both
        numbers, dropped = [number(take()) for _ in range(40)][-1:], camera.dropped
        strained.append(camera.decoder)
        numbers += [number(take()) for _ in range(150)]
        assert (strained, camera.decoder) == (["nvdec"], "cpu")
        assert set(np.diff(numbers) % len(PAN)) == {1} or camera.dropped > dropped
        [[idle]] = pool._idle.values()
        assert type(idle.chain.decoder) is Hardware and not idle.chain.displaced
        assert 40 <= idle.chain.numbered < camera.stream.units and not camera.damaged
    wait_for(lambda: not any(pool._idle.values()))
