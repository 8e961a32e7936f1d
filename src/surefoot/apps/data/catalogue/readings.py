"""What a run has read of a source, so that hiding it afterwards covers the run too."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from surefoot import Context, Database, withholding
from surefoot.apps.data.catalogue.hiding import visible_part
from surefoot.apps.data.catalogue.own_tables import without_own
from surefoot.apps.data.shape import Catalogue, Field, Source, Table, code_of

# The steps that come before any value is read.
_BEFORE_VALUES = ("overview", "understand", "clarification", "understand_again", "command", "tables")
# Sample values are in prompts, so whatever the model replies may repeat one. The last two steps get no more of that
# than the final query or request. If that repeats a sample, it counts as having read the sample's column.
_WITHOUT_SAMPLES = (*_BEFORE_VALUES, "operations", "present", "send")
# Values such as 1 and 100 are in many queries that took them from no sample.
_BY_CHANCE = re.compile(r".?|[ -~]{2}|100+")
# A model may cut a long one short.
_START_OF_SAMPLE = 20
_PLAIN_STAR = re.compile(r"(?is)\s*select\s+(\w+\.)?\*\s+from\s(?:(?!\b(natural|select)\b)[^*(])*")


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


def told_by(sql: str, reads: list[Field], catalogue: Catalogue) -> list[Field]:
    """What a query reads, and the columns whose samples it spells out, as in `SELECT '555-0142'`."""
    from surefoot.apps.data.guard.text import values_in

    names = {name.casefold() for t in catalogue.tables.values() for name in [t.name, *(c.name for c in t.columns)]}
    return [*reads, *repeated_in(values_in(sql, catalogue.source.dialect, names), catalogue, set(reads))]


def repeated_in(values: Iterable[str], catalogue: Catalogue, reads: Collection[Field] = ()) -> list[Field]:
    """The columns that have a sample in these texts. One that a column in `reads` has too is put down to that."""
    text, holders = "\n".join(values).casefold(), dict[str, set[Field]]()
    for table in catalogue.tables.values() if text else ():
        for column in table.columns:
            for sample in (code_of(each).casefold() for each in column.samples):
                if _is_in(sample, text):
                    holders.setdefault(sample, set()).add(Field(table.name, column.name))
    return [field for fields in holders.values() if fields.isdisjoint(reads) for field in fields]


def _is_in(sample: str, text: str) -> bool:
    if (start := sample[:_START_OF_SAMPLE]) not in text or _BY_CHANCE.fullmatch(sample):
        return False
    return start != sample or bool(re.search(rf"(?<![a-z0-9]){re.escape(sample)}(?![a-z0-9])", text))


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
                sql = str(request.get("sql"))
                fields, spares = told_by(sql, _read_by(sql, reply, catalogue), catalogue), list(_BEFORE_VALUES)
            elif "columnsPerTable" in request and isinstance(reply, dict):
                # Nothing has looked at what their requests and replies held.
                fields, spares = _fields(reply.get("columns", {})), [n for n in _WITHOUT_SAMPLES if n != "send"]
            else:
                continue
            known = [each for each in fields if each.table in catalogue.tables]
            withholding.note_reading_of(db, holders, _subjects(catalogue, known), spares)


def _read_by(sql: str, reply: Any, catalogue: Catalogue) -> list[Field]:
    from surefoot.apps.data.guard.checking import guard
    from surefoot.apps.data.guard.refusal import Refused

    try:
        reads = guard(sql, catalogue).reads
    except Refused:
        # The tables have changed since, so it counts as having read all of those that it names.
        tables = catalogue.tables.values()
        named = [t for t in tables if re.search(rf"(?<!\w){re.escape(t.bare_name)}(?!\w)", sql, re.IGNORECASE)]
        return _fields({table.name: [each.name for each in table.columns] for table in named})
    if not (isinstance(reply, dict) and "columns" in reply and _PLAIN_STAR.fullmatch(sql)):
        return reads
    # The star stood for the columns that were visible then, and the reply says which those were.
    given = {name.lower() for name in reply["columns"]}
    return [each for each in reads if each.column.lower() in given or each.column.lower() in sql.lower()]
