"""Surefoot's own tables, in a source that is also Surefoot's database. They hold what is hidden, and credentials."""

import re
from dataclasses import replace

from surefoot.apps.data.catalogue.shape import Table
from surefoot.withholding import ENGINE_TABLES

# A schema is Surefoot's if it has these. Elsewhere a table with one of the other names is the user's own.
_MARKS = ("sf_schemas", "sf_runs", "sf_steps")
_OF_APPLICATIONS = re.compile(
    r"""data_(sources|entries|changes)
      | research_(products|links|reports|companies|watchlist)
      | knowledge_(watermark|topics|keys|documents|editions|discards|passages|uploads|vectors|keywords(_\w+)?
                   |nearest_[0-9a-f]{16})""",
    re.VERBOSE,
)


def own_tables(tables: list[Table]) -> set[str]:
    present = {(table.schema, table.bare_name) for table in tables}
    return {
        table.name
        for table in tables
        if (table.bare_name in ENGINE_TABLES or _OF_APPLICATIONS.fullmatch(table.bare_name))
        and all((table.schema, mark) in present for mark in _MARKS)
    }


def without_own(tables: list[Table]) -> list[Table]:
    """And without the views over them, and the columns that cannot be shown not to read them."""
    if not (own := own_tables(tables)):
        return tables

    def traced_part(table: Table) -> Table:
        columns = [each for each in table.columns if each.is_traced and own.isdisjoint(of for of, _ in each.sources)]
        return replace(table, columns=columns)

    parts = (traced_part(table) for table in tables if own.isdisjoint([table.name, *table.definitions]))
    return [table for table in parts if table.columns]
