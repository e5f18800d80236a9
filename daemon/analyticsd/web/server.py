"""The routes, and what every request passes on its way to them."""

import asyncio
import logging
from functools import partial
from pathlib import Path
from typing import cast

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from analyticsd import __version__
from analyticsd.config.schema import Http
from analyticsd.pipeline import Pipeline
from analyticsd.service.manager import CameraManager
from analyticsd.service.saving import Saver
from analyticsd.sinks.preview import Preview
from analyticsd.threads import in_thread, yielding
from analyticsd.web import api, metrics
from analyticsd.web.access import Access
from analyticsd.web.api.call import MAX_BODY, Call, Error, Route, reply
from analyticsd.web.clients import MAX_CLIENTS, Clients, connection_of
from analyticsd.web.running import Running

log = structlog.get_logger()

TURN_WITHIN = 5.0  # seconds for a task to pass through a healthy batch loop
_PAGE = Path(__file__).with_name("page")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Server": "analyticsd",
    "X-Content-Type-Options": "nosniff",
}


class WebServer:
    """Making one takes the port. It answers from `start`, and has something to say from `show`."""

    def __init__(self, settings: Http) -> None:
        self._access = Access(settings)
        self._socket = self._access.listen()
        self._url = f"http://{settings.bind}/"
        self._running: Running | None = None
        self._turn: asyncio.Future[None] | None = None
        self._files = {
            "/" if path.name == "index.html" else f"/{path.name}": (path.read_bytes(), kind)
            for path in _PAGE.iterdir()
            if (kind := _TYPES.get(path.suffix))
        }

    async def start(self) -> None:
        app = web.Application(middlewares=[_explain, self._guard], client_max_size=MAX_BODY)
        app.on_response_prepare.append(_add_headers)
        app.add_routes([web.get(path, self._file) for path in self._files])
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_get("/api/cameras", self._cameras)
        app.router.add_get("/api/live", self._live)
        app.router.add_get("/api/thumbnail", self._thumbnail)
        for route in api.ROUTES:
            path = api.PREFIX + route.path.replace("{path}", "{path:.+}")
            app.router.add_route(route.method, path, partial(self._api, route))
        # aiohttp would log a malformed request's own bytes, which may hold the token.
        silent = logging.Logger("http", logging.CRITICAL)
        runner = web.AppRunner(app, access_log=None, logger=silent, handler_cancellation=True)
        await runner.setup()
        clients = Clients(cast(web.Server, runner.server))
        self._server = await asyncio.get_running_loop().create_server(clients, sock=self._socket)

    def show(
        self, pipeline: Pipeline, manager: CameraManager, saver: Saver, problems: list[str]
    ) -> None:
        self._running = Running(pipeline, manager, saver, problems)
        log.info("serving HTTP", url=self._url)

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = connection_of(request)
        if connection and connection.admitted:
            connection.renew()
        elif request.path != "/healthz":
            text = f"the limit of {MAX_CLIENTS} connections is reached\n"
            raise web.HTTPServiceUnavailable(text=text)
        self._access.check_host(request)
        if request.path != "/healthz" and request.path not in self._files:
            self._access.check_token(request)
        if request.path.startswith("/api/") and _is_from_another_site(request):
            raise web.HTTPForbidden(text="only the daemon's own page may ask for this\n")
        try:
            return await handler(request)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception:
            log.exception("an HTTP request failed", path=request.path)
            raise web.HTTPInternalServerError(text="the daemon failed; see its log\n") from None

    def _loaded(self) -> Running:
        if not self._running:
            raise web.HTTPServiceUnavailable(text="loading the models\n")
        return self._running

    async def _file(self, request: web.Request) -> web.Response:
        body, kind = self._files[request.path]
        return web.Response(body=body, content_type=kind, charset="utf-8")

    async def _health(self, _request: web.Request) -> web.Response:
        if not self._turn or self._turn.done():  # probes share one, or a stuck loop would hoard
            self._turn = self._loaded().pipeline.after_frames()
        done, _ = await asyncio.wait([self._turn], timeout=TURN_WITHIN)
        if not done:
            raise web.HTTPServiceUnavailable(text="the batch loop is stuck\n")
        return web.Response(text="ok\n")

    async def _metrics(self, _request: web.Request) -> web.Response:
        running = self._loaded()
        device, pictures = running.pipeline.device, running.sink(Preview).encoded
        scrape = metrics.Scrape(device, running.statuses(), pictures, len(running.problems))
        body = await in_thread("metrics", lambda: yielding(scrape.text))
        return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def _cameras(self, _request: web.Request) -> web.Response:
        running = self._loaded()
        overview = {
            "version": __version__,
            "device": running.pipeline.device.name,
            "labels": running.pipeline.scene.models.labels,
            "cameras": running.statuses(),
            "problems": running.problems,
        }
        return reply(overview)

    async def _live(self, request: web.Request) -> web.Response:
        running = self._loaded()
        camera = running.camera(request.query.get("camera", ""))
        body = await running.sink(Preview).next(camera.id)
        return web.Response(body=body, content_type="application/json")

    async def _thumbnail(self, request: web.Request) -> web.Response:
        running = self._loaded()
        camera = running.camera(request.query.get("camera", ""))
        streaming = running.manager.status(camera.id).state == "streaming"
        jpeg = streaming and await running.sink(Preview).thumbnail(camera)
        return (
            web.Response(body=jpeg, content_type="image/jpeg") if jpeg else web.Response(status=204)
        )

    async def _api(self, route: Route, request: web.Request) -> web.StreamResponse:
        return await api.answer(route, Call(request, self._loaded(), self._access.has_token))


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Under /api/, every refusal is JSON."""
    try:
        return await handler(request)
    except web.HTTPException as refusal:
        if not request.path.startswith("/api/"):
            raise
        response = reply(Error((refusal.text or "").strip()), refusal.status)
        response.headers.update({k: v for k, v in refusal.headers.items() if k != "Content-Type"})
        return response


def _is_from_another_site(request: web.Request) -> bool:
    """Such a page could not read the answer, but it could keep the encoder busy."""
    return request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    if (connection := connection_of(request)) and not connection.admitted:
        response.headers["Connection"] = "close"
        response.force_close()
