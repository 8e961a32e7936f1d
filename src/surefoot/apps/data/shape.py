"""A source, and its catalogue as commands see it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from surefoot.apps.data import credentials

if TYPE_CHECKING:
    from surefoot.sql import Address

Json = dict[str, Any]
Labels = dict[str, str]

# No definition has this fingerprint, so no query reads such a table.
_NOT_TRACED = "not traced"


class Field(NamedTuple):
    table: str
    column: str

    def __str__(self) -> str:
        return f"{self.table}.{self.column}"


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str
    kind: Literal["text", "number", "time", "flag", "other"]
    comment: str = ""
    samples: list[Any] = field(default_factory=list)
    """The commonest first."""
    origin: list[str] | None = None
    """In a view, the table and the column that it passes on unchanged."""
    sources: list[list[str]] = field(default_factory=list)
    """Every table and column that its values tell of. An empty column stands for the table's rows, as in a count."""
    chosen_by: list[list[str]] = field(default_factory=list)
    """Likewise, what decides which rows a view has. A list of names `WHERE illness = 'x'` tells of `illness`."""
    is_traced: bool = True
    """False if it may have other sources than these."""

    @property
    def holds_numbers(self) -> bool:
        """A SQLite column may have no type, and then 1 and '1' differ."""
        is_untyped = not self.type and bool(self.samples)
        return self.kind == "number" or (is_untyped and not any(isinstance(each, str) for each in self.samples))


@dataclass(frozen=True)
class Table:
    name: str
    """With its schema, unless that is the default one."""
    schema: str | None
    columns: list[Column]
    comment: str = ""
    is_view: bool = False
    key: list[str] = field(default_factory=list)
    references: list[Json] = field(default_factory=list)
    """Foreign keys as declared: `columns`, `table` and `to`."""
    rows: int | None = None
    hidden: list[str] = field(default_factory=list)
    """Columns that have been taken out of `columns`."""
    definitions: dict[str, str] = field(default_factory=dict)
    """For itself and all that it reads, the fingerprint of the definition that its columns were traced through."""

    @property
    def bare_name(self) -> str:
        return self.name.removeprefix(f"{self.schema}.") if self.schema else self.name

    @property
    def awaits_tracing(self) -> bool:
        return self.definitions.get(self.name) == _NOT_TRACED

    def column(self, name: str) -> Column:
        return next(each for each in self.columns if each.name == name)

    @classmethod
    def of(cls, stored: Json) -> "Table":
        columns = [Column(**column) for column in stored["columns"]]
        if "definitions" in stored:
            return replace(cls(**stored), columns=columns)
        # It was stored before columns had sources.
        columns = [replace(each, is_traced=not stored["is_view"]) for each in columns]
        return replace(cls(**stored), columns=columns, definitions={stored["name"]: _NOT_TRACED})


@dataclass(frozen=True)
class Relation:
    table: str
    columns: list[str]
    target: str
    to: list[str]
    origin: Literal["declared", "inferred", "given"]

    @property
    def pairs(self) -> list[tuple[Field, Field]]:
        return [(Field(self.table, a), Field(self.target, b)) for a, b in zip(self.columns, self.to, strict=False)]

    def __str__(self) -> str:
        return " AND ".join(f"{own} = {other}" for own, other in self.pairs)


@dataclass(frozen=True)
class Source:
    name: str
    dialect: str
    address: str
    """For people: it has no login."""
    secret: str | None = field(repr=False)
    options: Json
    """What the user has given: `hiding`, `notes`, `api` and `describe`."""
    default_schema: str = ""
    revision: str = ""
    built_at: str | None = None

    def credentials(self) -> Json:
        return credentials.unseal(self.name, self.secret) if self.secret else {}

    def location(self) -> "Address":
        from surefoot.sql import Address

        return Address.parse(self.address if self.dialect == "sqlite" else self.credentials()["url"])


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Nothing hidden is in it, but for the names that the guard must refuse."""

    source: Source
    tables: dict[str, Table]
    hidden_tables: frozenset[str] = frozenset()
    relations: list[Relation] = field(default_factory=list)
    labels: dict[Field, Labels] = field(default_factory=dict)
    operations: list[Json] = field(default_factory=list)
    awaits_tracing: bool = False


def qualified(schema: str | None, name: str, default_schema: str | None) -> str:
    """A table's name in the catalogue."""
    return name if schema in (None, default_schema) else f"{schema}.{name}"


def spelled(name: str, known: Iterable[str]) -> str | None:
    """The known name that this is, whatever its case."""
    alike = [each for each in known if each.casefold() == name.casefold()]
    return name if name in alike else next(iter(alike), None)


def field_named(name: str, tables: Mapping[str, Table]) -> Field | None:
    """From `table.column`. Either may hold a dot."""
    for at in (at for at, character in enumerate(name) if character == "."):
        table = spelled(name[:at], tables)
        if table and (column := spelled(name[at + 1 :], (each.name for each in tables[table].columns))):
            return Field(table, column)
    return None


def code_of(value: object) -> str:
    """A value as dictionaries spell it."""
    is_whole = isinstance(value, bool) or (isinstance(value, float) and value.is_integer())
    return str(int(value) if is_whole else value).strip()  # type: ignore[call-overload]
