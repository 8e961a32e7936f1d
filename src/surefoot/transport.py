"""What all of Surefoot's HTTP requests share: the trusted certificates, a quiet log, and reading `Retry-After`."""

import contextlib
import contextvars
import logging
import ssl
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache

import httpx2

# A longer wait is a mistake or a monthly quota, and asking again after a day costs nothing.
MAX_RETRY_AFTER_SECONDS = 86_400

# After one of these errors, no byte of the request has reached the server.
NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)

_is_unlogged = contextvars.ContextVar("surefoot_unlogged_request", default=False)
logging.getLogger("httpx2").addFilter(lambda _: not _is_unlogged.get())


@contextlib.contextmanager
def unlogged() -> Iterator[None]:
    """Keep the requests made inside out of httpx2's log, which shows whole URLs, with any secrets in them."""
    token = _is_unlogged.set(True)
    try:
        yield
    finally:
        _is_unlogged.reset(token)


@cache
def tls_context() -> ssl.SSLContext:
    """The trusted certificates. They are read once, since that takes longer than a request to a nearby server."""
    return httpx2.create_ssl_context()


def retry_after(headers: Mapping[str, str]) -> float | None:
    """How many seconds a reply asks its client to wait, from 0 to a day. None if it does not say.

    This reads `Retry-After`, as seconds or as a date, and the `Retry-After-Ms` of model providers. Pass the result to
    `Throttled`.
    """
    named = {name.lower(): value for name, value in headers.items()}
    hint = named.get("retry-after", "")
    waits = [_number(named.get("retry-after-ms", ""), per_second=1000), _number(hint, per_second=1)]
    if moment := _date(hint):
        # A date is compared with the server's own clock, which may not agree with ours.
        now = _date(named.get("date", "")) or datetime.now(UTC)
        waits.append(max((moment - now).total_seconds(), 0))
    if not (given := [wait for wait in waits if wait is not None]):
        return None
    return min(next(filter(None, given), 0), MAX_RETRY_AFTER_SECONDS)


def _number(text: str, *, per_second: int) -> float | None:
    with contextlib.suppress(ValueError):
        # Requiring a digit rules out "inf" and "nan".
        if (number := float(text)) >= 0 and any(map(str.isdigit, text)):
            return number / per_second
    return None


def _date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
