"""A catalogue that was stored without its columns' sources gets them the first time that it is used."""

from collections.abc import Callable
from dataclasses import asdict, replace

from surefoot import Database, SurefootError
from surefoot.apps.data.catalogue import storage
from surefoot.apps.data.shape import Source, Table


async def tracing(source: Source) -> Callable[[Database], None] | None:
    """The write that does it. None if the database is out of reach, and then the catalogue stays on its guard."""
    from surefoot.apps.data.catalogue.reading import read_structure

    try:
        fresh = {table.name: table for table in (await read_structure(source.location()))[0]}
    except SurefootError:
        return None

    def write(db: Database) -> None:
        if storage.locked_source(db, source.name).address != source.address:
            return
        old = [table for table in storage.stored_tables(db, source.name) if table.awaits_tracing]
        made = {table.name: ("", asdict(_traced(table, fresh[table.name]))) for table in old if table.name in fresh}
        storage.put(db, source.name, "table", made, [table.name for table in old if table.name not in fresh])
        storage.cover_earlier_answers(db, source.name)

    return write


def _traced(old: Table, fresh: Table) -> Table:
    """A column that is new waits for a refresh, whose sample may show that it holds password hashes."""
    samples = {each.name: each.samples for each in old.columns}
    columns = [replace(each, samples=samples[each.name]) for each in fresh.columns if each.name in samples]
    return replace(fresh, columns=columns, key=old.key, rows=old.rows, hidden=old.hidden)
