"""What a user says of a database: descriptions, relations, labels, and how its API behaves."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from surefoot import InputError
from surefoot.apps.data.names import did_you_mean
from surefoot.apps.data.shape import Field, Json, Table, field_named, spelled

_SECTIONS = {
    "descriptions": ((str,), "text"),
    "relations": ((str,), "table.column"),
    "labels": ((str, dict), "a mapping from codes to labels, or a dictionary's key"),
    "operations": ((str, list), "a table, or a list of tables"),
    "api": ((), ""),
}


def checked(notes: object, tables: Mapping[str, Table]) -> Json:
    """Raises InputError with every fault."""
    if not isinstance(notes, dict):
        raise InputError(f"The notes must be a mapping, with any of: {', '.join(_SECTIONS)}.")
    notes = {section: entries for section, entries in notes.items() if entries}
    if faults := list(_misfits(notes)) or list(unknown_names(notes, tables)):
        raise InputError("The notes are not valid:", faults)
    return notes


def _misfits(notes: Json) -> Iterator[str]:
    for section, entries in notes.items():
        if section not in _SECTIONS:
            yield f'There is no section "{section}".{did_you_mean(str(section), _SECTIONS)}'
        elif not isinstance(entries, dict):
            yield f"{section} must be a mapping."
        elif section == "api":
            yield from _api_misfits(entries)
        else:
            types, wanted = _SECTIONS[section]
            for name, value in entries.items():
                inside = [*value, *value.values()] if isinstance(value, dict) else value
                if not isinstance(value, types) or not all(isinstance(each, str) for each in [name, *inside]):
                    yield f"{section}: {name} must be {wanted}."


def _api_misfits(api: Json) -> Iterator[str]:
    for name in api.keys() - (known := ("success", "idempotency")):
        yield f'api has no "{name}".{did_you_mean(str(name), known)} It takes: {", ".join(known)}.'
    header, success = api.get("idempotency", "Idempotency-Key"), api.get("success", {"code": 0})
    if not isinstance(header, str) or not re.fullmatch(r"(?!(true|false|yes|no|none|off)$)[\w-]+", header, re.A | re.I):
        yield "api: idempotency must name the header that the API honours, such as Idempotency-Key, or be left out."
    wanted = (
        [each if isinstance(each, list) else [each] for each in success.values()] if isinstance(success, dict) else []
    )
    if not wanted or not all(each and all(isinstance(value, str | int) for value in each) for each in wanted):
        yield "api: success must map a field of the reply to its value or values on success, as in {code: 0}."


def unknown_names(notes: Json, tables: Mapping[str, Table]) -> Iterator[str]:
    relations = notes.get("relations", {})
    fields = [*relations, *relations.values(), *notes.get("labels", {})]
    fields += [name for name in notes.get("descriptions", {}) if not spelled(name, tables)]
    for name in fields:
        if not field_named(name, tables):
            table = tables.get(spelled(name.rpartition(".")[0], tables) or "")
            known = [f"{table.name}.{each.name}" for each in table.columns] if table else tables
            yield f'The database has no "{name}".{did_you_mean(name, known)}'
    for name in (name for given in notes.get("operations", {}).values() for name in listed(given)):
        if not spelled(name, tables):
            yield f'The database has no table "{name}".{did_you_mean(name, tables)}'


def listed(given: str | list[str]) -> list[str]:
    return [given] if isinstance(given, str) else given


def by_field(entries: Json, tables: Mapping[str, Table]) -> dict[Field, Any]:
    """Without those that the database no longer has."""
    return {field: value for name, value in entries.items() if (field := field_named(name, tables))}


def descriptions(notes: Json, tables: Mapping[str, Table]) -> dict[str, str]:
    given = notes.get("descriptions", {}).items()
    return {str(found): text for name, text in given if (found := spelled(name, tables) or field_named(name, tables))}
