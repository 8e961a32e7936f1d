"""A number as Excel shows it under a format code, such as `#,##0.00;(#,##0.00)`, `0%` or `d mmm yyyy`."""

import math
import operator
import re
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from surefoot.knowledge.readers.office.date_formats import DATE_PART, formatted_date

_TOKEN = re.compile(rf'"[^"]*"?|[\\_*].|General|G/通用格式|G/標準|E[-+]|{DATE_PART.pattern}|\[[^\]]*\]|.', re.I | re.S)
_CONDITION = re.compile(r"\[(<=|>=|<>|[<>=]) *(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_COMPARISONS |= {"<>": operator.ne}
_DIGITS = ("0", "#", "?")
_GENERAL = ("general", "g/通用格式", "g/標準")
# Excel allows no longer code.
_CODE_CHARS = 255
# Enough digits for the largest number with the most decimals.
_EXACT = Context(prec=2000, rounding=ROUND_HALF_UP)


@dataclass(frozen=True, slots=True)
class _Section:
    tokens: tuple[str, ...]
    condition: tuple[str, float] | None
    is_date: bool


def is_date_format(code: str) -> bool:
    return _sections(code)[0].is_date


def formatted(number: float, code: str, is_1904: bool = False) -> str:
    if not math.isfinite(number):
        return str(number)
    section, sign = _choose(number, _sections(code))
    if section.is_date:
        tokens = [token if DATE_PART.fullmatch(token) else f'"{_literal(token)}' for token in section.tokens]
        return formatted_date(number, tokens, is_1904) or _general(number)
    text = " ".join(_number(abs(number), list(section.tokens)).split())
    # A negative number that rounds to nothing has no sign.
    return sign + text if re.search("[1-9]", text) else text


def formatted_text(text: str, code: str) -> str:
    """A code may have a last section for text, which adds to it or hides it."""
    sections = _sections(code)
    if len(sections) < 4 and "@" not in sections[-1].tokens:
        return text
    return "".join(text if token == "@" else _literal(token) for token in sections[-1].tokens)


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[_Section]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:_CODE_CHARS] or "General"):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    return [
        _Section(
            tuple(tokens),
            next(((found[1], float(found[2])) for found in map(_CONDITION.fullmatch, tokens) if found), None),
            any(DATE_PART.fullmatch(token) and not token.startswith(".") for token in tokens),
        )
        for tokens in parts
    ]


def _choose(number: float, sections: list[_Section]) -> tuple[_Section, str]:
    """The section for a number, and the sign to put before it."""
    sections = [each for each in sections[:3] if "@" not in each.tokens] or _sections("General")
    if any(each.condition for each in sections):
        fitting = (s for s in sections if not s.condition or _COMPARISONS[s.condition[0]](number, s.condition[1]))
        section = next(fitting, _sections("General")[0])
    else:
        section = sections[1 if number < 0 and len(sections) > 1 else 2 if number == 0 and len(sections) > 2 else 0]
    if number >= 0:
        return section, ""
    # A section for negative numbers has a mark of its own. If that is only a colour, the text needs a sign.
    marks = {_literal(token).strip() for token in section.tokens} - {""}
    if section is sections[0]:
        is_marked = bool(section.condition and marks & {"-", "("})
    else:
        is_marked = bool(marks - {_literal(token).strip() for token in sections[0].tokens} - set("0#?.,"))
    return section, "" if is_marked else "-"


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    match token[0]:
        case '"':
            return token.strip('"')
        case "\\":
            return token[1:]
        case "_" | "*":
            return " " if token == "* " else ""
        case "[":
            return ""
    return token


def _general(number: float) -> str:
    # Excel keeps fifteen digits, and shows as many of them as the column has room for.
    text = f"{number:.15g}"
    return format(Decimal(text), "f") if 1e-9 <= abs(number) < 1e15 else text.upper()


def _number(number: float, tokens: list[str]) -> str:
    tokens = [part for token in tokens for part in (token if token.startswith(".") else [token])]
    if not any(token in _DIGITS for token in tokens):
        return "".join(_general(number) if token.lower() in _GENERAL else _literal(token) for token in tokens)
    value = Decimal(f"{number:.15g}").scaleb(2 * tokens.count("%"))
    if "/" in tokens and tokens[tokens.index("/") - 1] in _DIGITS:
        return _fraction(value, tokens)
    at = next((at for at, token in enumerate(tokens) if token.upper() in ("E+", "E-")), None)
    return _fixed(value, tokens) if at is None else _scientific(value, tokens[:at], tokens[at], tokens[at + 1 :])


def _fixed(value: Decimal, tokens: list[str]) -> str:
    point = tokens.index(".") if "." in tokens else len(tokens)
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    whole, decimals = [at for at in places if at < point], [at for at in places if at > point]
    shown, is_grouped = list(map(_literal, tokens)), False
    for at, token in enumerate(tokens):
        # A comma between digits groups them, and one after the last divides by a thousand.
        if token == "," and at and (tokens[at - 1] in _DIGITS or (tokens[at - 1] == "," and not shown[at - 1])):
            shown[at] = ""
            if whole and at < whole[-1]:
                is_grouped = True
            else:
                value = value.scaleb(-3)
    rounded = value.quantize(Decimal(1).scaleb(-len(decimals)), context=_EXACT)
    before, _, after = format(rounded, "f").partition(".")
    needed = next((len(whole) - count for count, at in enumerate(whole) if tokens[at] == "0"), 0)
    before = before.lstrip("0").zfill(needed)
    if is_grouped:
        before = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", before)
    for at in reversed(whole):
        shown[at], before = (before, "") if at == whole[0] else (before[-1:], before[:-1])
    for count, at in enumerate(decimals):
        shown[at] = after[count] if tokens[at] == "0" or after[count:].strip("0") else ""
    if not whole and point < len(tokens):
        shown[point] = f"{before}."
    return "".join(shown)


def _scientific(value: Decimal, mantissa: list[str], mark: str, power: list[str]) -> str:
    point = mantissa.index(".") if "." in mantissa else len(mantissa)
    step = max(sum(token in _DIGITS for token in mantissa[:point]), 1)
    decimals = sum(token in _DIGITS for token in mantissa[point:])
    exponent = value.adjusted() // step * step if value else 0
    if value.scaleb(-exponent).quantize(Decimal(1).scaleb(-decimals), context=_EXACT) >= 10**step:
        exponent += step
    sign = "-" if exponent < 0 else mark[1].strip("-")
    return _fixed(value.scaleb(-exponent), mantissa) + mark[0] + sign + _fixed(Decimal(abs(exponent)), power)


def _fraction(value: Decimal, tokens: list[str]) -> str:
    start = end = tokens.index("/")
    while start and tokens[start - 1] in _DIGITS:
        start -= 1
    while end + 1 < len(tokens) and (tokens[end + 1] in _DIGITS or tokens[end + 1].isdecimal()):
        end += 1
    below = "".join(tokens[tokens.index("/") + 1 : end + 1])
    if below.isdecimal() and int(below):
        numerator, denominator = round(Fraction(value) * int(below)), int(below)
    else:
        numerator, denominator = Fraction(value).limit_denominator(10 ** max(len(below), 1) - 1).as_integer_ratio()
    has_whole = any(token in _DIGITS for token in tokens[:start])
    whole, numerator = divmod(numerator, denominator) if has_whole else (0, numerator)
    part = f"{numerator}/{denominator}" if numerator else "" if whole else "0"
    return _fixed(Decimal(whole), tokens[:start]) + part + "".join(map(_literal, tokens[end + 1 :]))
