"""Finds the tables in plain text: those drawn with bars, and those lined up by tabs or spaces."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from unicodedata import east_asian_width

from surefoot.knowledge.characters import unwrap
from surefoot.knowledge.readers.grid import Placed, aligned_lines, tabbed

_BAR = re.compile(r"(?<!\\)[|│┃║]")
_RULE = re.compile(r"(?=.*[-=_─━═])[-=_+:|\s\u2500-\u257f]+")
# Words with single spaces between them. Two spaces after a sentence part no cells.
_CELL = re.compile(r"(?:\S|(?<=\S) (?=\S)|(?<=[a-z]{3}[.?!])  (?=[A-Z]))+")
_LEADER = re.compile(r"\.{4,}|(?:\. ){4,}")
_ENDS_WITH_FIGURE = re.compile(r"\S(?: {3}|\t|\.{4})[ \t.$€£¥(-]{0,80}\d[\d,.]*[)%]?\s*$")
_MAY_HAVE_CELLS = re.compile(r"\S(?:\s\s|\t|\u3000|\.{4}|(?: \.){4})")
_MARKER = re.compile(r"[^\w\s$€£¥]{1,6}|\(?\w{1,3}[.)]|\d+(?:\.\d+)+\.|(?:item|note|part) \w{1,4}\W?", re.I)
# Between two rows there may be this many rules, blank lines and labels without figures.
_LINES_BETWEEN = 3
_LABEL_CHARS = 60


def find_tables(lines: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Each table's first line, the line after its last, and its text."""
    at = 0
    while at < len(lines):
        end, rows = _barred(lines, at) or _aligned(lines, at) or (at + 1, [])
        if text := "\n".join(filter(None, rows)):
            yield at, end, text
        at = end


def _barred(lines: Sequence[str], start: int) -> tuple[int, list[str]] | None:
    if not _BAR.search(first := lines[start]):
        return None
    below = lines[start + 1] if start + 1 < len(lines) else ""
    is_ruled = _RULE.fullmatch(below) and re.search("[|+]", below)
    is_even = 1 < len(_BAR.findall(first)) == len(_BAR.findall(below)) and "||" not in first and "`" not in first
    if not (_BAR.match(first.lstrip()) or is_ruled or is_even):
        return None
    end, rows = start, []
    while end < len(lines) and (_BAR.search(line := lines[end]) or _RULE.fullmatch(line)):
        # Below the headings, a row of single dashes says that there are no figures.
        if not (_RULE.fullmatch(line) and (end == start + 1 or re.search("[-=─━═]{3}", line))):
            cells = _BAR.split(line.strip())[bool(_BAR.match(line.lstrip())) :]
            rows.append(_by_column([cell.replace("\\|", "|") for cell in cells]))
        end += 1
    return end, tabbed(rows)


def _by_column(cells: Sequence[str]) -> dict[int, str]:
    return {at: text for at, cell in enumerate(cells) if (text := unwrap(cell))}


def _aligned(lines: Sequence[str], start: int) -> tuple[int, list[str]] | None:
    if not _is_row(lines[start]):
        return None
    end = start + 1
    for at in range(end, len(lines)):
        line = lines[at]
        if _is_row(line) and (lines[at - 1].strip() or _goes_on(line, lines[start])):
            end = at + 1
        elif at - end >= _LINES_BETWEEN or _is_row(line) or not _may_stand_between(line):
            break
    kept = [line for line in lines[start:end] if line.strip() and not _is_rule(line)]
    rows = [cells for line in kept if (cells := _cells(line))]
    if not any(map(_ENDS_WITH_FIGURE.search, kept)) and not _has_gutter(rows, kept):
        return end, []
    if _is_delimited(kept):
        return end, tabbed([_by_column(line.split("\t")) for line in kept])
    return end, _lines(rows)


def _goes_on(row: str, first: str) -> bool:
    """Whether a row below a blank line belongs to the table above it."""
    if "\t" in row:
        return row.count("\t") == first.count("\t") or "\t\t" in row
    return _ENDS_WITH_FIGURE.search(row) is not None


def _is_rule(line: str) -> bool:
    return bool(_RULE.fullmatch(line) and re.search("[-=_─━═]{3}", line))


def _is_row(line: str) -> bool:
    if not _MAY_HAVE_CELLS.search(line) or _is_rule(line):
        return False
    cells = _cells(line)
    is_list_entry = len(cells) == 2 and _MARKER.fullmatch(cells[0].text) and not _ENDS_WITH_FIGURE.search(line)
    return len(cells) > 1 and not is_list_entry


def _may_stand_between(line: str) -> bool:
    text = line.strip()
    return _is_rule(line) or (len(text) <= _LABEL_CHARS and not text.endswith((".", "。")) and not text.startswith("#"))


def _cells(line: str) -> list[Placed]:
    line = _LEADER.sub(lambda dots: " " * len(dots[0]), line.replace("\xa0", " ").replace("\u3000", "  "))
    cells, column, last = [], 0, 0
    for found in _CELL.finditer(line):
        for space in line[last : found.start()]:
            column += 8 - column % 8 if space == "\t" else 1
        width = len(found[0]) + (0 if line.isascii() else sum(east_asian_width(each) in "WF" for each in found[0]))
        if text := unwrap(found[0]):
            cells.append(Placed(column, column + width, text))
        column, last = column + width, found.end()
    return cells


def _has_gutter(rows: Sequence[Sequence[Placed]], lines: Sequence[str]) -> bool:
    """Whether the cells line up, as the wide spaces of justified prose do not."""
    full = [row for row in rows if len(row) > 1]
    if len(full) < 2:
        return False
    if sum("\t" in line.strip() for line in lines) == len(full):
        return True
    starts = set.intersection(*({cell.start for cell in row[1:]} for row in full))
    is_clear = len(full) > 2 and max(row[0].end for row in full[1:]) + 2 <= min(row[1].start for row in full[1:])
    return bool(starts) or is_clear


def _is_delimited(lines: Sequence[str]) -> bool:
    """Whether each tab ends a cell. Otherwise there are as many as it takes to reach a column."""
    if not all("\t" in line for line in lines if _is_row(line)):
        return False
    return "\t\t" not in lines[0].rstrip() and all(line.rstrip().count("\t") <= lines[0].count("\t") for line in lines)


def _lines(rows: list[list[Placed]]) -> list[str]:
    if _is_full(rows):
        return tabbed([{at: cell.text for at, cell in enumerate(row)} for row in rows])
    # Labels are one column however they are indented.
    second = min(row[1].start for row in rows if len(row) > 1)
    rows = [[row[0]._replace(start=0), *row[1:]] if row[0].end <= second else row for row in rows]
    # A heading may be set to the left of its column and the figures to the right, so it reaches to the next heading.
    ends = [cell.start for cell in rows[0][1:]] + [max(row[-1].end for row in rows)]
    below = {cell[:2] for row in rows[1:] for cell in row}
    rows[0] = [
        cell if any(start < cell.end and cell.start < stop for start, stop in below) else cell._replace(end=end)
        for cell, end in zip(rows[0], ends, strict=True)
    ]
    return aligned_lines(rows)


def _is_full(rows: Sequence[Sequence[Placed]]) -> bool:
    """Whether no cell is blank, so that their order gives their columns however loosely they are lined up."""
    if len({len(row) for row in rows}) > 1 or any(cell.text in "$€£¥" for row in rows for cell in row):
        return False
    columns = list(zip(*rows, strict=True))
    return all(max(cell.end for cell in left) <= min(cell.start for cell in right) for left, right in pairwise(columns))
