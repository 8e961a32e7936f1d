"""What every request passes before a route sees it: who is asking, and how much they have sent."""

import asyncio
from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surefoot.model.errors import SurefootError
from surefoot.server.auth import Auth
from surefoot.server.bodies import bounded
from surefoot.server.callers import OwnCaller
from surefoot.server.problems import Refusal, from_error
from surefoot.service.callers import PATIENCE_SECONDS, acting, give_up_after
from surefoot.service.engine import Engine, service_of
from surefoot.service.offer import Offer

_HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY"}


class Admission:
    def __init__(self, app: ASGIApp, engine: Engine, open_offer: Callable[[], Offer], auth: Auth) -> None:
        self._app, self._engine, self._open_offer, self._auth = app, engine, open_offer, auth
        self._offer: Offer | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        give_up_after(PATIENCE_SECONDS)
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
                acting.set(name)
                receive = await bounded(receive, headers)
                give_up_after(PATIENCE_SECONDS)  # again, so that a slow upload uses none of it
                service, offer, key = service_of(self._engine), self._offer, headers.get("idempotency-key") or None
                if offer is None or offer.service is not service:
                    offer = self._offer = await asyncio.to_thread(self._open_offer)  # which makes applications' tables
                scope["surefoot.caller"] = OwnCaller(name, role, self._engine, key, service=service, offer=offer)
        except SurefootError as refusal:
            await from_error(refusal)(scope, receive, send_guarded)
            return
        await self._app(scope, receive, send_guarded)
