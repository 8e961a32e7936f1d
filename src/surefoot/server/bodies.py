"""Limits on a request's body, which hold before any route reads it."""

import asyncio
import itertools
import re

from starlette.datastructures import Headers
from starlette.types import Message, Receive

from surefoot.model.limits import MAX_VALUE_DEPTH
from surefoot.server.problems import Refusal

MAX_JSON_BYTES = 32 * 2**20
MAX_UPLOAD_BYTES = 128 * 2**20
# A value may be as deep as the engine allows, inside a body that wraps it.
MAX_BODY_DEPTH = MAX_VALUE_DEPTH + 5
_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"[]{}")


async def bounded(receive: Receive, headers: Headers) -> Receive:
    is_upload = "json" not in headers.get("content-type", "").lower()
    limit = MAX_UPLOAD_BYTES if is_upload else MAX_JSON_BYTES
    too_large = Refusal("too_large", f"The body is over the limit of {limit // 2**20} MB.")
    if (length := headers.get("content-length", "")).isdecimal() and (len(length) > 18 or int(length) > limit):
        raise too_large
    body = bytearray()
    message: Message = {"more_body": True}
    while message.get("more_body"):
        body += (message := await receive()).get("body", b"")
        if len(body) > limit:
            raise too_large
    if not is_upload and len(body) > MAX_BODY_DEPTH and await asyncio.to_thread(_is_too_deep, body):
        raise Refusal("too_large", f"The body is nested more than {MAX_BODY_DEPTH} levels deep.")
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _is_too_deep(body: bytearray) -> bool:
    if body.count(b"[") + body.count(b"{") <= MAX_BODY_DEPTH:
        return False
    brackets = _STRINGS.sub(b"", body).translate(None, _NOT_BRACKETS)
    return any(
        depth > MAX_BODY_DEPTH for depth in itertools.accumulate(1 if each in b"[{" else -1 for each in brackets)
    )
