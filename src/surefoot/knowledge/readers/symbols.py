"""Fonts that draw symbols in the place of letters, so that "m" is printed as μ and "þ" as a ticked box."""

from functools import lru_cache

CHECKED, UNCHECKED = "☒", "☐"

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_FONTS = {
    "symbol": (
        _LETTERS + '"$-@^¢£¥§¨©ª«¬\xad®¯°±²³´µ¶·¸¹º»¼ÆÇÈÎÏÑÒÓÔÕÖ×ØÙÚÛÜÞâãäåò',
        "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖαβχδεφγηιϕκλμνοπθρστυϖωξψζ∀∃−≅⊥′≤∞♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…∅∩∪∈∉∇®©™∏√⋅¬∧∨⇔⇐⇒®©™∑∫",
    ),
    "wingdings": ("opqr¨xýþûüJKL()*lnuv§Ø«ßàáâçèéêðï\x9f", "☐☐☐☐☐☒☒☑✗✓☺😐☹☎✆✉●■◆❖▪➢★←→↑↓←→↑↓⇨⇦•"),
    "wingdings 2": ("OPQRST£*\x97", "✗✓☒☑☒☒☐☐•"),
    "webdings": ("acrn", "✓☐✗●"),
}
# Word keeps such a character at its code plus this, in the range for private use.
_PRIVATE = 0xF000


@lru_cache(maxsize=256)
def _table(font: str) -> dict[int, str] | None:
    name = font.partition(",")[0].strip("\"' ").lower()
    if name not in _FONTS:
        return None
    # The Symbol font has ordinary digits and punctuation. In the others every character is a picture.
    codes = range(0x21, 0x100)
    table = {code: chr(code) if name == "symbol" or code == 0xA0 else "•" for code in codes} | {0x20: " "}
    table |= dict(zip(map(ord, _FONTS[name][0]), _FONTS[name][1], strict=True))
    return table | {_PRIVATE + code: shown for code, shown in table.items()}


def in_font(text: str, font: str) -> str:
    """The characters that `font` draws for `text`."""
    return text.translate(table) if font and (table := _table(font)) else text


def symbol(code: int, font: str) -> str:
    """The character that `font` draws for a code."""
    drawn = in_font(chr(code), font) if 0 <= code <= 0x10FFFF else ""
    return chr(code - _PRIVATE) if drawn and ord(drawn) >> 8 == _PRIVATE >> 8 else drawn
