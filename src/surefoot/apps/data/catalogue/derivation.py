"""Gives each derived column all that it is made from, through every view on the way."""

import itertools
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import sqlglot
from sqlglot import Dialect, Parser, TokenType, exp

from surefoot.apps.data.catalogue.definitions import fingerprint
from surefoot.apps.data.catalogue.lineage import NOTHING, UNTRACED, Lineage, Rows, Tracer, union
from surefoot.apps.data.guard.checking import UNREADABLE
from surefoot.apps.data.guard.functions import may_be_called
from surefoot.apps.data.guard.text import GRAMMARS, MAX_SQL_CHARS, Edit, edited
from surefoot.apps.data.shape import Field, Table, qualified, spelled

_NAME_TOKENS = {TokenType.VAR, TokenType.IDENTIFIER, TokenType.TRUE, TokenType.FALSE, *Parser.NO_PAREN_FUNCTIONS}
_ALL_COLUMNS = re.compile(r"(?<!count\()\*|\btable\b", re.IGNORECASE)


@dataclass(frozen=True)
class Definitions:
    dialect: str
    default_schema: str
    views: Mapping[str, str]
    generated: Mapping[Field, str]
    mirrored: Mapping[str, str]
    kin: Mapping[str, list[str]]


def with_sources(tables: list[Table], definitions: Definitions) -> list[Table]:
    deriving = _Deriving({table.name: table for table in tables}, definitions)

    def listed(fields: frozenset[Field], table: Table) -> list[list[str]]:
        return sorted(list(each) for each in fields if each != (table.name, ""))

    def derived(table: Table) -> Table:
        rows = deriving.rows(table.name)
        columns = [
            replace(
                column,
                sources=listed(made.sources - {Field(table.name, column.name)}, table),
                chosen_by=listed(rows.chosen_by.sources - made.sources, table),
                is_traced=made.is_traced and rows.chosen_by.is_traced,
            )
            for column, made in zip(table.columns, rows.columns, strict=True)
        ]
        read = {name: fingerprint(definitions.views, name) for name in sorted(deriving.reads[table.name])}
        return replace(table, columns=columns, definitions=read)

    return list(map(derived, tables))


class _Deriving:
    def __init__(self, tables: Mapping[str, Table], definitions: Definitions) -> None:
        self._tables, self._definitions = tables, definitions
        self._rows: dict[str, Rows] = {}
        self.reads: dict[str, set[str]] = {}
        """For each table or view, itself and all that it names."""

    def rows(self, name: str) -> Rows:
        if name not in self._rows:
            table, self.reads[name] = self._tables[name], {name}
            # This is what a view that leads back to itself finds.
            self._rows[name] = _unknown()
            made = self._of_view(table) if table.is_view else self._of_table(table)
            columns = [_of(name, each.name) | made.at(at) for at, each in enumerate(table.columns)]
            names = [each.name for each in table.columns]
            keys = [at for at, each in enumerate(table.columns) if [each.name] == table.key and each.kind == "number"]
            row_id = union(columns[at] for at in keys)
            self._rows[name] = Rows(names, columns, chosen_by=_of(name, "") | made.chosen_by, unlisted=row_id)
        return self._rows[name]

    def _read(self, reader: str, name: str) -> Rows:
        # A partition is not catalogued, and stands for its table.
        name = name if name in self._tables else self._definitions.mirrored.get(name, name)
        known = name if self._definitions.dialect == "postgresql" else spelled(name, self._tables)
        if known is None or known not in self._tables:
            return _unknown()
        rows = self.rows(known)
        self.reads[reader] |= self.reads[known]
        return rows

    def _of_view(self, view: Table) -> Rows:
        """What cannot be traced counts as made from all that the view's text names, so it stays hidden with that."""
        text = self._definitions.views.get(view.name, "")
        found = self._traced(view, text)
        if (found.whole | found.chosen_by).is_traced:
            return found
        named = Lineage(union(self._named_in(text, view.name)).sources, is_traced=False)
        columns = [found.at(at) for at in range(len(view.columns))]
        chosen_by, *columns = (each if each.is_traced else each | named for each in [found.chosen_by, *columns])
        return Rows(columns=columns, chosen_by=chosen_by)

    def _named_in(self, text: str, reader: str) -> Iterator[Lineage]:
        takes_all = bool(_ALL_COLUMNS.search(text))
        pieces = set(re.findall(r"\w+", text.lower()))
        for name, table in self._tables.items():
            if name != reader and pieces.issuperset(re.findall(r"\w+", table.bare_name.lower())):
                yield (rows := self.rows(name)).chosen_by
                yield from (rows.at(at) for at, each in enumerate(rows.names) if takes_all or _mentions(text, each))

    def _traced(self, view: Table, text: str) -> Rows:
        dialect, inputs = self._definitions.dialect, list[Rows]()

        def find(node: exp.Table) -> Rows:
            schema = node.db.lower() if dialect == "sqlite" else node.db
            # Only a definition's author leaves out the schema. A server does so for its own tables alone.
            if not schema and dialect == "postgresql":
                return _unknown()
            inputs.append(self._read(view.name, qualified(schema or None, node.name, self._definitions.default_schema)))
            return inputs[-1]

        if not text or len(text) > MAX_SQL_CHARS:
            return _unknown()
        try:
            tree = sqlglot.parse_one(text := _routines_marked(text, dialect), dialect=GRAMMARS[dialect])
        except (RecursionError, *UNREADABLE):
            return _unknown()
        if (query := tree.expression if isinstance(tree, exp.Create) else tree) is None:
            return _unknown()
        try:
            found = Tracer(find, dialect).query(query, [], {})
        except RecursionError:
            return _unknown()
        except UNREADABLE as error:
            # One view must not cost a user the catalogue. Tests take a warning for a failure.
            warnings.warn(f'A fault in Surefoot left "{view.name}" untraced: {type(error).__name__}', stacklevel=1)
            return _unknown()
        lost = _lost_names(text, tree, dialect)
        found.chosen_by |= union(r.at(at) for r in inputs for at, name in enumerate(r.names) if name.lower() in lost)
        # The database's own count of the columns checks this reading of the definition.
        spare = len(view.columns) - len(found.columns)
        return found if spare == 0 or (spare > 0 and found.rest) else _unknown()

    def _of_table(self, table: Table) -> Rows:
        if (mirrored := self._definitions.mirrored.get(table.name)) is not None:
            rows = self._read(table.name, mirrored)
            by_name = dict(zip(map(str.lower, rows.names), rows.columns, strict=True))
            columns = [by_name.get(each.name.lower(), rows.whole) for each in table.columns]
            return Rows(columns=columns, chosen_by=rows.chosen_by)
        kin = [self._tables[name] for name in self._definitions.kin.get(table.name, ()) if name in self._tables]
        return Rows(columns=[self._stored(table, kin, each.name) for each in table.columns])

    def _stored(self, table: Table, kin: list[Table], column: str) -> Lineage:
        """Tables that inherit from one another share their columns."""
        made = union(_of(each.name, column) | self._generated(each, column) for each in [table, *kin])
        names = {each.column for each in made.sources}
        shared = [Field(each.name, own.name) for each in kin for own in each.columns if own.name in names]
        own = [Field(table.name, name) for name in names]
        return Lineage(frozenset([*own, *shared]), made.is_traced)

    def _generated(self, table: Table, column: str) -> Lineage:
        """It can read only its own row, so it is enough to find the other columns' names in its expression."""
        names = [column]
        for name in names:
            if (text := self._definitions.generated.get(Field(table.name, name))) == "":
                return UNTRACED
            if text:
                names += [each.name for each in table.columns if each.name not in names and _mentions(text, each.name)]
        return union(_of(table.name, name) for name in names[1:]) if names[1:] else NOTHING


def _of(table: str, column: str) -> Lineage:
    return Lineage(frozenset({Field(table, column)}))


def _unknown() -> Rows:
    return Rows(rest=UNTRACED, chosen_by=UNTRACED)


def _mentions(text: str, name: str) -> bool:
    # A quote inside a name is doubled.
    written = re.sub(r"""["`']""", r"\g<0>+", re.escape(name))
    return bool(re.search(rf"(?<!\w){written}(?!\w)", text, re.IGNORECASE))


def _lost_names(text: str, tree: exp.Expr, dialect: str) -> set[str]:
    """Those that the parser has dropped or taken for a keyword, as it does with `unit` in `date_trunc(unit, day)`."""
    kept = {each.meta.get("start") for each in tree.find_all(exp.Identifier)}
    tokens = Dialect.get_or_raise(GRAMMARS[dialect]).tokenize(text)
    return {
        token.text.lower()
        for token, following in itertools.zip_longest(tokens, tokens[1:])
        if token.token_type in _NAME_TOKENS and token.start not in kept and not (following and following.text == "(")
    }


def _routines_marked(text: str, dialect: str) -> str:
    """MySQL quotes the name of a stored function, which may be that of another database's built-in one."""
    tokens = Dialect.get_or_raise("mysql").tokenize(text) if dialect == "mysql" else []
    return edited(
        text,
        (
            Edit(name.start, name.end, "stored_function")
            for name, following in itertools.pairwise(tokens)
            if (name.token_type, following.token_type) == (TokenType.IDENTIFIER, TokenType.L_PAREN)
            and may_be_called(name.text)
        ),
    )
