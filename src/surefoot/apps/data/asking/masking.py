"""An API's reply as it may be stored and shown. It may hold the whole record, with its hidden columns and password."""

import re
from collections.abc import Collection
from typing import Any

from surefoot import hide_secrets
from surefoot.apps.data.asking.envelopes import parsed
from surefoot.apps.data.catalogue.hiding import is_secret_name
from surefoot.apps.data.names import words
from surefoot.apps.data.shape import Catalogue, Field, Table

LEFT_OUT = "[left out: it may hold hidden data]"

# A name as XML, a form or a printed object puts it before a value.
_LABEL = re.compile(r"""(?<![\w-])[\w-]{1,64}(?=\\?["']|\s{0,9}[:：=>,|\t])""")
_SENTENCE = re.compile(r"[^<{=,|\t\n]{0,200}")


def masked(body: Any, own: Collection[Table], catalogue: Catalogue, headers: dict[str, str]) -> tuple[Any, list[Field]]:
    """With the visible columns whose values it may hold, since those may be hidden later.

    `own` has the tables that the request changes. A record may bring those of any other table with it.
    """
    others = [table for table in catalogue.tables.values() if not table.is_view and table not in own]
    hidden = {_folded(name) for table in (*own, *others) for name in table.hidden}
    hidden |= {_folded(name.rpartition(".")[2]) for name in catalogue.hidden_tables}
    named: set[str] = set()

    def is_hidden(name: str) -> bool:
        named.add(folded := _folded(name))
        return folded in hidden or is_secret_name(name)

    def shown(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: "***" if is_hidden(key) else shown(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(shown, value))
        if not isinstance(value, str):
            return value
        if isinstance(inner := parsed(value), dict | list):
            return value if (safe := shown(inner)) == inner else safe
        # In text, nothing says where a value ends.
        return LEFT_OUT if any([*map(is_hidden, _LABEL.findall(value))]) else without_tokens(value, headers)

    # A page or a table may give any column under any heading.
    is_document = isinstance(body, str) and not _SENTENCE.fullmatch(body.strip())
    said = LEFT_OUT if is_document and hidden else shown(body)
    if said == LEFT_OUT:
        return said, []
    quoted = [each for each in _fields(own) if is_document or _folded(each.column) in named]
    # Nearly every table has an "id", so a name is taken for another table's only if these lack it.
    named -= {_folded(each.column) for each in quoted}
    return said, quoted + [each for each in _fields(others) if _folded(each.column) in named]


def without_tokens(text: str, headers: dict[str, str]) -> str:
    """Mask the tokens of these request headers, since an API may quote a token that it refuses."""
    return hide_secrets(text, (part for each in headers.values() for part in each.split()[-1:] if len(part) >= 8))


def _fields(tables: Collection[Table]) -> list[Field]:
    return [Field(table.name, each.name) for table in tables for each in table.columns]


def _folded(name: str) -> str:
    return "".join(words(name))
