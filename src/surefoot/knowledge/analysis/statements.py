"""Finds the primary financial statements, by their titles and by the rows that each must have."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from surefoot.knowledge.analysis.cutting import Passage

# A statement whose last row is never found is taken to end after this many passages.
_MOST_PASSAGES = 8
_TITLE_LINES, _TITLE_CHARS = 20, 140
# Without a title, it takes this many of the rows to tell a statement from a summary of it.
_ROWS_WITH_TITLE, _ROWS_ALONE = 2, 4

# A row of a table of contents, or a label in a summary.
_LISTED = re.compile(r"(?:\s(?:F-)?\d{1,3}|:)$(?<!\s3[01])")
_OF = "statements?of(?:consolidated)?"
_NOT_THE_GROUPS = re.compile("parent|consolidating|obligor|guarantor|selected|supplemental|母公司|^银行|^公司")
_BEFORE_TITLE = r"(?:\w{0,50}(?:consolidated|combined|condensed|group|合并|公司|银行))?"
_AFTER_TITLE = (
    r"(?:and(?:other)?comprehensive(?:income|loss|earnings)+)?(?:loss|continued|unaudited|续)*"
    r"(?:(?:usd|dollars|amounts|andshares)?in(?:million|thousand|billion).*|(?:forthe|asof|asat|years?ended).*)?"
)


@dataclass(frozen=True)
class _Form:
    """How to recognise one statement. The patterns see only lower-case letters, since a PDF may split any word."""

    title: re.Pattern[str]
    rows: list[re.Pattern[str]]
    last_row: re.Pattern[str]


def _form(title: str, rows: list[str], last_row: str) -> _Form:
    whole = f"{_BEFORE_TITLE}(?:{title}){_AFTER_TITLE}"
    return _Form(re.compile(whole), [re.compile(f"^(?:{row})", re.M) for row in rows], re.compile(last_row))


_FORMS = {
    "balance": _form(
        f"balancesheets?|{_OF}financial(?:position|condition)|资产负债表",
        [
            "totalassets|资产总计",
            "totalcurrentassets|loans|流动资产合计|发放贷款",
            "cashand|货币资金|现金及存放",
            "total(?:current)?liabilities|(?:流动)?负债合计",
            r"\w*retained(?:earnings|profits)|accumulateddeficit|未分配利润",
        ],
        r"totalliabilities\w*and|totalequityandliabilities|负债[和及]\w*权益",
    ),
    "income": _form(
        f"(?:income|earnings)statements?|{_OF}(?:income|operations|earnings|profitorloss|loss)+|profitandloss\\w*|利润表",
        [
            r"(?:total)?(?:net)?(?:operating)?(?:revenue|sales)|\w{0,2}营业总?收入",
            r"(?:total)?costs?of|(?:total)?interestexpense|\w{0,2}(?:营业成本|利息支出)",
            r"\w*before\w*tax|\w{0,2}利润总额",
            r"(?:consolidated)?(?:net(?:income|earnings|loss)|profitfor)|\w{0,2}净利润",
            r"\w*diluted|\w*稀释每股",
        ],
        "diluted|稀释每股",
    ),
    "cash": _form(
        f"cashflows?statements?|{_OF}cashflows?|现金流量表",
        [
            r"\w*(?:operatingactivities|cashfromoperations)|\w{0,2}经营活动",
            r"\w*investing|\w{0,2}投资活动",
            r"\w*financing|\w{0,2}筹资活动",
            r"depreciation|\w*支付的各项税费",
            r"\w*(?:endof|atend)|\w{0,2}[期年]末现金",
        ],
        "endof|atend|[期年]末现金",
    ),
}
STATEMENTS = tuple(_FORMS)


def find_statements(passages: Sequence[Passage]) -> dict[int, str]:
    """Map the position of each passage that is part of a primary statement to that statement's name."""
    if not any(passage.kind == "table" for passage in passages):
        return {}
    titles = {passage.position: name for passage in passages if (name := _title(passage)) is not None}
    found: dict[int, str] = {}
    for start, name in ((start, name) for start, name in titles.items() if name):
        run = _run(passages, start, name, titles)
        has_figures = any(passage.kind == "table" and passage.page == passages[start].page for passage in run[:3])
        if has_figures and _rows(name, run) >= _ROWS_WITH_TITLE:
            found |= {passage.position: name for passage in run if passage.kind == "table"}
    for name in set(STATEMENTS) - set(found.values()):
        tables = (passage for passage in passages if passage.kind == "table" and passage.position not in found)
        best = max(tables, key=lambda passage: _rows(name, [passage]), default=None)
        if best is not None and _rows(name, [best]) >= _ROWS_ALONE:
            found[best.position] = name
    return found


def _letters(text: str) -> str:
    return re.sub(r"[^\w\n]+|[\d_]+", "", text).casefold()


def _title(passage: Passage) -> str | None:
    """The statement whose title is in this passage, or None. It is "" for one that is not the whole group's."""
    if _NOT_THE_GROUPS.search(_letters(passage.section)):
        return None
    for line in passage.text.split("\n", _TITLE_LINES)[:_TITLE_LINES]:
        if len(line) < _TITLE_CHARS and re.search("(?i)stat|shee|loss|表", line) and not _LISTED.search(line):
            letters = _letters(line)
            name = next((name for name, form in _FORMS.items() if form.title.fullmatch(letters)), None)
            if name:
                return "" if _NOT_THE_GROUPS.search(letters) else name
    return None


def _run(passages: Sequence[Passage], start: int, name: str, titles: dict[int, str]) -> list[Passage]:
    run: list[Passage] = []
    for passage in passages[start : start + _MOST_PASSAGES]:
        is_prose = passage.kind == "text" and len(re.findall(r"[a-z]\. |。", passage.text)) > 1
        if is_prose or (run and passage.position in titles):
            break
        run.append(passage)
        if _FORMS[name].last_row.search(_letters(passage.text).replace("\n", "")):
            break
    return run


def _rows(name: str, run: Sequence[Passage]) -> int:
    text = _letters("\n".join(passage.text for passage in run if passage.kind == "table"))
    return sum(row.search(text) is not None for row in _FORMS[name].rows)
