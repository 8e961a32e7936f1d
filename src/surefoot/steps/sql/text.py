"""Splits SQL into statements, says what each does, and binds its `:name` parameters."""

import datetime
import decimal
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from surefoot import PermanentError
from surefoot.model.sql_tokens import SqlToken, scan_sql

_QUERIES = frozenset({"select", "values", "table"})
_CHANGES = frozenset({"insert", "update", "delete", "merge", "replace"})
_LOOKS = frozenset({"show", "describe", "desc", "explain", "pragma"})
_TRANSACTION_CONTROL = frozenset({"abort", "begin", "commit", "end", "rollback", "start", "xa"})
_NEVER_COMMIT = _QUERIES | _CHANGES | _LOOKS | {"with", "do", "use", "savepoint", "release", "rollback"}
_COMMITTING_SET = re.compile(r"\b(autocommit|password|role|statement)\b", re.IGNORECASE)
_TEMPORARY_TABLE = re.compile(r"(create|drop) temporary table ")
# CREATE EVENT is left out: MySQL drops an event once it has run, so repeating the statement would run it again.
_CREATE_IF_MISSING = re.compile(r"create (?!temporary |event )(\w+ ){1,2}if not exists\b")
# MySQL lets a bare name start with a digit or $, which the scanner does not take for a word.
_ODD_NAME = re.compile(r"(?<![\w$])(?:\d++[\w$]|\$)[\w$]*+")
_TEMPLATE_IN_QUOTES = re.compile(r"\{\{-?\s*+(?:[^\W\d]\w*+\s*+\}\}(?<!\w\}\})|(?:input|steps|item|vars|secrets)\b)")


@dataclass(frozen=True)
class Statement:
    text: str
    dialect: str
    verb: str
    """What it does, in lower case: the first word, or the one that a WITH leads up to."""
    words: frozenset[str]
    parameters: frozenset[str]

    @classmethod
    def read(cls, text: str, dialect: str) -> "Statement":
        words, parameters, verb, depth = set(), set(), "", 0
        for token in scan_sql(text, dialect):
            depth += {"(": 1, ")": -1}.get(token.text, 0)
            if token.kind == "word":
                words.add(word := token.text.lower())
                if not verb or (verb == "with" and depth == 0 and word in _QUERIES | _CHANGES):
                    verb = word
            elif token.kind == "parameter":
                parameters.add(token.text[1:])
        return cls(text, dialect, verb, frozenset(words), frozenset(parameters))

    @property
    def changes_rows(self) -> bool:
        return self.verb in _CHANGES

    @property
    def changes_inside(self) -> bool:
        return "with" in self.words and bool(self.words & {"update", "delete"})

    @property
    def is_plain_query(self) -> bool:
        """Whether it is certainly a query without writes, so that it can be stopped before its last row."""
        return self.verb in _QUERIES | {"with"} and "into" not in self.words and not self.changes_inside

    @property
    def only_looks(self) -> bool:
        return self.verb in _QUERIES | _LOOKS | {"with"} and "into" not in self.words

    @property
    def only_sets(self) -> bool:
        """On MySQL, whether it only prepares the connection for the statements after it."""
        return self.verb in ("set", "use") and not self.may_commit

    @property
    def may_commit(self) -> bool:
        """Whether MySQL may commit on running it. Most kinds of statement commit, or run others that can."""
        if self.verb == "set":
            return _COMMITTING_SET.search(self.text) is not None
        return self.verb not in _NEVER_COMMIT and not _TEMPORARY_TABLE.match(self._opening)

    @property
    def creates_if_missing(self) -> bool:
        """Whether it is only a CREATE ... IF NOT EXISTS. One with a SELECT is not: its functions may write."""
        return _CREATE_IF_MISSING.match(self._opening) is not None and "select" not in self.words

    @property
    def _opening(self) -> str:
        return " ".join(token.text.lower() for token in itertools.islice(scan_sql(self.text, self.dialect), 6))

    @property
    def names(self) -> set[str]:
        """Every word, in lower case, that may be the name of something in a MySQL database."""
        found = set(self.words)
        for token in scan_sql(self.text, self.dialect):
            if token.kind == "quoted" and token.text[0] != "'":
                found.add(token.text[1:-1].lower())
        found.update(_ODD_NAME.findall(self.text.lower()))
        # No name is longer or has a character past U+FFFF, and the catalogue refuses to be compared with one.
        return {name for name in found if len(name) <= 64 and max(name, default="") <= "\uffff"}

    @property
    def controls_transaction(self) -> bool:
        to_savepoint = self.verb == "rollback" and "to" in self.words
        return self.verb in _TRANSACTION_CONTROL and not to_savepoint

    def bind(self, params: Mapping[str, Any]) -> tuple[str, list[Any]]:
        """The text with the driver's placeholders, and their values in order."""
        if missing := sorted(self.parameters - params.keys()):
            raise PermanentError(f"The SQL uses :{missing[0]}, which is not in `params`.")
        parts, values, position = [], list[Any](), 0

        def placeholder(value: Any) -> str:
            values.append(_bindable(value, self.dialect))
            return {"sqlite": "?", "mysql": "%s", "postgresql": f"${len(values)}"}[self.dialect]

        def verbatim(text: str) -> str:
            return text.replace("%", "%%") if self.dialect == "mysql" else text

        tokens = list(scan_sql(self.text, self.dialect))
        for at, token in enumerate(tokens):
            if token.kind != "parameter":
                continue
            value, (first, last) = params[token.text[1:]], _membership_test(tokens, at)
            if first is token:
                written = placeholder(value)
            else:
                items = value if isinstance(value, list | tuple) else [value]
                written = _among([placeholder(item) for item in items], first.text.lower() == "not", self.dialect)
            parts += [verbatim(self.text[position : first.start]), f" {written} "]
            position = last.end
        return "".join([*parts, verbatim(self.text[position:])]), values


def _membership_test(tokens: list[SqlToken], at: int) -> tuple[SqlToken, SqlToken]:
    """The first and last token of the `[NOT] IN :list` around a parameter. With no such test, the parameter twice."""

    def text(index: int) -> str:
        return tokens[index].text.lower() if 0 <= index < len(tokens) else ""

    brackets = text(at - 1) == "(" and text(at + 1) == ")"
    keyword = at - 1 - brackets
    if text(keyword) != "in" or text(at + 1) == "::":
        return tokens[at], tokens[at]
    return tokens[keyword - (text(keyword - 1) == "not")], tokens[at + brackets]


def _among(placeholders: list[str], negated: bool, dialect: str) -> str:
    # Only SQLite accepts an empty list.
    if not placeholders and dialect == "postgresql":
        return "<> ALL('{}')" if negated else "= ANY('{}')"
    inside = "SELECT NULL FROM DUAL WHERE FALSE" if not placeholders and dialect == "mysql" else ", ".join(placeholders)
    return f"{'NOT ' if negated else ''}IN ({inside})"


def _bindable(value: Any, dialect: str) -> Any:
    if isinstance(value, list | tuple) and dialect == "postgresql" and not any(isinstance(v, Mapping) for v in value):
        return list(value)
    if isinstance(value, Mapping | list | tuple):
        return json.dumps(value, ensure_ascii=False, default=str)
    if dialect == "sqlite" and isinstance(value, decimal.Decimal | datetime.date | datetime.time):
        return str(value)
    return value


def split(sql: str, dialect: str) -> Iterator[Statement]:
    """Yield the statements. A semicolon ends one, except in the BEGIN ... END body of a trigger or routine."""
    start, end, first, previous = None, 0, "", ""
    is_routine, depth = False, 0
    for token in scan_sql(sql, dialect):
        text = token.text.lower()
        if text == ";" and depth <= 0:
            if start is not None:
                yield Statement.read(sql[start:end], dialect)
            start, is_routine, depth = None, False, 0
            continue
        if start is None:
            start, first = token.start, text
        if first == "create" and text in ("trigger", "procedure", "function", "event") and not is_routine:
            is_routine = not {"table", "view", "index"} & set(sql[start : token.start].lower().split())
        elif is_routine and previous != ".":
            # END IF and its like close blocks that were never counted as open.
            uncounted = previous == "end" and text in ("if", "loop", "while", "repeat", "for")
            opens = text == "begin" or (text == "case" and previous != "end")
            depth += (opens or uncounted) - (text == "end")
        end, previous = token.end, text
    if start is not None:
        yield Statement.read(sql[start:end], dialect)


def has_template(sql: str, dialect: str) -> bool:
    """Whether the SQL holds a template. Braces in a string may be JSON, so there they must open an expression."""
    for token in scan_sql(sql, dialect):
        if token.kind == "quoted":
            if _TEMPLATE_IN_QUOTES.search(token.text):
                return True
        elif sql.startswith(("{{", "{%"), token.start):
            return True
    return False
