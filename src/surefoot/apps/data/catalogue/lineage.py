"""What each column of a view's query is made from. A name or a call that is not understood makes it untraced.

The guard's resolver refuses what it cannot follow. This goes on, so that the view's other columns stay usable.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from sqlglot import exp

from surefoot.apps.data.guard.functions import check_call
from surefoot.apps.data.guard.refusal import Refused
from surefoot.apps.data.guard.scopes import ROW_IDS, is_bracketed_join
from surefoot.apps.data.shape import Field

# Recursive queries inside one another are each read several times.
_MOST_QUERIES = 20_000
_CLAUSES = ("where", "group", "having", "qualify", "order", "distinct", "limit", "offset")
_LISTS_PLACES = (exp.Group, exp.Ordered, exp.Tuple, exp.Paren, exp.Collate, exp.Rollup, exp.Cube, exp.GroupingSets)
# These are made of their own parts and nothing else. So are the functions that only compute.
_UNDERSTOOD = (
    *(exp.Literal, exp.Null, exp.Boolean, exp.HexString, exp.BitString, exp.ByteString, exp.National, exp.Introducer),
    *(exp.Binary, exp.Unary, exp.Predicate, exp.SubqueryPredicate, exp.Alias, exp.Tuple, exp.Bracket, exp.Slice),
    *(exp.DataType, exp.DataTypeParam, exp.Var, exp.Interval, exp.IntervalSpan, exp.AtTimeZone, exp.CharacterSet),
    *(exp.Window, exp.WindowSpec, exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls, exp.Star, exp.Lambda),
    *(exp.Where, exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Having, exp.Order, exp.Ordered, exp.Distinct),
    *(exp.Limit, exp.LimitOptions, exp.Offset, exp.Fetch, exp.Values, exp.TableAlias, exp.ColumnDef, exp.Identifier),
    *(exp.JSONPath, exp.JSONPathPart, exp.JSONKeyValue, exp.JSONSchema, exp.JSONColumnDef, exp.JSON, exp.Variadic),
)
# A name inside one of these is not a column's.
_NAMING = (exp.Window, exp.TableAlias, exp.DataType, exp.ColumnDef, exp.JSONColumnDef, exp.Collate, exp.Dot)


@dataclass(frozen=True)
class Lineage:
    sources: frozenset[Field] = frozenset()
    is_traced: bool = True

    def __or__(self, other: "Lineage") -> "Lineage":
        return Lineage(self.sources | other.sources, self.is_traced and other.is_traced)


NOTHING, UNTRACED = Lineage(), Lineage(is_traced=False)


def union(parts: Iterable[Lineage]) -> Lineage:
    return functools.reduce(operator.or_, parts, NOTHING)


@dataclass(eq=False)
class Rows:
    """A table, or a query's result."""

    names: list[str] = field(default_factory=list)
    columns: list[Lineage] = field(default_factory=list)
    rest: Lineage | None = None
    """Of any further columns, where their names and number are not known, as with a function's."""
    chosen_by: Lineage = NOTHING
    """The tables whose rows these are, and the columns that matched, filtered, grouped or ordered them."""
    alias: str = ""
    merged: frozenset[str] = frozenset()
    """Columns that USING has taken out of a bare star."""
    unlisted: Lineage = NOTHING
    """What SQLite may know by yet another name: a table's key as its rowid, a subquery's expression by its text."""

    @property
    def whole(self) -> Lineage:
        return union([*self.columns, self.rest or NOTHING])

    def at(self, place: int) -> Lineage:
        return self.columns[place] if place < len(self.columns) else self.rest or UNTRACED


Frames = list[list[Rows]]
Ctes = dict[str, Callable[[], Rows]]


class Tracer:
    """`find` gives the rows of a table or view that the query names."""

    def __init__(self, find: Callable[[exp.Table], Rows], dialect: str) -> None:
        self._find, self._dialect, self._queries = find, dialect, itertools.count()

    def query(self, node: exp.Expr, outer: Frames, ctes: Ctes) -> Rows:
        if next(self._queries) > _MOST_QUERIES:
            raise RecursionError
        ctes = self._with(node, outer, ctes)
        if isinstance(node, exp.Select):
            return self._select(node, outer, ctes)
        if isinstance(node, exp.Subquery):
            found = self.query(node.this, outer, ctes)
        elif isinstance(node, exp.Values):
            found = Rows(rest=union(self._value(each, outer, ctes) for each in node.expressions))
        elif isinstance(node, exp.SetOperation):
            found = _stacked(self.query(node.this, outer, ctes), self.query(node.expression, outer, ctes))
            # INTERSECT and EXCEPT keep a row or not by all of its values.
            found.chosen_by |= NOTHING if isinstance(node, exp.Union) else found.whole
        else:
            return Rows(rest=UNTRACED, chosen_by=UNTRACED)
        return replace(found, chosen_by=found.chosen_by | self._clauses(node, found, [[found], *outer], ctes))

    def _clauses(self, node: exp.Expr, found: Rows, frames: Frames, ctes: Ctes) -> Lineage:
        """A clause may name a column of the result by its place, or by an alias that a table's column has too."""
        read = NOTHING
        # A set operation's `distinct` is a flag, and no clause.
        for name in (name for name in _CLAUSES if isinstance(node.args.get(name), exp.Expr)):
            read |= self._value(clause := node.args[name], frames, ctes)
            own = {self._fold(each.name) for each in clause.find_all(exp.Column) if not each.table}
            read |= union(found.at(at) for at, each in enumerate(found.names) if self._fold(each) in own)
            for number in clause.find_all(exp.Literal) if name in ("group", "order", "distinct") else ():
                if number.is_int and isinstance(number.parent, _LISTS_PLACES):
                    read |= found.at(int(number.name) - 1)
        return read

    def _with(self, node: exp.Expr, outer: Frames, ctes: Ctes) -> Ctes:
        """Each sees all the others, as on SQLite. The servers write a table's schema, so it cannot pass for one."""
        if not (clause := node.args.get("with_")):
            return ctes
        visible, done = dict(ctes), dict[str, Rows]()
        so_far: dict[str, Rows] = {}
        recursive: set[str] = set()

        def rows_of(name: str, cte: exp.Expr) -> Rows:
            if name in so_far:
                recursive.add(name)
                return so_far[name]
            if name not in done:
                earlier, first = dict(done), cte.this
                while isinstance(first, exp.SetOperation | exp.Subquery) and not first.args.get("with_"):
                    first = first.this
                so_far[name] = Rows(rest=UNTRACED)
                so_far[name] = _renamed(self.query(first, outer, visible), cte)
                # A value can move one column further at each turn of a recursion, so turn until none moves.
                while first is not cte.this:
                    done.clear()
                    done.update(earlier)
                    was = so_far[name]
                    so_far[name] = _stacked(was, _renamed(self.query(cte.this, outer, visible), cte))
                    if name not in recursive or vars(so_far[name]) == vars(was):
                        break
                done[name] = so_far.pop(name)
            return done[name]

        for cte in clause.expressions:
            name = self._fold(cte.alias)
            visible[name] = functools.partial(rows_of, name, cte)
        return visible

    def _fold(self, name: str) -> str:
        """PostgreSQL writes its definitions with each name as it is stored."""
        return name if self._dialect == "postgresql" else name.lower()

    def _select(self, node: exp.Select, outer: Frames, ctes: Ctes) -> Rows:
        inputs, joins = list[Rows](), list[tuple[exp.Join, int]]()
        frames = [inputs, *outer]
        if start := node.args.get("from_"):
            self._input(start.this, frames, ctes, joins)
        self._join(node, frames, ctes, joins)
        found = Rows(chosen_by=union([*(each.chosen_by for each in inputs), *self._merged(joins, inputs)]))
        windows = union(self._value(each, frames, ctes) for each in node.args.get("windows") or ())
        for projection in node.expressions:
            for name, lineage in self._outputs(projection, frames, ctes):
                if projection.find(exp.Window):
                    lineage |= windows
                if name is None or found.rest:
                    found.rest = lineage | (found.rest or NOTHING)
                else:
                    found.names.append(name)
                    found.columns.append(lineage)
        with_aliases = [inputs, [found], *outer]
        matched = union(self._value(join.args["on"], with_aliases, ctes) for join, _ in joins if join.args.get("on"))
        found.chosen_by |= matched | self._clauses(node, found, with_aliases, ctes)
        return found

    def _outputs(self, node: exp.Expr, frames: Frames, ctes: Ctes) -> Iterator[tuple[str | None, Lineage]]:
        """A name of None stands for any number of columns."""
        if not (isinstance(node, exp.Star) or (isinstance(node, exp.Column) and node.is_star)):
            yield node.alias_or_name, self._value(node, frames, ctes)
            return
        is_bare = isinstance(node, exp.Star)
        starred = [each for each in frames[0] if is_bare or self._fold(each.alias) == self._fold(node.text("table"))]
        for rows in starred or [Rows(rest=UNTRACED)]:
            for name, lineage in zip(rows.names, rows.columns, strict=True):
                if not (is_bare and self._fold(name) in rows.merged):
                    yield name, lineage
            if rows.rest:
                yield None, rows.rest

    def _join(self, node: exp.Expr, frames: Frames, ctes: Ctes, joins: list[tuple[exp.Join, int]]) -> None:
        for join in node.args.get("joins") or ():
            joins.append((join, len(frames[0])))
            self._input(join.this, frames, ctes, joins)

    def _input(self, node: exp.Expr, frames: Frames, ctes: Ctes, joins: list[tuple[exp.Join, int]]) -> None:
        inputs, inner = frames[0], node.this
        if is_bracketed_join(node) and node.alias:
            # The order of a join's columns differs between databases, so new names for them cannot be matched.
            found = self._select(exp.select("*").from_(inner), frames[1:], ctes)
            inputs.append(_renamed(replace(found, names=[], columns=[], rest=found.whole), node))
        elif is_bracketed_join(node):
            self._input(inner, frames, ctes, joins)
        elif isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
            cte = None if node.db else ctes.get(self._fold(node.name))
            inputs.append(_renamed(_as_subquery(cte()) if cte else self._find(node), node))
        elif isinstance(node, exp.Subquery | exp.Lateral) and isinstance(inner, exp.Query | exp.Values):
            found = self.query(inner, frames[not isinstance(node, exp.Lateral) :], ctes)
            inputs.append(_renamed(_as_subquery(found), node))
        else:
            parts = [each for each in node.iter_expressions() if each.arg_key not in ("alias", "joins")]
            made = union(self._value(each, frames, ctes) for each in parts)
            inputs.append(_renamed(Rows(rest=made, chosen_by=made), node))
        self._join(node, frames, ctes, joins)

    def _merged(self, joins: list[tuple[exp.Join, int]], inputs: list[Rows]) -> Iterator[Lineage]:
        """What USING and NATURAL compare. A merged column has the values of both sides."""
        for join, start in joins:
            left, right = (
                [(self._fold(name), (rows, at)) for rows in side for at, name in enumerate(rows.names)]
                for side in (inputs[:start], inputs[start : start + 1])
            )
            names = {self._fold(each.name) for each in join.args.get("using") or ()}
            names |= dict(left).keys() & dict(right).keys() if join.method else set()
            inputs[start].merged |= names
            unknown = union(each.rest for each in inputs[: start + 1] if each.rest)
            for name in names:
                uses = [use for own, use in [*left, *right] if own == name]
                yield (both := union(rows.at(at) for rows, at in uses) | unknown)
                for rows, at in uses:
                    rows.columns[at] = both
            if join.method and any(each.rest for each in inputs[: start + 1]):
                yield union(each.whole for each in inputs[: start + 1])

    def _value(self, top: exp.Expr, frames: Frames, ctes: Ctes) -> Lineage:
        found = NOTHING
        for node in top.dfs(prune=lambda node: isinstance(node, exp.Query | exp.Column)):
            if isinstance(node, exp.Query):
                rows = self.query(node, frames, ctes)
                found |= rows.chosen_by | (NOTHING if isinstance(node.parent, exp.Exists) else rows.whole)
            elif isinstance(node, exp.Column):
                found |= self._column(node, frames)
            elif isinstance(node, exp.Identifier) and _may_be_column(node):
                found |= self._column(exp.Column(this=node.copy()), frames)
            elif isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count):
                found |= union(each.whole for each in frames[0])
            elif not _only_computes(node):
                found |= UNTRACED
        return found

    def _column(self, node: exp.Column, frames: Frames) -> Lineage:
        name, table, maybe = self._fold(node.name), self._fold(node.table), list[Lineage]()
        for frame in frames:
            inputs = [each for each in frame if not table or self._fold(each.alias) == table]
            if node.is_star and inputs:
                return union(each.whole for each in inputs)
            uses = [(rows, at) for rows in inputs for at, own in enumerate(rows.names) if self._fold(own) == name]
            maybe += [each.rest for each in inputs if each.rest]
            if uses:
                return union([*maybe, *(rows.at(at) for rows, at in uses)])
        if self._dialect == "postgresql" and not table:
            maybe += [each.whole for frame in frames for each in frame if each.alias == name]
        # SQLite takes a quoted name that nothing has for a string.
        if self._dialect == "sqlite" and (name in ROW_IDS or (not table and node.this.args.get("quoted"))):
            inputs = [each for frame in frames for each in frame if not table or self._fold(each.alias) == table]
            return union([*maybe, *(each.unlisted for each in inputs if name)])
        return union(maybe) if maybe else UNTRACED


def _may_be_column(name: exp.Identifier) -> bool:
    """The parser can miss one: in `coalesce(body -> 'a', 0)`, it takes `body` for a lambda's parameter."""
    is_call = isinstance(name.parent, exp.Anonymous | exp.XMLElement) and name.arg_key == "this"
    return not (is_call or name.arg_key in ("alias", "offset") or isinstance(name.parent, _NAMING))


def _only_computes(node: exp.Expr) -> bool:
    """A database's own routine or operator can read any table, and a variable can hold anything."""
    if isinstance(node, exp.Operator) or (isinstance(node, exp.In) and node.args.get("field")):
        return False
    if isinstance(node, exp.Dot):
        # A field of a value, or a call. SQLite also reads 'a'.b as a column.
        return isinstance(node.this, exp.Paren | exp.Bracket) or isinstance(node.expression, exp.Func)
    try:
        if isinstance(node, exp.Func):
            check_call(node)
    except Refused:
        return False
    return isinstance(node, (exp.Func, *_UNDERSTOOD))


def _as_subquery(rows: Rows) -> Rows:
    return replace(rows, unlisted=rows.whole)


def _renamed(rows: Rows, node: exp.Expr) -> Rows:
    """A copy, under the alias and the column names that the query gives it."""
    given = node.alias_column_names
    columns = [rows.at(at) for at in range(max(len(given), len(rows.columns)))]
    alias = node.alias or (node.this.name if isinstance(node, exp.Table) and node.this else "")
    return replace(rows, names=[*given, *rows.names[len(given) :]], columns=columns, alias=alias)


def _stacked(first: Rows, second: Rows) -> Rows:
    columns = [each | second.at(at) for at, each in enumerate(first.columns)]
    rest = first.rest and union([first.rest, *second.columns[len(columns) :], second.rest or NOTHING])
    return replace(first, columns=columns, rest=rest, chosen_by=first.chosen_by | second.chosen_by)
