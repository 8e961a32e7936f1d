"""What every request passes before a route sees it: who is asking, and how much they have sent."""

import asyncio
import time
from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surefoot.model.errors import SurefootError
from surefoot.server.auth import Auth
from surefoot.server.bodies import bounded
from surefoot.server.problems import Refusal, from_error
from surefoot.service.engine import Engine
from surefoot.service.library import Library
from surefoot.service.runtime import acting
from surefoot.store.base import give_up_at
from surefoot.web.callers import Caller

_PATIENCE_SECONDS = 10
_HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY"}


class Admission:
    def __init__(self, app: ASGIApp, engine: Engine, library: Callable[[], Library], auth: Auth) -> None:
        self._app, self._engine, self._library, self._auth = app, engine, library, auth
        self._opened: object = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        give_up_at.set(time.monotonic() + _PATIENCE_SECONDS)
        headers, path = Headers(scope=scope), scope["path"].removeprefix(scope.get("root_path", ""))
        is_data = path.startswith("/api/") or path == "/metrics"

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                outgoing = MutableHeaders(scope=message)
                for name, value in (_HEADERS | ({"Cache-Control": "no-store"} if is_data else {})).items():
                    outgoing.setdefault(name, value)
            await send(message)

        try:
            if "\0" in path or b"%00" in scope["query_string"]:
                raise Refusal("bad_request", "The address holds a NUL character.")
            if not is_data or path in ("/api/health", "/api/ready"):
                await self._auth.admit_to_public_page(scope)
            else:
                name, role = await self._auth.identify(scope)
                key = headers.get("idempotency-key") or None
                scope["surefoot.caller"] = Caller(name, role, self._engine, self._library, key)
                acting.set(name)
                receive = await bounded(receive, headers)
                give_up_at.set(time.monotonic() + _PATIENCE_SECONDS)  # a slow upload has used none of it
                if self._opened is not self._engine._runtime:
                    await asyncio.to_thread(self._library)  # which also makes the applications' tables
                    self._opened = self._engine._runtime
        except SurefootError as refusal:
            await from_error(refusal)(scope, receive, send_guarded)
            return
        await self._app(scope, receive, send_guarded)
