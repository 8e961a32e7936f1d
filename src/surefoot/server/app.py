"""Puts the routes together."""

import asyncio
import threading
from collections.abc import Callable
from importlib import metadata
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import TypeAdapter

from surefoot.model import replies
from surefoot.model.errors import StoreError, SurefootError
from surefoot.server import (
    approval_routes,
    case_routes,
    control_routes,
    fleet_routes,
    flow_routes,
    history_routes,
    problems,
    run_routes,
    task_routes,
)
from surefoot.server.applications import applications, open_offer
from surefoot.server.auth import Auth
from surefoot.server.callers import Viewer
from surefoot.server.console import add_console
from surefoot.server.middleware import Admission
from surefoot.server.streams import Streams
from surefoot.service.callers import give_up_after
from surefoot.service.engine import Engine, flows_of, service_of, start_counting
from surefoot.service.offer import Offer

_OWN = (
    task_routes,
    run_routes,
    history_routes,
    control_routes,
    approval_routes,
    flow_routes,
    case_routes,
    fleet_routes,
)
# The attempts route is served by `history_routes`.
run_routes.router.routes[:] = [
    each for each in run_routes.router.routes if getattr(each, "name", "") != "list_attempts"
]
_READY_SECONDS = 3
_KEY_HEADER = {"name": "idempotency-key", "in": "header", "required": False, "schema": {"type": "string"}}


def create_app(engine: Engine, *, require_tokens: bool = False) -> FastAPI:
    """The HTTP API and the console as a FastAPI app, to serve or to mount. `engine` must be open for requests.

    Only a direct request from the user who runs the server needs no token. With `require_tokens`, or under the
    production profile, that needs one too.
    """
    app = FastAPIOffline(
        title="Surefoot",
        version=metadata.version("surefoot"),
        description="Errors are problem+json with a stable `code`. A route's `x-role` is the least that may use it.",
        redoc_url=None,
        static_url="/docs-assets",
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
    )
    app.state.streams, app.state.offer = Streams(), _opening(engine)
    app.state.auth = Auth(engine, needs_tokens=require_tokens or engine.settings.profile == "production")
    app.add_middleware(Admission, engine=engine, open_offer=app.state.offer, auth=app.state.auth)
    problems.answer_with_problems(app)
    for router in (*(module.router for module in _OWN), *(each.router for each in applications())):
        app.include_router(router, prefix="/api")
    _add_probes(app, engine)
    add_console(app)
    _describe_errors_and_tokens(app)
    return app


def _opening(engine: Engine) -> Callable[[], Offer]:
    """The offer opens at first use: a mounted app is made before its engine is open, and is not told of startup."""
    opened: dict[object, Offer] = {}
    guard = threading.Lock()

    def offer() -> Offer:
        with guard:
            if (service := service_of(engine)) not in opened:
                opened.clear()
                opened[service] = open_offer(service, flows_of(engine))
            return opened[service]

    return offer


def _add_probes(app: FastAPI, engine: Engine) -> None:
    start_counting(engine)

    def database_is_ready() -> bool:
        if ready := service_of(engine).is_ready():
            app.state.offer().library.refresh()
        return ready

    @app.get("/api/health", tags=["deployment"], openapi_extra={"security": []})
    async def get_health() -> dict[str, str]:
        """The process answers. It needs no token."""
        return {"status": "ok"}

    @app.get("/api/ready", tags=["deployment"], openapi_extra={"security": []})
    async def get_readiness() -> dict[str, str]:
        """The database takes writes, and the server is not stopping. It needs no token, so it does not say why not."""
        give_up_after(_READY_SECONDS)
        try:
            ready = await asyncio.wait_for(asyncio.to_thread(database_is_ready), _READY_SECONDS)
        except (TimeoutError, SurefootError):
            ready = False
        if not ready:
            raise StoreError("The database does not answer, or takes no writes.")
        if app.state.streams.closing.is_set():
            raise StoreError("The server is stopping.")
        return {"status": "ready"}

    @app.get("/metrics", tags=["deployment"], response_class=PlainTextResponse, openapi_extra={"x-role": "viewer"})
    def scrape_metrics(caller: Viewer) -> Response:
        """Prometheus metrics. Counters are this process's own, and gauges are the database's."""
        return Response(generate_latest(caller.service.metrics().registry), media_type=CONTENT_TYPE_LATEST)


def _describe_errors_and_tokens(app: FastAPI) -> None:
    generated = app.openapi

    def openapi() -> dict[str, Any]:
        document = generated()
        schemas = document["components"]["schemas"]
        for own_error in ("HTTPValidationError", "ValidationError"):
            schemas.pop(own_error, None)
        schemas["Problem"] = TypeAdapter(replies.Problem).json_schema()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}, {}]
        content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for operation in (each for path in document["paths"].values() for each in path.values()):
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = {"description": "A problem", "content": content}
        for path, operations in document["paths"].items():
            if path.startswith(("/api/runs", "/api/approvals")) and "post" in operations:
                operations["post"]["parameters"] = [
                    *(each for each in operations["post"].get("parameters", ()) if each != _KEY_HEADER),
                    _KEY_HEADER,
                ]
        return document

    vars(app)["openapi"] = openapi
