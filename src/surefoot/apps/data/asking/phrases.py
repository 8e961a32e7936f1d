"""What an API's message says of a request. A success must be the whole message: "Only paid orders…" is none."""

import re
from typing import Literal

Meaning = Literal["nothing", "success", "report", "state", "failure", "time-out", "doubt", "other"]

_LONGEST = 300
_DEED, _DEED_ZH = "created|updated|deleted|saved|added|removed", "保存|更新|删除|创建|添加|修改"
_STATE, _WAS = "changed|modified|cancell?ed|approved|enabled|disabled|completed", "(has been |have been |was )?"
_SUBJECT = r"((?!(is|are|be|being|by|to|if|when|must|can|may|should|please|previously|were)\b)[\w#'-]+ ){0,3}"

# The first that fits decides.
_MEANINGS: list[tuple[Meaning, str]] = [
    # The last is what SpringBlade says of every success that has no data.
    ("nothing", r"|no ?errors?|没有错误|无错误|无异常|暂无承载数据"),
    ("time-out", r".*(超时|time ?out|timed out).*"),
    # A change may be about a failure, as in 已标记为异常 or "Marked as failed".
    (
        "failure",
        r"(?!.*(成功|已(?!经?存在)|部分))"
        r".*(失败|错误|异常|不(存在|允许|能|足|正确|合法|支持)|未(登录|授权|找到)"
        r"|无[法权效]|没有(权限|找到)|已经?存在).*"
        r"|(?!.*\b(success\w*|partial\w*|marked|set to)\b)((fail(ed|ure)?|error|invalid|unable|cannot|could not)\b.*"
        r"|.*\b(failed|not (found|allowed|permitted)|already exists|(access|permission) denied"
        r"|unauthori[sz]ed|forbidden))",
    ),
    (
        "doubt",
        r".*([不未没无否非仅只待]|(?<![申邀])请(?![求假])|需(?!求)|必须|部分|失败|错误|异常"
        r"|中$|提交审[核批]$|稍后|重复|(?<![\d.])0 ?[条行个]"
        r"|\b(no|not|never|nothing|none|zero|0|\w+n't|only|already|partial\w*|pending|queued|processing|will|awaiting"
        r"|submitted for|fail\w*|errors?|unsuccessful\w*)\b).*",
    ),
    # This success is of signing in, or of a check, and not of the change.
    (
        "doubt",
        r"(登录|认证|验证|校验)(成功|通过)"
        r"|(successfully )?(log(ged)? ?in|sign(ed)?[ -]?in|authenticat\w+|validat\w+)( (success\w*|succeeded))?",
    ),
    (
        "success",
        rf"[^\W已]{{0,12}}成功|成功\w{{0,12}}|(操作|处理)?完成|审[核批]通过|已(成功)?({_DEED_ZH})|ok(ay)?|done|{_DEED}"
        rf"|{_SUBJECT}(success(ful(ly)?)?|succeeded)|successfully \w+ed( [\w#'-]+){{0,3}}",
    ),
    # These may also be the reason for a refusal. A report decides no doubtful code, and a state needs a sure one.
    ("report", rf"{_SUBJECT}{_WAS}({_DEED}|\w+ed successfully)"),
    ("state", rf"\w{{0,12}}已(成功)?({_DEED_ZH}|取消|完成|启用|停用|禁用)|{_SUBJECT}{_WAS}({_STATE})"),
]
_PATTERNS = [(meaning, re.compile(pattern, re.DOTALL)) for meaning, pattern in _MEANINGS]


def meaning_of(message: str) -> Meaning:
    text = message.strip(" \t\r\n.!。！~").lower()
    # A page of HTML may be a login form, whatever words are in it.
    if len(text) > _LONGEST or "<" in text:
        return "doubt"
    return next((meaning for meaning, pattern in _PATTERNS if pattern.fullmatch(text)), "other")
