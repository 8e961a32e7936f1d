"""How tables join: as declared, as their names suggest, and as the user says."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from surefoot.apps.data.names import singular
from surefoot.apps.data.shape import Column, Field, Relation, Table, spelled

_KEY_WORDS = frozenset({"id", "code", "no", "num", "number", "key", "uuid"})
_RUN_TOGETHER = re.compile(r"(\w+?)(id|no|code|key|编号|编码|代码|号)")
_OWN_TABLE = frozenset({("parent", "id"), ("parentid",), ("pid",)})

Words = tuple[str, ...]


def relations_of(tables: Mapping[str, Table], given: Mapping[Field, Field]) -> list[Relation]:
    """What the user gives for a column replaces what is declared, and that replaces a guess."""
    found = [Relation(own.table, [own.column], to.table, [to.column], "given") for own, to in given.items()]
    found += [each for each in _declared(tables) if not all(own in given for own, _ in each.pairs)]
    taken = {own for each in found for own, _ in each.pairs}
    return found + [each for each in _inferred(tables) if each.pairs[0][0] not in taken]


def _declared(tables: Mapping[str, Table]) -> Iterator[Relation]:
    """SQLite keeps a reference as it was typed, also to what does not exist."""
    for table in tables.values():
        for reference in table.references:
            if (target := tables.get(spelled(reference["table"], tables) or "")) is None:
                continue
            own, to = _spelled(reference["columns"], table), _spelled(reference["to"] or target.key, target)
            if len(own) == len(to) == len(reference["columns"]):
                yield Relation(table.name, own, target.name, to, "declared")


def _spelled(names: list[str], table: Table) -> list[str]:
    return [found for name in names if (found := spelled(name, (each.name for each in table.columns)))]


def _key_of(table: Table) -> Column | None:
    names = table.key or [each.name for each in table.columns[:1] if singular(each.name)[-1:] == ("id",)]
    return next((each for each in table.columns if [each.name] == names and not table.is_view), None)


def _inferred(tables: Mapping[str, Table]) -> Iterator[Relation]:
    keys = {name: key for name, table in tables.items() if (key := _key_of(table))}
    # "dept" names sys_dept, and "order_item" names t_order_items.
    by_ending: dict[Words, list[Table]] = defaultdict(list)
    by_key: dict[Words, list[Table]] = defaultdict(list)
    for name, key in keys.items():
        named = singular(tables[name].bare_name)
        for start in range(min(len(named), 3)):
            by_ending[named[start:]].append(tables[name])
        by_key[singular(key.name)].append(tables[name])

    def candidates(table: Table, named: Words) -> list[Table]:
        if named in _OWN_TABLE:
            return [table] if table.name in keys else []
        # Run together, as in "deptno" or "客户编号".
        if len(named) == 1 and (parted := _RUN_TOGETHER.fullmatch(named[0])):
            stem = singular(parted[1])
            found = [
                each for each in by_ending.get(stem, []) if singular(keys[each.name].name) in (named, (parted[2],))
            ]
            if found := found or by_key.get(named, []):
                return found
        if len(named) < 2 or named[-1] not in _KEY_WORDS:
            # A column that is called as a table is, such as "airline".
            return [
                each for each in by_ending.get(named, []) if singular(each.bare_name) == named and each is not table
            ]
        # A role may come first, as in "owner_dept_id".
        for start in range(len(named) - 1):
            found = by_ending.get(named[start:-1], [])
            if found := [each for each in found if named[-1] in ("id", singular(keys[each.name].name)[-1])]:
                return [each for each in found if singular(keys[each.name].name) == named[start:]] or found
        return by_key.get(named, [])

    for table in tables.values():
        for column in table.columns:
            found = [each for each in candidates(table, singular(column.name)) if keys[each.name].kind == column.kind]
            if (target := _closest(table, found)) and keys[target.name] is not column:
                yield Relation(table.name, [column.name], target.name, [keys[target.name].name], "inferred")


def _closest(table: Table, found: list[Table]) -> Table | None:
    """In the same schema, then with the shortest name, then with the same prefix. A tie is no answer."""

    def distance(other: Table) -> tuple[bool, int, bool]:
        named = singular(other.bare_name)
        return other.schema != table.schema, len(named), named[:1] != singular(table.bare_name)[:1]

    ranked = sorted(found, key=distance)
    return ranked[0] if ranked and (len(ranked) == 1 or distance(ranked[0]) < distance(ranked[1])) else None
