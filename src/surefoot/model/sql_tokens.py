"""The SQL scanner. It tells code from strings, quoted names and comments, as each database does."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_PLAIN_STRING = r"'[^']*+'"
_ESCAPING_STRING = r"'(?:[^'\\]|\\.|'')*+'"
_NAME = r"[^\W\d]\w*+"
_QUOTED = {
    "sqlite": rf"""{_PLAIN_STRING}|"[^"]*+"|`[^`]*+`|\[[^\]]*+\]""",
    "postgresql": rf"""{_PLAIN_STRING}|[eE]{_ESCAPING_STRING}|"[^"]*+"|(?P<tag>\$(?:{_NAME})?\$).*?(?:(?P=tag)|\Z)""",
    "mysql": rf"""{_ESCAPING_STRING}|"(?:[^"\\]|\\.)*+"|`[^`]*+`""",
}
_COMMENT = {
    "sqlite": r"--[^\n]*+|/\*.*?(?:\*/|\Z)",
    "postgresql": r"--[^\r\n]*+|/\*",  # Block comments nest, so their end is found by counting.
    "mysql": r"(?:--(?=\s|\Z)|\#)[^\n]*+|/\*(?![Mm]?!).*?(?:\*/|\Z)",  # MySQL runs what is inside /*! */.
}
_COMMENT_EDGE = re.compile(r"/\*|\*/")

DIALECTS = tuple(_QUOTED)


class SqlToken(NamedTuple):
    """`text` is `sql[start:end]`. `kind` is `word`, `parameter` (`:name`), `quoted`, `comment` or `other`."""

    kind: str
    text: str
    start: int
    end: int


@cache
def _pattern(dialect: str) -> re.Pattern[str]:
    # A colon after a digit or a closing bracket is part of a slice, as in `list[1:n]`.
    return re.compile(
        rf"""[\s\ufeff]*+(?:(?P<comment>{_COMMENT[dialect]})
        |(?P<quoted>{_QUOTED[dialect]})
        |(?P<word>{_NAME}(?:\$\w*+)*+)
        |(?P<parameter>(?<![\d\])]):{_NAME})
        |(?P<other>::|.))""",
        re.VERBOSE | re.DOTALL,
    )


def scan_sql(sql: str, dialect: str, *, comments: bool = False) -> Iterator[SqlToken]:
    """Yield the tokens of `sql`, without white space. `dialect` is `sqlite`, `postgresql` or `mysql`.

    Comments are left out unless `comments` is true. Invalid SQL raises nothing: the database is its judge.
    """
    end, pattern = 0, _pattern(dialect)
    while match := pattern.match(sql, end):
        kind = match.lastgroup or ""
        start, end = match.span(kind)
        if dialect == "postgresql" and match[kind] == "/*":
            depth = 1
            while depth and (edge := _COMMENT_EDGE.search(sql, end)):
                depth, end = depth + (1 if edge[0] == "/*" else -1), edge.end()
        if comments or kind != "comment":
            yield SqlToken(kind, sql[start:end], start, end)
