"""The chosen tables as a model is shown them. Of a wide table, only the columns that the question may need."""

import re
from collections import defaultdict
from collections.abc import Set
from functools import lru_cache

from surefoot.apps.data.guard.text import code_literal, literal, quoted
from surefoot.apps.data.selection.ranking import index_of
from surefoot.apps.data.selection.terms import chinese_words, in_english, is_related, terms
from surefoot.apps.data.shape import Catalogue, Column, Field, Json, Table

_EXAMPLES, _ALL_VALUES, _LABELS, _COMMENT_CHARS = 3, 8, 40, 400
# Columns that the question does not name get one turn in this many.
_SLOWER = 3
_RESERVED = frozenset(
    re.findall(
        r"\w+",
        """all and as asc between by case check column condition default desc distinct else end from group having in
        index interval is join key keys left like limit match not null offset on or order primary range rank references
        right row rows select set table then to union unique use user using values when where window with""",
    )
)


@lru_cache(maxsize=16)
def _wanted(question: str) -> frozenset[str]:
    return frozenset(terms(question)).union(*map(in_english, chinese_words(question)))


def fit(question: str, text: str) -> float:
    """How much of a short text the question says."""
    own = set(terms(text))
    return float(len(own & _wanted(question)) / len(own) ** 0.5) if own else 0


def describe_fields(catalogue: Catalogue, names: list[str], question: str, most: int) -> Json:
    """`text` for a prompt, and the `columns` in it by table."""
    tables = [catalogue.tables[name] for name in names if name in catalogue.tables]
    relations = [each for each in catalogue.relations if each.table in names and each.target in names]
    joining = {field for each in relations for pair in each.pairs for field in pair}
    mentioned: dict[Field, list[object]] = {}
    for field, value in (each for _, found in index_of(catalogue).values_in(question) for each in found):
        mentioned.setdefault(field, []).append(value)

    blocks, chosen = [], {}
    for table in tables:
        columns = _needed(table, question, joining, mentioned.keys(), most)
        lines = [_line(catalogue, table, each, mentioned.get(Field(table.name, each.name), [])) for each in columns]
        if left := len(table.columns) - len(columns):
            lines.append(f"  -- and {left} more columns, which seem unrelated to the question")
        name = ".".join(_written(part, catalogue) for part in (table.schema, table.bare_name) if part)
        blocks.append("\n".join([f"TABLE {name} ({_remark([table.comment])}", *lines, ")"]))
        chosen[table.name] = [column.name for column in columns]
    blocks += ["\n".join(["Joins:", *map(str, relations)])] if relations else []
    return {"text": "\n\n".join(blocks), "columns": chosen}


def _needed(table: Table, question: str, joining: Set[Field], mentioned: Set[Field], most: int) -> list[Column]:
    """The question's words take turns, so that one which hundreds of columns have does not crowd out the others."""
    if len(table.columns) <= most:
        return table.columns
    wanted = _wanted(question)
    by_word: dict[str, list[tuple[float, Column]]] = defaultdict(list)
    for column in table.columns:
        named = terms(column.name)
        own = {*named, *terms(column.comment)}.union(*map(in_english, chinese_words(f"{column.name} {column.comment}")))
        words = own & wanted | {w for w in wanted if len(w) > 3 and any(is_related(w, each) for each in named)}
        words |= {column.name} if Field(table.name, column.name) in mentioned else set()
        closeness = len(words) + fit(question, column.name) + fit(question, column.comment)
        for word in words:
            by_word[word].append((closeness, column))
    queues = [([column for _, column in sorted(found, key=lambda each: -each[0])], 1) for found in by_word.values()]
    # No column has the words for a period, or for "who". A record's name tends to be among its first columns.
    queues += [([column for column in table.columns if column.kind == "time"], _SLOWER), (table.columns, _SLOWER)]
    turns = {
        each.name: 0 for each in table.columns if each.name in table.key or Field(table.name, each.name) in joining
    }
    for queue, pace in queues:
        for place, column in enumerate(queue, 1):
            turns[column.name] = min(turns.get(column.name, place * pace), place * pace)
    kept = set(sorted(turns, key=turns.__getitem__)[:most])
    return [column for column in table.columns if column.name in kept]


def _written(name: str, catalogue: Catalogue) -> str:
    dialect = catalogue.source.dialect
    is_plain = re.fullmatch(r"[^\W\d]\w*", name) and (dialect != "postgresql" or name == name.lower())
    return name if is_plain and name.lower() not in _RESERVED else quoted(name, dialect)


def _remark(parts: list[str]) -> str:
    said = " ".join("; ".join(filter(None, parts)).split())
    return f" -- {said}" if said else ""


def _line(catalogue: Catalogue, table: Table, column: Column, mentioned: list[object]) -> str:
    def shown(value: object) -> str:
        is_text = isinstance(value, str) and column.kind != "number"
        return literal(str(value), catalogue.source.dialect) if is_text else str(value)

    values, is_key = "", [column.name] == table.key
    if labels := catalogue.labels.get(Field(table.name, column.name)):
        codes = sorted(labels, key=lambda code: labels[code] not in mentioned) if len(labels) > _LABELS else [*labels]
        pairs = (
            f"{code_literal(code, column, catalogue.source.dialect)}={labels[code]:.60}" for code in codes[:_LABELS]
        )
        values = "codes: " + ", ".join(pairs)
    elif column.samples and (column.kind != "number" or not is_key):
        some = column.samples if len(column.samples) <= _ALL_VALUES and column.kind == "text" else []
        examples = dict.fromkeys([*mentioned[:_ALL_VALUES], *(some or column.samples[:_EXAMPLES])])
        values = "e.g. " + ", ".join(map(shown, examples))
    declared = " ".join(filter(None, [_written(column.name, catalogue), column.type[:400], "PRIMARY KEY" * is_key]))
    return f"  {declared}{_remark([column.comment[:_COMMENT_CHARS], values])}"
