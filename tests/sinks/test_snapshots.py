import asyncio
import os
import threading
import time
import weakref

import numpy as np
import pytest

from analyticsd.analytics.results import Results
from analyticsd.config.schema import Config, Journal
from analyticsd.config.schema import Snapshots as Settings
from analyticsd.sinks.snapshots import Snapshots, purge_snapshots, sink, snapshot_folder
from analyticsd.sinks.snapshots.folder import expire
from bench import stand_ins
from bench.rig import wait_for
from tests.support.playback import person
from tests.support.sites import Site

NOISE = np.random.default_rng(0).integers(0, 256, (500, 500, 3), np.uint8)
DAY = 86400


def passed_on(folder, people=3, render=lambda *_: NOISE, rule=None, **tables):
    """The alerts that come out when so many people come and go, and the sink's problems."""
    site, alerts = Site(rule or {}, start=time.time() - 100, **tables), []
    site.scene.device = lambda: stand_ins.device(site._classify, render=render)

    def forward(results):
        [alert] = results.events
        if alert.snapshot and "snapshots" not in tables:
            assert (folder / alert.snapshot).read_bytes().endswith(b"\xff\xd9")
        alerts.append(alert)

    async def play():
        snapshots = Snapshots(site.scene, folder, forward)
        snapshots.start()
        crowd = [box for x in np.linspace(100, 900, people) for box in person(x, height=100)]
        for boxes in [crowd] * 5 + [[]] * 100:
            site.show(boxes)
            snapshots.publish(site.results)
        await snapshots.close()
        return snapshots.problems()

    problems = asyncio.run(play())
    assert [alert.id for alert in alerts] == [alert.id for alert in site.alerts()]
    assert len(alerts) == 2 * people
    return alerts[:people], problems


def test_an_alert_waits_for_its_picture_and_its_end_waits_behind_it(tmp_path):
    starts, problems = passed_on(tmp_path / "new")
    assert len({alert.snapshot for alert in starts}) == 3 and not problems


def test_a_rule_may_want_none(tmp_path):
    starts, _ = passed_on(tmp_path, rule={"snapshot": False})
    assert not any(alert.snapshot or alert.no_snapshot for alert in starts)
    assert not list(tmp_path.iterdir())


def test_a_camera_named_like_a_parent_folder_stays_inside(tmp_path):
    passed_on(tmp_path / "shots", camera={"id": ".."})
    assert [path.name for path in tmp_path.iterdir()] == ["shots"]
    assert purge_snapshots(tmp_path / "shots", "..", None) == 3


def test_with_a_full_disk_alerts_go_without_pictures(tmp_path, monkeypatch):
    def full(_file):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    starts, [problem] = passed_on(tmp_path)
    assert {(alert.snapshot, alert.no_snapshot) for alert in starts} == {(None, "unwritten")}
    assert "No space left" in problem and not list(tmp_path.glob("*/*/*"))


def test_with_a_stuck_encoder_alerts_go_without_pictures(tmp_path, monkeypatch):
    monkeypatch.setattr(sink, "WRITE_WITHIN", 0.1)
    monkeypatch.setattr(sink, "MAX_WAITING", 4)
    freed = threading.Event()
    starts, [problem] = passed_on(tmp_path, 8, lambda *_: freed.wait(30) and NOISE)
    freed.set()
    assert {alert.no_snapshot for alert in starts} == {"behind"} and "too slow" in problem


def test_a_stuck_encoder_keeps_only_the_frames_that_it_is_working_on(tmp_path, monkeypatch):
    monkeypatch.setattr(sink, "WRITE_WITHIN", 0.1)
    freed, held = threading.Event(), weakref.WeakSet()

    class Stuck:
        def render(self, *_):
            freed.wait(30)

    def captured(snapshots, alert, _results, begin=Snapshots._begin):
        held.add(capture := Stuck())
        return begin(snapshots, alert, Results(snapshots={alert.id: (capture, None)}))

    monkeypatch.setattr(Snapshots, "_begin", captured)
    passed_on(tmp_path, 8)
    count = len(held)
    freed.set()
    assert count <= 2


def test_a_running_sink_keeps_to_its_size(tmp_path):
    starts, _ = passed_on(tmp_path, 12, snapshots={"max_mib": 1})
    assert sum(bool(alert.snapshot) for alert in starts) > 7  # each has about 160 KB
    wait_for(lambda: 0 < len(list(tmp_path.glob("*/*/*"))) < 7)


@pytest.fixture
def stored(tmp_path):
    """A picture of 256 KiB a day for each of two cameras, and a file of the user's own."""
    for day in range(10):
        for camera in ("a", "b"):
            path = tmp_path / "snapshots" / camera / f"1970-01-{day + 1:02}" / f"{day:014x}.jpg"
            path.parent.mkdir(parents=True)
            path.write_bytes(bytes(1 << 18))
            os.utime(path, (day * DAY, day * DAY))
    (own := tmp_path / "snapshots/a/1970-01-01/holiday.jpg").write_bytes(bytes(1 << 22))
    os.utime(own, (0, 0))
    yield lambda camera: sorted(int(p.stem, 16) for p in tmp_path.glob(f"*/{camera}/*/0*"))
    assert own.exists()


def test_pictures_expire_by_age_and_by_size(tmp_path, stored):
    expire(tmp_path / "snapshots", Settings(), 10 * DAY)
    assert stored("a") == stored("b") == [*range(3, 10)]
    assert expire(tmp_path / "snapshots", Settings(max_mib=1.2), 10 * DAY) == (1 << 20, 8 * DAY)
    assert stored("a") == stored("b") == [8, 9]


def test_a_purge_takes_a_camera_and_a_time(tmp_path, stored):
    assert purge_snapshots(tmp_path / "snapshots", "a", 8 * DAY) == 8
    assert (stored("a"), len(stored("b"))) == ([8, 9], 10)
    assert purge_snapshots(tmp_path / "snapshots", None, None) == 12
    assert not list((tmp_path / "snapshots/b").iterdir())


def test_each_journal_has_its_own_folder(state):
    assert snapshot_folder(Config(journal=Journal(enabled=False)), None) == state / "snapshots"
    assert snapshot_folder(Config(), state / "events-2.db") == state / "snapshots-2"
    assert snapshot_folder(Config(), state / "shop.db") == state / "snapshots-shop"
