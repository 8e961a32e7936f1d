"""Finds what each name in a query stands for, as the database would."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from surefoot.apps.data.guard.refusal import Refused
from surefoot.apps.data.shape import Catalogue, Field, Table, spelled

# A join of stars on stars doubles its columns at each level. No database gives this many.
_MAX_COLUMNS = 10_000
ROW_IDS = ("rowid", "oid", "_rowid_")
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.Glob, exp.Is)
_KEEPING_VALUES = (exp.Alias, exp.Paren, exp.Min, exp.Max, exp.AnyValue)
_NEEDING_COLUMNS = (exp.Select, exp.Group, exp.Ordered, exp.AggFunc, exp.Distinct, exp.Window, exp.Where)


class Output(NamedTuple):
    name: str
    """As it is compared: folded, where the database folds it."""
    origin: Field | None


@dataclass
class Input:
    """Something that a SELECT reads from."""

    alias: str
    outputs: list[Output]
    table: Table | None = None
    is_open: bool = False
    """Its columns are not known, as with a function's."""
    written: exp.Expr | None = None
    is_call: bool = False


@dataclass
class Frame:
    inputs: list[Input] = field(default_factory=list)
    aliases: list[Output] = field(default_factory=list)
    merges: bool = False


Ctes = dict[str, Input]


class Resolver:
    def __init__(self, catalogue: Catalogue, sql: str) -> None:
        self._catalogue, self._sql, self._dialect = catalogue, sql, catalogue.source.dialect
        self.tables: list[tuple[exp.Table, Table]] = []
        self.fields: list[tuple[exp.Column, Field]] = []
        self.strings: list[exp.Column] = []
        self.stars: list[tuple[exp.Expr, list[Input]]] = []
        """Those that can be written out as these inputs' columns."""
        self.reads_whole_rows = False
        """In some other way."""
        self.reads_row_ids = False

    def query(self, node: exp.Expr, outer: list[Frame], ctes: Ctes) -> Input:
        ctes = self._with(node, outer, ctes)
        if isinstance(node, exp.Select):
            return self._select(node, outer, ctes)
        if isinstance(node, exp.Values):
            self._walk(node, outer, ctes, skip=("alias",))
            return Input("", [], is_open=True)
        if not isinstance(node, exp.Subquery | exp.SetOperation):
            raise Refused(f"This is not a query: {node.sql()[:80]}")
        first = self.query(node.this, outer, ctes)
        sides = [first, self.query(node.expression, outer, ctes)] if isinstance(node, exp.SetOperation) else [first]
        # SQLite lets ORDER BY repeat a column as either side wrote it. No database lets it read anything new.
        frame = Frame([*sides, *(Input(self._fold(each), [], is_open=True) for each in self._qualifiers(node))])
        self._walk(node, [frame, *outer], ctes, skip=("this", "expression", "with_", "alias"))
        agreed = [
            each if all(side.outputs[at : at + 1] and side.outputs[at].origin == each.origin for side in sides)
            else Output(each.name, None)
            for at, each in enumerate(first.outputs)
        ]  # fmt: skip
        return Input("", agreed, is_open=first.is_open)

    def _qualifiers(self, node: exp.Expr) -> Iterator[exp.Identifier]:
        order = node.args.get("order")
        yield from (each.args["table"] for each in (order.find_all(exp.Column) if order else ()) if each.table)

    def _fold(self, name: exp.Expr | str) -> str:
        """A column's name: from the catalogue as text, or from the query."""
        if self._dialect == "postgresql" and (isinstance(name, str) or name.args.get("quoted")):
            return name if isinstance(name, str) else name.name
        return (name if isinstance(name, str) else name.name).lower()

    def _with(self, node: exp.Expr, outer: list[Frame], ctes: Ctes) -> Ctes:
        clause = node.args.get("with_")
        for cte in clause.expressions if clause else ():
            name, body, within = self._cte_name(cte.args["alias"].this), cte.this, ctes
            if isinstance(body, exp.SetOperation) and (clause.args.get("recursive") or self._dialect == "sqlite"):  # type: ignore[union-attr]
                within = ctes | {name: Input(name, [], is_open=True)}
            ctes = ctes | {name: self._renamed(self.query(body, outer, within), cte)}
        return ctes

    def _cte_name(self, name: exp.Expr) -> str:
        """Where servers differ on case, a name in another case is taken for a table's, and checked as one."""
        if self._dialect == "mysql":
            return name.name
        is_exact = self._dialect == "postgresql" and name.args.get("quoted")
        return name.name if is_exact else name.name.encode().lower().decode()

    def _renamed(self, found: Input, node: exp.Expr) -> Input:
        alias = node.args.get("alias")
        names = (
            [self._fold(each.this if isinstance(each, exp.ColumnDef) else each) for each in alias.columns]
            if alias
            else []
        )
        # sqlglot keeps the name of WITH ORDINALITY's column apart from the others.
        call = node.this if isinstance(node, exp.Lateral) else node
        if names and isinstance(call, exp.Unnest) and isinstance(counter := call.args.get("offset"), exp.Identifier):
            names.append(self._fold(counter))
        self.reads_whole_rows |= bool(names and found.table)
        origins = [each.origin for each in found.outputs] + [None] * len(names)
        outputs = [*map(Output, names, origins), *found.outputs[len(names) :]]
        written = alias.this if alias and alias.this else node.this if isinstance(node, exp.Table) else None
        is_named = isinstance(written, exp.Identifier)
        name = self._fold(written) if is_named else ""  # type: ignore[arg-type]
        return Input(name, outputs, None if names else found.table, found.is_open, written if is_named else None)

    def _select(self, node: exp.Select, outer: list[Frame], ctes: Ctes) -> Input:
        frame = Frame()
        frames, joins = [frame, *outer], list(node.args.get("joins") or ())
        if start := node.args.get("from_"):
            self._input(start.this, frames, ctes, joins)
        for join in joins[: len(node.args.get("joins") or ())]:
            self._input(join.this, frames, ctes, joins)
        outputs, is_open = list[Output](), False
        for projection in node.expressions:
            if isinstance(projection, exp.Star) or (isinstance(projection, exp.Column) and projection.is_star):
                inputs = self._starred(projection, frames)
                outputs += [output for each in inputs for output in each.outputs]
                is_open |= any(each.is_open for each in inputs)
            else:
                outputs.append(output := self._projection(projection, frames, ctes))
                frame.aliases += [output] if isinstance(projection, exp.Alias) else []
            if len(outputs) > _MAX_COLUMNS:
                raise Refused(f"The query has over {_MAX_COLUMNS:,} columns.")
        frame.aliases = outputs
        for join in joins:
            for name in join.args.get("using") or ():
                column = exp.column(name.this if isinstance(name, exp.Column) else name)
                _refuse_hidden(column, frame)
                self._find(column, [Frame(frame.inputs)])
            self._walk(join, frames, ctes, skip=("this", "using"))
        self._walk(node, frames, ctes, skip=("expressions", "from_", "joins", "with_"))
        return Input("", outputs, is_open=is_open)

    def _projection(self, node: exp.Expr, frames: list[Frame], ctes: Ctes) -> Output:
        first = len(self.fields)
        self._visit(node, frames, ctes)
        inner = node
        while isinstance(inner, _KEEPING_VALUES):
            inner = inner.this
        origin = next((field for column, field in self.fields[first:] if column is inner), None)
        if isinstance(node, exp.Alias | exp.Column):
            return Output(self._fold(node.args.get("alias") or node.this), origin)
        # What PostgreSQL would call it. The others use its text, which nobody refers to.
        named = node.this if isinstance(node, exp.Cast | exp.Window | exp.Filter) else node
        if isinstance(named, exp.Func) and not isinstance(named, exp.Anonymous):
            return Output(named.sql_name().lower(), origin)
        return Output(named.name.lower(), origin)

    def _starred(self, star: exp.Expr, frames: list[Frame]) -> list[Input]:
        inputs = self._named(star, frames)[:1] if isinstance(star, exp.Column) else frames[0].inputs
        is_plain = isinstance(star, exp.Column) or not frames[0].merges
        if is_plain and all(each.written for each in inputs):
            self.stars.append((star, inputs))
        else:
            self.reads_whole_rows = True
        return inputs

    def _input(self, node: exp.Expr, frames: list[Frame], ctes: Ctes, joins: list[exp.Join]) -> None:
        frame, inner = frames[0], node.this
        if isinstance(join := node.parent, exp.Join):
            frame.merges |= bool(join.args.get("using") or join.method)
        if is_bracketed_join(node):
            first = len(frame.inputs)
            self._input(inner, frames, ctes, joins)
            if node.alias:
                outputs = [output for each in frame.inputs[first:] for output in each.outputs]
                frame.inputs[first:] = [self._renamed(Input("", outputs), node)]
                self.reads_whole_rows = True
        elif isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
            frame.inputs.append(self._renamed(self._table(node, ctes), node))
            self._walk(node, frames, ctes, skip=("this", "alias", "joins", "indexed", "hints"))
        elif isinstance(node, exp.Subquery | exp.Lateral) and isinstance(inner, exp.Query | exp.Values):
            seen = frames if isinstance(node, exp.Lateral) else frames[1:]
            frame.inputs.append(self._renamed(self.query(inner, seen, ctes), node))
        elif isinstance(node, exp.Unnest | exp.Values) or isinstance(inner, exp.Func | exp.Dot):
            if isinstance(inner, exp.Dot) and not isinstance(inner.expression, exp.Func):
                raise Refused(f"Only this database's tables can be read, and not {node.sql()[:80]}.")
            self._walk(node, frames, ctes, skip=("alias", "joins"))
            frame.inputs.append(made := self._renamed(Input("", [], is_open=True), node))
            made.is_call = not isinstance(node, exp.Values)
        else:
            raise Refused(f"A query cannot read from {node.sql()[:80]}.")
        for nested in node.args.get("joins") or ():
            joins.append(nested)
            self._input(nested.this, frames, ctes, joins)

    def _table(self, node: exp.Table, ctes: Ctes) -> Input:
        catalogue, dialect = self._catalogue, self._dialect
        if not node.db and (cte := ctes.get(self._cte_name(node.this))):
            return cte
        if dialect == "mysql" and not node.db and node.name.lower() == "dual" and not node.this.quoted:
            return Input("", [])
        parts = [self._fold(part) if dialect == "postgresql" else part.name for part in node.parts]
        is_own = len(parts) == 2 and catalogue.source.default_schema in (
            parts[0],
            parts[0].lower() * (dialect == "sqlite"),
        )
        name = ".".join(parts[is_own:])
        known = [*catalogue.tables, *catalogue.hidden_tables]
        table = catalogue.tables.get((name if dialect == "postgresql" else spelled(name, known)) or "")
        # A table called "a.b" must not stand for table b of schema a.
        if table is None or len(parts) - is_own != 1 + bool(table.schema):
            written = ".".join(part.name for part in node.parts)
            said = "is hidden" if spelled(name, catalogue.hidden_tables) else "does not exist"
            raise Refused(f'Table "{written}" {said}.{self._case_advice(name, known)}', written, catalogue.tables)
        self.tables.append((node, table))
        return Input("", [Output(self._fold(each.name), Field(table.name, each.name)) for each in table.columns], table)

    def _case_advice(self, name: str, known: list[str]) -> str:
        needs_quotes = self._dialect == "postgresql" and spelled(name, known) not in (None, name)
        return " Put a name with capitals in double quotes." if needs_quotes else ""

    def _walk(self, node: exp.Expr, frames: list[Frame], ctes: Ctes, skip: tuple[str, ...] = ()) -> None:
        for child in node.iter_expressions():
            if child.arg_key not in skip:
                self._visit(child, frames, ctes)

    def _visit(self, top: exp.Expr, frames: list[Frame], ctes: Ctes) -> None:
        # Not by recursion, since a long chain of ORs is as deep as it is long.
        for node in top.dfs(prune=lambda node: isinstance(node, exp.Query | exp.Column)):
            if isinstance(node, exp.Query):
                self.query(node, frames, ctes)
            elif isinstance(node, exp.Table) or (isinstance(node, exp.In) and node.args.get("field")):
                raise Refused(f"Write a SELECT in brackets in place of: {node.sql()[:80]}")
            elif isinstance(node, exp.Column) and node.is_star:
                self._named(node, frames)
                self.reads_whole_rows = True
            elif isinstance(node, exp.Column):
                if found := self._find(node, frames):
                    self.fields.append((node, found))
            elif isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count):
                self.reads_whole_rows = True
            elif isinstance(node, exp.Lambda) or (isinstance(node, exp.Dot) and node.this.is_string):
                # The parser sees no column in coalesce(body -> 'a', 0) or in 'a'.'b', and the database does.
                self.reads_whole_rows = True

    def _named(self, column: exp.Column, frames: list[Frame]) -> list[Input]:
        inputs = [each for frame in frames for each in frame.inputs]
        if found := [each for each in inputs if each.alias == self._fold(column.args["table"])]:
            return found
        known = [each.written.name for each in inputs if each.written]
        raise Refused(f'"{column.table}" is not a table or an alias of this query.', column.table, known)

    def _find(self, column: exp.Column, frames: list[Frame]) -> Field | None:
        name = self._fold(column.this)
        frames = [Frame(self._named(column, frames))] if column.table else frames
        inputs = [each for frame in frames for each in frame.inputs]
        for frame in frames:
            if found := [output for each in frame.inputs for output in each.outputs if output.name == name]:
                return found[0].origin
            _refuse_hidden(column, frame)
            if found := [output for output in frame.aliases if output.name == name]:
                return found[0].origin
        if self._dialect == "postgresql" and column.table and (called := inputs[0]).is_call:
            # PostgreSQL reads g.name as name(g), where g has no such column.
            if name not in ("key", "value", "ordinality") and (called.outputs or name != called.alias):
                raise Refused(f'Name the columns of "{column.table}", as in: AS {column.table}({column.name})', name)
        elif self._is_string(column):
            self.strings.append(column)
        elif any(each.is_open for each in inputs) or self._is_whole_row(column, inputs):
            # It might be a column that the catalogue has not seen, so only those that it has are to be read.
            self.reads_whole_rows = True
        elif self._dialect == "sqlite" and name in ROW_IDS and any(each.table for each in inputs):
            self.reads_row_ids = True
        else:
            raise self._unknown(column, inputs, frames)
        return None

    def _is_whole_row(self, column: exp.Column, inputs: list[Input]) -> bool:
        is_possible = self._dialect == "postgresql" and not column.table
        return is_possible and any(each.alias == self._fold(column.this) for each in inputs)

    def _is_string(self, column: exp.Column) -> bool:
        """SQLite takes an unknown name in double quotes for text. Where a column must be meant, it is a typo."""
        if self._dialect != "sqlite" or column.table or self._sql[column.this.meta.get("start", 0)] != '"':
            return False
        whole: exp.Expr = column
        while isinstance(whole.parent, exp.Func | exp.Paren) and not isinstance(whole.parent, exp.Connector):
            whole = whole.parent
        if isinstance(whole.parent, _COMPARISONS) and whole.arg_key == "expression" and not whole.find(exp.AggFunc):
            return True
        parent = column.parent
        if isinstance(parent, _COMPARISONS) and column is parent.this:
            return isinstance(parent.expression, exp.Column) and not parent.expression.this.args.get("quoted")
        is_subject = column.arg_key == "this" and isinstance(parent, exp.Func | exp.Alias | exp.In | exp.Between)
        return not is_subject and not isinstance(parent, _NEEDING_COLUMNS)

    def _unknown(self, column: exp.Column, inputs: list[Input], frames: list[Frame]) -> Refused:
        known = [
            each.origin.column if input.table and each.origin else each.name
            for input in inputs
            for each in input.outputs
        ]
        known += [each.name for frame in frames for each in frame.aliases if not each.origin]
        places = ", ".join(
            dict.fromkeys(each.table.name if each.table else each.alias or "a subquery" for each in inputs)
        )
        written = f"{column.table}.{column.name}".lstrip(".")
        advice = self._case_advice(self._fold(column.this), known)
        return Refused(f'Column "{written}" does not exist{f" in {places}" if places else ""}.{advice}', written, known)


def _refuse_hidden(column: exp.Column, frame: Frame) -> None:
    for table in (each.table for each in frame.inputs if each.table and spelled(column.name, each.table.hidden)):
        raise Refused(f'Column "{table.name}.{column.name}" is hidden.', f"{table.name}.{column.name}")


def is_bracketed_join(node: exp.Expr) -> bool:
    inner = node.this
    is_joined = isinstance(inner, exp.Subquery) and (inner.args.get("joins") or is_bracketed_join(inner))
    return isinstance(node, exp.Subquery) and bool(isinstance(inner, exp.Table) or is_joined)
