"""A statement's text. It is run as it was written, but for a few edits, so that its meaning is the author's."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlglot import Dialect, TokenType
from sqlglot.errors import TokenError

from surefoot.apps.data.guard.refusal import Refused
from surefoot.apps.data.shape import Column, Table

MAX_SQL_CHARS = 100_000
GRAMMARS = {"sqlite": "sqlite", "postgresql": "postgres", "mysql": "mysql"}
ONLY_QUERIES = "Only a SELECT can run here. A change goes through an attached API operation."
# What a Chinese keyboard or a word processor writes for SQL's own marks.
PLAIN_MARKS = dict(zip("，（）；＝＜＞＊‘’“”", ",();=<>*''\"\"", strict=True))

_OPENINGS = (TokenType.SELECT, TokenType.WITH, TokenType.VALUES, TokenType.L_PAREN)


class Edit(NamedTuple):
    start: int
    end: int
    """Of the last character, as sqlglot counts."""
    text: str


def edited(sql: str, edits: Iterable[Edit]) -> str:
    parts, position = [], 0
    for edit in sorted(set(edits)):
        parts += [sql[position : edit.start], edit.text]
        position = edit.end + 1
    return "".join([*parts, sql[position:]])


def quoted(name: str, dialect: str) -> str:
    # SQLite would take a double-quoted name that it does not know for a string.
    mark = '"' if dialect == "postgresql" else "`"
    return mark + name.replace(mark, mark * 2) + mark


def quoted_table(table: Table, dialect: str) -> str:
    return ".".join(quoted(part, dialect) for part in (table.schema, table.bare_name) if part)


def literal(value: str, dialect: str) -> str:
    escaped = value.replace("\\", "\\\\") if dialect == "mysql" else value
    return "'" + escaped.replace("'", "''") + "'"


def code_literal(code: str, column: Column, dialect: str) -> str:
    return code if column.holds_numbers and re.fullmatch(r"-?[0-9]+", code) else literal(code, dialect)


def one_statement(sql: str, dialect: str) -> str:
    """Without comments and without quoting that depends on a server's mode, where two readers could disagree."""
    if len(sql) > MAX_SQL_CHARS:
        raise Refused(f"The query is over {MAX_SQL_CHARS:,} characters.")
    if re.search("[\0\ud800-\udfff]", sql):
        raise Refused("The query holds a NUL or a byte that is not UTF-8.")
    sql = sql.lstrip("\ufeff").rstrip().removesuffix("；")
    try:
        tokens = Dialect.get_or_raise(GRAMMARS[dialect]).tokenize(sql)
    except TokenError:
        raise Refused("The query has a quote or a comment that is never closed.") from None
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise Refused("There is no query.")
    if tokens[0].token_type not in _OPENINGS:
        raise Refused(f"{ONLY_QUERIES} This starts with {tokens[0].text[:40].upper()}.")
    parts, position = [], tokens[0].start
    for token in tokens:
        gap, text = sql[position : token.start], sql[token.start : token.end + 1]
        position = token.end + 1
        if token.token_type is TokenType.SEMICOLON:
            raise Refused("Only one statement can run at a time.")
        if dialect == "mysql" and re.search(r"/\*M?!", gap):
            raise Refused("MySQL runs what is inside /*! */. Write it without the comment.")
        if token.token_type is TokenType.TABLE:
            raise Refused("Write SELECT * FROM in place of TABLE.")
        if token.token_type is TokenType.IDENTIFIER and "\\" in text:
            raise Refused("A quoted name cannot hold a backslash.")
        if token.token_type is TokenType.HINT:
            text = " "
        elif dialect == "mysql" and text[-1:] in ("'", '"') and text[-1] in text[:-1]:
            text = _plain_mysql_string(text)
        parts += [gap if gap.isascii() and not gap.strip() else " ", text]
    return "".join(parts)


def typed_mark(sql: str, dialect: str) -> str | None:
    """The first of PLAIN_MARKS that is outside quotes."""
    tokens = Dialect.get_or_raise(GRAMMARS[dialect]).tokenize(sql)
    bare = (token.text for token in tokens if sql[token.end] not in "'\"`]$")
    return next((mark for text in bare for mark in text if mark in PLAIN_MARKS), None)


def values_in(sql: str, dialect: str, names: Collection[str]) -> list[str]:
    """Its strings and numbers, and its names other than these, such as aliases."""
    try:
        tokens = Dialect.get_or_raise(GRAMMARS[dialect]).tokenize(sql)
    except TokenError:
        return [sql]
    return [
        token.text
        for token in tokens
        if token.token_type is TokenType.NUMBER
        or token.token_type.name.endswith("STRING")
        or (token.token_type in (TokenType.VAR, TokenType.IDENTIFIER) and token.text.casefold() not in names)
    ]


def _plain_mysql_string(text: str) -> str:
    """It ends at the same place under ANSI_QUOTES and NO_BACKSLASH_ESCAPES."""
    mark = text[-1]
    prefix, _, inside = text[:-1].partition(mark)

    def plain(found: re.Match[str]) -> str:
        return {"'": "''", '"': '"'}.get(found[0][-1], found[0])

    return prefix + "'" + re.sub(rf"\\.|{mark}{mark}|'", plain, inside, flags=re.DOTALL) + "'"
