"""One live call for an SDK. The reply is read to its end here, before the SDK sees any of it."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable

import httpx2

from surefoot import PermanentError
from surefoot.ai.draft import Tokens
from surefoot.ai.exchange import EVENTS, with_last_read
from surefoot.ai.refusals import Refusal
from surefoot.ai.reply import Json
from surefoot.ai.sdk import wire
from surefoot.ai.sdk.bounds import DEFAULT_MAX_TOKENS
from surefoot.ai.sdk.credentials import hidden
from surefoot.ai.sdk.failures import ConnectionFailure, ErrorResponse, endpoint_of, raise_if_throttled, refusal_of
from surefoot.ai.sdk.routes import APIS, Route
from surefoot.ai.transcript import message_of
from surefoot.model.limits import MAX_VALUE_BYTES

# What is asked for in turn, while a model refuses the limit that was added as more than it can write.
_ADDED_LIMITS = (DEFAULT_MAX_TOKENS, 8_192, 4_096, 2_048, 1_024)
# An event with a token in it is some hundreds of bytes long. Past this many in all, the endpoint will never stop.
_MAX_STREAM_CHARS = 8 * MAX_VALUE_BYTES
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


class LiveCall:
    """With `adds_limit`, the reply is limited to `limit` tokens, which the caller did not ask for."""

    def __init__(
        self, request: httpx2.Request, route: Route, watch: Callable[[str], None], *, adds_limit: bool
    ) -> None:
        self._request, self._route, self._api, self._watch = request, route, APIS[route.api], watch
        self._limits = list(_ADDED_LIMITS) if adds_limit else []
        # OpenAI's newer models refuse the old name. Other servers silently ignore the new one.
        is_renamed = endpoint_of(request, "").is_at("api.openai.com", "openai.azure.com")
        by_api = {"responses": "max_output_tokens", "chat": "max_completion_tokens" if is_renamed else "max_tokens"}
        self._limit_name, self._may_rename = by_api.get(route.api, "max_tokens"), route.api == "chat"
        has_asked = (route.body.get("stream_options") or {}).get("include_usage")
        self._adds_usage = route.api == "chat" and bool(route.body.get("stream")) and not has_asked
        self._is_stopped = self.may_be_billed = False
        self.body: Json | None = None
        self.request_id: str | None = None

    @property
    def limit(self) -> int | None:
        return self._limits[0] if self._limits else None

    @property
    def tokens(self) -> Tokens:
        try:
            return self._api.tokens(self.body) if self.body else Tokens()
        except _MALFORMED:
            return Tokens()

    async def run(self, http: httpx2.AsyncClient) -> Json:
        """Return the whole reply. The connection is this call's own, so that it closes when the call is cancelled."""

        def stop() -> bool:
            self._is_stopped = True
            return self.may_be_billed

        return await with_last_read(self._converse(http), stop)

    async def _converse(self, http: httpx2.AsyncClient) -> Json:
        async with http:
            while self.body is None:
                self.may_be_billed = True
                if failure := await self._try(http):
                    self.may_be_billed = failure.was_sent
                    raise failure
        return self.body

    async def _try(self, http: httpx2.AsyncClient) -> ConnectionFailure | None:
        """The failure is returned, so that no traceback is chained to it: httpx2's error may quote a key."""
        try:
            response = await http.send(self._outgoing(), stream=True)
            try:
                await self._read(response)
            finally:
                await response.aclose()
        except httpx2.RequestError as error:
            # A connection that breaks after the last event has lost nothing.
            return None if self.body else ConnectionFailure.of(error, self._request)
        except _MALFORMED as error:
            self.body = None
            reason = hidden(f"The provider's reply is malformed: {error!r}", self._request, self._route.body)
            return ConnectionFailure("RemoteProtocolError", reason[:300])
        return None

    def _outgoing(self) -> httpx2.Request:
        request, added = self._request, dict[str, object]()
        if self.limit:
            added[self._limit_name] = self.limit
        if self._adds_usage:
            added["stream_options"] = (self._route.body.get("stream_options") or {}) | {"include_usage": True}
        headers = [(name, value) for name, value in request.headers.raw if name.lower() != b"content-length"]
        content = wire.encoded(self._route.body | added) if added else request.content
        return httpx2.Request("POST", request.url, headers=headers, content=content, extensions=request.extensions)

    async def _read(self, response: httpx2.Response) -> None:
        self.request_id = response.headers.get("x-request-id") or response.headers.get("request-id")
        if response.is_success and "event-stream" in response.headers.get("content-type", ""):
            return await self._read_stream(response, response)
        content = await response.aread()
        if response.is_success and EVENTS.match(content):
            # Some endpoints mislabel a stream.
            labelled = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=content)
            labelled.request = response.request
            return await self._read_stream(response, labelled)
        if response.is_success and (not content.strip() or content.lstrip().startswith(b"{")):
            body = wire.parsed(content)
            if not body.get("error") and self._api.is_whole(body):
                self.body = wire.storable(body)
                text = message_of({"api": self._route.api, "body": self.body})["content"]
                return self._watch("" if self._route.api == "embeddings" else text)
        refusal = refusal_of(response, response.text, self._request, self._route.body)
        # A reply that cannot be read is not known to be free.
        self.may_be_billed = refusal.may_be_billed or (response.is_success and '"usage"' in response.text)
        if self._is_stopped or not self._gives_way(refusal):
            raise_if_throttled(refusal, self._request)
            raise self._error(response, response.text)
        return None

    async def _read_stream(self, response: httpx2.Response, source: httpx2.Response) -> None:
        stream, opening = self._api.Stream(), list[Json]()
        try:
            async for event in _events(source):
                if error := _error_in(event):
                    self.may_be_billed = bool(opening) or event.get("type") == "response.failed"
                    # Only the error is read for its meaning, since the rest of the event repeats the prompt.
                    said = wire.encoded(error).decode()
                    raise_if_throttled(refusal_of(response, said, self._request, self._route.body), self._request)
                    # The SDKs' helpers for this API refuse a stream that does not begin with its first event.
                    told = map(_without_echo, [*opening, event]) if self._route.api == "responses" else [event]
                    raise self._error(source, wire.frames(told, named=self._route.api != "chat").decode())
                opening = opening or [event]
                # Text that is not shown is still reported as progress, or a long thought would be taken for a hang.
                self._watch(stream.add(event))
        except (httpx2.RequestError, asyncio.CancelledError):
            self._keep(stream.body())
            raise
        self._keep(stream.body())
        if self.body is None:
            raise httpx2.RemoteProtocolError("The provider's stream ended before its reply did.")

    def _keep(self, body: Json | None) -> None:
        self.body = wire.storable(body) if body and self._api.is_whole(body) else None

    def _error(self, response: httpx2.Response, text: str) -> ErrorResponse:
        return ErrorResponse(response.status_code, response.headers, hidden(text, self._request, self._route.body))

    def _gives_way(self, refusal: Refusal) -> bool:
        """Whether the provider refuses something that the caller did not send. If so, the next try is without it."""
        said = refusal.text if refusal.status in (400, 422) else ""
        if self._adds_usage and re.search(r"stream_options|include_usage", said):
            self._adds_usage = False
            return True
        if not self.limit or not (self._limit_name in said or str(self.limit) in said):
            return False
        if self._may_rename and re.search(
            r"(?s)(?=.*max_completion_tokens).*(?i:unsupported|unrecognized|instead)", said
        ):
            self._may_rename = False
            self._limit_name = "max_completion_tokens" if self._limit_name == "max_tokens" else "max_tokens"
            return True
        if len(self._limits) == 1:
            return False
        del self._limits[0]
        return True


async def _events(response: httpx2.Response) -> AsyncIterator[Json]:
    length = 0
    # One event of the Responses API holds the whole reply, with any images in it.
    async for frame in httpx2.EventSource(response, max_event_size=MAX_VALUE_BYTES):
        if (length := length + len(frame.data)) > _MAX_STREAM_CHARS:
            raise PermanentError(f"The reply passed {_MAX_STREAM_CHARS:,} characters: the endpoint does not end it.")
        if frame.data.startswith("[DONE]"):
            return
        # Events with no data keep a connection alive.
        if frame.data.strip() and frame.event != "ping":
            event = wire.parsed(frame.data)
            yield {"type": frame.event} | event if frame.event != "message" else event


def _without_echo(event: Json) -> Json:
    """The Responses API repeats the request's instructions and tools, and a stored error should be short."""
    if not isinstance(response := event.get("response"), dict):
        return event
    return event | {"response": response | {"instructions": None, "tools": [], "output": []}}


def _error_in(event: Json) -> object:
    if event.get("type") == "response.failed":
        return event["response"].get("error") or "The response failed."
    return event.get("error") or (event if event.get("type") == "error" else None)
