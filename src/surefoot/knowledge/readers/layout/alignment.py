"""The columns of a table, from how its cells line up."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from surefoot.knowledge.readers.layout.page import Line, Phrase
from surefoot.knowledge.readers.layout.wording import is_figure


@dataclass(slots=True)
class Column:
    left: float
    right: float
    # The rows that have a cell in it.
    rows: set[int] = field(default_factory=set)


def overlap(one: Column | Phrase, other: Column | Phrase) -> float:
    """The width that the two share. It is negative, by the gap between them, if they share none."""
    return min(one.right, other.right) - max(one.left, other.left)


def columns_of(rows: Sequence[Line]) -> list[Column]:
    columns: list[Column] = []
    cells = [(number, phrase) for number, row in enumerate(rows) for phrase in row.phrases]
    # Narrow cells first, so that one which spans two columns finds both, and does not make them one.
    for number, phrase in sorted(cells, key=lambda cell: (not is_figure(cell[1].text), cell[1].right - cell[1].left)):
        touched = [column for column in columns if column.left < phrase.right and phrase.left < column.right]
        if any(number in column.rows for column in touched):
            touched = [column for column in touched if number not in column.rows]
            if not touched:
                continue
        elif len(touched) > 1 and sum(len(each.rows) for each in touched) == len(
            set().union(*(c.rows for c in touched))
        ):
            for column in touched[1:]:
                _absorb(touched[0], column)
                columns.remove(column)
            del touched[1:]
        if not touched:
            columns.append(Column(phrase.left, phrase.right, {number}))
        elif len(touched) == 1:
            _absorb(touched[0], Column(phrase.left, phrase.right, {number}))
    columns.sort(key=lambda column: column.left)
    if len(columns) > 2 and not any(is_figure(phrase.text) for _, phrase in cells if overlap(phrase, columns[1]) > 0):
        # A wide space inside one label makes no column, if other labels run across it.
        crossing = sum(phrase.left < columns[0].right and phrase.right > columns[1].left for _, phrase in cells)
        if crossing >= len(columns[1].rows):
            _absorb(columns[0], columns.pop(1))
    return _without_strays(columns, rows[0].size)


def _without_strays(columns: list[Column], size: float) -> list[Column]:
    """A dash or a short figure may stand a little apart from the rest of its column."""
    kept = columns[:1]
    for column in columns[1:]:
        if column.left - kept[-1].right < size and not column.rows & kept[-1].rows:
            _absorb(kept[-1], column)
        else:
            kept.append(column)
    return kept


def _absorb(column: Column, other: Column) -> None:
    column.left, column.right = min(column.left, other.left), max(column.right, other.right)
    column.rows |= other.rows


def share_columns(one: Sequence[Column], other: Sequence[Column], *, exactly: bool) -> bool:
    """Whether two runs of rows can be one table. Unless `exactly`, either may leave some columns blank."""
    matches = [[at for at, each in enumerate(one) if overlap(column, each) > 0] for column in other]
    matched = [at for own in matches for at in own]
    if any(len(own) > 1 for own in matches) or len(set(matched)) < len(matched):
        return False
    return len(matched) == len(one) == len(other) if exactly else len(matched) > min(len(one), len(other)) / 2


def united(one: Sequence[Column], other: Sequence[Column]) -> list[Column]:
    """The columns of two runs of rows that share them."""
    columns = list(one)
    for column in other:
        if same := next((each for each in one if overlap(column, each) > 0), None):
            _absorb(same, column)
        else:
            columns.append(column)
    return sorted(columns, key=lambda column: column.left)


def lies_in_a_column(line: Line, columns: Sequence[Column]) -> bool:
    """Whether a line can be one cell, or part of one. A label may be longer than the others."""
    touched = sum(column.left < line.right and line.left < column.right for column in columns)
    return len(line.phrases) == 1 and (touched == 1 or (touched == 0 and line.right < columns[-1].left))


def cells_of(line: Line, columns: Sequence[Column]) -> list[Phrase]:
    """The line's phrases, parted where the columns show that one is two cells."""
    cells: list[Phrase] = []
    for phrase in line.phrases:
        if phrase.parts and any(abs(phrase.parts[1].left - each.left) < 2 * line.size for each in columns[1:]):
            cells += phrase.parts
            continue
        start, left = 0, phrase.left
        for offset, before, after in phrase.cuts:
            is_sign = phrase.text[:offset].endswith(tuple("$€£¥")) or not any(map(str.isalnum, phrase.text[offset:]))
            one, other = (_nearest(Column(*span), columns) for span in ((left, before), (after, phrase.right)))
            if (
                one != other
                and not is_sign
                and columns[one].right < after + line.size < columns[other].right + line.size
            ):
                cells.append(replace(phrase, text=phrase.text[start:offset].strip(), left=left, right=before))
                start, left = offset, after
        cells.append(replace(phrase, text=phrase.text[start:].strip(), left=left) if start else phrase)
    return cells


def _nearest(span: Column, columns: Sequence[Column]) -> int:
    return max(range(len(columns)), key=lambda at: overlap(span, columns[at]))


def places_of(phrases: Sequence[Phrase], columns: Sequence[Column]) -> list[int]:
    """The column of each phrase of a line: the first that it is well within, or else the nearest."""
    places: list[int] = []
    for phrase in phrases:
        shared = [overlap(phrase, column) for column in columns]
        best = shared.index(max(shared))
        if not is_figure(phrase.text):
            best = next((at for at in range(best) if shared[at] > phrase.size), best)
        if places and best <= places[-1] and places[-1] + 1 < len(columns) and shared[places[-1] + 1] > -phrase.size:
            best = places[-1] + 1
        places.append(best)
    return places
