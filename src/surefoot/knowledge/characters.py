"""Bytes to text, and the few changes made to source text."""

import re

from surefoot import decode_text

HAN = re.compile("[\u3400-\u9fff]+")
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff\ufffe\uffff]")
_BLANK = " \u200b\u200c\u200d\u2060\ufeff"
_RAISED = str.maketrans("0123456789+-−–=()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")


def decode(data: bytes) -> str | None:
    """The text in `data`, or None if it holds none in a supported encoding."""
    try:
        return decode_text(data)
    except ValueError:
        return None


def collapse(text: str) -> str:
    """Source text with single spaces, and without control characters."""
    return " ".join(_UNPRINTABLE.sub("", text).split()).strip(_BLANK)


def raised(text: str) -> str:
    """A superscript, in characters that cannot join the figure before it, as in "$45²". Letters stay as they are."""
    return text.translate(_RAISED) if any(map(str.isdecimal, text)) else text


def lowered(text: str) -> str:
    """A subscript, as `raised` gives a superscript."""
    return text.translate(_LOWERED) if any(map(str.isdecimal, text)) else text


def storable(text: str) -> str:
    """Text that both databases accept. Escaping, not dropping, keeps two odd file names distinct."""
    return text.replace("\x00", "\\x00").encode("utf-8", "backslashreplace").decode("utf-8")


def folded(section: str) -> str:
    """A section's name as filters compare it: in lower case, and with a plain apostrophe for a typographic one."""
    return storable(section).casefold().replace("’", "'")
