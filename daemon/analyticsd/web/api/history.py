"""What has happened: alerts and their pictures, and a camera's latest events."""

import re
from functools import partial
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Meta

from analyticsd.config.timezone import site_zone
from analyticsd.messages import Alert, Event
from analyticsd.sinks.journal.database import decode_event
from analyticsd.threads import in_thread
from analyticsd.web.api.call import JSON, Call, Route, reply
from analyticsd.web.api.ranges import Range, history_of

Limit = Annotated[int, Meta(ge=1, le=1000)]

_SNAPSHOT = re.compile(r"(?!\.+/)[\w.+-]{1,129}/\d{4}-\d\d-\d\d/[0-9a-f]{1,64}\.jpg", re.ASCII)
_SEARCHED = 100_000  # of the journal's latest messages; topics have no index
_LATEST = (
    "SELECT CAST(event AS BLOB) FROM events WHERE offset BETWEEN ? AND ?"
    " AND instr(topic, ?3) = 1 AND topic != ?3 || 'attribute_change/' ORDER BY offset DESC LIMIT ?"
)


class AlertsQuery(Range):
    rule: str | None = None
    before: Annotated[int, Meta(ge=0, lt=1 << 62)] | None = None
    limit: Limit = 100


class EventsQuery(msgspec.Struct):
    limit: Limit = 100


class Alerts(msgspec.Struct):
    alerts: list[Alert]
    next: int | None


class Events(msgspec.Struct):
    events: list[Event]


async def get_alerts(call: Call) -> web.Response:
    query, history = call.query(AlertsQuery), history_of(call)
    start, end = query.times(site_zone(call.running.pipeline.scene.config))
    find = partial(history.alerts, query.camera, query.rule, start, end, query.before)
    alerts = await in_thread("alerts", partial(find, query.limit + 1))
    page = alerts[: query.limit]
    return reply(Alerts(page, page[-1].offset if len(alerts) > query.limit else None))


async def get_snapshot(call: Call) -> web.Response:
    name, folder = call.request.match_info["path"], call.running.pipeline.snapshots.folder
    try:
        if not _SNAPSHOT.fullmatch(name):
            raise FileNotFoundError
        jpeg = await in_thread("snapshot", (folder / name).read_bytes)
    except OSError:
        raise web.HTTPNotFound(text="there is no such snapshot; it may have expired") from None
    return web.Response(body=jpeg, content_type="image/jpeg")


async def get_events(call: Call) -> web.Response:
    limit, history = call.query(EventsQuery).limit, history_of(call)
    topic, last = f"event/{call.request.match_info['id']}/", history.last_offset

    def read() -> list[Event]:
        with history.connection() as db:
            rows = db.execute(_LATEST, (last - _SEARCHED, last, topic, limit)).fetchall()
        return [event for (text,) in rows if isinstance(event := decode_event(text), Event)]

    return reply(Events(await in_thread("history", read)))


ROUTES = [
    Route("GET", "/alerts", get_alerts, "Alerts, newest first", {JSON: Alerts}, AlertsQuery),
    Route("GET", "/snapshots/{path}", get_snapshot, "An alert's picture", {"image/jpeg": bytes}),
    Route(
        "GET",
        "/cameras/{id}/events",
        get_events,
        "A camera's latest events, newest first, without attribute changes",
        {JSON: Events},
        EventsQuery,
    ),
]
