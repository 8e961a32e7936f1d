"""Surefoot's own tables, in a source that is also Surefoot's database. They hold what is hidden, and credentials."""

import importlib
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from surefoot.apps.data.shape import Table

# A schema is Surefoot's if it has one of these. Elsewhere a table with one of its other names is the user's own.
_MARKS = frozenset(
    {"sf_schemas", "sf_runs", "sf_tasks", "sf_journal", "sf_checkpoints", "sf_steps", "sf_records", "sf_deployment"}
)
# They are slow to import, and few sources need them.
_WITH_A_SCHEMA = ("surefoot.knowledge", "surefoot.apps.research.tables", "surefoot.apps.data.catalogue.storage")
# No migration makes these: there is one for each embedding model.
_VECTOR_INDEX = re.compile(r"knowledge_nearest_[0-9a-f]{16}")


@cache
def _names() -> set[str]:
    from surefoot.sql import tables_made_by

    return tables_made_by([importlib.import_module(module).SCHEMA for module in _WITH_A_SCHEMA])


def without_own(tables: Iterable[Table]) -> list[Table]:
    """And without the views over them."""
    tables = list(tables)
    schemas = {table.schema for table in tables if table.bare_name in _MARKS}
    own = {
        table.name
        for table in tables
        if table.schema in schemas and (table.bare_name in _names() or _VECTOR_INDEX.fullmatch(table.bare_name))
    }
    if not own:
        return tables
    parts = (
        replace(table, columns=[each for each in table.columns if own.isdisjoint(of for of, _ in each.sources)])
        for table in tables
        if own.isdisjoint([table.name, *table.definitions])
    )
    return [table for table in parts if table.columns]
