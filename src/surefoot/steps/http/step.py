"""The `http` step kind: one recorded request."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from surefoot import Context, PermanentError
from surefoot.model.conversion import AsWritten
from surefoot.steps.secrecy import without_login
from surefoot.worker.kind_support import hide_credentials

# A body is stored as one value, and base64 or JSON escapes make it longer.
MAX_RESPONSE_BYTES = 32 * 2**20

_LITERAL_PASSWORD = re.compile(r"\s*https?://(?:\{\{.*?\}\}|[^/?#:{])*+:[^/?#{]+@", re.IGNORECASE)


async def http(
    ctx: Context,
    url: str,
    method: str | None = None,
    params: dict[str, AsWritten] | None = None,
    headers: dict[str, AsWritten] | None = None,
    json: Any = None,
    form: dict[str, AsWritten] | None = None,
    text: str | None = None,
    accept: list[Annotated[int, Field(ge=100, le=599)]] | None = None,
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 60,
    max_bytes: Annotated[int, Field(gt=0, le=MAX_RESPONSE_BYTES)] = 10 * 2**20,
    idempotency_header: str | None = "Idempotency-Key",
) -> Any:
    """Send a request. The output is `status`, `headers`, `body` and `format`.

    `params` are added to the query of `url`. The body is one of `json`, `form` and `text`, and `method` defaults to
    POST with a body and GET without. `accept` lists the statuses besides 2xx that are not failures. `timeout` is in
    seconds, for the whole exchange, and `max_bytes` limits the reply. `idempotency_header` names the header that
    carries the step's key, which is the same in every attempt; null sends none.
    """
    from surefoot.model.credentials import mask_in
    from surefoot.steps.http.request import build_request, send
    from surefoot.steps.http.response import without_credentials

    body = {name: value for name, value in {"json": json, "form": form, "text": text}.items() if value is not None}
    if len(body) > 1:
        raise PermanentError(_one_body(list(body)))
    method = (method or ("POST" if body else "GET")).upper()
    key = {idempotency_header: ctx.idempotency_key} if idempotency_header else {}
    if mask := mask_in([params, headers, body]):
        raise PermanentError(f"Nothing was sent: {mask} is how a hidden value is shown. Give the value itself.")
    await hide_credentials(ctx, [without_login(url), params, body], unrecorded=[url, headers])
    request = build_request(method, url, params or {}, key | (headers or {}), **body)

    async def call(_bill: object) -> dict[str, Any]:
        reply = await send(request, accept or [], timeout, max_bytes)
        await hide_credentials(ctx, reply)
        return reply

    # The request is recorded before encoding, so that secrets in it can be found and masked. The idempotency key is
    # left out, because it differs in every run.
    record = {
        "method": method,
        "url": without_login(url),
        "params": params,
        "headers": without_credentials(headers or {}),
        "accept": accept,
    }
    return await ctx.acall("http", {name: value for name, value in record.items() if value} | body, call)


def _one_body(names: list[str]) -> str:
    return f"A request has one body, but this has {' and '.join(f'`{name}`' for name in names)}. Keep one."


def _check(args: Mapping[str, Any]) -> list[tuple[str, str]]:
    faults = []
    if len(bodies := [name for name in ("json", "form", "text") if args.get(name) is not None]) > 1:
        faults.append((bodies[1], _one_body(bodies)))
    if isinstance(url := args.get("url"), str):
        if _LITERAL_PASSWORD.match(url):
            faults.append(("url", "The URL holds a password, and flows are stored. Write {{ secrets.NAME }} instead."))
        elif "{" not in url and not url.strip().lower().startswith(("http://", "https://")):
            faults.append(("url", "The URL must start with http:// or https://"))
    return faults


http.check = _check  # type: ignore[attr-defined]
