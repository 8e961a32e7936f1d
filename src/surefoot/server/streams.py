"""A run's events as server-sent events. They are read from the audit trail, so a late viewer misses none."""

import asyncio
import json
import threading
import time
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from surefoot.model.errors import StoreError
from surefoot.server.auth import bearer_token
from surefoot.server.problems import Refusal
from surefoot.server.stopping import watching_for_stop
from surefoot.service.runs import Progress, Runs

MEDIA_TYPE = "text/event-stream"
# Each stream reads the database several times a second.
MAX_STREAMS = 200
_EVENTS_AT_ONCE = 500
_BUSY_POLL_SECONDS, _QUIET_POLL_SECONDS = 0.05, 0.5
# This is less than the time after which proxies drop a silent connection.
_KEEP_ALIVE_SECONDS = 15


@dataclass
class Streams:
    open: int = 0
    closing: threading.Event = field(default_factory=threading.Event)


def follow(runs: Runs, request: Request, run_id: str, seen: str, *, children: bool) -> Response:
    streams: Streams = request.app.state.streams
    run, token = runs.summary(run_id), bearer_token(request.headers)
    now = runs.progress(run_id, after=seen, limit=1, children=children) if run["endedAt"] else None
    if now and now.has_ended and not now.events:
        return Response(status_code=204)  # which tells a browser not to reconnect
    if streams.open >= MAX_STREAMS:
        raise Refusal("too_many_streams", f"This server has {MAX_STREAMS} streams open, which is its limit.")
    stored_token = None if token and request.app.state.auth.is_link_token(token) else token
    read = partial(runs.progress, run_id, limit=_EVENTS_AT_ONCE, children=children, token=stored_token)
    events = _events(read, streams, seen, children=children)
    return StreamingResponse(events, media_type=MEDIA_TYPE, headers={"X-Accel-Buffering": "no"})


def _frame(event: Mapping[str, object], *, children: bool) -> str:
    """With no children, an event is as the list of events gives it."""
    sent = {name: each for name, each in event.items() if children or name not in ("runId", "cursor")}
    return f"id: {event['cursor']}\ndata: {json.dumps(sent)}\n\n"


async def _events(
    read: Callable[..., Progress | None], streams: Streams, seen: str, *, children: bool
) -> AsyncIterator[str]:
    """They stop when the run has ended or is deleted, or when the follower's token is revoked."""
    streams.open += 1
    pause, spoke_at, goes_on = _BUSY_POLL_SECONDS, 0.0, True
    try:
        with watching_for_stop() as is_stopping:
            while goes_on and not streams.closing.is_set() and not is_stopping():
                now = await asyncio.to_thread(read, after=seen)
                events, goes_on = (now.events, bool(now.events) or not now.has_ended) if now else ([], False)
                if events:
                    seen, pause, spoke_at = events[-1]["cursor"], _BUSY_POLL_SECONDS, time.monotonic()
                    yield "".join(_frame(event, children=children) for event in events)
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
