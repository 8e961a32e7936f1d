"""The credentials in an SDK's request. None is stored, and each is hidden in an error that quotes it."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import httpx2

from surefoot import hide_secrets
from surefoot.ai.endpoint import MIN_SECRET_CHARS
from surefoot.ai.reply import Json

# A gateway may take its key in a header of any name, so all but the SDKs' own are hidden.
_PUBLIC_HEADER = re.compile(
    r"host$|accept|content-|connection$|user-agent$|x-stainless-|(anthropic|openai)-(beta|vers)"
)
# The words of an API's own paths, such as `completions`, have only small letters.
_WORD = re.compile(r"[a-z_-]{0,16}")
_PUBLIC_PARAMETERS = ("api-version", "beta")
# The fields of a request that tell the provider how to reach another service, and the credentials inside them.
_CONNECTIONS = ("tools", "mcp_servers", "data_sources")
_SECRET_FIELDS = ("authorization", "authorization_token", "authentication", "headers", "api_key", "domain_secrets")
_ADDRESSES = ("server_url", "url")
# A tool's schema may well have a property with one of the names above.
_SCHEMAS = ("parameters", "input_schema", "output_schema", "function")


def without_credentials(body: Json) -> tuple[Json, list[str]]:
    """Split a request's body into a copy with no credentials, and those that it held."""
    found = list(_texts(body.get("api_key")))

    def cleaned(value: Any, schemas: tuple[str, ...]) -> Any:
        if isinstance(value, list):
            return [cleaned(each, schemas) for each in value]
        if not isinstance(value, dict):
            return value
        kept = {}
        for name, each in value.items():
            if name in _SECRET_FIELDS:
                found.extend(_texts(each))
            elif name in _ADDRESSES and isinstance(each, str):
                # Hosted MCP servers put keys in the query and in the path.
                found.extend([each, *_segments(each.partition("://")[2].partition("/")[2])])
                kept[name] = _host(each)
            else:
                kept[name] = each if name in schemas else cleaned(each, schemas)
        return kept

    # In Azure's `data_sources`, `parameters` is no schema, and holds the key of a search service.
    parts = {name: cleaned(body[name], _SCHEMAS if name == "tools" else ()) for name in _CONNECTIONS if name in body}
    return {name: value for name, value in body.items() if name != "api_key"} | parts, found


def hidden(text: str, request: httpx2.Request, body: Json | None = None) -> str:
    """Mask the request's credentials in what a provider, or httpx2, says about it."""
    headers = [value for name, value in request.headers.multi_items() if not _PUBLIC_HEADER.match(name)]
    query = [value for name, value in request.url.params.multi_items() if name not in _PUBLIC_PARAMETERS]
    login = request.url.username, request.url.password
    path = [each for each in _segments(request.url.path) if each != (body or {}).get("model")]
    return _masked(text, [*headers, *query, *login, *path, *without_credentials(body or {})[1]])


def hidden_in_echo(text: str, body: object) -> str:
    """Mask the credentials of a request's body in a reply that may repeat the request."""
    return _masked(text, without_credentials(body)[1]) if isinstance(body, dict) else text


def _masked(text: str, found: list[str]) -> str:
    # A key is quoted without the word "Bearer" before it.
    words = {word for each in found for word in each.split()}
    return hide_secrets(text, (word for word in words if len(word) >= MIN_SECRET_CHARS))


def _segments(path: str) -> list[str]:
    return [each for each in re.split(r"[/?&=]", path) if not _WORD.fullmatch(each)]


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
