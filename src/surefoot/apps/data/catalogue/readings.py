"""What a run has read of a source, so that hiding it afterwards covers the run too."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from surefoot import Context, Database, withholding
from surefoot.apps.data.catalogue.hiding import visible_part
from surefoot.apps.data.catalogue.own_tables import without_own
from surefoot.apps.data.catalogue.shape import Catalogue, Field, Source, Table

# The steps that come before any value is read, and the one that only repeats a digest.
_BEFORE_VALUES = ("overview", "understand", "clarification", "understand_again", "command", "tables", "approval")
# Sample values are in prompts. A query that uses one reads its column, and so the answer can stay.
_WITHOUT_SAMPLES = (*_BEFORE_VALUES, "operations", "guard", "run", "present", "propose", "send")


def _subjects(catalogue: Catalogue, fields: Iterable[Field]) -> Iterator[tuple[str, ...]]:
    """With what each is made from, since a view may be gone by the time that is hidden.

    A source that is hidden already is left out: an admin has chosen to show this column all the same.
    """
    for field in fields:
        columns = catalogue.tables[field.table].columns
        sources = [Field(*of) for each in columns if each.name == field.column for of in each.sources + each.chosen_by]
        for table, column in [field, *sources]:
            if table in catalogue.tables:
                names = {"", column} - {*catalogue.tables[table].hidden}
                yield from (("data", catalogue.source.name, table, name) for name in names)


async def note_samples(ctx: Context, catalogue: Catalogue, columns: Mapping[str, list[str]]) -> None:
    await withholding.note_reading(ctx, _subjects(catalogue, _fields(columns)), spares=_WITHOUT_SAMPLES)


async def note_rows(ctx: Context, catalogue: Catalogue, fields: Iterable[Field]) -> None:
    await withholding.note_reading(ctx, _subjects(catalogue, fields), spares=_BEFORE_VALUES)


def _fields(columns: Mapping[str, list[str]]) -> list[Field]:
    return [Field(table, name) for table, names in columns.items() for name in names]


@dataclass(frozen=True)
class Verdicts:
    """What the source no longer has is in neither, and so stays hidden if it was."""

    source: Source
    stored: list[Table]
    hidden: set[tuple[str, ...]]
    shown: set[tuple[str, ...]]

    @classmethod
    def of(cls, source: Source, stored: list[Table]) -> "Verdicts":
        def subjects(tables: Iterable[Table]) -> set[tuple[str, ...]]:
            return {("data", source.name, t.name, name) for t in tables for name in ["", *(c.name for c in t.columns)]}

        known = {table.name: table for table in without_own(stored)}
        shown = subjects(
            filter(None, (visible_part(t, source.options.get("hiding", {}), known) for t in known.values()))
        )
        return cls(source, stored, subjects(stored) - shown, shown)

    def apply(self, db: Database) -> None:
        if withholding.update(db, withheld=self.hidden, released=self.shown):
            note_recorded(db, {self.source.name: (self.source, self.stored)}, withholding.calls_in_cases)


def note_recorded(
    db: Database,
    stored: Mapping[str, tuple[Source, list[Table]]],
    calls: Callable[[Database, str], Iterable[tuple[list[str], Any]]],
) -> None:
    """For test cases, and for runs that were stored before readings were noted. Their recorded calls tell."""
    whole = {name: Catalogue(source, {t.name: t for t in tables}) for name, (source, tables) in stored.items()}
    for kind in ("catalogue", "sql"):
        for holders, call in calls(db, kind):
            request, reply = call["request"], call.get("reply")
            if not isinstance(request, dict) or (catalogue := whole.get(str(request.get("source")))) is None:
                continue
            if kind == "sql":
                fields, spares = _read_by(str(request.get("sql")), catalogue), list(_BEFORE_VALUES)
            elif "columnsPerTable" in request and isinstance(reply, dict):
                fields, spares = _fields(reply.get("columns", {})), list(_WITHOUT_SAMPLES)
            else:
                continue
            known = [each for each in fields if each.table in catalogue.tables]
            withholding.note_reading_of(db, holders, _subjects(catalogue, known), spares)


def _read_by(sql: str, catalogue: Catalogue) -> list[Field]:
    from surefoot.apps.data.guard.checking import guard
    from surefoot.apps.data.guard.refusal import Refused

    try:
        return guard(sql, catalogue).reads
    except Refused:
        # The tables have changed since, so it counts as having read all of those that it names.
        tables = catalogue.tables.values()
        named = [t for t in tables if re.search(rf"(?<!\w){re.escape(t.bare_name)}(?!\w)", sql, re.IGNORECASE)]
        return _fields({table.name: [each.name for each in table.columns] for table in named})
