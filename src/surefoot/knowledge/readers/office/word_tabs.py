"""Tables that are typed in Word as paragraphs, with a tab before each column."""

import re
from collections.abc import Mapping
from itertools import groupby

from surefoot.knowledge.characters import unwrap
from surefoot.knowledge.document import Block
from surefoot.knowledge.readers.grid import tabbed
from surefoot.knowledge.readers.items import starts_item

_FIGURE = re.compile(r"[-−–+($€£¥ ]*\d[\d,. ]*[)%€]*[⁰¹²³⁴-⁹⁽⁾]*")


def is_typed_row(typed: str) -> bool:
    return "\t" in typed.strip("\n ") and "\n" not in typed.strip() and not starts_item(unwrap(typed))


def with_typed_tables(blocks: list[Block], typed: Mapping[int, str]) -> list[Block]:
    """`typed` has the text, with its tabs, of each block that may be a row."""
    found: list[Block] = []
    for is_typed, group in groupby(range(len(blocks)), key=typed.__contains__):
        places = list(group)
        rows = [list(map(unwrap, typed[at].rstrip().split("\t"))) for at in places if is_typed]
        if _is_table(rows):
            lines = tabbed([{column: text for column, text in enumerate(row) if text} for row in rows])
            found.append(Block("\n".join(lines), blocks[places[0]].page, kind="table"))
        else:
            found += (blocks[at] for at in places)
    return found


def _is_table(rows: list[list[str]]) -> bool:
    """Where it takes several tabs to reach a column, only the font's widths would tell which column that is."""
    if len(rows) < 2 or len(rows[0]) < 3 or not all(rows[0][1:]) or max(map(len, rows)) > len(rows[0]):
        return False
    return any(_FIGURE.fullmatch(text) for row in rows[1:] for text in row[1:])
