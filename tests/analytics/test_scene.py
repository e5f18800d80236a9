import pickle
import threading
from collections import Counter, defaultdict

import msgspec
import numba
import numpy as np
import pytest
from msgspec.structs import replace

from analyticsd import messages
from analyticsd.config.schema import Line, Zone
from analyticsd.frames import Detections, Frame
from analyticsd.messages import LineCount, ZoneCount
from bench import stand_ins
from bench.stand_ins import camera, classifier
from bench.walkers import HEIGHT, WIDTH, simulate
from tests.support.playback import LENGTH, NO, Playback, body, compiled_only, detected, person

HALL = Zone(name="hall", points=((0, 0), (1, 0), (1, 1), (0, 1)))
BAY = Zone(name="bay", points=((0.5, 0.5), (0.9, 0.5), (0.9, 1), (0.5, 1)))
DOOR = Line(name="door", points=((0.5, 1), (0.5, 0)))


def classify(_number, _frames, crops):
    """Each crop's answer follows from its box, so it does not depend on the batch."""
    share = crops.boxes[:, :1] / WIDTH
    return np.hstack([share, 1 - share, share * 0])


def new_analyzer():
    return stand_ins.analyzer([classifier()], classify)


def step(analyzer, frames, found):
    results = analyzer.analyze(frames, found)
    return [*results.frame_messages(), *results.events]


def play_crowds(seeds):
    """Yields the messages of a camera for each seed."""
    analyzer = new_analyzer()
    cameras = [camera(f"c{seed}", zones=(HALL, BAY), lines=(DOOR,)) for seed in seeds]
    for samples in zip(
        *(simulate(seed, 12, 15 * LENGTH, 10, pillars=2) for seed in seeds), strict=True
    ):
        frames = [
            Frame(one, samples[0].pts, samples[0].pts, WIDTH, HEIGHT, None) for one in cameras
        ]
        yield from step(analyzer, frames, detected(*(sample.rows for sample in samples)))
    yield from analyzer.end([one.id for one in cameras], "shutdown").events


def in_the_bay():
    playback = Playback(zones=(HALL, BAY), lines=(DOOR,))
    playback.walk(300, 700, 2)
    playback.told.clear()
    return playback


def test_a_frame_message_has_its_frames_fields_rounded():
    frame = Frame(camera(), 1798218000.123456, 13.73333, 640, 480, None)
    (told,) = step(new_analyzer(), [frame], detected([[1.26, 2.04, 30.55, 99.99, 0.876, 0]]))
    assert (told.topic, told.seq, told.time, told.pts) == (
        "frame/door/",
        1,
        1798218000.1235,
        13.733,
    )
    assert (told.width, told.height) == (640, 480)
    assert (
        msgspec.json.encode(told.objects)
        == b'[{"label":"person","score":0.88,"box":[1.3,2.0,30.5,100.0]}]'
    )


def test_every_start_and_entry_gets_one_end_in_order():
    events = [told for told in play_crowds([1, 2, 3]) if isinstance(told, messages.Event)]
    present, last_pts = {}, {}
    for event in events:
        if event.kind == "track_start":
            assert event.track not in last_pts
            present[event.track], last_pts[event.track] = set(), event.pts
        assert event.track in present and event.pts >= last_pts[event.track]
        if event.kind == "zone_enter":
            assert event.zone not in present[event.track]
            present[event.track].add(event.zone)
        elif event.kind == "zone_exit":
            assert event.duration >= 0
            present[event.track].remove(event.zone)
        elif event.kind == "track_end":
            assert not present.pop(event.track)
    assert not present
    assert len({event.kind for event in events}) == 6


def test_messages_follow_their_frame_are_numbered_and_never_change_afterwards():
    told = [(message, msgspec.json.encode(message)) for message in play_crowds([1, 2])]
    counts = Counter()
    for message, payload in told:
        counts[message.topic] += 1
        assert message.seq == counts[message.topic]
        assert messages.decode(payload) == message
        if isinstance(message, messages.Event):
            assert message.frame <= counts[f"frame/{message.camera}/"]


def test_a_camera_is_not_affected_by_the_others_in_its_batch():
    def story(seeds):
        told = [one for one in play_crowds(seeds) if one.topic == "frame/c2/"]
        return [[replace(found, track=bool(found.track)) for found in one.objects] for one in told]

    assert story([1, 2, 3]) == story([2])


@pytest.mark.parametrize("reason", ["camera", "reload", "shutdown"])
def test_ending_a_camera_ends_its_visits_and_tracks_and_keeps_its_totals(reason):
    playback = in_the_bay()
    playback.end(reason)
    playback.end(reason)
    ends = [(event.kind, event.zone, event.reason) for event in playback.events()]
    assert ends == [
        ("zone_exit", "hall", reason),
        ("zone_exit", "bay", reason),
        ("track_end", None, reason),
    ]
    assert playback.hold(person(200), 1)[0].track == 2
    assert playback.counts()[:2] == (
        {"door": LineCount(1, 0)},
        {"hall": ZoneCount(1, 2), "bay": ZoneCount(0, 1)},
    )


def test_a_camera_not_yet_seen_or_forgotten_has_zeros_and_nothing_to_end():
    playback = in_the_bay()
    playback.end("reload")
    playback.scene.forget("door")
    zeros = ({"door": LineCount()}, {"hall": ZoneCount(), "bay": ZoneCount()})
    for scene in playback.scene, new_analyzer().scene:
        assert (scene.counts(playback.camera)[:2], scene.end("door", "camera")) == (zeros, [])
    assert playback.show(person(700))[0].track is None


def test_a_reload_keeps_tracks_and_the_visits_of_unchanged_zones():
    playback = in_the_bay()
    attic = Zone(name="attic", points=((0, 0), (1, 0), (1, 0.1)))
    playback.camera = replace(playback.camera, zones=(attic, replace(attic, name="loft"), BAY))
    (found,) = playback.hold(person(700), 1)
    assert (found.track, found.zones) == (1, ["bay"])
    assert [(event.kind, event.zone, event.reason) for event in playback.events()] == [
        ("zone_exit", "hall", "reload")
    ]
    assert playback.counts()[:2] == (
        {"door": LineCount(1, 0)},
        {"attic": ZoneCount(), "loft": ZoneCount(), "bay": ZoneCount(1, 1)},
    )


def test_an_attribute_that_a_reload_forbids_is_gone_at_once():
    playback = in_the_bay()
    playback.camera = replace(playback.camera, attributes=(), zones=())
    playback.hold(person(700), 1)
    assert b"mask" not in msgspec.json.encode(playback.told)


def test_counts_can_be_read_from_another_thread_during_reloads():
    playback, seen, done = in_the_bay(), set(), threading.Event()

    def read():
        while not done.wait(0.0001):
            seen.add(playback.counts().lines["door"].in_)

    reader = threading.Thread(target=read)
    reader.start()
    for index in range(300):
        playback.camera = replace(playback.camera, zones=(HALL, BAY)[: index % 3])
        playback.show(person(700))
    alive = reader.is_alive()
    done.set()
    reader.join()
    assert (alive, seen) == (True, {1})


@compiled_only
def test_a_hundred_thousand_short_tracks_leave_nothing_behind():
    playback = Playback(fps=1, lines=(DOOR,), classifiers=[])
    crowd = [body(20 + x * 40, 100 + y * 100, height=60) for x in range(25) for y in range(10)]
    ended, sizes = 0, []
    for visit in range(400):
        playback.hold(crowd, 3)
        playback.show([])
        playback.show_after(3, [])
        ended += len(playback.events("track_end"))
        playback.told.clear()
        if visit in (10, 399):
            scene = playback.scene
            sizes.append((len(pickle.dumps(scene.tables.pool)), len(scene.events.tracks)))
    assert ended == 100_000
    assert sizes[1] == sizes[0]


@compiled_only
def test_nothing_is_compiled_after_the_start_whatever_the_arrays_are_like():
    def classify(_number, _frames, crops):
        return np.broadcast_to(NO, (len(crops.frames), 3))

    analyzer, door = stand_ins.analyzer([classifier()], classify), camera(zones=(HALL,))
    found = Detections(np.asfortranarray(person(500)), np.array([0, 2])), [0]
    with numba.core.event.install_recorder("numba:compiler_lock") as compiles:
        for pts in range(5):
            frame, *_ = step(analyzer, [Frame(door, pts, pts, 1000, 1000, None)], found)
        analyzer.end(["door"], "camera")
    assert (frame.objects[0].attributes["mask"].label, compiles.buffer) == ("no", [])


def test_answers_of_the_wrong_shape_are_refused():
    playback = Playback(tracking=False)
    playback.answer = (0.5, 0.5)
    with pytest.raises(ValueError, match=r"\(1, 3\), not \(1, 2\)"):
        playback.show(person(500))


@compiled_only
@pytest.mark.parametrize("tracking", [True, False])
def test_calls_that_are_checked_only_once_keep_their_types(monkeypatch, tracking):
    def noting(entry):
        def call(*arguments):
            types[entry.__name__].add(tuple(map(numba.typeof, arguments)))
            return entry(*arguments)

        return call

    types = defaultdict(set)
    for module in ("scene", "classification", "fields", "json_encoder"):
        monkeypatch.setattr(f"analyticsd.analytics.{module}.monomorphic", noting)
    monkeypatch.setattr(Playback, "_classify", lambda _, *given: classify(*given))
    playback = Playback(tracking=tracking, dimensions=3, zones=(HALL, BAY), lines=(DOOR,))
    playback.show([])
    playback.walk(300, 700, 1)
    playback.hold([box for x in range(60, 960, 110) for box in person(x)], 0.5)
    playback.end("camera")
    assert [len(seen) for seen in types.values()] == [1] * 6
