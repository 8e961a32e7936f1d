"""Whether an API's reply proves that a change was made, or that it was not. Whatever proves neither is unknown.

Many APIs refuse with status 200, and say so only in the body. A body is either the changed record, or an envelope whose
flags, codes and message must agree.
"""

import contextlib
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from surefoot.apps.data.asking.phrases import Meaning, meaning_of
from surefoot.apps.data.catalogue.hiding import is_secret_name
from surefoot.apps.data.shape import Json, code_of

Verdict = Literal["done", "refused", "unknown"]
UNKNOWN = "The outcome is unknown: check before you retry."

_OF = "(ret|rtn|return|result|res|resp|response|rsp|status|biz|sub|api)"
# What a key would be in an envelope. Keys are compared in lower case, and without their underscores and hyphens.
_ROLES = re.compile(
    r"(?P<flag>(is)?(ok|succ|success(ful)?|succeeded))"
    r"|(?P<trial>(is)?(dryrun|simulated|simulation|validateonly))"
    r"|(?P<deed>created|updated|deleted|saved|applied|changed|acknowledged)"
    r"|(?P<count>(rows|n)?(affected|matched|modified|updated|deleted)(rows|count)?|(row)?count)"
    rf"|(?P<message>\w*msgs?|({_OF}|err|error|user)?(messages?|desc|info|reason|details?|tips?|warnings?))"
    r"|(?P<error>(is|has)?(err(or)?(code|no|num)?|\w*errors|exception|fault|fail(ed|ure)?)|"
    r"|invalid(?!ated)\w+|fail(ed|ure)?(list|ids|items|count|num|reason))"
    rf"|(?P<code>{_OF}?code|ret|rtn|rc)"
    r"|(?P<state>result|status|state|flag)"
)
_CONTENTS = ("data", "result", "body")
_HEADS = re.compile(r"meta|head(er)?|status|response|baseresp(onse)?")
_IDS = ("id", "uuid", "pk")
# An address or a time cannot be a refusal.
_INERT = re.compile(r"https?://\S+|/\S*|\d{4}-\d\d-\d\d\S*( \d\S*)?|\d{10}|\d{13}")
# A state such as "active", which a server may compute. A code has digits, or is shorter.
_WORD = re.compile(r"(?!None$)[A-Za-z_]{4,}")
_TURNED_DOWN = re.compile(r"reject|denied|declin|refus|拒绝|驳回", re.IGNORECASE)
_EMPTY: tuple[object, ...] = (None, "", [], {})


def judge(
    status: int, body: Any, sent: Any = None, declared: Json | None = None, columns: Collection[str] = ()
) -> Verdict:
    """`sent` is the request's body, `declared` the notes' `api` section, and `columns` those of the tables changed."""
    if 400 <= status < 500:
        # Some gateways say 408 or 499 once they have given up on a request that they passed on.
        return "unknown" if status in (408, 499) else "refused"
    if not 200 <= status < 300 or status == 207:
        return "refused" if status in (501, 505) else "unknown"
    if declared and "success" in declared and status != 204:
        return _as_declared(body, declared["success"])
    if status == 201 and type(body) is int and body > 0:
        return "done"
    given = _fields(sent) if isinstance(sent, dict) else {}
    found = _Change(given, frozenset([*given, *map(_folded, columns)])).judge(body)
    # 202 itself claims no more than that the request was taken in.
    return found or ("done" if status == 202 and isinstance(body, dict) else "unknown")


def judge_stored(reply: Json, request: Json) -> Verdict:
    """Of a reply that was stored with no verdict. No catalogue is at hand, so any plain key may be a column."""
    body = parsed(reply["body"])
    plain = [key for key in body if _role(_folded(key)) in (None, "state")] if isinstance(body, dict) else []
    columns = [key for key in plain if _folded(key) not in _CONTENTS]
    return judge(reply["status"], body, request.get("json", request.get("form")), columns=columns)


def parsed(body: Any) -> Any:
    """Some APIs send JSON as text/html."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(body.lstrip("\ufeff"), parse_constant=str) if isinstance(body, str) else body
    return body


def _as_declared(body: Any, success: Json) -> Verdict:
    found: set[Verdict] = set()
    for path, wanted in success.items():
        value = body
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        fits = _spelled(value) in map(_spelled, wanted if isinstance(wanted, list) else [wanted])
        found.add("done" if fits else "unknown" if value is None else "refused")
    return "refused" if "refused" in found else "unknown" if "unknown" in found else "done"


def _spelled(value: Any) -> str:
    """Notes in YAML hold only text."""
    return json.dumps(value) if value is None or isinstance(value, bool) else code_of(value)


def _folded(key: str) -> str:
    return re.sub(r"[_-]", "", key).lower()


def _fields(body: Json) -> Json:
    """JSON:API keeps a record's fields under `attributes`."""
    inner = body.get("attributes")
    return {_folded(key): each for key, each in (body | inner if isinstance(inner, dict) else body).items()}


def _role(key: str) -> str | None:
    return found.lastgroup if (found := _ROLES.fullmatch(key)) else None


@dataclass(frozen=True)
class _Change:
    sent: Json
    columns: frozenset[str]
    """The keys that the record may have."""

    def judge(self, body: Any) -> Verdict | None:
        """None if it says nothing either way."""
        if isinstance(body, dict):
            return self._of_object(_fields(body), is_inner=False) if body else "done"
        if isinstance(body, list):
            is_done = body and all(each and isinstance(each, dict) and self.judge(each) == "done" for each in body)
            return "done" if is_done else None
        if isinstance(body, str):
            return _of_message(meaning_of(body)) if body.strip() else "done"
        return "refused" if body is False else "done" if body == 1 else None

    def _is_id(self, key: str) -> bool:
        return key in _IDS or (key in self.columns and key.endswith(("id", "no")))

    def _of_object(self, body: Json, *, is_inner: bool) -> Verdict | None:
        has_id = any(self._is_id(key) and each not in (*_EMPTY, 0) for key, each in body.items())
        own = {key for key in body.keys() & self.columns if not self._is_id(key)}
        echoed = {key for key in own & self.sent.keys() if _is_same(key, self.sent[key], body[key])}
        # One of these is not enough: {"status": 0} may be an envelope, even if that is what was sent.
        plain = [str(body[key]) for key in own if not _role(key) and body[key] not in _EMPTY]
        has_plain = any(not _INERT.fullmatch(each) and meaning_of(each) != "failure" for each in plain)
        is_record = has_id + bool(echoed) + has_plain > 1 or any(not _role(key) for key in echoed)
        # In a record, a column that is called "error" or "message" says nothing of the request.
        values = own if has_id and (is_record or is_inner) else echoed if is_record else set()
        values = values | {key for key in own if _role(key) == "state" and (has_id or is_inner)}
        values |= {key for key in ("status", "state") if is_record and _WORD.fullmatch(str(body.get(key)))}
        rest = {key: each for key, each in body.items() if key not in values and not self._is_id(key)}

        signs = set(self._signs(rest))
        repeated = [key for key in body.keys() & self.sent.keys() if key not in rest or not _role(key)]
        is_unchanged = not all(_is_same(key, self.sent[key], body[key]) for key in repeated)
        states = [body[key] for key in values - echoed if _role(key) == "state"]
        is_doubtful = any(_is_failed(each) or _TURNED_DOWN.search(str(each)) for each in states)
        # What looks like the record is never a sure refusal, which would invite a second request.
        if is_unchanged or is_doubtful or (has_id and own and "refused" in signs):
            return "refused" if signs == {"refused"} and not has_id else "unknown"
        if signs:
            return signs.pop() if len(signs) == 1 else "unknown"

        extras = {key: each for key, each in rest.items() if each not in _EMPTY and not _INERT.fullmatch(str(each))}
        if is_record or (has_id and not extras):
            said = (each for key, each in extras.items() if isinstance(each, str) and key not in own)
            return "unknown" if "failure" in map(meaning_of, said) else "done"
        # The record may come in a wrapper, as in {"user": {...}}.
        wrapped = [each for key, each in extras.items() if key not in ("meta", "links")]
        is_wrapper = len(wrapped) == 1 and isinstance(wrapped[0], dict | list)
        return self.judge(wrapped[0]) if is_wrapper else None

    def _signs(self, body: Json) -> Iterator[Verdict]:
        roles = {key: _role(key) for key, each in body.items() if each not in _EMPTY}
        texts = [str(body[key]) for key, role in roles.items() if role == "message" and _is_words(key, body[key])]
        said = {meaning_of(text) for text in texts} - {"nothing"}
        meaning: Meaning = next(iter(said), "nothing") if len(said) < 2 else "doubt"
        signs = set[Verdict | Literal["odd code"] | None]()
        for key, role in roles.items():
            if not isinstance(value := body[key], dict) or not (key in _CONTENTS or _HEADS.fullmatch(key)):
                signs.add(_of_field(key, role, value, meaning))
            elif (
                inner := self._of_object(_fields(value), is_inner=key in _CONTENTS)
            ) != "done" or key not in _CONTENTS:
                signs.add(inner)
        yield from (each for each in signs if each and each != "odd code")
        # A refusal stands whatever the words are, but a success only if they do not put it in doubt.
        if "refused" in signs:
            return
        is_vouched = any(role == "flag" and body[key] is True for key, role in roles.items())
        is_backed = (meaning == "other" and is_vouched) or (meaning == "state" and "done" in signs)
        if meaning != "nothing" and not is_backed:
            yield _of_message(meaning) or "unknown"
        # As from a framework that passes on whatever its service gave, such as the number of rows changed.
        results = data if isinstance(data := body.get("data"), list) else [data]
        has_failed = not isinstance(data, dict) and any(
            each in (0, "0", "false") or self.judge(each) == "refused" for each in results
        )
        # ThinkPHP's failure, when it gives no reason.
        is_mute = body.get("code") == 0 and not texts and not data and body.keys() & {"time", "wait"}
        if ("odd code" in signs and not is_vouched) or ("done" in signs and (is_mute or has_failed)):
            yield "unknown"


def _is_words(key: str, value: Any) -> bool:
    """An object under `info` or `detail` is more likely the record."""
    return isinstance(value, str | list) or (isinstance(value, dict) and key.endswith(("msg", "message")))


def _of_message(meaning: Meaning) -> Verdict | None:
    return "done" if meaning in ("success", "report") else "refused" if meaning == "failure" else None


def _of_field(key: str, role: str | None, value: Any, meaning: Meaning) -> Verdict | Literal["odd code"] | None:
    text = _spelled(value).lower()
    if role == "flag":
        return "done" if text in ("true", "1") else "refused" if text in ("false", "0") else "unknown"
    if role == "trial":
        return None if text in ("false", "0") else "unknown"
    if role == "error":
        is_clear = re.fullmatch(r"0+|200|false|ok|success|none", text)
        # "invalidUsers" or "failCount" may be about a part of the request.
        return "done" if is_clear else "unknown" if re.fullmatch(r"invalid.+|fail(?!ed$|ure$).+", key) else "refused"
    if role in ("deed", "count"):
        return "unknown" if text in ("false", "0") else "done" if isinstance(value, int) else None
    if role not in ("code", "state") or isinstance(value, list):
        return None
    if text in ("true", "200", "201", "204") or meaning_of(text) == "success":
        return "done"
    if text in ("502", "503", "504") or meaning == "time-out":
        return "unknown"  # the envelope may be a gateway's own
    if _is_failed(value):
        return "refused"
    # Systems differ on what any other code means, so a flag or the message must decide.
    if re.fullmatch(r"0+", text) and role == "code" and meaning == "nothing":
        return "done"
    if re.fullmatch(r"0+|1|[12]0+", text) and meaning == "success":
        return "done"
    return "refused" if meaning == "failure" else "odd code"


def _is_failed(state: Any) -> bool:
    text = _spelled(state)
    return bool(re.fullmatch(r"(?i)false|[45]\d\d|-\d+", text)) or meaning_of(text.replace("_", " ")) == "failure"


def _is_same(key: str, sent: Any, got: Any) -> bool:
    """A server may change a text's case, a number's form or a day into a time, and hashes a password."""
    if isinstance(sent, dict) and isinstance(got, dict):
        return all(_is_same(name, each, got[name]) for name, each in sent.items() if name in got)
    if isinstance(sent, list) and isinstance(got, list):
        return len(sent) == len(got) and all(any(_is_same(key, each, other) for other in got) for each in sent)
    if isinstance(got, dict):
        return "id" in got and _is_same(key, sent, got["id"])
    ours, theirs = ("" if each is None else code_of(each).casefold() for each in (sent, got))
    if all(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", each) for each in (ours, theirs)):
        return Decimal(ours) == Decimal(theirs)
    if re.match(r"\d{4}-\d\d-\d\d", ours):
        return theirs.replace("t", " ").startswith(ours.replace("t", " ").removesuffix("z"))
    return ours == theirs or is_secret_name(key)
