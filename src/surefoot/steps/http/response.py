"""Turns a response into the `http` step's output, or into the right kind of failure."""

import asyncio
import base64
import contextlib
import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Collection, Mapping
from typing import Any

import httpx2

from surefoot import PermanentError, SurefootError, Throttled, decode_text
from surefoot.model.credentials import found_in
from surefoot.model.masks import Mask
from surefoot.steps.secrecy import excerpt
from surefoot.transport import retry_after

# This much of an error's body is read, to quote the server's reason.
_MAX_REFUSAL_BYTES = 2**18
_QUOTED_CHARS = 2_000

_RETRIED = frozenset({408, 425, *range(500, 600)}) - {501, 505}
_CREDENTIAL_NAME = re.compile(r"authorization|cookie|secret|password|api.?key|token$|^x-auth", re.IGNORECASE)
# Paging tokens are kept: a later step needs them, and they grant no access.
_CURSOR_NAME = re.compile(r"next|page|continuation", re.IGNORECASE)
_BINARY_TYPE = re.compile(r"(image|audio|video|font)/(?!svg)|application/(pdf|zip|gzip|vnd\.(ms-|openxml))")


class HttpError(SurefootError):
    """The request failed in a way that may be temporary, so a step that raises this is retried."""

    code = "http"


def describe(request: httpx2.Request) -> str:
    """Name a request in a message. Its path and query are left out, since in a webhook's URL they are the secret."""
    return f"{request.method} to {request.url.netloc.decode()}"


def without_credentials(headers: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name.lower(): value
        for name, value in headers.items()
        if not _CREDENTIAL_NAME.search(name) or _CURSOR_NAME.search(name)
    }


async def read_reply(response: httpx2.Response, accept: Collection[int], max_bytes: int) -> dict[str, Any]:
    if not response.is_success and response.status_code not in accept:
        raise await _failure(response)
    format, body = await asyncio.to_thread(_parse, await _read(response, max_bytes), response)
    headers = without_credentials(response.headers)
    return {"status": response.status_code, "headers": headers, "body": body, "format": format}


async def _failure(response: httpx2.Response) -> Exception:
    status = response.status_code
    message = f"{describe(response.request)} was answered with {status} {response.reason_phrase}".strip()
    seconds = retry_after(response.headers) if response.is_error else None
    if status == httpx2.codes.TOO_MANY_REQUESTS or seconds is not None:
        return Throttled(None if seconds is None else max(seconds, 1), f"{message}.")
    quote = ""
    with contextlib.suppress(SurefootError, httpx2.TransportError, ValueError):
        quote = _text(await _read(response, _MAX_REFUSAL_BYTES), response).strip()
    quote = Mask(found_in(quote)).text(quote)
    said = f" It said: {excerpt(quote, _QUOTED_CHARS)}" if quote else ""
    if status in _RETRIED:
        return HttpError(f"{message}.{said}")
    return PermanentError(f"{message}. If that is an answer that the flow expects, add `accept: [{status}]`.{said}")


async def _read(response: httpx2.Response, max_bytes: int) -> bytes:
    what, received = describe(response.request), bytearray()

    def require_fit(size: int) -> None:
        if size > max_bytes:
            raise PermanentError(
                f"The reply to {what} is over {max_bytes:,} bytes. Ask for less, or raise `max_bytes`."
            )

    # We decompress the raw bytes ourselves, so that the limit holds both as sent and as inflated.
    async for chunk in response.aiter_raw():
        received += chunk
        require_fit(len(received))
    data = bytes(received)
    for coding in reversed(response.headers.get_list("content-encoding", split_commas=True) if data else []):
        try:
            data = await asyncio.to_thread(_inflate, data, coding.lower(), max_bytes + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise HttpError(f"The reply to {what} is not valid {coding}: {error}") from None
        require_fit(len(data))
    return data


def _inflate(data: bytes, coding: str, most: int) -> bytes:
    if coding in ("gzip", "x-gzip"):
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(most)
    if coding == "deflate":
        inflater = zlib.decompressobj()
        data = inflater.decompress(data, most)
        if len(data) < most and not inflater.eof:
            raise EOFError("it ends early")
    return data


def _parse(data: bytes, response: httpx2.Response) -> tuple[str, Any]:
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not _BINARY_TYPE.match(media_type):
        if media_type.endswith(("/json", "+json")):
            with contextlib.suppress(ValueError, RecursionError):
                source = _text(data, response) if response.charset_encoding else data
                return "json", json.loads(source, parse_constant=str, parse_float=_finite)
        with contextlib.suppress(ValueError):
            return "text", _text(data, response)
    return "base64", base64.b64encode(data).decode()


def _text(data: bytes, response: httpx2.Response) -> str:
    if response.charset_encoding:
        # As in a browser, these two labels mean their superset.
        charset = "gb18030" if response.charset_encoding in ("gb2312", "gbk") else response.encoding
        return data.decode(charset or "utf-8", "replace").removeprefix("\ufeff")
    return decode_text(data)


def _finite(number: str) -> float | str:
    """Parse a JSON number. One that overflows stays text, because infinity cannot be stored."""
    return value if math.isfinite(value := float(number)) else number
