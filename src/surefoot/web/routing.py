"""Routes that state their role, and answer with users' values untouched."""

import functools
import inspect
import json
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Response
from fastapi.encoders import jsonable_encoder
from pydantic import BaseModel, ConfigDict

from surefoot.service.flow import Flow
from surefoot.web.callers import AtLeast


class Shape(BaseModel):
    """The base of a request body's model. An unknown key is refused, since that is usually a misspelt one."""

    model_config = ConfigDict(extra="forbid")


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        # A lone surrogate is not UTF-8, but its backslash form is the JSON escape for it.
        text = json.dumps(content, ensure_ascii=False, separators=(",", ":"), default=jsonable_encoder)
        return text.encode("utf-8", "backslashreplace")


class Router(APIRouter):
    """FastAPI's router, for routes that take a `Viewer`, an `Operator` or an `Admin`.

    `response_model` only describes a reply, since passing stored values through Pydantic would change some.
    """

    def add_api_route(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        """Serve `endpoint` at `path`, as FastAPI does. Raises TypeError if it takes none of the three roles."""
        hints = typing.get_type_hints(endpoint, include_extras=True).values()
        marks = (getattr(mark, "dependency", None) for hint in hints for mark in getattr(hint, "__metadata__", ()))
        if (rule := next((each for each in marks if isinstance(each, AtLeast)), None)) is None:
            raise TypeError(f"The route {path} must take a Viewer, an Operator or an Admin.")
        options["openapi_extra"] = {"x-role": rule.role.value, **(options.get("openapi_extra") or {})}
        super().add_api_route(path, _answering(endpoint, options.get("status_code") or 200), **options)


def _answering(endpoint: Callable[..., Any], status: int) -> Callable[..., Any]:
    def reply(result: Any) -> Response:
        return result if isinstance(result, Response) else Json(result, status)

    async def awaiting(**given: Any) -> Response:
        return reply(await endpoint(**given))

    def blocking(**given: Any) -> Response:
        return reply(endpoint(**given))

    return functools.wraps(endpoint)(awaiting if inspect.iscoroutinefunction(endpoint) else blocking)


@dataclass(frozen=True)
class Application:
    """A `router`, which goes under /api, and the `flows` that its routes start. The server's worker runs those."""

    router: Router
    flows: Sequence[Flow] = ()
