"""What the command line and the routes do with sources. These functions block."""

import asyncio
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Protocol, TypeVar

from surefoot import Database, InputError, PermanentError, Schema
from surefoot.apps.data import credentials
from surefoot.apps.data.catalogue import hiding, notes, openapi, storage, upgrading
from surefoot.apps.data.names import did_you_mean
from surefoot.apps.data.shape import Catalogue, Field, Json, Source, Table, spelled

T = TypeVar("T")

_NAME = re.compile(r"\w[\w.-]{0,63}")
_HEADER_NAME = re.compile(r"[\w-]+", re.ASCII)
_DEFAULT_SCHEMA = {
    "sqlite": "'main' FROM (SELECT count(*) FROM sqlite_master)",
    "postgresql": "current_schema()",
    "mysql": "database()",
}
_SAMPLES_SHOWN = 5


class Store(Protocol):
    """A command's session, or a route's caller."""

    def read(self, fn: Callable[[Database], T], *, schemas: Sequence[Schema] = ()) -> T: ...

    def write(self, fn: Callable[[Database], T], *, schemas: Sequence[Schema] = ()) -> T: ...


@dataclass(frozen=True)
class Details:
    """What may come with a URL. When a source is added again, what is left out stays as it was."""

    hide: Sequence[str] = ()
    notes: object = None
    openapi: object = None
    api_url: str | None = None
    api_headers: Mapping[str, str] | None = None
    describe: bool | None = None


def catalogue(store: Store, name: str) -> Catalogue:
    found = store.read(lambda db: storage.catalogue(db, name), schemas=[storage.SCHEMA])
    if found.awaits_tracing and (write := asyncio.run(upgrading.tracing(found.source))):
        store.write(write)
        return store.read(lambda db: storage.catalogue(db, name))
    return found


def source(store: Store, name: str) -> Source:
    return store.read(lambda db: storage.source(db, name), schemas=[storage.SCHEMA])


def add(store: Store, name: str, url: str, details: Details) -> None:
    """Stores the source, once all of it has been checked. The catalogue flow comes next."""
    from surefoot.apps.data.catalogue.reading import read_structure
    from surefoot.sql import Address, Session, SqlRefused, in_transaction

    if not _NAME.fullmatch(name):
        # It is not quoted, since it may be a URL with its password.
        raise InputError("A source's name is up to 64 letters, digits, dots, hyphens and underscores. It comes first.")
    is_path = "://" not in url and Path(url[:1_000]).suffix.lower() in (".db", ".sqlite", ".sqlite3")
    address = Address.parse(f"sqlite:///{url}" if is_path else url)
    if address.dialect == "sqlite" and address.file is None:
        raise InputError("A SQLite source must be a file, as in sqlite:///shop.db")
    sql = f"SELECT {_DEFAULT_SCHEMA[address.dialect]}"

    def default_schema(db: Session) -> str:
        try:
            return str(db.run(sql)["rows"][0][0] or "")
        except SqlRefused as error:
            raise InputError(f"{address} cannot be read: {str(error).splitlines()[0]}.") from None

    schema = asyncio.run(in_transaction(address, default_schema, timeout=30, read_only=True))
    if not schema:
        raise InputError("The URL names no database that can be read. End it with one, as in mysql://user@host/shop")
    given: Json = {} if details.describe is None else {"describe": details.describe}
    if details.hide or details.notes is not None:
        tables = {table.name: table for table in asyncio.run(read_structure(address))[0]}
        _require_matches(details.hide, tables)
        given |= {} if details.notes is None else {"notes": notes.checked(details.notes, tables)}
    known = {each.name: each for each in store.read(storage.sources, schemas=[storage.SCHEMA])}.get(name)
    old_url = known.options.get("api") if known else None
    api = openapi.read_api(details.openapi, details.api_url, old_url) if details.openapi is not None else None
    if (details.api_url or details.api_headers) and not (api or old_url):
        raise InputError(
            "An API's address and headers go with its operations. Give its OpenAPI document too."
        ).with_command("Add: --openapi FILE")
    if api_url := api["url"] if api else details.api_url and openapi.checked_url(details.api_url):
        given["api"] = api_url
    secrets = {"url": url} if address.file is None else {}
    secrets |= _headers(known, details, keeps_address=api_url in (None, old_url))
    place = f"sqlite:///{address.file}" if address.file else str(address)
    fresh = Source(name, address.dialect, place, credentials.seal(secrets) if secrets else None, {}, schema)

    def save(db: Database) -> None:
        was = storage.locked_source(db, name) if known else fresh
        options = was.options | given | {"hiding": _with_rules(was, details.hide, hides=True)}
        if was.address != place:
            storage.clear(db, name, but="given")
        storage.save_source(
            db, replace(fresh, options=options, built_at=was.built_at if was.address == place else None)
        )
        if api:
            storage.put(db, name, "given", {"operations": ("", api["operations"])})
        storage.cover_earlier_answers(db, name)

    store.write(save, schemas=[storage.SCHEMA])


def _headers(known: Source | None, details: Details, *, keeps_address: bool) -> Json:
    if details.api_headers is not None:
        if not all(_HEADER_NAME.fullmatch(key) and value.isprintable() for key, value in details.api_headers.items()):
            raise InputError('A header is one line, such as "Authorization: Bearer TOKEN".')
        return {"headers": dict(details.api_headers)}
    # One address's token is not sent to another.
    if not (known and known.options.get("api") and keeps_address):
        return {}
    try:
        return {"headers": known.credentials().get("headers", {})}
    except PermanentError:
        lost = InputError("The API's headers were stored under another key. Give them again.")
        raise lost.with_command("Add: --api-header 'NAME: VALUE'") from None


def _require_matches(patterns: Sequence[str], tables: Mapping[str, Table]) -> None:
    """A misspelt name would hide nothing, and nobody would know."""
    for pattern in patterns:
        names_some = (
            hiding.names_table(pattern, table) or any(hiding.names_column(pattern, table, c) for c in table.columns)
            for table in tables.values()
        )
        if not any(names_some):
            near = [t for t in tables.values() if hiding.names_table(pattern.rpartition(".")[0], t)]
            known = [f"{table.name}.{column.name}" for table in near for column in table.columns] or tables
            advice = did_you_mean(pattern, known) or " Write TABLE, TABLE.COLUMN or *.COLUMN."
            raise InputError(f'No table or column is called "{pattern}".{advice}')


def _with_rules(found: Source, patterns: Sequence[str], *, hides: bool) -> dict[str, bool]:
    earlier = {pattern: each for pattern, each in found.options.get("hiding", {}).items() if pattern not in patterns}
    return earlier | dict.fromkeys(patterns, hides)


def set_hidden(store: Store, name: str, patterns: Sequence[str], *, hides: bool) -> None:
    """It holds at once. Stored samples go, or come, at the next refresh."""
    if source(store, name).built_at:
        catalogue(store, name)  # traces an old one
    tables = store.read(lambda db: storage.all_tables(db, name))
    _require_matches(patterns, tables)

    def save(db: Database) -> None:
        was = storage.locked_source(db, name)
        named = patterns if hides else [*patterns, *_columns_to_show(patterns, was.options.get("hiding", {}), tables)]
        storage.save_source(db, replace(was, options=was.options | {"hiding": _with_rules(was, named, hides=hides)}))
        storage.cover_earlier_answers(db, name)

    store.write(save)


def _columns_to_show(patterns: Sequence[str], rules: Mapping[str, bool], tables: Mapping[str, Table]) -> Iterator[str]:
    """Naming a view that is hidden only for what it reads shows it, but for the hidden columns that it may pass on."""
    for table in (tables[name] for each in patterns if (name := spelled(each, tables))):
        if not hiding.hides_table(table, rules) and not hiding.visible_part(table, rules, tables):
            if not (free := hiding.free_columns(table, rules, tables)):
                example = f"{table.name}.{table.columns[0].name}"
                raise InputError(
                    f'Every column of "{table.name}" may hold what is hidden. Name each to unhide, as in {example}'
                )
            yield from (f"{table.name}.{column}" for column in free)


def remove(store: Store, name: str) -> None:
    store.write(lambda db: storage.remove_source(db, name), schemas=[storage.SCHEMA])


def _summary(found: Source) -> Json:
    shown = {"name": found.name, "dialect": found.dialect, "address": found.address}
    return shown | {"api": found.options.get("api"), "builtAt": found.built_at}


def summaries(store: Store) -> list[Json]:
    return list(map(_summary, store.read(storage.sources, schemas=[storage.SCHEMA])))


def describe(store: Store, name: str) -> Json:
    known = catalogue(store, name)

    def table_json(table: Table) -> Json:
        columns = [
            {"name": each.name, "type": each.type, "comment": each.comment, "samples": each.samples[:_SAMPLES_SHOWN]}
            | {"labels": known.labels.get(Field(table.name, each.name))}
            for each in table.columns
        ]
        return {
            "name": table.name,
            "comment": table.comment,
            "isView": table.is_view,
            "key": table.key,
            "columns": columns,
        }

    hidden_columns = [f"{table.name}.{column}" for table in known.tables.values() for column in table.hidden]
    return _summary(known.source) | {
        "tables": list(map(table_json, known.tables.values())),
        "relations": list(map(asdict, known.relations)),
        "operations": [
            {key: each[key] for key in ("id", "method", "path", "summary", "tables")} for each in known.operations
        ],
        "hidden": [*sorted(known.hidden_tables), *hidden_columns],
    }
