"""Builds the `http` step's request, sends it and follows its redirects."""

import asyncio
import contextlib
import re
import ssl
from collections.abc import Collection, Mapping
from json import dumps
from typing import Any
from urllib.parse import urlencode

import httpx2

from surefoot import PermanentError, transport
from surefoot.steps.http.response import HttpError, describe, read_reply

CONNECT_SECONDS = 10
MAX_REDIRECTS = 10

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# Any header may be a credential, so a redirect to another origin keeps only these.
_HARMLESS_HEADERS = frozenset({"accept", "accept-encoding", "accept-language", "host", "range", "user-agent"})
_REDIRECTED = "surefoot.redirected"


def build_request(
    method: str,
    url: str,
    params: Mapping[str, Any],
    headers: Mapping[str, Any],
    json: Any = None,
    form: Mapping[str, Any] | None = None,
    text: str | None = None,
) -> httpx2.Request:
    """Make a request for `send`, or raise `PermanentError` if it is malformed. No message quotes a value.

    `params` are added to the query that `url` has. Give at most one body: `json`, `form` or `text`. A parameter or a
    header whose value is None is left out.
    """
    if not _TOKEN.fullmatch(method):
        raise PermanentError(f"{method!r:.40} is not an HTTP method. Use one such as GET or POST.")
    sent: dict[str, Any] = {"user-agent": "surefoot", "accept": "*/*"}
    try:
        content = None
        if json is not None:
            content = dumps(json, ensure_ascii=False).encode("utf-8", "backslashreplace")
            sent["content-type"] = "application/json"
        elif form is not None:
            content, sent["content-type"] = _query("form", form), "application/x-www-form-urlencoded"
        elif text is not None:
            content, sent["content-type"] = text.encode(), "text/plain; charset=utf-8"
        sent |= {name.lower(): value for name, value in headers.items()}
        # Headers copied from a browser promise codings that we cannot read, and a length that is not this body's.
        sent |= {"accept-encoding": "gzip", "content-length": None}
        lines = [_header(name, value) for name, value in sent.items() if value is not None]
        return httpx2.Request(method, _address(url, params), headers=lines, content=content)
    except UnicodeEncodeError:
        raise PermanentError("The request holds a lone surrogate, which UTF-8 cannot carry.") from None


def _address(url: str, params: Mapping[str, Any]) -> httpx2.URL:
    """Check the URL and add `params` to it. No error quotes it, since any part of it may be secret."""
    with contextlib.suppress(httpx2.InvalidURL, UnicodeError):
        address = httpx2.URL(url.strip())
        if _is_web_address(address):
            # httpx2's own `params` would replace the query that the URL already has.
            query = b"&".join(filter(None, [address.query, _query("params", params)]))
            return address.copy_with(query=query or None)
    raise PermanentError(
        "`url` is not a valid http:// or https:// address of at most 65,536 characters. "
        "Check the port, and pass values in `params` or through `| urlencode`."
    )


def _is_web_address(url: httpx2.URL) -> bool:
    return url.scheme in ("http", "https") and bool(url.host) and 0 <= (url.port or 0) < 2**16


def _query(argument: str, fields: Mapping[str, Any]) -> bytes:
    pairs = [
        (name, _as_text(item, f"`{argument}.{name}`"))
        for name, value in fields.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    return urlencode(pairs).encode()


def _header(name: str, value: object) -> tuple[bytes, bytes]:
    if not _TOKEN.fullmatch(name):
        raise PermanentError(f"{name!r:.60} is not a header's name. Use letters, digits and hyphens.")
    text = _as_text(value, f'Header "{name}"').strip()
    if _CONTROL_CHARACTER.search(text):
        raise PermanentError(f'Header "{name}" holds a line break or a control character. Use `| urlencode`.')
    return name.encode(), text.encode()


def _as_text(value: object, what: str) -> str:
    if isinstance(value, list | dict):
        raise PermanentError(f"{what} must be text, a number or a boolean. To send it as JSON, use `| tojson`.")
    return str(value).lower() if isinstance(value, bool) else str(value)


async def send(request: httpx2.Request, accept: Collection[int], timeout: float, max_bytes: int) -> dict[str, Any]:
    """Send a request, follow its redirects, and return the reply's `status`, `headers`, `body` and `format`.

    A status other than 2xx is an error unless it is in `accept`: `Throttled` if the server asks for a pause,
    `HttpError` if another attempt may succeed, and otherwise `PermanentError`. `timeout` is in seconds and covers the
    whole exchange. `max_bytes` limits the body once it is decompressed.
    """
    what = describe(request)
    tls = await asyncio.to_thread(transport.tls_context)
    try:
        request.extensions["timeout"] = httpx2.Timeout(None, connect=CONNECT_SECONDS).as_dict()
        async with asyncio.timeout(timeout), httpx2.AsyncClient(verify=tls) as client:
            for _ in range(MAX_REDIRECTS + 1):
                with transport.unlogged():
                    response = await client.send(request, stream=True)
                async with contextlib.aclosing(response):
                    if response.next_request is None or response.status_code in accept:
                        return await read_reply(response, accept, max_bytes)
                    request = _redirected(response, response.next_request, client.cookies)
                    request.extensions[_REDIRECTED] = True
        raise PermanentError(f"{what} was redirected more than {MAX_REDIRECTS} times.")
    except TimeoutError:
        raise HttpError(f"{what} took more than {timeout:g} s. If it needs longer, raise `with.timeout`.") from None
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
        raise PermanentError(f"{what} was redirected to what is not an http:// or https:// address.") from None
    except httpx2.ConnectTimeout:
        raise HttpError(f"{what} could not connect within {CONNECT_SECONDS} s.") from None
    except httpx2.TransportError as error:
        cause = _root_cause(error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise PermanentError(
                f"{what}: the server's certificate is not trusted ({cause.verify_message}). "
                "For a private authority, set SSL_CERT_FILE."
            ) from None
        raise HttpError(f"{what} failed: {str(cause) or type(error).__name__}") from None


def never_connected(error: BaseException) -> bool:
    """Whether `send` raised this error because no connection could be made, so that the request did not arrive."""
    cause = error.__context__
    # If the connection that failed was to a redirect's target, the request had already reached the first server.
    return isinstance(cause, transport.NOT_CONNECTED) and _REDIRECTED not in cause.request.extensions


def _root_cause(error: BaseException) -> BaseException:
    while not isinstance(error, ssl.SSLError) and (earlier := error.__cause__ or error.__context__):
        error = earlier
    return error


def _redirected(response: httpx2.Response, following: httpx2.Request, cookies: httpx2.Cookies) -> httpx2.Request:
    request, old, new = response.request, response.request.url, following.url
    what = describe(request)
    if not _is_web_address(new):
        raise httpx2.UnsupportedProtocol(new.scheme)
    if response.status_code == httpx2.codes.MOVED_PERMANENTLY and following.method != request.method:
        # Going on with a GET would look like success, although nothing was sent.
        raise PermanentError(f"{what} has moved (301) to {new.scheme}://{new.netloc.decode()}. Update `url`.")
    is_upgrade = (old.scheme, old.port, new.scheme, new.port) == ("http", None, "https", None)
    if old.host == new.host and (is_upgrade or (old.scheme, old.port) == (new.scheme, new.port)):
        if "cookie" in request.headers:
            following.headers.setdefault("cookie", request.headers["cookie"])
        return following
    if following.method == request.method and request.headers.get("content-length", "0") != "0":
        raise PermanentError(
            f"{what} was redirected to {new.scheme}://{new.netloc.decode()}, and a body is not sent on to another "
            "origin. If you trust it, put it in `url`."
        )
    cookies.clear()
    harmless = [(name, value) for name, value in following.headers.raw if name.decode().lower() in _HARMLESS_HEADERS]
    return httpx2.Request(following.method, new, headers=harmless, extensions=following.extensions)
