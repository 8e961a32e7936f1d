"""The numbers of list entries, headings and notes, in the styles that CSS and Word name."""

from collections.abc import Callable

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_UNITS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
_CARDINALS = ["", *_UNITS.split(), "eighteen", "nineteen"]
_TENS = ["", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth"}
_ORDINALS |= {"twelve": "twelfth"}
# Roman numerals end here, and no list is longer.
_HIGHEST = 3999


def numeral(number: int, style: str) -> str:
    """The number in a style, or in digits if the style is unknown or has no such number."""
    write = _STYLES.get(style)
    return write(number) if write and 0 < number <= _HIGHEST else str(number)


def _roman(number: int) -> str:
    text = ""
    for letters, value in _ROMAN.items():
        count, number = divmod(number, value)
        text += letters * count
    return text


def _counted(number: int, letters: str = "abcdefghijklmnopqrstuvwxyz") -> str:
    """As a browser goes on after z: aa, ab, ac."""
    before, last = divmod(number - 1, len(letters))
    return (_counted(before, letters) if before else "") + letters[last]


def _repeated(number: int, letters: str = "abcdefghijklmnopqrstuvwxyz") -> str:
    """As Word goes on after z: aa, bb, cc."""
    rounds, at = divmod(number - 1, len(letters))
    return letters[at] * (rounds + 1)


def _chinese(number: int, digits: str = "零一二三四五六七八九", units: str = "十百千") -> str:
    text = ""
    for digit, unit in zip(f"{number:04}", [*reversed(units), ""], strict=True):
        text += digits[int(digit)] + unit if digit != "0" else "" if text.endswith("零") else "零"
    text = text.strip("零")
    return text[1:] if text.startswith("一十") else text


def _cardinal(number: int) -> str:
    if number >= 100:
        return str(number)
    return _CARDINALS[number] if number < 20 else f"{_TENS[number // 10]}-{_CARDINALS[number % 10]}".rstrip("-")


def _ordinal(number: int) -> str:
    return f"{number}{'th' if number // 10 % 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _ordinal_word(number: int) -> str:
    if number >= 100:
        return _ordinal(number)
    tens, hyphen, last = _cardinal(number).rpartition("-")
    return tens + hyphen + _ORDINALS.get(last, f"{last[:-1]}ieth" if last.endswith("y") else f"{last}th")


def _one_of(characters: str) -> Callable[[int], str]:
    return lambda number: characters[number - 1 : number] or str(number)


_WRITERS: dict[str, Callable[[int], str]] = {
    "lower-roman lowerRoman i": _roman,
    "upper-roman upperRoman I": lambda number: _roman(number).upper(),
    "lower-alpha lower-latin a": _counted,
    "upper-alpha upper-latin A": lambda number: _counted(number).upper(),
    "lower-greek": lambda number: _counted(number, "αβγδεζηθικλμνξοπρστυφχψω"),
    "lowerLetter": _repeated,
    "upperLetter": lambda number: _repeated(number).upper(),
    "russianLower": lambda number: _repeated(number, "абвгдежзиклмнопрстуфхцчшщыэюя"),
    "chicago": lambda number: _repeated(number, "*†‡§"),
    "decimal-leading-zero decimalZero": lambda number: f"{number:02}",
    "ordinal": _ordinal,
    "cardinalText": lambda number: _cardinal(number).capitalize(),
    "ordinalText": lambda number: _ordinal_word(number).capitalize(),
    "cjk-ideographic simp-chinese-informal trad-chinese-informal japanese-informal": _chinese,
    "chineseCounting chineseCountingThousand japaneseCounting taiwaneseCounting taiwaneseCountingThousand": _chinese,
    "chineseLegalSimplified simp-chinese-formal": lambda number: _chinese(number, "零壹贰叁肆伍陆柒捌玖", "拾佰仟"),
    "ideographTraditional cjk-heavenly-stem": _one_of("甲乙丙丁戊己庚辛壬癸"),
    "decimalEnclosedCircle decimalEnclosedCircleChinese": _one_of("①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"),
    "decimalEnclosedParen": lambda number: f"({number})",
    "aiueo aiueoFullWidth katakana": _one_of("アイウエオカキクケコサシスセソタチツテトナニヌネノ"),
    "iroha irohaFullWidth katakana-iroha": _one_of("イロハニホヘトチリヌルヲワカヨタレソツネナラム"),
    "ganada hangul": _one_of("가나다라마바사아자차카타파하"),
}
_STYLES = {name: write for names, write in _WRITERS.items() for name in names.split()}
