"""Word's fields. Each has a code, which is not printed, and usually a stored result, which is."""

import re
from dataclasses import dataclass

from surefoot.knowledge.readers.office.package import Element, attribute, integer, is_on
from surefoot.knowledge.readers.symbols import CHECKED, UNCHECKED, symbol

_SYMBOL = re.compile(r'\s*SYMBOL\s+(0x[\da-f]{1,5}|\d{1,6})(?:.*?\\f\s*"([^"]*)")?', re.I)
_FRACTION = re.compile(r"\s*EQ\s+\\f\s*\(([^(),;]*)[,;]([^(),;]*)\)\s*", re.I)
# Word keeps a word with its reading above it as an equation.
_RUBY = re.compile(r"\s*EQ\s.*\\o\\a[a-z]\(\\s\\up ?\d+\([^()]*\)[,;]([^()]*)\)\s*", re.I)
_BUTTON = re.compile(r"\s*(?:MACRO|GOTO)BUTTON\s+\S+\s(.*)", re.I)
_CODE_CHARS = 1000


@dataclass(slots=True)
class _Field:
    # What a form's check box or list shows.
    value: str
    code: str = ""
    in_result: bool = False
    has_result: bool = False


class Fields:
    """The fields that are open. A field may span paragraphs, and may hold others in its code or its result."""

    def __init__(self) -> None:
        self._open: list[_Field] = []
        self._codes = 0

    def add_code(self, text: str) -> None:
        if self._open and len(self._open[-1].code) < _CODE_CHARS:
            self._open[-1].code += text

    def prints(self) -> bool:
        """Whether text here is printed. The result of a field inside another's code is not."""
        if not self._open:
            return True
        field = self._open[-1]
        field.has_result |= field.in_result
        return not (field.in_result and self._codes)

    def mark(self, character: Element) -> str:
        """Take a `fldChar`, and return the text of a field that ends here with no stored result."""
        kind = attribute(character, "fldCharType")
        if kind == "begin":
            self._open.append(_Field(_form_value(character)))
            self._codes += 1
        elif self._open:
            field = self._open[-1]
            self._codes -= not field.in_result
            field.in_result = True
            if kind == "end":
                self._open.pop()
                return "" if field.has_result or self._codes else field.value or drawn(field.code)
        return ""


def drawn(code: str) -> str:
    """What Word draws from a field's code alone."""
    code = code[:_CODE_CHARS]
    if found := _SYMBOL.match(code):
        return symbol(int(found[1], 16 if "x" in found[1].lower() else 10), found[2] or "")
    if found := _FRACTION.fullmatch(code):
        return f" {found[1].strip()}/{found[2].strip()} "
    found = _RUBY.fullmatch(code) or _BUTTON.match(code)
    return found[1] if found else ""


def _form_value(character: Element) -> str:
    if (box := character.find("{*}ffData/{*}checkBox")) is not None:
        states = [*box.iterchildren("{*}checked"), *box.iterchildren("{*}default")]
        return CHECKED if states and is_on(attribute(states[0]) or "on") else UNCHECKED
    if (choice := character.find("{*}ffData/{*}ddList")) is not None:
        at = integer(attribute(choice.find("{*}result")) or attribute(choice.find("{*}default")))
        return "".join(attribute(entry) or "" for entry in choice.findall("{*}listEntry")[at : at + 1])
    return ""
