"""A view's column that only passes on a table's column means what that does."""

from collections.abc import Mapping
from dataclasses import replace

import sqlglot
from sqlglot import exp

from surefoot.apps.data.guard.checking import UNREADABLE
from surefoot.apps.data.guard.refusal import Refused
from surefoot.apps.data.guard.scopes import Resolver
from surefoot.apps.data.guard.text import GRAMMARS, MAX_SQL_CHARS
from surefoot.apps.data.shape import Catalogue, Column, Field, Source, Table


def with_origins(tables: list[Table], definitions: Mapping[str, str], dialect: str, default_schema: str) -> list[Table]:
    """With each such column's `origin`, and its comment."""
    known = Catalogue(Source("", dialect, "", None, {}, default_schema), {table.name: table for table in tables})
    comments = {Field(table.name, each.name): each.comment for table in tables for each in table.columns}
    origins: dict[Field, Field] = {}
    for name in definitions.keys() & known.tables.keys():
        columns, found = known.tables[name].columns, _origins(definitions[name], known)
        if len(found) == len(columns):
            origins |= {Field(name, each.name): origin for each, origin in zip(columns, found, strict=True) if origin}

    def with_origin(table: Table, column: Column) -> Column:
        chain = [Field(table.name, column.name)]
        while (origin := origins.get(chain[-1])) and origin not in chain:
            chain.append(origin)
        comment = next(filter(None, map(comments.get, chain)), "")
        return replace(column, comment=comment, origin=list(chain[-1])) if chain[1:] else column

    return [replace(table, columns=[with_origin(table, each) for each in table.columns]) for table in tables]


def _origins(definition: str, known: Catalogue) -> list[Field | None]:
    if not definition or len(definition) > MAX_SQL_CHARS:
        return []
    try:
        tree = sqlglot.parse_one(definition, dialect=GRAMMARS[known.source.dialect])
        found = Resolver(known, definition).query(tree.expression if isinstance(tree, exp.Create) else tree, [], {})
    except (Refused, RecursionError, *UNREADABLE):
        return []
    return [] if found.is_open else [output.origin for output in found.outputs]
