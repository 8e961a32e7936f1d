"""The steps of a change: the model proposes a request, a person approves that very request, and it is sent."""

import json
import re
from collections import Counter
from typing import Any
from urllib.parse import quote

from surefoot import Context, PermanentError, WaitTimeout, ai
from surefoot.apps.data.asking import sending
from surefoot.apps.data.asking.context import consult
from surefoot.apps.data.asking.envelopes import judge_stored
from surefoot.apps.data.asking.presenting import for_model
from surefoot.apps.data.asking.queries import Repairs, recorded_query
from surefoot.apps.data.catalogue.steps import uses_catalogue
from surefoot.apps.data.catalogue.storage import digest
from surefoot.apps.data.names import did_you_mean, is_chinese, nearest, words
from surefoot.apps.data.shape import Catalogue, Json

# An approval that lacks this key is from a release that kept no record of its tries to send.
_RECORDS = "triesAreRecorded"
_TEXT = {"type": "string"}
_PROPOSAL = {
    "type": "object",
    "properties": {"lookup": _TEXT, "operation": _TEXT, "arguments": {"type": "object"}, "cannot": _TEXT},
    "additionalProperties": False,
}


class Unfit(ValueError):
    def __init__(self, message: str, field: str | None = None, known: Any = ()) -> None:
        self.field, self.suggestion = field, nearest(field, known) if field else None
        super().__init__(message + (did_you_mean(field, known) if field else ""))


@uses_catalogue
async def propose(
    ctx: Context, source: str, operations: list[Json], system: str, prompt: str, lookups: Repairs, repairs: Repairs
) -> Json:
    """The exact request, and its `digest`."""
    if not operations:
        raise PermanentError(
            "Nothing was changed. A change goes only through the system's own API, and no operation is attached to "
            "these tables. An admin can add the source again, with its OpenAPI document."
        )
    api = await consult(ctx, source, {"api": True}, lambda catalogue: _api(catalogue, operations))
    turns, made = [{"role": "user", "content": prompt}], dict[str, Any]()

    async def accept(reply: ai.Reply) -> None:
        try:
            if reply.data.get("operation"):
                made["request"] = _request(reply.data, operations, api)
            elif reply.data.get("cannot"):
                raise PermanentError(f"Nothing was changed. {reply.data['cannot']:.1000}")
            elif not reply.data.get("lookup") or len(turns) > 2 * lookups:
                raise Unfit('Give an "operation", or say why you "cannot". There are no more look-ups.')
            else:
                made["rows"] = await recorded_query(ctx, source, reply.data["lookup"])
                if refused := made["rows"].get("refused"):
                    ctx.note("The query was refused.", step=ctx.step, **refused)
                    raise ValueError(refused["fault"])
        except Unfit as fault:
            said = {"fault": str(fault), "field": fault.field, "suggestion": fault.suggestion}
            ctx.note("The request was refused.", step=ctx.step, **said)
            raise

    while "request" not in made:
        try:
            reply = await ai.aask(ctx, messages=turns, system=system, schema=_PROPOSAL, check=accept, repairs=repairs)
        except ai.InvalidReply as error:
            raise PermanentError(f'Nothing was changed. Step "{ctx.step}" refused the request. {error}') from None
        if "request" not in made:
            rows, _ = for_model(made["rows"], made["rows"]["rows"])
            turns = [*turns, {"role": "assistant", "content": reply.text}, {"role": "user", "content": rows}]
    return {**made["request"], "digest": _digest(made["request"])}


def _api(catalogue: Catalogue, operations: list[Json]) -> Json:
    """Its address, and by table and field the code for each label that has only one."""
    tables = {table for each in operations for table in each["tables"]}
    codes: dict[str, Json] = {table: {} for table in sorted(tables)}
    for field, labels in catalogue.labels.items():
        if field.table in tables:
            uses = Counter(labels.values())
            codes[field.table][" ".join(words(field.column))] = {
                label: code for code, label in labels.items() if label not in labels and uses[label] == 1
            }
    return {"url": catalogue.source.options["api"], "codes": codes}


def _with_codes(value: Any, schema: Json, codes: Json, name: str = "") -> Any:
    if isinstance(value, dict):
        inside = schema.get("properties", {})
        return {key: _with_codes(each, inside.get(key, {}), codes, key) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_codes(each, schema.get("items", {}), codes, name) for each in value]
    if not isinstance(value, str) or value in schema.get("enum", ()):
        return value
    code = codes.get(" ".join(words(name)), {}).get(value)
    is_number = code and schema.get("type") in ("integer", "number") and re.fullmatch(r"-?\d+", code)
    return int(code) if is_number else code or value


def _request(proposal: Json, operations: list[Json], api: Json) -> Json:
    from jsonschema import Draft202012Validator

    known = {each["id"]: each for each in operations}
    if (operation := known.get(proposal["operation"])) is None:
        raise Unfit(f'There is no operation "{proposal["operation"]}".', proposal["operation"], known)
    schema, codes = operation["arguments"], {k: v for t in operation["tables"] for k, v in api["codes"][t].items()}
    given = {part: each for part, each in proposal.get("arguments", {}).items() if each or part in schema["required"]}
    arguments = _with_codes(given, schema, codes)
    for error in Draft202012Validator(schema).iter_errors(arguments):
        place = ".".join(map(str, ["arguments", *error.absolute_path]))
        if error.validator == "additionalProperties":
            allowed: Any = error.schema["properties"]
            extra = next(key for key in error.instance if key not in allowed)
            raise Unfit(f'{place} has no field "{extra}".', extra, allowed)
        raise Unfit(f"{place}: {error.message:.300}.", place)

    def segment(name: re.Match[str]) -> str:
        value = arguments["path"][name[1]]
        parts = [
            each if isinstance(each, str) else json.dumps(each)
            for each in (value if isinstance(value, list) else [value])
        ]
        # Any of these would make it another path than the operation's.
        if not parts or any(part in ("", ".", "..") for part in parts):
            raise Unfit(f"arguments.path.{name[1]} must name a record.", name[1])
        return ",".join(quote(part, safe="", errors="replace") for part in parts)

    request = {
        "operation": operation["id"],
        "summary": operation["summary"],
        "method": operation["method"],
        "url": api["url"] + re.sub(r"\{([^{}]+)\}", segment, operation["path"]),
        "query": arguments.get("query", {}),
    }
    return request | ({"form" if operation["isForm"] else "json": arguments["body"]} if "body" in arguments else {})


def _digest(request: Json) -> str:
    return digest({key: value for key, value in request.items() if key != "digest"})


def _verdict(ctx: Context, request: Json, approved: bool) -> Json:
    return {"approved": approved, "digest": _digest(request), "runId": ctx.run_id, _RECORDS: True}


async def confirm(ctx: Context, source: str, question: str, request: Json, timeout: float) -> Json:
    """Put the exact request to a person, with what was asked for."""
    sent = {name: each for name, each in request.items() if name not in ("summary", "query") or each}
    decision = await ctx.aconfirm({"source": source, "question": question, **sent}, timeout=timeout)
    if decision.expired:
        raise WaitTimeout(f"Nothing was changed. {decision.reason}")
    return _verdict(ctx, request, decision.approved)


async def approval(ctx: Context, request: Json, timeout: float) -> Json:
    """Ask by a signal. Stored runs, and users' copies of the flow, name this function.

    A yes must quote the request's digest, so none can be given before the request is there to be seen.
    """
    while True:
        said = await ctx.await_for(ctx.step, timeout)
        said = said if isinstance(said, dict) else {}
        if said.get("approved") is False or (said.get("approved") is True and said.get("digest") == _digest(request)):
            return _verdict(ctx, request, said["approved"])
        ctx.note(
            "That signal neither approves this request nor rejects it.",
            approve={"approved": True, "digest": _digest(request)},
        )


@uses_catalogue
async def send(ctx: Context, source: str, question: str, request: Json, approval: Json) -> Json:
    in_chinese = is_chinese(question)
    if not approval["approved"]:
        answer = "请求已被拒绝，未做任何修改。" if in_chinese else "The request was rejected, and nothing was changed."
        return {"answer": answer, "response": None}
    # A fork keeps earlier outputs, edited or not, and would send again under a new key.
    if (approval["digest"], approval["runId"]) != (_digest(request), ctx.run_id):
        raise sending.NotSent(
            f"This request was not approved in this run. See what became of it in run {approval['runId']}. "
            'To send it anew, fork from step "approval", and approve it.'
        )

    async def call(_bill: object) -> Json:
        return await sending.deliver(ctx, source, request, has_record=_RECORDS in approval)

    # Every reply is recorded, so a retry of the run meets the same verdict and sends nothing.
    reply = await ctx.acall("http", request, call)
    sending.require_done(reply, request)
    status = reply["status"]
    answer = (
        f"请求已发送，接口返回 {status}。" if in_chinese else f"The request was sent, and the API answered {status}."
    )
    if status == 202:
        answer += (
            "接口已受理，但可能尚未执行。"
            if in_chinese
            else " It has accepted the change, and may not have made it yet."
        )
    output: Json = {"answer": answer, "response": {"status": status, "body": reply["body"]}}
    # Whoever reads the run judges the reply again, and has no notes, nothing that was masked, and perhaps no request.
    is_plain = all(judge_stored(output["response"], each) == "done" for each in (request, {}))
    return output if is_plain else output | {"change": "done"}
