"""What a case is. It has one shape in the database, in files and over HTTP."""

import datetime
import itertools
from collections.abc import Iterator
from typing import Any

from surefoot.cases.replies import CaseSummary
from surefoot.model import values
from surefoot.model.errors import InputError, UnstorableValue, did_you_mean
from surefoot.model.validation import name_fault

Json = dict[str, Any]

_FAULTS_SHOWN = 20
_TEXT = {"type": "string"}
_OBJECT = {"type": "object"}
_FLAG = {"type": "boolean"}
_TEXT_OR_NULL = {"type": ["string", "null"]}


def _only(required: tuple[str, ...] = (), **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


_ERROR = _only(
    ("type", "message"), type={"type": "string", "pattern": r"^[\w.:]+$"}, message=_TEXT, permanent=_FLAG, state=_OBJECT
)
_CALL = _only(("kind", "request"), kind=_TEXT, request={}, reply={}, error=_ERROR) | {
    "if": {"not": {"required": ["error"]}},
    "then": {"required": ["reply"]},
}
_ONCE = _only(("name",), name=_TEXT, value={}, types={"type": "array"}, error=_ERROR) | {
    "if": {"not": {"required": ["error"]}},
    "then": {"required": ["value"]},
}
_APPROVAL = _only(
    ("request",), request={}, approved=_FLAG, by=_TEXT_OR_NULL, reason=_TEXT_OR_NULL, data={}, expired=_FLAG
)
_STEP = _only(
    calls=_list_of(_CALL),
    once=_list_of(_ONCE),
    approvals=_list_of(_APPROVAL),
    signals=_list_of(_only(("name",), name=_TEXT, data={})),
    output={},
    variables=_OBJECT,
    error=_ERROR,
)
_CASE = _only(
    ("name",),
    flow=_TEXT,
    name=_TEXT,
    input=_OBJECT,
    inputAsRun=_OBJECT,
    scheduledFor=_TEXT,
    expect=_only(path=_list_of(_TEXT), output=_OBJECT),
    recordings={"type": "object", "additionalProperties": _STEP},
    credentials=_list_of(_only(("name", "value"), name={"type": "string", "pattern": r"^\w+$"}, value=_TEXT)),
)


def checked(flow: str, given: object, what: str = "The case") -> Json:
    """The case in its one stored form. Raises InputError with every fault."""
    try:
        case = values.decode(values.encode(given, what))
    except UnstorableValue as error:
        raise InputError(str(error)) from None
    if isinstance(case, dict):
        # In YAML a key with nothing after it is null. Treat it as absent.
        case = {key: value for key, value in case.items() if value is not None or key not in _CASE["properties"]}
    if faults := list(itertools.islice(_misfits(case), _FAULTS_SHOWN)) or list(_other_faults(flow, case)):
        raise InputError(f"{what} is not valid:", faults)
    whole = {"input": {}, "expect": {}, "recordings": {}} | case | {"flow": flow}
    if not whole.get("credentials"):
        whole.pop("credentials", None)
    return {key: whole[key] for key in _CASE["properties"] if key in whole}


def _misfits(case: object) -> Iterator[str]:
    from jsonschema import Draft202012Validator

    for error in Draft202012Validator(_CASE).iter_errors(case):
        place = "".join(f"{part}." for part in error.absolute_path)
        if error.validator != "additionalProperties":
            # The message leaves out the value itself, which may be large.
            yield f"{place[:-1] or 'the case'}: {error.message.replace(repr(error.instance), 'it', 1)}."
            continue
        schema: Any = error.schema
        instance: Any = error.instance
        known = schema["properties"]
        for key in (key for key in instance if key not in known):
            advice = did_you_mean(key, known) or f" The keys are: {', '.join(known)}."
            yield f"{place}{key:.60}: there is no such key.{advice}"


def _other_faults(flow: str, case: Json) -> Iterator[str]:
    yield from filter(None, [name_fault("name", case["name"]), name_fault("flow", flow)])
    if case.get("flow", flow) != flow:
        yield f'flow: it is a case of "{case["flow"]:.200}", not of "{flow}". To use it here, take that key out.'
    try:
        if "scheduledFor" in case:
            datetime.datetime.fromisoformat(case["scheduledFor"])
    except ValueError:
        yield "scheduledFor: write it like 2030-01-31T09:00:00+00:00."


def input_hash(case: Json) -> str:
    """A hash of the case's input. It depends on the order of keys, since the input's types are listed in that order."""
    return values.fingerprint(values.encode(case["input"]))


def summary(case: Json) -> CaseSummary:
    """A case without its payloads, for lists."""
    steps = case["recordings"]
    return {
        "flow": case["flow"],
        "name": case["name"],
        "expects": list(case["expect"]),
        "calls": sum(len(step.get("calls", ())) for step in steps.values()),
        "signals": sum(len(step.get("signals", ())) for step in steps.values()),
        "standIns": [path for path, step in steps.items() if "output" in step or "error" in step],
    }
