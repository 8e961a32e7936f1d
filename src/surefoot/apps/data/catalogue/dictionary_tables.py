"""Reading dictionary tables. Every system lays them out its own way, so names suggest and the rows decide."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from surefoot.apps.data.guard.text import quoted, quoted_table
from surefoot.apps.data.names import words
from surefoot.apps.data.shape import Labels, Table, code_of
from surefoot.sql import Session

_DICTIONARY_TABLE = re.compile(
    r"\b(sys|data)?(dic\b|dict|lookup|enum)|\bcode ?(list|table|value|master)|\bcodes$|字典|码表"
)
# How the names of the columns that play each part end, the likeliest first.
_PARENT = ("parentid", "pid")
_GROUP = (
    *("type", "typecode", "category", "group", "kind", "类型", "类别", "分类"),
    *("dictid", "dictionaryid", "typeid", "categoryid", "groupid", "code", "key", *_PARENT, "name"),
)
_CODE = ("value", "code", "key", "值", "编码", "代码")
_LABEL = ("label", "text", "meaning", "name", "value", "title", "description", "desc", "标签", "名称", "值")
_GROUP_KEY = ("type", "code", "key", "name", "类型", "编码")
_DELETED = ("deleted", "delflag", "deleteflag", "isdel")
_MOST_COLUMNS = 12
# Old and translated entries repeat a code, and two codes may share a label.
_MOSTLY = 0.8


@dataclass
class Dictionary:
    key: str
    title: str = ""
    labels: Labels = field(default_factory=dict)


@dataclass(frozen=True)
class Contents:
    table: Table
    columns: dict[str, list[str]]
    """Their values, row for row. A null is empty."""
    truncated: bool = False


def is_dictionary_table(table: Table) -> bool:
    return not table.is_view and bool(
        _DICTIONARY_TABLE.search(" ".join(words(table.bare_name))) or "字典" in table.comment
    )


def _ending(names: Iterable[str], endings: Iterable[str]) -> list[str]:
    joined = {name: "".join(words(name)) for name in names}
    return list(dict.fromkeys(name for end in endings for name in joined if joined[name].endswith(end)))


def _id_of(table: Table) -> str:
    return table.key[0] if len(table.key) == 1 else table.columns[0].name


def read(session: Session, table: Table, dialect: str) -> Contents:
    plain = [each.name for each in table.columns if each.kind != "time"]
    playing = set(_ending(plain, [*_GROUP, *_CODE, *_LABEL, *_GROUP_KEY]))
    names = list(dict.fromkeys([_id_of(table), *(name for name in plain if name in playing)]))[:_MOST_COLUMNS]
    # Old rows may hold a deleted entry's code, so it is kept, behind the entry that replaced it.
    order = ", ".join([*(quoted(name, dialect) for name in _ending(plain, _DELETED)), "1"])
    listed = ", ".join(quoted(name, dialect) for name in names)
    found = session.run(f"SELECT {listed} FROM {quoted_table(table, dialect)} ORDER BY {order}")
    values = [["" if cell is None else code_of(cell) for cell in column] for column in zip(*found["rows"], strict=True)]
    return Contents(table, dict(zip(names, values, strict=False)), found["truncated"])


def _wordiness(values: list[str]) -> float:
    """From 0 for numbers, through 1 for such as NOT_PAID, to 2 for words that people would read."""
    return sum(
        0 if re.fullmatch(r"[-\d.]*", each) else 1 if re.fullmatch(r"[A-Z\d_.-]+|[a-z\d_.-]+", each) else 2
        for each in values
    ) / len(values)


def _parts(contents: Contents) -> tuple[str, str, str] | None:
    """The columns of the group, the code and the label."""
    columns = {name: values for name, values in contents.columns.items() if [name] != contents.table.key}
    wordiness = {name: _wordiness(values) for name, values in columns.items()}
    groups = _ending(sorted(columns, key=lambda name: -wordiness[name]), _GROUP)
    fallback = None
    for group, code, label in itertools.product(groups, _ending(columns, _CODE), _ending(columns, _LABEL)):
        if len({group, code, label}) < 3 or wordiness[label] < max(wordiness[code], 0.5):
            continue
        items = {item for item in zip(columns[group], columns[code], columns[label], strict=True) if all(item)}
        codes, labels = {item[:2] for item in items}, {item[::2] for item in items}
        if len({item[0] for item in items}) < len(codes) and len(labels) >= _MOSTLY * len(codes):
            if len(codes) >= _MOSTLY * len(items):
                return group, code, label
            fallback = fallback or (group, code, label)
    return fallback


def _headings(contents: Contents) -> dict[str, tuple[str, str]]:
    """If each row were a dictionary: its key and title, by its id and by its key."""
    columns = contents.columns
    keys = [name for name in _ending(columns, _GROUP_KEY) if len(set(columns[name])) >= _MOSTLY * len(columns[name])]
    return _by_id_and_key(contents, keys[0]) if keys else {}


def _by_id_and_key(contents: Contents, key: str) -> dict[str, tuple[str, str]]:
    columns = contents.columns
    title = next((name for name in _ending(columns, _LABEL) if name != key), key)
    rows = list(zip(columns[_id_of(contents.table)], columns[key], columns[title], strict=True))
    return {row[at]: row[1:] for at in (1, 0) for row in rows}


def _top_rows(contents: Contents, groups: list[str]) -> set[int]:
    """Where all of a group's entries hang from one row of it, that row is its title and no entry."""
    ids = contents.columns[_id_of(contents.table)]
    parents = next((contents.columns[name] for name in _ending(contents.columns, _PARENT)), [])
    members, used = set(zip(groups, ids, strict=True)), set(zip(groups, parents, strict=False))
    roots = [at for at, parent in enumerate(parents) if (groups[at], parent) not in members]
    counts = Counter(groups[at] for at in roots)
    return {at for at in roots if counts[groups[at]] == 1 and (groups[at], ids[at]) in used}


def _dictionaries(contents: Contents, others: Iterable[Mapping[str, tuple[str, str]]]) -> Iterator[Dictionary]:
    if (parts := _parts(contents)) is None:
        return
    groups, codes, labels = (contents.columns[name] for name in parts)
    named = set(groups)
    if _ending(parts[:1], _PARENT):
        others = [_by_id_and_key(contents, parts[1])]
    headings = max(others, key=lambda each: len(named & each.keys()), default={})
    # Where one table holds it all, a column may repeat the dictionary's title on each of its rows.
    repeated = [contents.columns[name] for name in _ending(contents.columns, _LABEL) if name not in parts]
    titles = next((dict(t) for each in repeated if len(t := set(zip(groups, each, strict=True))) == len(named)), {})
    tops = _top_rows(contents, groups)
    titles |= {groups[at]: labels[at] for at in tops}
    for at, (group, code, label) in enumerate(zip(groups, codes, labels, strict=True)):
        if group and code and label and at not in tops:
            yield Dictionary(*headings.get(group, (group, titles.get(group, ""))), {code: label})


def gather(tables: list[Contents]) -> dict[str, Dictionary]:
    headings, found = {each.table.name: _headings(each) for each in tables}, dict[str, Dictionary]()
    for contents in tables:
        own = contents.table.name
        # Ids of unrelated tables coincide, so a tie goes to the table whose name is most like this one's.
        others = sorted(headings.keys() - {own}, key=lambda name: (-len({*words(name)} & {*words(own)}), name))
        for entry in _dictionaries(contents, [headings[name] for name in others]):
            for code, label in entry.labels.items():
                found.setdefault(entry.key, entry).labels.setdefault(code, label)
    return found
