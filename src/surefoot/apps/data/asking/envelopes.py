"""Whether an API's reply says that a change was made. Many refuse with status 200, and say so only in the body."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any, Literal

from surefoot.apps.data.catalogue.shape import Json, code_of

Verdict = Literal["done", "refused", "unknown"]

# Keys are compared in lower case, and without their underscores and hyphens.
_FLAG = re.compile(r"(is)?(ok|succ|success(ful)?|succeeded)|created|updated|deleted|saved|acknowledged")
_ERROR = re.compile(r"(is|has)?(err|errors?|exception|fault|fail(ed|ure)?)")
# By convention, anything but 0 in these is a failure.
_ERROR_CODE = re.compile(r"err(or)?(code|no|num)")
_CODE = re.compile(r"(ret|return|result|res|resp|response|rsp|status|biz|sub)?code|ret|rc|result|status|state|flag")
_OWN_MESSAGE = re.compile(r"\w{0,8}(msg|message)s?|(err|error)(desc|description|text)", re.IGNORECASE)
# A record may have columns of these names too.
_MESSAGE = re.compile(rf"{_OWN_MESSAGE.pattern}|info|reason|detail|tips?|desc")
_WRAPPER = re.compile(r"data|result|meta|head(er)?|status|response|body|baseresp(onse)?")

_GOOD = re.compile(
    r"成功|完成|已(保存|更新|删除|创建|添加|修改|取消)[。！!]?$"
    r"|\b(ok|okay|success(ful(ly)?)?|succeeded|done|created|updated|deleted|saved|added|removed)\b",
    re.IGNORECASE,
)
_BAD = re.compile(
    r"失败|错误|异常|不(存在|允许|能|足|正确|合法|支持|成功)|未(登录|授权|找到|通过)|无[法权效]|没有(权限|找到)"
    r"|禁止|拒绝|非法|已存在|过期|失效|请(先|重新|登录|输入|填写|选择)"
    r"|\b(not (found|allowed|permitted)|no (such|permission)|cannot|unable|unsuccessful|fail\w*|errors?|exception"
    r"|invalid|denied|forbidden|refused|unauthori[sz]ed|expired|already|required|missing|duplicate)\b",
    re.IGNORECASE,
)
# With one of these, no word of success can be trusted.
_DOUBTFUL = re.compile(
    r"[不未没无待]|部分|处理中|审[核批]|稍后|超[时出过]|重复"
    r"|\b(no|not|never|nothing|\w+n't|rejected|partial\w*|pending|queued|processing|will|timeout|timed out)\b",
    re.IGNORECASE,
)
_TIMED_OUT = re.compile(r"超时|timeout|timed out", re.IGNORECASE)
_NO_ERROR = re.compile(r"no ?errors?|没有错误|无错误|无异常", re.IGNORECASE)


def judge(status: int, body: Any, sent: Any = None, declared: Json | None = None) -> Verdict:
    """`sent` is the request's body, which a reply may repeat. `declared` is the notes' `api` section."""
    if 400 <= status < 500:
        # Some gateways say 408 or 499 once they have given up on a request that they passed on.
        return "unknown" if status in (408, 499) else "refused"
    if not 200 <= status < 300 or status == 207:
        return "refused" if status in (501, 505) else "unknown"
    if isinstance(body, str):
        # Some send JSON as text/html.
        with contextlib.suppress(ValueError, RecursionError):
            body = json.loads(body)
    if declared and "success" in declared and status != 204:
        return _as_declared(body, declared["success"])
    if not isinstance(body, dict):
        return _of_bare(body, sent) or ("done" if status == 201 and type(body) is int and body > 0 else "unknown")
    return _of_object(body, sent) or ("done" if status in (201, 202) else "unknown")


def judge_stored(reply: Json, request: Json) -> Verdict:
    """Of a reply that was stored with no verdict."""
    return judge(reply["status"], reply["body"], request.get("json", request.get("form")))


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


def _of_bare(body: Any, sent: Any) -> Verdict | None:
    if isinstance(body, bool):
        return "done" if body else "refused"
    if isinstance(body, list):
        is_done = body and all(isinstance(each, dict) and _of_object(each, sent) == "done" for each in body)
        return "done" if is_done else None
    if not isinstance(body, str):
        return "done" if body == 1 else None
    # A page of HTML may be a login form, whatever words are in it.
    return "done" if not body.strip() else None if "<" in body or len(body) > 100 else _of_words(body)


def _of_words(text: str) -> Verdict | None:
    rest = _NO_ERROR.sub("ok", text)
    is_good, is_bad = _GOOD.search(rest), _BAD.search(rest)
    if is_bad and not is_good and not _TIMED_OUT.search(rest):
        return "refused"
    return "unknown" if is_bad or _DOUBTFUL.search(rest) else "done" if is_good else None


def _of_object(body: Json, sent: Any) -> Verdict | None:
    """Its signs must agree. With none, it is a success only if it is the record itself."""
    given = sent if isinstance(sent, dict) else {}
    others = {key: each for key, each in body.items() if key not in given or _spelled(each) != _spelled(given[key])}
    has_id = any(body.get(key) is not None for key in ("id", "_id", "Id", "ID", "uuid"))
    if signs := set(_signs(others, given, has_id or others != body)):
        return signs.pop() if len(signs) == 1 else "unknown"
    # A server may tidy a text that it was sent, but another number or flag means that it kept the old one.
    is_unchanged = any(isinstance(given.get(key), int) and isinstance(each, int) for key, each in others.items())
    has_words = any(each and _OWN_MESSAGE.fullmatch(key) for key, each in others.items())
    # An id may be that of the request.
    has_code = others == body and any(type(each) is int and key.lower().endswith("code") for key, each in body.items())
    if is_unchanged or has_words or has_code:
        return "unknown"
    if not body or has_id or others != body:
        return "done"
    inner = body.get("data")
    return _of_object(inner, sent) if isinstance(inner, dict) and inner else None


def _signs(body: Json, sent: Json, is_record: bool) -> Iterator[Verdict]:
    fields = {re.sub(r"[_-]", "", key).lower(): value for key, value in body.items()}
    message = _OWN_MESSAGE if is_record else _MESSAGE
    said = " ".join(each for key, each in fields.items() if message.fullmatch(key) and isinstance(each, str)).strip()
    words, found, codes = _of_words(said), list[Verdict | None](), list[Verdict | None]()
    for key, value in fields.items():
        if isinstance(value, dict) and _WRAPPER.fullmatch(key):
            # What `data` holds is a record, whose own status says nothing of the request.
            inner = _signs({k: v for k, v in value.items() if k not in sent}, sent, key in ("data", "result", "body"))
            found += (each for each in inner if each != "done" or key != "data")
        elif _FLAG.fullmatch(key) and _spelled(value).lower() in ("true", "false", "1", "0"):
            is_true = _spelled(value).lower() in ("true", "1")
            # A record may have a column called "deleted".
            is_column = is_record and key in ("created", "updated", "deleted", "saved")
            found.append(None if is_column else "done" if is_true else "refused")
        elif _ERROR.fullmatch(key) or _ERROR_CODE.fullmatch(key):
            found.append(_of_error(value))
        elif _CODE.fullmatch(key) and value is not None and not isinstance(value, list):
            codes.append(_of_code(key, value, said, words) if said or not is_record else _of_column(value))
    signs = [each for each in found if each]
    # Some systems use a code for success that others use for failure, so a flag beside it decides.
    has_flag = any(isinstance(fields.get(key), bool) for key in ("success", "ok"))
    signs += (each for each in codes if each and (each != "unknown" or not has_flag or _TIMED_OUT.search(said)))
    yield from signs
    # "Refused" stands whatever the words are, but "done" only if they do not say otherwise.
    if words and "refused" not in signs:
        yield "unknown" if is_record and words == "refused" else words
    # As from a framework that passes on whether any row was changed.
    changed_nothing = any(_spelled(fields.get(key)) in ("false", "0") for key in ("data", "affectedrows"))
    # ThinkPHP's failure, when it gives no reason.
    is_mute = fields.get("code") == 0 and not said and not fields.get("data") and fields.keys() & {"time", "wait"}
    if "done" in signs and (changed_nothing or is_mute):
        yield "unknown"


def _of_error(value: Any) -> Verdict | None:
    if value in (None, "", [], {}):
        return None
    return "done" if re.fullmatch(r"0+|200|false|ok|success|none", _spelled(value), re.IGNORECASE) else "refused"


def _of_column(value: Any) -> Verdict | None:
    """A record's `status` or `code`, which may yet be an envelope's."""
    is_doubtful = re.fullmatch(r"[45]\d\d|-\d+|fail\w*|error|rejected|denied", _spelled(value), re.IGNORECASE)
    return "unknown" if is_doubtful else None


def _of_code(key: str, value: Any, said: str, words: Verdict | None) -> Verdict:
    code = _spelled(value).lower()
    if code in ("true", "false"):
        return "done" if code == "true" else "refused"
    if code in ("200", "201", "204") or code == "success":
        return "done"
    if code in ("502", "503", "504") or _TIMED_OUT.search(said):
        return "unknown"  # the envelope may be a gateway's own
    if re.fullmatch(r"[45]\d\d|-\d+", code):
        return "refused"
    # 0 is a success in most systems, and a failure in those of the ThinkPHP family.
    if re.fullmatch(r"0+", code) and not said:
        return "done" if key.endswith("code") or key in ("ret", "rc") else "unknown"
    if re.fullmatch(r"0+|1|[12]0+", code):
        return words or "unknown"
    return (_of_words(code.replace("_", " ")) if not code.isdigit() else None) or (
        "refused" if words == "refused" else "unknown"
    )
