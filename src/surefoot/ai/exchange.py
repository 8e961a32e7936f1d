"""One live model call. It streams the reply, and tries again without any feature that the endpoint refuses."""

import asyncio
import importlib
import json
import re
from collections import deque
from collections.abc import Callable, Coroutine
from types import ModuleType
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2

from surefoot import require_extra, transport
from surefoot.ai.draft import Draft
from surefoot.ai.endpoint import Endpoint
from surefoot.ai.refusals import ProviderError, Refusal
from surefoot.ai.reply import IncompleteReply, Json
from surefoot.ai.stand_ins import StandIn

T = TypeVar("T")

# Only connecting is timed here. A silent reply is ended by the step's own limit on time without progress.
_TIMEOUT = httpx2.Timeout(None, connect=10)
NEVER_SENT = (*transport.NOT_CONNECTED, httpx2.UnsupportedProtocol)
# A cancelled call keeps reading for this long, because a worker that was frozen may find the whole reply waiting, and
# needs its token counts for the bill.
_LAST_READ_SECONDS = 0.5
EVENTS = re.compile(rb"\s*(?:data|event|id|retry)?:")

# The features that endpoints have refused, so that this process does not ask for them again in every call.
_lacking: deque[tuple[str, str, str, int]] = deque(maxlen=1_000)


async def with_last_read(work: Coroutine[Any, Any, T], stop: Callable[[], bool]) -> T:
    """Await a request. If it is cancelled, `stop()` says whether it was sent, and then it reads a little longer."""
    # The task inherits this setting. The URL's query may hold a key.
    with transport.unlogged():
        working = asyncio.ensure_future(work)
    try:
        await asyncio.wait([working])
    except asyncio.CancelledError:
        try:
            if stop():
                await asyncio.wait([working], timeout=_LAST_READ_SECONDS)
        finally:
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)
        raise
    return working.result()


class Exchange:
    """One call to one endpoint. The constructor imports an SDK, which takes about a second the first time."""

    def __init__(self, endpoint: Endpoint, request: Json, draft: Draft, stand_in: StandIn | None) -> None:
        if endpoint.api == "anthropic":
            require_extra("anthropic", "anthropic", "A model behind Anthropic's API")
        self._api: ModuleType = importlib.import_module(f"surefoot.ai.{endpoint.api}_api")
        self._endpoint, self._request, self._draft, self._tls = endpoint, request, draft, transport.tls_context()
        self._stand_in = stand_in
        self._dropped: set[str] = set()
        self._is_sent = self._is_stopped = self.may_be_billed = False

    async def run(self) -> None:
        """Fill the draft. The connection is this call's own, so that it closes when the call is cancelled."""

        def stop() -> bool:
            self._is_stopped = True
            return self._is_sent

        await with_last_read(self._converse(), stop)

    async def _converse(self) -> None:
        async with httpx2.AsyncClient(
            verify=self._tls,
            timeout=_TIMEOUT,
            auth=self._endpoint.login,
            event_hooks={"request": [self._follow]},
            transport=self._stand_in and httpx2.MockTransport(self._stand_in),
        ) as http:
            while refusal := await self._try(http):
                self.may_be_billed = self._draft.has_begun or refusal.may_be_billed
                if self.may_be_billed or self._is_stopped or not (feature := self._blamed(refusal)):
                    raise refusal.as_error(self._endpoint)
                self._dropped.add(feature)
        # The dropped features are remembered only now, since success shows that they were the cause of the refusals.
        _lacking.extend(map(self._key, self._dropped))

    async def _follow(self, request: httpx2.Request) -> None:
        async def trace(event: str, details: object) -> None:
            self._is_sent |= event.endswith("send_request_body.started")

        self._is_sent, request.extensions["trace"] = False, trace

    async def _try(self, http: httpx2.AsyncClient) -> Refusal | None:
        endpoint = self._endpoint
        sent = self._body()
        self.may_be_billed = True
        try:
            async with await self._api.send(
                sent,
                # Given no key, an SDK would send the one in its own variable to whatever endpoint this is.
                api_key=endpoint.key or "none",
                base_url=f"{endpoint.url}/v1" if self._lacks("root") else endpoint.url,
                default_query=dict(endpoint.query),
                http_client=http,
                timeout=_TIMEOUT,
                max_retries=0,
            ) as stream:
                return await self._read(stream)
        except (self._api.SdkError, httpx2.HTTPError) as error:
            failure: Any = error
        # The error is handled outside `except`, so that no traceback is chained to it: it may quote the key.
        if self._draft.finish:
            return None
        if (response := getattr(failure, "response", None)) is not None:
            return Refusal(response.status_code, failure.body, response.headers)
        if getattr(failure, "body", None):
            return Refusal(200, failure.body, {})
        cause = failure if isinstance(failure, httpx2.HTTPError) else failure.__cause__ or failure
        reason = endpoint.hide(str(cause)) or type(cause).__name__
        if isinstance(cause, NEVER_SENT):
            self.may_be_billed = False
            raise ProviderError(f"{endpoint.url} cannot be reached: {reason}. Check SUREFOOT_MODEL_URL and the server.")
        raise IncompleteReply(f"The connection to {endpoint.url} broke before the reply's end: {reason}")

    async def _read(self, stream: Any) -> Refusal | None:
        reader, kind = self._api.Reader(self._draft), stream.response.headers.get("content-type", "")
        try:
            # Some endpoints answer with one body, though a stream was asked for, and some mislabel either.
            if "event-stream" not in kind and not EVENTS.match(content := await stream.response.aread()):
                if "html" in kind and not content.lstrip().startswith(b"{"):
                    return Refusal(404, "(a web page)", {})
                body = json.loads(content)
                if body.get("error") or not body.keys() & {"choices", "content"}:
                    return Refusal(200, body, {})
                self._draft.has_begun = True
                reader.whole(body)
                return None
            async for event in stream:
                self._draft.has_begun = True
                reader.event(event)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            self._draft.finish = None
            raise IncompleteReply(f"The reply from {self._endpoint.url} is malformed: {error!r:.200}") from None
        return None

    def _blamed(self, refusal: Refusal) -> str | None:
        """The feature that a refusal names, if the call can be made without it."""
        if refusal.status in (404, 405):
            # Many servers print their address without the /v1 under which they answer, so try adding it.
            is_bare = self._endpoint.api == "openai" and not urlsplit(self._endpoint.url).path
            return "root" if is_bare and not self._lacks("root") else None
        if refusal.status not in (400, 422):
            return None
        sent, said = self._body(), refusal.message[:2_000]
        for feature, words in self._api.FEATURES.items():
            if re.search(words, said, re.IGNORECASE) and self._body(without=feature) != sent:
                return str(feature)
        return None

    def _body(self, without: str | None = None) -> Json:
        sent: Json = self._api.body(self._endpoint, self._request, lambda name: name == without or self._lacks(name))
        return sent

    def _lacks(self, feature: str) -> bool:
        return feature in self._dropped or self._key(feature) in _lacking

    def _key(self, feature: str) -> tuple[str, str, str, int]:
        # An endpoint that refuses one schema may take another.
        schema = hash(json.dumps(self._request.get("schema"))) if feature == "json_schema" else 0
        return self._endpoint.url, self._endpoint.model, feature, schema
