"""How numbers, dates and names are written, in English and in Chinese."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import ROUND_HALF_UP, Decimal, localcontext
from itertools import groupby
from typing import Literal

from surefoot.apps.research.lines import LINES

Language = Literal["en", "zh"]
# English, then Chinese.
Pair = tuple[str, str]

# In every report, so that one saved among the sources is not taken for one.
SIGNATURE = "Surefoot research report"

KIND_NAMES: dict[str, Pair] = {
    "income": ("Income statement", "利润表"),
    "balance": ("Balance sheet", "资产负债表"),
    "cashFlow": ("Cash flow statement", "现金流量表"),
}

SUM_OF_QUARTERS = "the sum of its quarters"
SUM_OF_ROWS = "the sum of its rows"
WHOLE_LESS_REST = "a longer period − its other months"
TRAILING = "the last fiscal year + the year to date − the same months a year before"

_CHINESE_FORMULAS = {
    SUM_OF_QUARTERS: "各单季度之和",
    SUM_OF_ROWS: "报表各相关行之和",
    WHOLE_LESS_REST: "累计数 − 其余月份",
    TRAILING: "上一年度 + 本年累计 − 上年同期累计",
}
_SCALES = ((10**12, "trillion"), (10**9, "billion"), (10**6, "million"))
_CHINESE_SCALES = ((10**12, "万亿"), (10**8, "亿"), (10**4, "万"), (1, ""))
_CHINESE_CURRENCIES = {"CNY": "元", "USD": "美元", "HKD": "港元", "EUR": "欧元", "JPY": "日元", "TWD": "新台币"}
_CHINESE_WORDS = {"prior": "上期", "average": "平均", "price": "股价", "market_value": "市值"}


def number(value: float, decimals: int) -> str:
    # Halves round up, as they do in filings, and a sliver below zero does not read "−0.0".
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{Decimal(str(value)):z,.{decimals}f}".replace("-", "−")


def percent(value: float, decimals: int = 1) -> str:
    return f"{number(round(value * 100, 9), decimals)}%"


def lowered(name: str) -> str:
    """For the middle of a sentence."""
    return name if name.isupper() else name[:1].lower() + name[1:]


def pages(numbers: Sequence[int]) -> str:
    runs = ([page for _, page in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


@dataclass(frozen=True)
class Voice:
    """`say(english, chinese)` gives the one that the report is written in."""

    language: Language = "en"

    def __call__(self, english: str, chinese: str) -> str:
        return chinese if self.language == "zh" else english

    def money(self, value: float, currency: str) -> str:
        sign = "−" if value < 0 else ""
        if self.language == "zh":
            size, word = next((scale for scale in _CHINESE_SCALES if abs(value) >= scale[0]), (1, ""))
            return f"{sign}{number(abs(value) / size, 2 if size > 1 else 0)}{word}{self.currency(currency)}"
        symbol = "$" if currency == "USD" else f"{currency} "
        for size, word in _SCALES:
            if abs(value) >= size:
                return f"{sign}{symbol}{number(abs(value) / size, 2).rstrip('0').rstrip('.')} {word}"
        return f"{sign}{symbol}{number(abs(value), 0)}"

    def currency(self, code: str) -> str:
        return self(code, _CHINESE_CURRENCIES.get(code, f" {code}"))

    def day(self, value: date) -> str:
        return self(f"{value.day} {value:%B %Y}", f"{value.year}年{value.month}月{value.day}日")

    def year(self, fiscal_year: int) -> str:
        return self(f"fiscal {fiscal_year}", f"{fiscal_year}年度")

    def line(self, name: str) -> str:
        return self(LINES[name].english, LINES[name].chinese)

    def listed(self, parts: Iterable[str]) -> str:
        return self(", ", "、").join(parts)

    def formula(self, text: str, names: Mapping[str, Pair] | None = None) -> str:
        """Formulas are declared with the names of lines, such as "net_income ÷ average equity"."""
        if text in _CHINESE_FORMULAS:
            return self(text, _CHINESE_FORMULAS[text])

        def word(found: re.Match[str]) -> str:
            name = found[0]
            if names and name in names:
                return lowered(self(*names[name]))
            if name in LINES:
                return lowered(self.line(name))
            return self(name.replace("_", " "), _CHINESE_WORDS.get(name, name))

        written = re.sub(r"\b[a-z_]+\b", word, text)
        return re.sub(r"(?<=[一-鿿]) (?=[一-鿿])", "", written)
