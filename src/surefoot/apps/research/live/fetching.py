"""One request to an outside source, and the keeping of its reply."""

from collections.abc import Mapping
from datetime import date

from surefoot import Context, PermanentError, SurefootError, Throttled
from surefoot.apps.research import tables
from surefoot.apps.research.sources.files import MAX_FILE_BYTES

# Without a byte for so long, a request has hung.
SILENCE_SECONDS = 30


class SourceFailed(SurefootError):
    """It may pass, so it uses an attempt."""

    code = "source_failed"


def fetch(source: str, url: str, headers: Mapping[str, str], if_refused: str) -> bytes:
    import httpx2

    from surefoot.http import retry_after

    try:
        with httpx2.stream("GET", url, headers=headers, timeout=SILENCE_SECONDS, follow_redirects=True) as reply:
            if reply.status_code == 429:
                raise Throttled(retry_after(reply.headers), f"{source} asks for a pause.")
            if reply.status_code in (401, 403):
                raise PermanentError(f"{source} refused {url} with status {reply.status_code}. {if_refused}")
            if reply.status_code != 200:
                fault = PermanentError if reply.status_code < 500 else SourceFailed
                raise fault(f"{source} answered {url} with status {reply.status_code}.")
            body = bytearray()
            for chunk in reply.iter_bytes():
                body += chunk
                if len(body) > MAX_FILE_BYTES:
                    raise PermanentError(f"{source} sent more than {MAX_FILE_BYTES >> 20} MiB for {url}.")
    except httpx2.HTTPError as error:
        raise SourceFailed(f"{source} cannot be reached at {url}: {error or type(error).__name__}") from error
    if not body.strip():
        raise SourceFailed(f"{source} sent nothing for {url}.")
    return bytes(body)


def keep(ctx: Context, symbol: str, name: str, data: bytes, as_of: date | None = None) -> str:
    tables.store(ctx, {name: data}, tables.of_downloads(symbol, as_of))
    return name


def kept(ctx: Context, symbol: str) -> set[str]:
    return set(ctx.read(lambda db: tables.links(db, tables.of_downloads(symbol))))
