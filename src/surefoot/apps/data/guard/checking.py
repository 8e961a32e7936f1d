"""From a query as it was written to the text that may run."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from surefoot.apps.data.guard.functions import check_call
from surefoot.apps.data.guard.refusal import Refused
from surefoot.apps.data.guard.scopes import Input, Resolver
from surefoot.apps.data.guard.text import (
    GRAMMARS,
    ONLY_QUERIES,
    PLAIN_MARKS,
    Edit,
    code_literal,
    edited,
    literal,
    one_statement,
    quoted,
    typed_mark,
)
from surefoot.apps.data.shape import Catalogue, Field, Table

_FORBIDDEN: list[tuple[tuple[type, ...], str]] = [
    ((exp.DML, exp.DDL, exp.Command, exp.Drop, exp.Alter, exp.Set, exp.Into), ONLY_QUERIES),
    ((exp.Lock,), "A query cannot lock rows. Leave out FOR UPDATE or FOR SHARE."),
    ((exp.Parameter, exp.SessionParameter, exp.Placeholder), "A query cannot use variables. Write the value itself."),
]

# sqlglot builds some functions without first counting their arguments.
UNREADABLE = (SqlglotError, AttributeError, IndexError, TypeError, ValueError)

# It warns of what it cannot parse, and quotes it. The refusal says as much.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Query:
    sql: str
    """As it is shown."""
    runnable: str
    """The same, where it can read only what is visible."""
    tables: list[str]
    origins: list[Field | None]
    """Of each column of the result that is a table's column, unchanged."""
    headings: dict[int, str]
    """By place, where the database would name a column after a part of `runnable` that nobody wrote."""
    reads: list[Field]
    """The columns that can have shaped its result, and each of its tables with an empty one."""


def guard(sql: str, catalogue: Catalogue, *, labels_to_codes: bool = False) -> Query:
    """Raises Refused."""
    dialect = catalogue.source.dialect
    sql = one_statement(sql, dialect)
    names = Resolver(catalogue, sql)
    try:
        tree = _parsed(sql, dialect)
        result = names.query(tree, [], {})
    except Refused as refusal:
        # A database takes such a mark for part of a name, so the fault alone would not say what to mend.
        if mark := typed_mark(sql, dialect):
            refusal.args = (f"{refusal} Outside quotes, write {PLAIN_MARKS[mark]} in place of {mark}",)
        raise
    except RecursionError:
        raise Refused("The query is nested too deeply. Write its parts under WITH.") from None
    texts = {_span(column.this): literal(column.name, dialect) for column in names.strings}
    texts |= _codes(names, catalogue) if labels_to_codes else {}
    shown = [Edit(*span, text) for span, text in texts.items()]
    return Query(
        edited(sql, shown),
        edited(sql, [*shown, *_confined(sql, tree, names, dialect)]),
        list(dict.fromkeys(table.name for _, table in names.tables)),
        [] if result.is_open else [output.origin for output in result.outputs],
        {} if dialect == "postgresql" else _headings(tree, dialect),
        _reads(tree, names),
    )


def _reads(tree: exp.Expr, names: Resolver) -> list[Field]:
    tables = [table for _, table in names.tables]
    starred = [each.table for _, inputs in names.stars for each in inputs if each.table]
    joins = list(tree.find_all(exp.Join))
    using = {each.name.lower() for join in joins for each in join.args.get("using") or ()}
    reads_all = names.reads_whole_rows or any(join.method for join in joins)
    read = {Field(table.name, "") for table in tables} | {field for _, field in names.fields}
    read |= {Field(t.name, c.name) for t in (tables if reads_all else starred) for c in t.columns}
    read |= {Field(t.name, c.name) for t in tables for c in t.columns if c.name.lower() in using}
    return sorted(read)


def _headings(tree: exp.Expr, dialect: str) -> dict[int, str]:
    """After a star, places are counted from the end."""
    selected = tree.selects if isinstance(tree, exp.Query) else []
    stars = [at for at, each in enumerate(selected) if each.is_star and not isinstance(each, exp.Query)]
    return {
        at - len(selected) if stars and at > stars[0] else at: each.sql(GRAMMARS[dialect])
        for at, each in enumerate(selected)
        if not each.alias and each.find(exp.Select) and not (stars and stars[0] < at < stars[-1])
    }


def _parsed(sql: str, dialect: str) -> exp.Expr:
    try:
        tree = sqlglot.parse_one(sql, dialect=GRAMMARS[dialect])
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        near = f"{first.get('start_context', '')[-40:]}{first.get('highlight', '')}"
        raise Refused(f"The query cannot be read: it goes wrong at the end of “{near or sql[:80]}”.") from None
    except UNREADABLE:
        raise Refused("The query cannot be read. Check its functions' arguments.") from None
    for node in tree.walk():
        if isinstance(node, exp.Func):
            check_call(node)
        # PostgreSQL reads (x).name as name(x), whatever that function does.
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            raise Refused(f'A value\'s field cannot be taken as ".{node.expression.name}". Use to_jsonb() and ->>.')
        if reason := next((reason for kinds, reason in _FORBIDDEN if isinstance(node, kinds)), None):
            raise Refused(reason)
    return tree


def _span(first: exp.Expr, last: exp.Expr | None = None) -> tuple[int, int]:
    try:
        return first.meta["start"], (last or first).meta["end"]
    except KeyError:
        raise Refused(f"The query cannot be checked at: {first.sql()[:80]}. Write that part another way.") from None


def _codes(names: Resolver, catalogue: Catalogue) -> dict[tuple[int, int], str]:
    """Where a column of codes is compared with one of their labels."""
    found, strings, dialect = {}, set(map(id, names.strings)), catalogue.source.dialect
    for column, field in names.fields:
        labels, test = catalogue.labels.get(field, {}), column.parent
        for other in test.iter_expressions() if labels and isinstance(test, exp.EQ | exp.NEQ | exp.In) else ():
            if not (other.is_string or id(other) in strings) or other.name in labels:
                continue
            codes = [code for code, label in labels.items() if label.casefold() == other.name.casefold()]
            if len(codes) == 1:
                holder = catalogue.tables[field.table].column(field.column)
                found[_span(other if other.is_string else other.this)] = code_literal(codes[0], holder, dialect)
            elif codes or _cannot_be_code(other.name, field, catalogue):
                # It would match no row, or on MySQL, which takes any word for 0, the wrong ones.
                known = ", ".join(f"{code}={label}" for code, label in labels.items())
                raise Refused(f"'{other.name:.100}' is not a code of {field}. It has: {known:.1000}.", str(field))
    return found


def _cannot_be_code(text: str, field: Field, catalogue: Catalogue) -> bool:
    """A dictionary may lack a code, so only text of another kind than all its codes is taken for a mistake."""
    column = catalogue.tables[field.table].column(field.column)
    values = [*catalogue.labels[field], *map(str, column.samples)]
    kinds = (re.compile(r"[-\d. ]*").fullmatch, str.isascii)
    return column.kind != "flag" and any(all(map(is_kind, values)) and not is_kind(text) for is_kind in kinds)


def _confined(sql: str, tree: exp.Expr, names: Resolver, dialect: str) -> Iterator[Edit]:
    """Stars become the visible columns, and a table with hidden columns becomes a view of the rest.

    So the database itself keeps them out, however it reads a name, and also a column added since the last refresh.
    """

    def written(first: exp.Expr, last: exp.Expr | None = None) -> str:
        start, end = _span(first, last)
        return sql[start : end + 1]

    def columns(table: Table, prefix: str = "") -> str:
        return ", ".join(prefix + quoted(column.name, dialect) for column in table.columns)

    def spelled_out(input: Input) -> str:
        prefix = f"{written(input.written)}."  # type: ignore[arg-type]
        return columns(input.table, prefix) if input.table else f"{prefix}*"

    for star, inputs in names.stars:
        if any(each.table for each in inputs):
            ends = (star.parts[0], star.this) if isinstance(star, exp.Column) else (star,)
            yield Edit(*_span(*ends), f" {', '.join(map(spelled_out, inputs))} ")
    # PostgreSQL lets a query group by a table's key and select its other columns, but not a view's.
    needs_keys = dialect == "postgresql" and tree.find(exp.Group)
    is_natural = any(join.method for join in tree.find_all(exp.Join))
    for node, table in names.tables:
        is_suspect = table.hidden and (
            not needs_keys or is_natural or any(n.lower() in sql.lower() for n in table.hidden)
        )
        if names.reads_whole_rows or is_suspect:
            if names.reads_row_ids:
                raise Refused(f'This query cannot use rowid, since it reads only a part of "{table.name}". Use a key.')
            alias = "" if node.alias else f" AS {written(node.this)}"
            view = f"(SELECT {columns(table)} FROM {written(node.parts[0], node.this)}){alias}"
            yield Edit(*_span(node.parts[0], node.this), view)
            # A subquery is in no schema, so shop.users.name becomes users.name.
            for column in (each for each, field in names.fields if field.table == table.name and each.db and alias):
                yield Edit(*_span(column.parts[0], column.args["table"]), written(column.args["table"]))
