"""Bytes to text, and the few changes made to source text."""

import re

from surefoot import decode_text

HAN = re.compile("[\u3400-\u9fff]+")
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff\ufffe\uffff]")
_BLANK = " \u200b\u200c\u200d\u2060\ufeff"
_RAISED = str.maketrans("0123456789+-−–=()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")
_RAISED_LETTERS = str.maketrans(
    "abcdefghijklmnoprstuvwxyzABDEGHIJKLMNOPRTUVW", "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᴬᴮᴰᴱᴳᴴᴵᴶᴷᴸᴹᴺᴼᴾᴿᵀᵁⱽᵂ"
)
# A letter or a Roman numeral is a note's mark or an exponent. Longer runs, as in "1st", belong to their word.
_LETTER_MARK = re.compile(r"(?<![^\W\d])(?:[A-Za-z]|[ivx]{2,6})(?![^\W\d])")
# Small print is sometimes set as a superscript. Its figures are ordinary ones.
_PHRASE = re.compile(r"(?=.*[^\W\d]{4}).{20}", re.S)
# Chinese and Japanese, with their punctuation. Korean has spaces between its words.
UNSPACED_CHARS = "\u3001-\u30ff\u31f0-\u31ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff"
_WRAP = re.compile(
    rf"(?<=[{UNSPACED_CHARS}])[ \t\r]*+\n\s*+(?=[{UNSPACED_CHARS}\d“”‘’—…*])"
    rf"|(?<=[\d%“”‘’—…*])[ \t\r]*+\n\s*+(?=[{UNSPACED_CHARS}])"
)
_STACKED_FIGURES = re.compile(r"(?:\s*+[-−–+($€£¥ ]*+\d[\d,. ]*+[)%€ \r]*+(?:\n|\Z))++\s*+")
# These only say where a line may or may not break.
_BREAK_HINT = re.compile("\xad(?:\r?\n[ \t]*)?|[\u200b\u2060\ufeff]")


def decode(data: bytes) -> str | None:
    """The text in `data`, or None if it holds none in a supported encoding."""
    try:
        return decode_text(data)
    except ValueError:
        return None


def collapse(text: str) -> str:
    """Source text with single spaces, and without control characters."""
    return " ".join(_UNPRINTABLE.sub("", text).split()).strip(_BLANK)


def unwrap(text: str) -> str:
    """Lines as one collapsed line. Chinese and Japanese wrap inside words, so a line break there leaves no space."""
    return collapse(text if text.isascii() else _WRAP.sub("", _BREAK_HINT.sub("", text)))


def unwrap_cell(text: str) -> str:
    """As `unwrap`, but figures on lines of their own stay apart. "100" above "200" would read as "100 200"."""
    if "\n" in text and _STACKED_FIGURES.fullmatch(text):
        return "; ".join(filter(None, map(collapse, text.split("\n"))))
    return unwrap(text)


def raised(text: str) -> str:
    """A superscript, in characters that cannot join the figure or the word before it, as in "$45²" and "$45ᵇ"."""
    if _PHRASE.match(text):
        return f" {text}"
    if text.strip() == "TM":
        return text.replace("TM", "™")
    marked = _LETTER_MARK.sub(lambda mark: mark[0].translate(_RAISED_LETTERS), text)
    if marked != text or any(map(str.isdecimal, text)):
        marked = marked.translate(_RAISED)
    # Unicode has no raised form of a few letters.
    return f"^{marked}" if marked[:1].isascii() and _LETTER_MARK.match(marked) else marked


def lowered(text: str) -> str:
    """A subscript, in digits that cannot join the figure before it. Letters stay as they are."""
    if _PHRASE.match(text):
        return f" {text}"
    return text.translate(_LOWERED) if any(map(str.isdecimal, text)) else text


def storable(text: str) -> str:
    """Text that both databases accept. Escaping, not dropping, keeps two odd file names distinct."""
    return text.replace("\x00", "\\x00").encode("utf-8", "backslashreplace").decode("utf-8")


def folded(section: str) -> str:
    """A section's name as filters compare it: in lower case, and with a plain apostrophe for a typographic one."""
    return storable(section).casefold().replace("’", "'")
