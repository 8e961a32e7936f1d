"""What the characters of a cell or a line say about it: whether it is a figure, and whether it goes on."""

import re
from functools import lru_cache

from surefoot.knowledge.characters import UNSPACED_CHARS

UNSPACED = re.compile(f"[{UNSPACED_CHARS}]")
YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d")
BULLETS = "•●▪◦■·○➢►☐☒\ue000-\uf8ff"
# The characters of a superscript, for use in a pattern's character class.
RAISED = "¹²³\u02b0-\u02b8\u02e1-\u02e3\u1d2c-\u1d5b\u1d9c-\u1dbf\u2070-\u207f\u2c7d"

_CURRENCY = r"(?:(?:[A-Z]{1,2})?[$€£¥￥] ?)?"
_DIGITS = r"\.?\d[\d,.'’]*(?: \d{3}[\d,.]*)*"
_NUMBER = rf"[(（]? ?[-−–+~<>≥≤]? ?{_CURRENCY}{_DIGITS} ?[%x×-]? ?[)）]?"
_NO_NUMBER = "[-—–−－]{1,3}|N/?[AM]|n/?[am]|不适用"
_NOTE_MARKS = rf"(?:[{RAISED}*†‡ ][{RAISED}*†‡, ]*)?(?:\([a-z]\)|\[\w\])*"
_FIGURE = re.compile(rf"{_CURRENCY}(?:{_NUMBER}|{_NO_NUMBER}) ?(?:%|bps?|pts?|ppt|[€£₹]|[CD]R|个百分点)?{_NOTE_MARKS}")
_MARKED_YEAR = re.compile(YEAR.pattern + _NOTE_MARKS)
_ENTRY = re.compile(rf"[一二三四五六七八九十]+、|[(（]\w\w?[)）]|\d\d?[.．、]\D|[加减]：|其中|[{BULLETS}–-] ")


@lru_cache(4096)
def is_figure(text: str) -> bool:
    """Whether a cell holds a number, or a dash or the like in place of one."""
    return len(text) < 40 and _FIGURE.fullmatch(text) is not None


def is_amount(text: str) -> bool:
    """Whether a cell holds a figure that is not a year, which would more likely head a column."""
    return is_figure(text) and _MARKED_YEAR.fullmatch(text) is None


def run_on(text: str, rest: str) -> str:
    """Join a wrapped line to the next. A hyphen stays, since nothing tells "third-party" from a word broken to fit."""
    is_tight = ends_in_hyphen(text) or UNSPACED.match(text[-1:]) or UNSPACED.match(rest)
    return text + rest if is_tight or not text or not rest else f"{text} {rest}"


def ends_in_hyphen(text: str) -> bool:
    return text[-1:] == "-" and text[-2:-1].isalnum()


def starts_an_entry(text: str) -> bool:
    """Whether a line opens with a number, a bullet, or a word that starts a row of a Chinese statement."""
    return _ENTRY.match(text) is not None


def has_open_bracket(text: str) -> bool:
    return len(re.findall("[(（]", text)) > len(re.findall("[)）]", text))
