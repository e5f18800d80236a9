"""A sleeper, with the test in the place of both the camera's thread and the batches."""

import threading
import time
import weakref
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

from analyticsd.config.schema import Zone
from analyticsd.decode.base import AccessUnit, Stream
from analyticsd.decode.pool import DecoderPool
from analyticsd.decode.software import SoftwareDecoder
from analyticsd.inference.cpu.uploader import HostMemory
from analyticsd.ingest import batcher, step
from analyticsd.ingest.batcher import Batcher, FrameQueue
from analyticsd.ingest.connection import Connection, Sleep
from analyticsd.ingest.frame_maker import FrameMaker
from analyticsd.ingest.motion import note_size
from analyticsd.ingest.sleep import backlog, catch_up, policy
from analyticsd.ingest.sleep.keeping import Gathered, Packet
from analyticsd.ingest.sleep.onset import Onset
from analyticsd.ingest.sleep.policy import is_drowsy
from bench.rig import wait_for
from tests.mock_cameras.footage import Encoding, footage
from tests.support.loading import state_of

H264 = Encoding("h264", length=60)


@cache
def pictures_of(encoding):
    """The access units, and for each frame its unit's index and its pixels."""
    units = [
        (b"".join(b"\0\0\1" + unit for unit in picture.units), picture.is_keyframe)
        for picture in footage(encoding)
    ]
    decoder, surfaces = SoftwareDecoder(Stream(encoding.codec)), []
    for index, (data, keyframe) in enumerate(units):
        surfaces += decoder.decode(
            AccessUnit(np.frombuffer(data, np.uint8), 0, keyframe, number=index)
        )
    return units, {s.number: s.pixels.y.tobytes() for s in surfaces + decoder.decode(None)}


class Camera:
    """At 10 fps. It has been awake for its first ten units."""

    def __init__(self, encoding=H264, pool=None, shared=None, **settings):
        (self.units, pixels), self.sent = pictures_of(encoding), 0
        self.order, self.pixels = list(pixels), list(pixels.values())
        self.camera, self.batcher = (
            state_of("a", **{"timeout": 999} | settings),
            shared or Batcher(),
        )
        self.state, self.queue = self.camera.stream, FrameQueue(self.camera)
        self.state.interval, self.state.period = 0.1, 1 / settings.get("max_fps", np.inf)
        self.allowed, pool = True, pool or DecoderPool([SoftwareDecoder])
        self.sleep = Sleep(pool, lambda _: self.allowed, lambda _: 0)
        chain = pool.open(Stream(encoding.codec), print)
        step.restart(self.state)
        for unit in self.next_units(10):
            step.admit(self.state, unit.data, unit.stamp, unit.keyframe, False, False, 0.0, 0.0)
            unit.number = int(self.state.units)
            for surface in chain.decode(unit):
                step.accept(self.state, surface.number)
        connection = Connection(self.batcher, self.queue, sleep=self.sleep)
        self.maker, self.cancelled = FrameMaker(self.camera, HostMemory()), threading.Event()
        [idr] = self.next_units(1)
        onset = Onset(self.maker, connection, chain, None)
        self.sleeper = onset.sleep(None, idr, None, self.cancelled)
        self.ahead = 1  # of what the test has sent

    def next_units(self, count):
        for data, keyframe in self.units[self.sent : self.sent + count]:
            stamp, self.sent = self.order.index(self.sent) / 10, self.sent + 1
            yield AccessUnit(np.frombuffer(bytearray(data), np.uint8), stamp, keyframe, keyframe)

    def send(self, count):
        count, self.ahead = count - self.ahead, 0
        for unit in self.next_units(count):
            self.sleeper.backlog.add(unit)

    def gather(self, count):
        """As our own client does between two keyframes."""
        units, packets, end = list(self.next_units(count)), Packet.table(count), 0
        for index, unit in enumerate(units):
            pts = step.time_unit(self.state, len(unit.data), unit.stamp, False, False, 0.0)
            packets[index] = end, (end := end + len(unit.data)), unit.stamp, 0, 0, 0, 0, pts
        data = np.concatenate([unit.data for unit in units])
        self.sleeper.backlog.put(Gathered(packets, data))

    def take(self):
        """The next frame, whose pixels must be those of its pts."""
        wait_for(lambda: self.batcher._collect(0) or self.queue.frames)
        [frame] = self.batcher.take(1).frames
        assert frame.picture.y.tobytes() == self.pixels[round(frame.pts * 10)]
        return frame

    def check(self, units, someone=False):
        self.send(units)
        (frame := self.take()).check.answer(someone)
        return round(frame.pts * 10)

    def numbers(self, count):
        return [round(self.take().pts * 10) for _ in range(count)]


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(catch_up, "_GRACE", 60)


@pytest.mark.parametrize(
    ("codec", "options"),
    [("h264", ""), ("h264", "bframes=2"), ("hevc", "bframes=2:rc-lookahead=3")],
)
def test_two_cameras_share_a_decoder_and_catch_up_from_their_last_empty_keyframe(codec, options):
    opened = []
    pool = DecoderPool([lambda stream: opened.append(1) or SoftwareDecoder(stream)])
    a, b = (
        Camera(Encoding(codec, 10, 60, f"{options}:qp={qp}".strip(":")), pool) for qp in (24, 30)
    )
    assert [c.check(units) for units in (1, 10) for c in (a, b)] == [10, 10, 20, 20]
    for camera in (a, b):
        assert camera.state.asleep and camera.check(10, someone=True) == 30
        assert camera.numbers(8) == list(range(21, 29))
        camera.send(8)
        with ThreadPoolExecutor() as thread:
            finished = thread.submit(camera.sleeper.finish)
            end = 37 if options else 39  # B-frames hold two pictures back
            assert camera.numbers(end - 29) == list(range(29, end))
            assert finished.result(30).decoder.reorders == bool(options)
        assert (camera.state.asleep, camera.camera.dropped) == (False, 0)
        assert camera.state.slept == (11 if options else 9)  # as it fell asleep too
    assert len(opened) == 2


@pytest.mark.parametrize(("codec", "options"), [("h264", ""), ("hevc", "bframes=2:rc-lookahead=3")])
def test_what_our_client_kept_is_decoded_without_python_and_waits_for_room(
    codec, options, monkeypatch
):
    camera = Camera(Encoding(codec, 10, 60, options), max_fps=10)
    camera.check(1)
    by_python, decode = [], SoftwareDecoder.decode
    monkeypatch.setattr(
        SoftwareDecoder, "decode", lambda *given: by_python.append(1) or decode(*given)
    )
    camera.gather(9)
    camera.check(1, someone=True)
    del by_python[:]
    camera.gather(9)
    for number in range(11, 28):
        assert camera.numbers(1) == [number] and len(camera.queue.frames) <= batcher.DEPTH
    assert len(by_python) <= (8 if options else 3) and not camera.camera.dropped
    camera.cancelled.set()


MASKED = {"zones": (Zone(name="door", points=((0, 0), (1, 0), (1, 1)), mask=True),)}


@pytest.mark.parametrize(
    ("settings", "shared"), [({}, True), (MASKED, False), ({"pictures": "blurred"}, False)]
)
def test_a_decoder_that_has_held_private_pictures_serves_no_other_camera(settings, shared):
    users = defaultdict(set)

    class Noting(SoftwareDecoder):
        def decode(self, unit):
            users[self].add(threading.current_thread().name)
            return super().decode(unit)

    pool = DecoderPool([Noting])
    cameras = []
    for id_, keys in (("a", settings), ("b", {})):
        cameras.append(Camera(pool=pool, id=id_, **keys))
        cameras[-1].check(1)
    for camera in cameras * 2:
        camera.check(10)
    assert any({"sleep a", "sleep b"} <= names for names in users.values()) == shared
    for camera in cameras:
        camera.cancelled.set()


def test_a_new_mask_wakes_a_camera_that_shares_decoders():
    camera = Camera()
    camera.check(1)
    camera.camera.settings = replace(camera.camera.settings, **MASKED)
    camera.send(1)
    assert camera.numbers(1) == [11] and not camera.state.asleep


def test_a_camera_that_goes_while_asleep_leaves_no_decoder_behind():
    opened = weakref.WeakSet()
    pool = DecoderPool([lambda stream: opened.add(it := SoftwareDecoder(stream)) or it])
    camera = Camera(pool=pool)
    camera.check(1)
    assert len(opened) == 1
    camera.cancelled.set()
    assert camera.sleeper.finish() is None and not opened


def test_a_first_keyframe_that_shows_someone_is_published_once():
    camera = Camera()
    camera.check(3, someone=True)
    assert camera.numbers(3) == [10, 11, 12] and not camera.state.slept


def test_max_fps_picks_the_frames_that_it_would_have_without_sleep():
    camera = Camera(max_fps=10 / 3)
    assert [camera.check(1), camera.check(10), camera.check(10, someone=True)] == [10, 20, 30]
    assert camera.numbers(4) == [21, 24, 27, 30]


def test_what_was_kept_is_analysed_before_a_silent_camera_times_out():
    camera = Camera(timeout=1)
    camera.check(6)
    assert camera.numbers(5) == [11, 12, 13, 14, 15]


def test_it_wakes_when_noise_comes_to_hide_motion_between_distant_keyframes():
    camera = Camera(Encoding("h264", 10, 60, "qp=24"))
    camera.check(1)
    camera.state.motion.is_telling = False
    camera.sleeper.backlog.add(AccessUnit(np.zeros(1, np.uint8), 3.5, False))
    wait_for(lambda: not camera.state.asleep)
    camera.cancelled.set()


def test_a_damaged_keyframe_wakes_it_and_is_counted():
    camera = Camera()
    camera.check(10)
    [keyframe] = camera.next_units(1)
    keyframe.corrupt = True
    camera.sleeper.backlog.add(keyframe)
    camera.send(10)
    assert camera.numbers(10) == [*range(11, 20), 30] and camera.state.damaged == 10


def test_cameras_that_wake_together_take_turns_and_a_crowd_costs_them_no_frame(monkeypatch):
    monkeypatch.setattr(batcher, "_CROWDED_FOR", 0)
    shared, taken = Batcher(), []
    cameras = [Camera(shared=shared) for _ in range(5)]
    for camera in cameras:
        camera.check(10)
    for camera in cameras:
        camera.allowed = False
        camera.send(1)
    for number in range(11, 21):
        wait_for(lambda: all(camera.queue.frames for camera in cameras))
        assert max(len(camera.queue.frames) for camera in cameras) <= 4
        taken += [round(f.pts * 10) - number for n in (2, 2, 1) for f in shared.take(n).frames]
    assert taken == [0] * 50 and not any(camera.camera.dropped for camera in cameras)


def test_when_the_batches_have_no_room_it_drops_frames_says_so_and_is_live_again(monkeypatch):
    monkeypatch.setattr(catch_up, "_GRACE", 0)
    monkeypatch.setattr("analyticsd.ingest.sleep.schedule._GAIN", 5)
    camera = Camera()
    camera.check(1)
    camera.check(10, someone=True)
    wait_for(camera.sleeper.has_caught_up)
    assert camera.numbers(6) == list(range(15, 21)) and camera.camera.dropped == 4


def test_keyframes_that_wait_too_long_are_dropped_and_not_vouched_for():
    camera = Camera()
    camera.check(50)
    late = camera.take()
    late.check.answer(False)
    assert late.pts == pytest.approx(3) and camera.camera.dropped == 9
    assert late.check.since > camera.state.arrival
    camera.cancelled.set()


def test_memory_is_bounded_and_what_does_not_fit_is_counted():
    camera = Camera()
    camera.send(1)
    wait_for(lambda: camera.queue.frames)
    for number in range(40):
        camera.sleeper.backlog.add(AccessUnit(np.zeros(1 << 20, np.uint8), 2 + number / 99, False))
    assert camera.sleeper.backlog.size <= backlog.MAX_BYTES and camera.camera.dropped == 9
    camera.cancelled.set()
    assert camera.sleeper.finish() is None


@pytest.mark.parametrize(
    ("interval", "telling", "awake", "drowsy"),
    [(2, False, 9, True), (2, True, 3, False), (4, False, 9, False), (4, True, 9, True),
     (20, True, 99, False)],
)  # fmt: skip
def test_long_keyframe_intervals_need_sizes_that_would_show_motion(
    interval, telling, awake, drowsy
):
    camera = state_of("a")
    camera.stream.keyframe_interval, camera.stream.motion.is_telling = interval, telling
    assert is_drowsy(camera, Sleep(None, lambda _: True, lambda _: -99), 0, awake) == drowsy


@pytest.mark.parametrize(
    ("fields", "last_seen", "level", "drowsy"),
    [({}, 9.6, 500, True), ({}, 10, 500, False), ({}, 9.6, 900, False),
     ({"recall_from": 5}, 0, 500, False), ({"woke": -3600}, 9.6, 500, False),
     ({"keyframe_interval": 4}, 9.6, 500, False)],
    ids=["gone", "someone else", "noisier", "woken since", "an old sleep", "long GOPs"],
)  # fmt: skip
def test_it_is_drowsy_when_its_last_track_ends_if_the_sizes_are_as_in_its_last_sleep(
    fields, last_seen, level, drowsy
):
    camera, sleep = state_of("a"), Sleep(None, lambda _: True, lambda _: last_seen)
    camera.stream.motion.level, camera.stream.motion.is_telling = level, True
    for name, value in ({"recall_from": 9.9} | fields).items():
        camera.stream[name] = value
    assert not is_drowsy(camera, sleep, 9, 10)
    camera.stream.motion.quiet_limit = 800
    assert is_drowsy(camera, sleep, 9, 10) == drowsy


@pytest.mark.parametrize(
    ("slept", "visited", "recalls"), [(60, False, True), (1, True, True), (1, False, False)]
)
def test_it_sleeps_again_at_once_and_recalls_its_sizes_unless_it_keeps_waking_for_nobody(
    slept, visited, recalls
):
    camera, sleep = state_of("a"), Sleep(None, lambda _: True, lambda _: -99)
    state, camera.stream.motion.quiet_limit = camera.stream, 800
    policy.note_falling_asleep(state)
    state.fell_asleep -= slept
    policy.note_waking(state)
    state.recall_from += visited * 0.1
    assert is_drowsy(camera, sleep, state.woke, time.monotonic() + 0.5)
    policy.note_falling_asleep(state)
    assert (state.motion.limit == 800) == recalls


@pytest.mark.parametrize(
    ("pts", "large", "interval", "quiet"),
    [(12, None, 1, True), (12, 11, 1, True), (12, 13, 1, False), (10.5, None, 1, False),
     (12, None, 4, False)],
    ids=["quiet", "motion before", "motion after", "too old to be checked", "long GOPs"],
)  # fmt: skip
def test_it_sleeps_on_a_backlog_only_if_none_of_it_would_have_woken_it(pts, large, interval, quiet):
    state = step.new_state()
    state.clock.latest, state.motion.quiet_limit = 10, 800
    policy.note_waking(state)
    assert not policy.is_quiet_from(state, 10)
    for now in np.arange(101, 141) / 10:
        note_size(state.motion, 3000 if now == large else 500, False, now)
    state.clock.latest, state.keyframe_interval = 14, interval
    assert policy.is_quiet_from(state, pts) == quiet
