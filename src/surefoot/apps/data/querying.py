"""Running a query: guarded, read-only, and within its caps."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable

from surefoot.apps.data.catalogue import definitions
from surefoot.apps.data.guard.checking import Query, guard
from surefoot.apps.data.guard.refusal import Refused
from surefoot.apps.data.shape import Catalogue, Field, Json, code_of
from surefoot.sql import Address, Session, SqlError, SqlRefused, in_transaction

# Whatever the query says. These two are not settings.
MAX_ROWS = 200
MAX_ROWS_FOR_MODEL = 50

QUERY_SECONDS = 30
# The total is only a courtesy, and the rows are waiting for it.
COUNT_SECONDS = 5


async def run_query(
    catalogue: Catalogue,
    sql: str,
    *,
    labels_to_codes: bool = False,
    on_reading: Callable[[list[Field]], Awaitable[None]] | None = None,
) -> Json:
    """`sql`, `columns`, `rows`, `truncated`, `totalRows`, and for each column the `labels` of the codes in it.

    Raises Refused for any fault of the query's own, and SqlError where another attempt may do better.
    `on_reading` is told first what it will read, since even the database's refusal may quote a value.
    """
    query = await asyncio.to_thread(guard, sql, catalogue, labels_to_codes=labels_to_codes)
    if on_reading:
        await on_reading(query.reads)
    address = catalogue.source.location()

    def fetch(session: Session) -> Json:
        _require_as_traced(session, catalogue, query)
        try:
            return session.run(query.runnable)
        except SqlRefused as error:
            raise Refused(f"The database refused the query: {str(error).splitlines()[0]}") from None

    found = await in_transaction(address, fetch, timeout=QUERY_SECONDS, max_rows=MAX_ROWS, read_only=True)
    columns, rows = found["columns"], found["rows"]
    for at, heading in query.headings.items():
        columns[at] = columns[at] if columns[at] in query.sql else heading
    return {
        "sql": query.sql,
        "columns": columns,
        "rows": rows,
        "truncated": found["truncated"],
        "totalRows": await _count(address, query, len(columns)) if found["truncated"] else len(rows),
        "labels": _labels(catalogue, query, columns, rows),
    }


def _require_as_traced(session: Session, catalogue: Catalogue, query: Query) -> None:
    """A view that has been redefined may give a hidden column under a name that was harmless."""
    traced = {name: each for table in query.tables for name, each in catalogue.tables[table].definitions.items()}
    now = definitions.of_views(session.connection, catalogue.source.default_schema, traced) if traced else {}
    for name, fingerprint in traced.items():
        if definitions.fingerprint(now, name) != fingerprint:
            raise Refused(f'"{name}" may have changed since the catalogue was built. Refresh the catalogue.', name)


async def _count(address: Address, query: Query, width: int) -> int | None:
    # The columns are named anew, since MySQL refuses a subquery that has two of one name.
    names = ", ".join(f"c{number}" for number in range(width))
    sql = f"WITH surefoot_counted ({names}) AS ({query.runnable}) SELECT count(*) FROM surefoot_counted"
    with contextlib.suppress(SqlError, SqlRefused):
        found = await in_transaction(address, lambda session: session.run(sql), timeout=COUNT_SECONDS, read_only=True)
        return int(found["rows"][0][0])
    return None


def _labels(catalogue: Catalogue, query: Query, columns: list[str], rows: list[list[object]]) -> list[Json | None]:
    # A join with USING merges columns, and then their places are not known.
    known = list(filter(None, query.origins))
    uses = Counter(origin.column for origin in known)
    by_name = {origin.column: origin for origin in known if uses[origin.column] == 1}
    origins = query.origins if len(query.origins) == len(columns) else [by_name.get(name) for name in columns]
    found: list[Json | None] = []
    for at, origin in enumerate(origins):
        labels = catalogue.labels.get(origin, {}) if origin else {}
        codes = dict.fromkeys(code_of(row[at]) for row in rows) if labels else {}
        found.append({code: labels[code] for code in codes if code in labels} or None)
    return found
