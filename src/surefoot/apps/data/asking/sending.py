"""Sends an approved request, and never again unless that cannot apply it twice."""

import asyncio
import itertools
import json
import time
import uuid
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from surefoot import Context, PermanentError, SurefootError
from surefoot.apps.data.asking.context import catalogue_of
from surefoot.apps.data.asking.envelopes import UNKNOWN, judge, judge_stored, parsed
from surefoot.apps.data.asking.masking import masked, without_tokens
from surefoot.apps.data.catalogue import readings
from surefoot.apps.data.shape import Json

if TYPE_CHECKING:
    import httpx2

SEND_SECONDS = 60
MAX_REPLY_BYTES = 2**20
# APIs that honour a key commonly forget it after a day.
KEY_SECONDS = 86_400
_NOTHING_SENT = "Nothing was sent. "

# These two redirects say that nothing was done, and keep the method. After another, a login page could pass for a yes.
_READ_AS_THEY_ARE = frozenset(range(100, 1_000)) - {307, 308}
_WORTH_REPEATING = frozenset({408, 409, 425, 429, *range(500, 600)}) - {501, 505}


class NotSent(PermanentError):
    code = "not_sent"


class NotDelivered(SurefootError):
    """No connection was made, so another attempt is safe."""

    code = "not_delivered"


class ChangeRefused(PermanentError):
    code = "change_refused"


class OutcomeUnknown(PermanentError):
    code = "outcome_unknown"


class NotConfirmed(SurefootError):
    """The outcome is unknown, but the API honours the key, so another attempt is safe."""

    code = "not_confirmed"


async def deliver(ctx: Context, source: str, request: Json, *, has_record: bool) -> Json:
    """The reply's `status` and `body`, and its `verdict`. With no record of its tries, any number may have arrived."""
    number, since = await _take_turn(ctx, None if has_record else 0.0)
    try:
        return await _try(ctx, source, request, since)
    except (NotSent, NotDelivered) as error:
        await ctx.aonce(f"sending {number} arrived", lambda: False)
        if since is None:
            raise
        cause = str(error).removeprefix(_NOTHING_SENT)
        kind = NotConfirmed if isinstance(error, NotDelivered) else OutcomeUnknown
        raise kind(f"{UNKNOWN} An earlier try may have arrived. {cause}") from None


async def _take_turn(ctx: Context, since: float | None) -> tuple[int, float | None]:
    """This try's number, and the time of the first one that may have arrived.

    A try is recorded before it is made. So if its worker dies, whoever takes over knows of it.
    """
    mine = {"id": uuid.uuid4().hex, "at": time.time()}
    for number in itertools.count(1):
        turn = await ctx.aonce(f"sending {number}", lambda: mine)
        if turn["id"] == mine["id"]:
            break
        if await ctx.aonce(f"sending {number} arrived", lambda: "maybe") and since is None:
            since = turn["at"]
    return number, since


async def _try(ctx: Context, source: str, request: Json, since: float | None) -> Json:
    from surefoot import http

    try:
        catalogue = await catalogue_of(ctx, source)
        if not request["url"].startswith(f"{catalogue.source.options.get('api')}/"):
            raise PermanentError("The API's address has changed since the request was approved. Ask again.")
        operation = next((each for each in catalogue.operations if each["id"] == request["operation"]), {})
        declared = catalogue.source.options.get("notes", {}).get("api", {})
        key_header = declared.get("idempotency") or operation.get("keyHeader")
        headers = catalogue.source.credentials().get("headers", {})
        body = {name: request[name] for name in ("json", "form") if name in request}
        keyed = headers | {key_header or "Idempotency-Key": ctx.idempotency_key}
        built = http.build_request(request["method"], request["url"], request["query"], keyed, **body)
    except PermanentError as error:
        raise NotSent(f"{_NOTHING_SENT}{error}") from None
    # A note that is added afterwards may name another header than the earlier try had.
    first_header = await ctx.aonce("key header", lambda: key_header or "Idempotency-Key")
    if since is not None and (key_header != first_header or time.time() - since > KEY_SECONDS):
        raise NotSent("It was not sent again. If the change was not made, ask for it anew.")

    # A reply or an error may quote the request, and the model may have put a sample in that.
    written = json.dumps([unquote(request["url"]), request["query"], body], ensure_ascii=False)
    if repeated := await asyncio.to_thread(readings.repeated_in, [written], catalogue):
        await readings.note_rows(ctx, catalogue, repeated)

    reply = await _exchange(built, headers, is_repeatable=bool(key_header))
    status, replied = reply["status"], parsed(reply["body"])
    tables = [catalogue.tables[name] for name in operation.get("tables", ())]
    columns = [name for table in tables for name in [*table.hidden, *(each.name for each in table.columns)]]
    given = request.get("json", request.get("form", {}))
    sent = request["query"] | given if isinstance(given, dict) else given
    verdict = judge(status, replied, sent, declared, columns)
    said, quoted = masked(replied, tables, catalogue, headers)
    if quoted:
        await readings.note_rows(ctx, catalogue, quoted)
    if key_header and status in _WORTH_REPEATING and (status >= 500 or since is not None):
        raise NotConfirmed(f"{UNKNOWN} The API answered with status {status}.{_quoted(said)}")
    # A refusal of the repeat, as for a token that has expired meanwhile, says nothing of the first try.
    is_moot = since is not None and verdict == "refused"
    return {"status": status, "body": said, "verdict": "unknown" if is_moot else verdict}


async def _exchange(request: "httpx2.Request", headers: dict[str, str], *, is_repeatable: bool) -> Json:
    from surefoot import http

    try:
        return await http.send(request, _READ_AS_THEY_ARE, SEND_SECONDS, MAX_REPLY_BYTES)
    except SurefootError as error:
        # The rest of the message names options of the `http` step.
        cause = without_tokens(str(error), headers).partition(". ")[0].rstrip(".")
        if http.never_connected(error):
            raise NotDelivered(f"{_NOTHING_SENT}{cause}.") from None
        raise (NotConfirmed if is_repeatable else OutcomeUnknown)(f"{UNKNOWN} {cause}.") from None


def require_done(reply: Json, request: Json) -> None:
    status, said = reply["status"], _quoted(reply["body"])
    verdict = reply.get("verdict") or judge_stored(reply, request)
    if verdict == "refused":
        raise ChangeRefused(f"The API refused the request{'' if status < 300 else f' with status {status}'}.{said}")
    if verdict == "unknown" and status < 300:
        raise OutcomeUnknown(
            f"{UNKNOWN} The API answered with status {status}, but its reply was not understood. If this is how it "
            f'reports a success, say so under "api" in the source\'s notes.{said}'
        )
    if verdict == "unknown":
        raise OutcomeUnknown(f"{UNKNOWN} The API answered with status {status}.{said}")


def _quoted(body: Any) -> str:
    text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    return f" It said: {text:.1000}" if text.strip() else ""
