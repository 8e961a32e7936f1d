"""Text, tables, charts and diagrams in the drawing markup that slides and Word's documents share."""

from collections.abc import Iterator
from contextlib import suppress

from surefoot.knowledge.characters import unwrap, unwrap_cell
from surefoot.knowledge.document import Block
from surefoot.knowledge.readers.equations import from_office
from surefoot.knowledge.readers.grid import Span, tabbed, table_lines
from surefoot.knowledge.readers.numerals import numeral
from surefoot.knowledge.readers.office.number_formats import formatted
from surefoot.knowledge.readers.office.package import Element, Package, chosen, integer, is_on, name_of
from surefoot.knowledge.readers.runs import BASELINE, LOWERED, RAISED, Run, joined
from surefoot.knowledge.readers.symbols import in_font

_NUMBER_STYLES = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman"}
_NUMBER_STYLES |= {"ea1": "chineseCounting", "circleNum": "decimalEnclosedCircle"}
_NUMBER_PATTERNS = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}."}
_BULLETS = ("{*}buNone", "{*}buAutoNum", "{*}buChar", "{*}buBlip")


def paragraphs(body: Element, *inherited: Element) -> Iterator[str]:
    """The paragraphs of a shape's text, with their numbers. `inherited` are the list styles that it falls back on."""
    counts: dict[int, tuple[tuple[str, int], int]] = {}
    styles = [*body.iterchildren("{*}lstStyle"), *inherited]
    for paragraph in body.iterchildren("{*}p"):
        if not (text := unwrap_cell(joined(list(_runs(paragraph))))):
            continue
        own = paragraph.findall("{*}pPr")
        depth = min(max(integer(own[0].get("lvl")), 0), 8) if own else 0
        rules = [*own, *(rule for style in styles for rule in style.iterchildren(f"{{*}}lvl{depth + 1}pPr"))]
        bullet = next((each for rule in rules for each in rule.iterchildren(*_BULLETS)), None)
        last = counts.get(depth)
        counts = {outer: count for outer, count in counts.items() if outer < depth}
        if bullet is not None and name_of(bullet) == "buAutoNum":
            scheme = bullet.get("type", ""), integer(bullet.get("startAt"), 1)
            counts[depth] = scheme, last[1] + 1 if last and last[0] == scheme else scheme[1]
            text = f"{_number(counts[depth][1], scheme[0])} {text}"
        yield text


def _number(number: int, scheme: str) -> str:
    style = next((style for start, style in _NUMBER_STYLES.items() if scheme.startswith(start)), "")
    pattern = next((pattern for end, pattern in _NUMBER_PATTERNS.items() if scheme.endswith(end)), "{}")
    return pattern.format(numeral(number, style))


def _runs(paragraph: Element) -> Iterator[Run]:
    for child in paragraph:
        match name_of(child):
            case "br":
                yield "\n", BASELINE
            case "m":
                yield from_office(child), BASELINE
            case "AlternateContent" if (version := chosen(child)) is not None:
                yield from _runs(version)
            case "r" | "fld":
                look = child.find("{*}rPr")
                settings = {} if look is None else dict(look.attrib)
                font = child.find("{*}rPr/{*}latin")
                text = in_font(child.findtext("{*}t") or "", "" if font is None else font.get("typeface", ""))
                if (symbols := child.find("{*}rPr/{*}sym")) is not None:
                    text = "".join(in_font(c, symbols.get("typeface", "")) if c >= "\uf000" else c for c in text)
                shift = integer(settings.get("baseline", "").rstrip("%"))
                if settings.get("strike", "noStrike") == "noStrike":
                    yield text, RAISED if shift > 0 else LOWERED if shift < 0 else BASELINE


def graphic_blocks(package: Package, part: str, frame: Element) -> Iterator[Block]:
    """The tables, charts and diagrams in a frame. One whose part is missing is passed over, as a picture is."""
    for graphic in frame.iter("{*}graphicData"):
        for content in graphic:
            match name_of(content):
                case "tbl":
                    yield from _table(table_lines([_row(row) for row in content.iterchildren("{*}tr")]))
                case "chart":
                    yield from _chart(package.tree(package.target(part, content)))
                case "relIds":
                    for body in package.tree(package.target(part, content, "dm")).iterfind(".//{*}pt/{*}t"):
                        yield from map(Block, paragraphs(body))


def _table(lines: list[str]) -> Iterator[Block]:
    if text := "\n".join(filter(None, lines)):
        yield Block(text, kind="table")


def _row(row: Element) -> list[Span]:
    # Unlike in HTML, the cells that a merged one covers are written too.
    spans: list[Span] = []
    for cell in row.iterchildren("{*}tc"):
        if is_on(cell.get("hMerge")) and spans:
            spans[-1] = spans[-1]._replace(width=spans[-1].width + 1)
        else:
            spans.append(Span("" if is_on(cell.get("vMerge")) else _text(cell.find("{*}txBody"))))
    return spans


def _text(body: Element | None) -> str:
    return "" if body is None else unwrap_cell("\n".join(paragraphs(body)))


def _chart(chart: Element) -> Iterator[Block]:
    """The titles of the chart and its axes, and a table with a row for each category and a column for each series."""
    for title in chart.iter("{*}title"):
        if text := _text(title.find(".//{*}rich")) or unwrap(title.findtext(".//{*}v") or ""):
            yield Block(text)
    is_1904 = any(is_on(each.get("val", "1")) for each in chart.iterchildren("{*}date1904"))
    names: dict[int, str] = {}
    rows: dict[tuple[int, str], dict[int, str]] = {}
    for column, (name, labels, values) in enumerate(_series(chart), 1):
        if name:
            names[column] = name
        categories = _points(labels, is_1904)
        for at, value in _points(values, is_1904).items():
            label = categories.get(at, "")
            rows.setdefault((at, label), {0: label} if label else {})[column] = value
    yield from _table(tabbed([names, *(rows[key] for key in sorted(rows, key=lambda key: key[0]))]))


def _series(chart: Element) -> Iterator[tuple[str, Element | None, Element | None]]:
    """Each series' name, categories and values. The newer kinds of chart, such as a waterfall, keep them apart."""
    data = {each.get("id"): each for each in chart.iterfind("{*}chartData/{*}data")}
    for series in chart.iter("{*}ser", "{*}series"):
        if any(name_of(outer) == "extLst" for outer in series.iterancestors()):
            continue  # It is filtered out of the chart.
        name = unwrap(" ".join(each.text or "" for each in series.iterfind("{*}tx//{*}v")))
        holder = next((data.get(each.get("val"), series) for each in series.iterchildren("{*}dataId")), series)
        labels = next(holder.iterchildren("{*}cat", "{*}xVal", "{*}strDim"), None)
        yield name, labels, next(holder.iterchildren("{*}val", "{*}yVal", "{*}numDim"), None)


def _points(source: Element | None, is_1904: bool) -> dict[int, str]:
    if source is None:
        return {}
    points: dict[int, str] = {}
    code = source.findtext(".//{*}formatCode") or "General"
    for point in source.iter("{*}pt"):
        text, holder = unwrap(point.findtext("{*}v") or point.text or ""), point.getparent()
        if holder is not None and (name_of(holder).startswith("num") or name_of(source) == "numDim"):
            with suppress(ValueError):
                text = formatted(float(text), point.get("formatCode") or holder.get("formatCode") or code, is_1904)
        # Categories of several levels list the innermost first.
        at = integer(point.get("idx"))
        points[at] = f"{text} {points.get(at, '')}".strip()
    return {at: text for at, text in points.items() if text}
