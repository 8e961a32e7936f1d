"""Equations on one line, from MathML and from Office's markup. A half must not read as 12."""

import re

from lxml import etree

from surefoot.knowledge.characters import lowered, raised

_ONE_TERM = re.compile(r"[\d.,]+|[^\W\d]+|\([^()]*\)")
_UNPRINTED = ("annotation", "annotation-xml", "mphantom", "del", "moveFrom")


def from_mathml(element: etree._Element) -> str:
    name = _name(element)
    if name in _UNPRINTED:
        return ""
    parts = [from_mathml(child) for child in element]
    first, second, third = [*parts, "", "", ""][:3]
    match name:
        case "mfrac":
            return _fraction(first, second)
        case "msup" | "mover":
            return _scripted(first, "", second)
        case "msub" | "munder" | "msubsup" | "munderover":
            return _scripted(first, second, third)
        case "msqrt":
            return _root("".join(parts), "")
        case "mroot":
            return _root(first, second)
        case "mfenced":
            return element.get("open", "(") + ", ".join(parts) + element.get("close", ")")
        case "mtable" | "mtr":
            return ("; " if name == "mtable" else ", ").join(parts)
    # The invisible operators, such as that of multiplication, are not printed.
    return re.sub("[\u2061-\u2064]", "", (element.text or "").strip()) + "".join(parts)


def from_office(element: etree._Element) -> str:
    name = _name(element)
    if name == "t":
        return element.text or ""
    if name.endswith("Pr") or name in _UNPRINTED:
        return ""
    parts = [(_name(child), from_office(child)) for child in element if not _name(child).endswith("Pr")]
    named, texts = dict(parts), [text for _, text in parts]
    base, below, above = (named.get(key, "") for key in ("e", "sub", "sup"))
    match name:
        case "f":
            return _fraction(named.get("num", ""), named.get("den", ""))
        case "sSup" | "sSub" | "sSubSup":
            return _scripted(base, below, above)
        case "sPre":
            return " " + _scripted("", below, above) + base
        case "limLow" | "limUpp":
            return f"{base}{'_' if name == 'limLow' else '^'}{_grouped(named.get('lim', ''))} "
        case "rad":
            return _root(base, named.get("deg", ""))
        case "nary":
            return f"{_scripted(_setting(element, 'chr', '∫'), below, above)} {base}"
        case "d":
            inside = _setting(element, "sepChr", "|").join(texts)
            return _setting(element, "begChr", "(") + inside + _setting(element, "endChr", ")")
        case "m" | "eqArr" | "oMathPara" | "mr" | "func":
            return {"mr": ", ", "func": " "}.get(name, "; ").join(texts)
    return "".join(texts)


def _name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _setting(element: etree._Element, name: str, default: str) -> str:
    found = element.find(f"{{*}}{_name(element)}Pr/{{*}}{name}")
    return default if found is None else next(iter(found.values()), default)


def _grouped(text: str) -> str:
    return text if _ONE_TERM.fullmatch(text := text.strip()) else f"({text})"


def _fraction(numerator: str, denominator: str) -> str:
    # The spaces keep it apart from a whole number before it, and from a factor after it.
    return f" {_grouped(numerator)}/{_grouped(denominator)} "


def _root(radicand: str, degree: str) -> str:
    return f"{f' {raised(degree)}' if degree else ''}√{_grouped(radicand)} "


def _scripted(base: str, below: str, above: str) -> str:
    for script, shifted, sign in ((below, lowered(below), "_"), (above, raised(above), "^")):
        base += sign + _grouped(script) if re.search("[A-Za-z/]", shifted) else shifted
    return base
