import time
from datetime import timezone

import pytest

from analyticsd.analytics.faint import MOST_IN_VAIN
from analyticsd.analytics.lookout import Lookout
from analyticsd.counts.meter import Meter
from analyticsd.counts.records import Span
from analyticsd.frames import Check, Frame
from bench.stand_ins import camera
from tests.support.playback import detected, person
from tests.support.sites import RIGHT_HALF, Site


@pytest.fixture
def site():
    site = Site(camera={"zone": [RIGHT_HALF | {"ignore": True}]})
    site.lookout = Lookout(site.scene)
    site.hold([], 1)
    site.lookout.note(site.results)
    return site


def check(site, boxes, seconds=1):
    """Whether a keyframe so much later wakes it. Another camera has a frame in the batch."""
    answers, site.pts = [], site.pts + seconds
    keyframe = Frame(
        site.camera, site.time, site.pts, *site.size, None, 1, Check(0, answers.append)
    )
    other = Frame(camera(), site.time, site.pts, *site.size, None)
    sifted = site.lookout.sift([keyframe, other], detected(boxes, person(700)))
    *ours, theirs = site.analyzer.analyze(*sifted).frame_messages()
    assert [found.box[3] for found in theirs.objects] == [800]
    assert [message.objects for message in ours] == ([] if answers[0] else [[]])
    return answers[0]


def faint(x, y=800, height=300):
    return person(x, y, 0.15, height)


def test_someone_wakes_it_and_leaves_no_trace_but_a_poster_does_not(site):
    assert not check(site, person(800)) and not check(site, faint(800))
    assert check(site, person(200)) and check(site, person(200))
    assert not check(site, [])


def test_a_faint_box_wakes_it_once_unless_it_turns_out_to_be_someone(site):
    coat = faint(400)
    assert check(site, coat) and not any(check(site, faint(400 + step)) for step in range(9))
    for _ in range(MOST_IN_VAIN + 1):
        assert check(site, coat + faint(100))
        site.hold(person(100), 0.2)
        site.lookout.note(site.results)
        site.end("camera")
        assert not check(site, coat)


def test_faint_boxes_all_over_the_picture_wake_it_only_a_few_times_an_hour(site, monkeypatch):
    leaves = [faint(x, y, 60) for x in (100, 200, 300, 400) for y in range(100, 900, 100)]
    assert sum(check(site, leaf) for leaf in leaves) == MOST_IN_VAIN
    monkeypatch.setattr("analyticsd.analytics.faint.REMEMBERED", 0)
    assert check(site, leaves[0])


def test_a_hidden_track_keeps_it_awake(site):
    site.hold(person(200), 1)
    site.show([])
    before = time.monotonic()
    site.lookout.note(site.results)
    assert site.lookout.last_seen("yard") >= before and check(site, [])


def test_the_quiet_time_runs_from_the_last_object_and_not_from_the_end_of_its_track(site):
    site.hold(person(200), 1)
    site.lookout.note(site.results)
    left = time.monotonic()
    for _ in range(200):
        site.show([])
        site.lookout.note(site.results)
    assert 0 < site.lookout.last_seen("yard") <= left


def test_it_tells_when_the_last_track_has_ended(site):
    vacated, site.lookout.on_vacated = [], lambda id_: vacated.append(id_)
    site.hold(person(100) + person(350), 1)
    for boxes, expected in (person(100), []), ([], ["yard"]):
        for _ in range(200):
            site.show(boxes)
            site.lookout.note(site.results)
        assert vacated == expected


def test_sleep_counts_as_watched_unless_keyframes_were_dropped(site):
    meter, measured = Meter(timezone.utc), []
    for time_, since in [(0, 0), (4, 0), (8, 4), (20, 16), (24, 20)]:
        frame = Frame(site.camera, time_, time_, *site.size, None, 1, Check(since, print))
        measured += meter.measure(site.analyzer.analyze([frame], detected([])))
    spans = [(span.start, span.end) for span in measured if type(span) is Span]
    assert [span for span in spans if span[0] < span[1]] == [(0, 4), (4, 8), (20, 24)]


def test_a_frame_that_comes_late_does_not_turn_the_rules_time_back():
    site = Site(area=[{"name": "shop", "lines": ["yard/door"]}])
    site.wait(10)
    told, site.pts = len(site.told), 5
    site.hold([], 1)
    assert {type(message).__name__ for message in site.told[told:]} == {"Frame"}


def test_keyframes_are_not_taken_for_a_low_rate(site):
    assert not any(check(site, [], seconds=4) for _ in range(10))
    assert not site.scene.problems(site.camera)
