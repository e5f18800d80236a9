"""The server in this process, where its limits can be made small and its batch loop held up."""

import asyncio
import contextlib
import socket
import threading
from types import SimpleNamespace

import pytest

from analyticsd.config.schema import Http
from analyticsd.pipeline import Pipeline
from analyticsd.web import WebServer, clients, server
from bench import stand_ins
from bench.rig import HOST, free_port, wait_for
from tests.support.web import Client


@pytest.fixture
def site():
    """Started, and still waiting for its models."""
    port, loop = free_port(), asyncio.new_event_loop()
    web = WebServer(Http(bind=f"{HOST}:{port}"))
    loop.run_until_complete(web.start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    with contextlib.ExitStack() as stack:

        def connect():
            return stack.enter_context(socket.create_connection((HOST, port), timeout=20))

        yield SimpleNamespace(web=web, loop=loop, get=Client(port).get, connect=connect)
    loop.call_soon_threadsafe(loop.stop)


def test_while_the_models_load_only_the_page_is_ready(site):
    assert site.get("/healthz")[:2] == site.get("/metrics")[:2] == (503, "loading the models\n")
    assert site.get("/").status == 200


def test_health_follows_the_batch_loop(site, monkeypatch):
    analyzer, release = stand_ins.analyzer(), threading.Event()
    analyzer.scene.device = lambda: SimpleNamespace(name="cpu", max_batch=1, in_flight=1)
    pipeline = Pipeline(analyzer, SimpleNamespace(publish=lambda results: None, history=None))
    asyncio.run_coroutine_threadsafe(pipeline.run(), site.loop)
    site.web.show(pipeline, None, None, [])
    assert site.get("/healthz").status == 200
    pipeline.batcher.add_task(release.wait)
    with monkeypatch.context() as patch:
        patch.setattr(server, "TURN_WITHIN", 0.1)
        assert site.get("/healthz")[:2] == (503, "the batch loop is stuck\n")
    release.set()
    assert site.get("/healthz").status == 200


def test_one_client_too_many_is_told_the_limit_until_another_leaves(site):
    crowd = [site.connect() for _ in range(clients.MAX_CLIENTS)]
    assert site.get("/")[:2] == (503, "the limit of 64 connections is reached\n")
    crowd[0].close()
    wait_for(lambda: site.get("/").status == 200)


def test_a_probe_gets_through_any_crowd(site, monkeypatch):
    monkeypatch.setattr(clients, "MAX_CLIENTS", 2)
    crowd = [site.connect() for _ in range(10)]
    answer = site.get("/healthz")
    assert (answer.text, answer.headers["Connection"]) == ("loading the models\n", "close")
    assert crowd[2].recv(1) == b""


@pytest.mark.parametrize(
    "sent",
    [b"", b"GET / HTTP/1.1\r\nHo", b"GET /page.css HTTP/1.1\r\nHost: localhost\r\n\r\n" * 2000],
    ids=["silent", "halfway", "not reading"],
)
def test_a_stalled_client_loses_its_place(site, monkeypatch, sent):
    monkeypatch.setattr(clients, "MAX_CLIENTS", 1)
    monkeypatch.setattr(clients, "IDLE_TIMEOUT", 0.5)
    site.connect().sendall(sent)
    assert wait_for(lambda: site.get("/").status == 200)
