"""A run's events as server-sent events. They are read from the audit trail, so a run needs no viewer."""

import asyncio
import json
import threading
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from surefoot.engine.views import run_views
from surefoot.model.errors import StoreError
from surefoot.server.auth import bearer_token
from surefoot.server.problems import Refusal
from surefoot.server.stopping import watching_for_stop
from surefoot.store.base import Tx
from surefoot.store.queries import runs
from surefoot.web import Caller

MEDIA_TYPE = "text/event-stream"
# Each looks at the database several times a second.
MAX_STREAMS = 200
_EVENTS_AT_ONCE = 500
_BUSY_POLL_SECONDS, _QUIET_POLL_SECONDS = 0.05, 0.5
# Under the time after which proxies drop a silent connection.
_KEEP_ALIVE_SECONDS = 15


@dataclass
class Streams:
    open: int = 0
    closing: threading.Event = field(default_factory=threading.Event)


def follow(caller: Caller, request: Request, run_id: str, seen: int) -> Response:
    streams: Streams = request.app.state.streams
    run = caller._look(lambda tx: run_views.exactly(tx, run_id))
    if run.ended_at is not None and seen >= run.last_event:
        return Response(status_code=204)  # which tells a browser not to reconnect
    if streams.open >= MAX_STREAMS:
        raise Refusal("too_many_streams", f"This server has {MAX_STREAMS} streams open, which is its limit.")
    events = _events(caller, streams, run_id, seen, request)
    return StreamingResponse(events, media_type=MEDIA_TYPE, headers={"X-Accel-Buffering": "no"})


async def _events(caller: Caller, streams: Streams, run_id: str, seen: int, request: Request) -> AsyncIterator[str]:
    token = bearer_token(request.headers)

    def read(tx: Tx) -> tuple[list[run_views.Json], bool]:
        """The next events, and whether more can come."""
        found = runs.by_ids(tx, [run_id])
        if not found or (token is not None and request.app.state.auth.holder(tx, token) is None):
            return [], False
        fresh = run_views.events(tx, found[0], after=seen, limit=_EVENTS_AT_ONCE) if found[0].last_event > seen else []
        return fresh, bool(fresh) or found[0].ended_at is None

    streams.open += 1
    pause, spoke_at, goes_on = _BUSY_POLL_SECONDS, 0.0, True
    try:
        with watching_for_stop() as is_stopping:
            while goes_on and not streams.closing.is_set() and not is_stopping():
                events, goes_on = await asyncio.to_thread(caller._look, read)
                if events:
                    seen, pause, spoke_at = events[-1]["seq"], _BUSY_POLL_SECONDS, time.monotonic()
                    yield "".join(f"id: {event['seq']}\ndata: {json.dumps(event)}\n\n" for event in events)
                elif time.monotonic() - spoke_at > _KEEP_ALIVE_SECONDS:
                    spoke_at = time.monotonic()
                    yield ": waiting\n\n"
                if goes_on and len(events) < _EVENTS_AT_ONCE:
                    await asyncio.sleep(pause)
                    pause = min(pause * 1.2, _QUIET_POLL_SECONDS)
    except StoreError:
        return  # the client reconnects with its cursor
    finally:
        streams.open -= 1
