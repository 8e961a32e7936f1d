"""The titles of statements, in English and in Chinese."""

import re
from typing import Literal, NamedTuple

# Spaces are taken out first, since a PDF may break a word.
_ENGLISH = re.compile(
    r"(?P<before>.{0,110}?)(?:"
    r"(?P<balance>balancesheets?|statements?of(?:consolidated)?(?:financial(?:position|condition)|condition))"
    r"|(?P<cashFlow>statements?of(?:consolidated)?cashflows?|cashflows?statements?)"
    r"|(?P<comprehensive>statements?of(?:consolidated)?comprehensive[a-z]+?|comprehensiveincomestatements?)"
    r"|(?P<income>(?:statements?|results)of(?:consolidated)?(?:net)?(?:income|operations|earnings|loss|profitorloss)"
    r"(?:and(?:other)?comprehensive[a-z]+?|andretainedearnings)?|(?:income|earnings)statements?|profitandlossaccount)"
    r"|(?P<other>statements?of[a-z]{0,70}(?:equity|deficit|capital|investment)))"
    r"(?:continued|unaudited|(?:forthe|fiscal|years?end|asof|asat|at|in|dollars|amounts|millions|thousands|andshares"
    r"|three|six|nine|\d|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\d).*"
    r"|(?P<company>[a-z]{2,50}(?:inc|corporation|company|companies|subsidiaries|plc|ltd|limited)))*"
)
_QUALIFIERS = r"(?:unaudited|condensed|interim|consolidated|combined|group|and)"
# What may stand before a title: nothing, an item's number, or the company's name.
_OPENING = re.compile(
    rf"(?:item\d*[a-z]*?statements(?:andsupplementarydata)?|\d*)?{_QUALIFIERS}*"
    rf"|.*(?:inc|corp|corporation|company|companies|co|subsidiaries|plc|ltd|limited|llc|lp|nv|sa|ag|se){_QUALIFIERS}*"
    rf"|.+consolidated{_QUALIFIERS}*"
)
_IN_A_SENTENCE = re.compile(r"\b(?:in|on|to|our|from|within|see|of the|notes?)\b.*(?:statement|sheet)", re.I)
_NOT_THE_GROUP = re.compile(
    r"parent[- ](?:company|only)|registrant only|consolidating|guarantor|schedule I\b|pro ?forma"
    r"|^company (?:balance|statement|income|cash)",
    re.I,
)
_CHINESE = re.compile(
    r"(?:[(（]?[\d一二三四五六]+[)）、.．])?(?:[\w()（）]{2,24}有限公司)?(?:(?:截至)?20\d\d年[\d月日止度上半年六个期间]{0,12})?"
    r"(?:未经审计的?)?(?P<whose>合并(?:(?:\w{2,4}表)?[及和与]\w{0,3}?)?|母?公司|银行|本行)?(?:年初[到至]报告期末|本报告期)?"
    r"(?P<kind>资产负债表|利润表|现金流量表|(?:所有者|股东)权益变动表)(?:[-—(（]续[)）]?)?(?:(?:20\d\d年|编制单位|单位[:：]|[(（]除).*)?"
)
_CHINESE_KINDS = {"资产负债表": "balance", "利润表": "income", "现金流量表": "cashFlow"}


class Title(NamedTuple):
    # A `Kind`, "comprehensive" or "other".
    kind: str
    # Empty where the title does not say.
    scope: Literal["group", "parent", ""]
    # It names the group's statement and then the parent's, which stand side by side.
    is_of_both: bool = False


def title_of(text: str) -> Title | None:
    if len(text) > 240:
        return None
    if "表" in text:
        if found := _CHINESE.fullmatch("".join(text.split())):
            whose = found["whose"] or ""
            kind = _CHINESE_KINDS.get(found["kind"], "other")
            # In the third quarter, Shenzhen's old form prints the three months too, under heads that do not say so.
            kind = "other" if "本报告期" in text else kind
            return Title(kind, "group" if whose.startswith("合并") else "parent" if whose else "", len(whose) > 2)
        return None
    letters = re.sub(r"\([^()]*\)|[\W_]", "", text.lower())
    if not re.search("statement|sheet|consolidatedresults|lossaccount", letters) or _IN_A_SENTENCE.search(text):
        return None
    if not (found := _ENGLISH.fullmatch(letters)):
        return None
    kind = next(name for name in ("balance", "cashFlow", "comprehensive", "income", "other") if found[name])
    if re.search("(?:consolidated|group)and(?:parent)?(?:company)?$", found["before"]):
        return Title(kind, "group", is_of_both=True)
    if is_not_the_groups(text):
        return Title(kind, "parent")
    if not _OPENING.fullmatch(found["before"]):
        return None
    return Title(kind, "group" if re.search("consolidated|combined|^group", letters) else "")


def is_not_the_groups(text: str) -> bool:
    is_of_both = re.search(
        r"(?:group|consolidated)(?: and |\t+)(?:parent|company)|\t(?:group|consolidated)", text, re.I
    )
    return len(text) < 160 and not is_of_both and _NOT_THE_GROUP.search(text) is not None
