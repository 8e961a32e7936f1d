"""Excel's dates and times, which are counts of days."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

DATE_PART = re.compile(
    r"AM/PM|A/P|上午/下午|y+|m+|d+|h+|s+|a{3,4}|g{1,3}e{1,2}|\[(?:h+|m+|s+)\]|(?<=[s\]])\.0+|^\.0+$", re.I
)

_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
# Japan's eras, by their first days.
_ERAS = [
    (datetime(2019, 5, 1), "R", "令和"),
    (datetime(1989, 1, 8), "H", "平成"),
    (datetime(1926, 12, 25), "S", "昭和"),
    (datetime(1912, 7, 30), "T", "大正"),
    (datetime(1868, 1, 1), "M", "明治"),
]
_SECONDS = {"h": 3600, "m": 60, "s": 1}


def moment(days: float, is_1904: bool) -> datetime | None:
    """None if there is no such day."""
    # Excel counts a 29 February 1900, which did not exist.
    epoch = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 31 if days < 60 else 30)
    try:
        return epoch + timedelta(milliseconds=round(days * 86_400_000)) if days >= 0 else None
    except OverflowError:
        return None


def formatted_date(days: float, tokens: Sequence[str], is_1904: bool) -> str | None:
    """Each token is a part of a date, or else text with a quotation mark before it."""
    parts = [(at, token.lower()) for at, token in enumerate(tokens) if not token.startswith('"')]
    has_decimals = any(part.startswith(".") for _, part in parts)
    if (when := moment(days if has_decimals or days > 1e7 else round(days * 86_400) / 86_400, is_1904)) is None:
        return None
    shown = [token[1:] for token in tokens]
    kinds = ["", *(part.lstrip("[")[0] for _, part in parts), ""]
    is_twelve_hour = any("/" in part for _, part in parts)
    for number, (at, part) in enumerate(parts):
        if part.startswith("["):
            shown[at] = str(round(days * 86_400) // _SECONDS[part[1]]).zfill(len(part) - 2)
        # "m" is minutes after hours or before seconds, and otherwise the month.
        elif part in ("m", "mm") and (kinds[number] == "h" or kinds[number + 2] == "s"):
            shown[at] = str(when.minute).zfill(len(part))
        else:
            shown[at] = _part(when, part, is_twelve_hour)
    return " ".join("".join(shown).split())


def _part(when: datetime, part: str, is_twelve_hour: bool) -> str:
    size = len(part)
    if "/" in part:
        return part.upper().split("/")[when.hour >= 12]
    match part[0]:
        case ".":
            return f".{when.microsecond:06}"[:size]
        case "y":
            return str(when.year)[2 if size < 3 else 0 :]
        case "g":
            start, letter, name = next(era for era in _ERAS if era[0] <= when)
            return (letter, name[0], name)[part.count("g") - 1] + str(when.year - start.year + 1).zfill(part.count("e"))
        case "a":
            return "星期"[: 2 * (size - 3)] + "一二三四五六日"[when.weekday()]
        case "m" if size > 2:
            return _MONTHS.split()[when.month - 1][: {3: 3, 5: 1}.get(size)]
        case "d" if size > 2:
            return _DAYS.split()[when.weekday()][: 3 if size == 3 else None]
    hour = (when.hour % 12 or 12) if is_twelve_hour else when.hour
    return str({"m": when.month, "d": when.day, "h": hour, "s": when.second}[part[0]]).zfill(min(size, 2))
