"""The application's tables: sources, and the entries of their catalogues."""

import hashlib
import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from surefoot import Database, NotFound, Schema, withholding
from surefoot.apps.data.catalogue import readings
from surefoot.apps.data.catalogue.dictionary_tables import is_dictionary_table
from surefoot.apps.data.catalogue.hiding import hides_labels, holds_hidden_column, visible_part
from surefoot.apps.data.catalogue.own_tables import without_own
from surefoot.apps.data.names import did_you_mean
from surefoot.apps.data.shape import Catalogue, Field, Json, Relation, Source, Table

_CATALOGUES_KEPT = 8
_COLUMNS = "name, dialect, address, secret, options, default_schema, revision, built_at"

# By revision, which changes with every write.
_loaded: dict[str, Catalogue] = {}


def _create_tables(db: Database) -> None:
    db.execute(
        """CREATE TABLE data_sources (
               name TEXT PRIMARY KEY, dialect TEXT NOT NULL, address TEXT NOT NULL, secret TEXT,
               options TEXT NOT NULL, default_schema TEXT NOT NULL, revision TEXT NOT NULL, built_at TEXT)"""
    )
    db.execute(
        """CREATE TABLE data_entries (
               source TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, made_from TEXT NOT NULL,
               body TEXT NOT NULL, PRIMARY KEY (source, kind, name))"""
    )


def _cover_earlier_runs(db: Database) -> None:
    stored = {each.name: (each, stored_tables(db, each.name)) for each in sources(db)}
    if stored:
        readings.note_recorded(db, stored, withholding.recorded_calls)
    for found, tables in stored.values():
        readings.Verdicts.of(found, tables).apply(db)


SCHEMA = Schema("data", [_create_tables, _cover_earlier_runs])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def sources(db: Database) -> list[Source]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM data_sources ORDER BY name")
    return [Source(*row[:4], json.loads(row[4]), *row[5:]) for row in rows]  # type: ignore[call-arg]


def source(db: Database, name: str) -> Source:
    known = {each.name: each for each in sources(db)}
    if name not in known:
        missing = NotFound(f'There is no source "{name:.200}".{(advice := did_you_mean(name, known))}')
        raise missing if advice else missing.with_command("Add it with: surefoot data add NAME URL")
    return known[name]


def locked_source(db: Database, name: str) -> Source:
    """For a transaction that will change it."""
    _revise(db, source(db, name).name)
    return source(db, name)


def save_source(db: Database, saved: Source) -> None:
    updates = ", ".join(f"{name} = excluded.{name}" for name in _COLUMNS.split(", ")[1:])
    db.execute(
        f"INSERT INTO data_sources ({_COLUMNS}) VALUES (:{_COLUMNS.replace(', ', ', :')})"
        f" ON CONFLICT (name) DO UPDATE SET {updates}",
        asdict(saved) | {"options": json.dumps(saved.options), "revision": uuid.uuid4().hex},
    )


def clear(db: Database, name: str, *, but: str = "") -> None:
    db.execute("DELETE FROM data_entries WHERE source = :name AND kind <> :kind", {"name": name, "kind": but})


def remove_source(db: Database, name: str) -> None:
    clear(db, locked_source(db, name).name)
    db.execute("DELETE FROM data_sources WHERE name = :name", {"name": name})


def _revise(db: Database, name: str) -> bool:
    values = {"name": name, "revision": uuid.uuid4().hex}
    return bool(db.execute("UPDATE data_sources SET revision = :revision WHERE name = :name", values).rowcount)


def made_from(db: Database, name: str, kind: str) -> dict[str, str]:
    """For each entry, the digest of what it was made from. While that holds, it need not be made again."""
    sql = "SELECT name, made_from FROM data_entries WHERE source = :name AND kind = :kind"
    return {row[0]: row[1] for row in db.execute(sql, {"name": name, "kind": kind})}


def entries(db: Database, name: str, kind: str) -> Json:
    sql = "SELECT name, body FROM data_entries WHERE source = :name AND kind = :kind"
    return {row[0]: json.loads(row[1]) for row in sorted(db.execute(sql, {"name": name, "kind": kind}))}


def put(db: Database, name: str, kind: str, made: Mapping[str, tuple[str, Any]], gone: Iterable[str] = ()) -> None:
    """`made` gives each entry's `made_from` and body."""
    if not _revise(db, name):
        return
    place = {"source": name, "kind": kind}
    db.executemany(
        "DELETE FROM data_entries WHERE source = :source AND kind = :kind AND name = :name",
        [place | {"name": entry} for entry in [*made, *gone]],
    )
    db.executemany(
        "INSERT INTO data_entries VALUES (:source, :kind, :name, :made_from, :body)",
        [place | {"name": entry, "made_from": of, "body": json.dumps(body)} for entry, (of, body) in made.items()],
    )


def stored_tables(db: Database, name: str) -> list[Table]:
    return list(map(Table.of, entries(db, name, "table").values()))


def all_tables(db: Database, name: str) -> dict[str, Table]:
    """Hidden ones too. An old catalogue may have Surefoot's own."""
    return {table.name: table for table in without_own(stored_tables(db, name))}


def verdicts(db: Database, name: str) -> readings.Verdicts:
    return readings.Verdicts.of(source(db, name), stored_tables(db, name))


def cover_earlier_answers(db: Database, name: str) -> None:
    """For each transaction that changes what is hidden."""
    verdicts(db, name).apply(db)


def catalogue(db: Database, name: str) -> Catalogue:
    found = source(db, name)
    if found.built_at is None:
        raise NotFound(f'The catalogue of source "{name}" is not built yet. Refresh it.').with_command(
            f"Run: surefoot data refresh {name}"
        )
    if (known := _loaded.get(found.revision)) is None:
        for revision in list(_loaded)[: 1 - _CATALOGUES_KEPT]:
            _loaded.pop(revision, None)
        known = _loaded[found.revision] = _assemble(db, found)
    return known


def _assemble(db: Database, found: Source) -> Catalogue:
    everything, resources = all_tables(db, found.name), entries(db, found.name, "resource")
    descriptions = entries(db, found.name, "description") | resources.get("notes", {})
    hiding = found.options.get("hiding", {})
    parts = (visible_part(table, hiding, everything) for table in everything.values())
    tables = {part.name: _described(_on_guard(part), descriptions) for part in parts if part}
    columns = {name: {column.name for column in table.columns} for name, table in tables.items()}

    def shows(field: Field) -> bool:
        return field.column in columns.get(field.table, ())

    relations = [Relation(**each) for each in resources.get("relations", [])]
    # Labels that were read from something which has been hidden since are gone until the next refresh.
    # An old catalogue does not say what they were read from, so there every dictionary table counts.
    likely = {
        name: [each.name for each in table.columns] for name, table in everything.items() if is_dictionary_table(table)
    }
    are_stale = any(
        hides_labels(table, hiding)
        or any(holds_hidden_column(table, each, hiding, everything) for each in table.columns if each.name in names)
        for name, names in resources.get("dictionary columns", likely).items()
        if (table := everything.get(name))
    )
    translations = [each for each in resources.get("dictionaries", []) if not are_stale or each["origin"] == "comment"]
    labels = {Field(each["table"], each["column"]): each["labels"] for each in translations}
    operations = [
        each | {"tables": [t for t in each["tables"] if t in tables]} for each in resources.get("operations", [])
    ]
    return Catalogue(
        found,
        tables,
        frozenset(everything.keys() - tables.keys()),
        [each for each in relations if all(shows(own) and shows(other) for own, other in each.pairs)],
        {field: each for field, each in labels.items() if shows(field)},
        [each for each in operations if each["tables"]],
        any(table.awaits_tracing for table in everything.values()),
    )


def _on_guard(table: Table) -> Table:
    """Until it is traced, any of its columns may be generated from a hidden one."""
    is_doubtful = table.awaits_tracing and table.hidden
    return replace(table, columns=[replace(each, samples=[]) for each in table.columns]) if is_doubtful else table


def _described(table: Table, descriptions: Mapping[str, str]) -> Table:
    def joined(comment: str, name: str) -> str:
        return "; ".join(filter(None, [comment, descriptions.get(name)]))

    columns = [
        replace(column, comment=joined(column.comment, name)) if name in descriptions else column
        for column in table.columns
        for name in [f"{table.name}.{column.name}"]
    ]
    return replace(table, comment=joined(table.comment, table.name), columns=columns)
