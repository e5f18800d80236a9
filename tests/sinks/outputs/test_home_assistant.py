"""Discovery, as a subscriber to a real broker sees it."""

import json
import re

import pytest

from analyticsd import messages
from analyticsd.messages import LineCount, ZoneCount
from bench.receivers import Listener
from bench.rig import wait_for
from tests.support.outputs import Site

SQUARE, ACROSS = [[0, 0], [1, 0], [1, 1], [0, 1]], [[0, 0.5], [1, 0.5]]
NIGHT = {"name": "night", "cameras": ["a"]}


def camera(id_="a", zones=(), lines=(), **keys):
    keys["zone"] = [{"name": name, "points": SQUARE} for name in zones]
    keys["line"] = [{"name": name, "points": ACROSS} for name in lines]
    return {"id": id_, "url": "unused.mp4", **keys}


def entities(listener):
    configs = [json.loads(payload) for payload in listener.latest("homeassistant/").values()]
    return {f"{config['device']['name']} {config['name']}": config for config in configs}


def shown(listener):
    """Each entity's state, by Home Assistant's rules."""
    latest = listener.latest()

    def state(config):
        if any(latest.get(needed["topic"]) != b"online" for needed in config["availability"]):
            return "unavailable"
        return latest.get(config.get("state_topic") or config["image_topic"], b"unknown").decode()

    return {name: state(config) for name, config in entities(listener).items()}


def shows(listener, wanted):
    try:
        wait_for(lambda: shown(listener) == wanted)
    finally:
        assert shown(listener) == wanted


@pytest.fixture
def site_with(tmp_path, broker):
    def site_with(folder=".", node=None, mqtt=(), **tables):
        mqtt = {"url": broker.url, "topics": [], **dict(mqtt)}
        return Site(tmp_path / folder, node, mqtt=mqtt, **tables)

    return site_with


def test_every_entity_appears_with_its_value(site_with, listener, tmp_path):
    tables = {"camera": [camera(zones=["till"], lines=["door"])]}
    tables["area"] = [{"name": "shop", "lines": ["a/door"]}]
    tables["rule"] = [NIGHT, {"name": "full", "area": "shop"}]
    (tmp_path / "1.jpg").write_text("a picture")
    counts = {"a till occupancy": "2", "a till entered": "9", "a door in": "3", "a door out": "1"}
    wanted = {"a Streaming": "online", "a night": "ON", "a Last snapshot": "a picture"}
    wanted |= {"shop Occupancy": "7", "shop full": "OFF"} | counts
    with site_with(**tables) as site:
        site.status(zones={"till": ZoneCount(2, 9)}, lines={"door": LineCount(3, 1)})
        site.alerts([1], snapshot="1.jpg")
        site.publish([messages.Area(**site.stamp("area/"), time=0, area="shop", occupancy=7)])
        shows(listener, wanted)
        site.status(state="retrying")
        shows(listener, wanted | dict.fromkeys(counts, "unavailable") | {"a Streaming": "offline"})
    shows(listener, dict.fromkeys(wanted, "unavailable"))


def test_a_rule_is_on_while_any_alert_is_open_however_briefly(site_with, listener):
    with site_with(camera=[camera()], rule=[NIGHT | {"snapshot": False}]) as site:
        shows(listener, {"a Streaming": "offline", "a night": "OFF"})
        listener.heard.clear()
        for id_, state in [(1, "start"), (1, "end"), (2, "start"), (3, "start"), (2, "end")]:
            site.alerts([id_], state)
        site.status()
        wait_for(lambda: listener.payloads("analyticsd/state/a/streaming"))
        assert listener.payloads("analyticsd/state/a/rule/night") == [b"ON", b"OFF", b"ON"]


def test_an_alert_left_open_by_the_last_run_keeps_its_rule_on(site_with, listener):
    tables = {"camera": [camera()], "rule": [NIGHT | {"snapshot": False}]}
    with site_with(**tables) as site:
        site.alerts([1])
    shows(listener, {"a Streaming": "unavailable", "a night": "unavailable"})
    with site_with(**tables) as site:
        shows(listener, {"a Streaming": "offline", "a night": "ON"})
        site.alerts([1], "end")
        shows(listener, {"a Streaming": "offline", "a night": "OFF"})


def test_entities_follow_a_reload_and_a_restart(site_with, broker, listener):
    with site_with(camera=[camera("a"), camera("b")]) as site:
        shows(listener, {"a Streaming": "offline", "b Streaming": "offline"})
        site.reload(camera=[camera("a", pictures="none"), camera("c")], rule=[NIGHT])
        shows(listener, {"a Streaming": "offline", "a night": "OFF", "c Streaming": "offline"})
    with site_with(camera=[camera("c")]):
        shows(listener, {"c Streaming": "offline"})
    with site_with(camera=[camera("c")], mqtt={"home_assistant": False}):
        shows(listener, {})
    assert not listener.latest("analyticsd/state/")


def test_a_reload_sends_nothing_again_of_the_cameras_that_it_leaves_alone(site_with, listener):
    with site_with(camera=[camera("a")]) as site:
        shows(listener, {"a Streaming": "offline"})
        before = listener.payloads("analyticsd/state/a/")
        site.reload(camera=[camera("a"), camera("b")])
        shows(listener, {"a Streaming": "offline", "b Streaming": "offline"})
        assert listener.payloads("analyticsd/state/a/") == before


def test_a_birth_message_brings_everything_again(site_with, broker, listener, tmp_path):
    (tmp_path / "1.jpg").write_text("a picture")
    wanted = {"a Streaming": "offline", "a night": "ON", "a Last snapshot": "a picture"}

    def after_birth(wanted):
        with Listener(broker) as late:
            shows(late, wanted | {"a Last snapshot": "unknown"})  # no picture is retained
            late.heard.clear()
            late.client.publish("homeassistant/status", "online")
            wait_for(lambda: late.payloads("analyticsd/availability/"))
            site.status("a")
            wait_for(lambda: b"online" in late.payloads("analyticsd/state/a/streaming"))
            late.heard[:] = [m for m in late.heard if m.topic != "homeassistant/status"]
            shows(late, wanted | {"a Streaming": "online"})
        site.status(state="retrying")

    with site_with(camera=[camera()], rule=[NIGHT]) as site:
        site.alerts([1], snapshot="1.jpg")
        shows(listener, wanted)
        after_birth(wanted)
        site.reload(camera=[camera(pictures="blurred")])  # so the clear picture may not go again
        after_birth(wanted | {"a Last snapshot": "unknown"})


def test_any_name_stays_text(site_with, listener):
    names = ["{{ 1 }}", "a/+/#", "a_____", "Tür 'x'\n", "z" * 70_000, "z" * 70_001, "~"]
    with site_with(camera=[camera("a.b", zones=names)]) as site:
        site.status("a.b", zones={name: ZoneCount(n) for n, name in enumerate(names)})
        wait_for(lambda: listener.latest().get("analyticsd/state/a.b/streaming") == b"online")
    configs = listener.latest("homeassistant/")
    assert all(re.fullmatch(r"homeassistant(/[\w-]+){3}/config", t, re.ASCII) for t in configs)
    configs = [json.loads(payload) for payload in configs.values()]
    assert len({config["unique_id"] for config in configs}) == 1 + 2 * len(names)
    assert not any("template" in key for config in configs for key in config)
    topics = [config["state_topic"] for config in configs]
    values = [listener.latest()[topic] for topic in topics if topic.endswith("/occupancy")]
    assert values == [b"%d" % n for n in range(len(names))]
    assert shown(listener).keys() >= {"a.b {{ 1 }} occupancy", "a.b Tür 'x'\n entered"}


@pytest.mark.parametrize("keys", [{}, {"mqtt": {"name": "n"}}, {"journal": {"enabled": False}}])
def test_shards_have_their_own_availability(site_with, listener, keys):
    with site_with("0", "host:0", camera=[camera("a")], **keys):
        with site_with("1", "host:1", camera=[camera("b")], **keys):
            shows(listener, {"a Streaming": "offline", "b Streaming": "offline"})
        shows(listener, {"a Streaming": "offline", "b Streaming": "unavailable"})


def test_a_camera_keeps_its_entities_on_another_daemon(site_with, listener):
    with site_with("0", "old-host", camera=[camera("a"), camera("b")]) as first:
        shows(listener, {"a Streaming": "offline", "b Streaming": "offline"})
        id_ = entities(listener)["b Streaming"]["unique_id"]
        with site_with("1", "new-host", camera=[camera("b")]) as second:
            first.wait_for_problem("another daemon has a camera or area of the same name")
            first.reload(camera=[camera("a")])
            wait_for(lambda: not first.problems())
            second.status("b")
            shows(listener, {"a Streaming": "offline", "b Streaming": "online"})
    assert entities(listener)["b Streaming"]["unique_id"] == id_


def test_one_camera_id_under_two_prefixes_is_two_devices(site_with, listener):
    with (
        site_with("0", camera=[camera()]),
        site_with("1", None, {"prefix": "b"}, camera=[camera()]),
    ):
        wait_for(lambda: len(listener.latest("homeassistant/")) == 2)
    first, second = map(json.loads, listener.latest("homeassistant/").values())
    assert first["unique_id"] != second["unique_id"]
    assert first["device"]["identifiers"] != second["device"]["identifiers"]
