"""Which tables and columns no question may see."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from surefoot.apps.data.names import words
from surefoot.apps.data.shape import Column, Table

# These are tried on a name's words, joined by spaces.
_PASSWORD = re.compile(
    r"pass ?(word|wd|phrase|code)|\b(pswd|psw|mima)\b|\bpwd|pwd$|\b(user|login|admin)pass$|密码|口令"
)
_ABOUT_A_PASSWORD = re.compile(
    r"^(is|has|must|need) |\b(at|date|time|count|times|attempts|days|expired?|expires|expiry|length|policy|id)$"
    r"|(时间|日期|次数)$"
)
_SECRET = re.compile(
    r"(\b(pass|pw|pin|otp|totp|cvv|cvc|salt|credentials?|(recovery|backup) codes?)|secrets?|token|密钥|秘钥|私钥|令牌"
    r"|(api|access|private|secret|app|auth|encryption|signing|session|activation|reset) ?key"
    r"|(secret|security) (answer|stamp)|(otp|mfa) seed|conn(ection)? ?str(ing)?)"
    r"( (hash|hashed|digest|enc|encrypted|value|base|pem|md|sha|\d+))*$"
)
_A_FLAG = re.compile(r"(is|has) ")
_SECRET_COMMENT = re.compile(
    r"(密码|口令|密钥|秘钥|私钥|令牌|盐值?|\bpassword( hash)?)\s*($|[(（,，:：])", re.IGNORECASE
)
_PASSWORD_HASH = re.compile(r"\$(2[abxy]?|argon2\w*|scrypt|pbkdf2[\w-]*|[156y])\$|pbkdf2[_:]sha|scrypt:\d|\{bcrypt\}")


def is_secret_name(name: str) -> bool:
    spaced = " ".join(words(name))
    return _is_password_name(name) or bool(_SECRET.search(spaced) and not _A_FLAG.match(spaced))


def _is_password_name(name: str) -> bool:
    spaced = " ".join(words(name))
    return bool(_PASSWORD.search(spaced)) and not _ABOUT_A_PASSWORD.search(spaced)


@lru_cache(maxsize=65_536)
def _sounds_secret(name: str, kind: str, comment: str) -> bool:
    if kind in ("time", "flag"):
        return False
    # A number called "salt" or "token" is an amount.
    if kind == "number":
        return _is_password_name(name) or words(name)[-1:] in (["pin"], ["cvv"], ["cvc"])
    return is_secret_name(name) or bool(_SECRET_COMMENT.search(comment))


def holds_hashes(samples: list[object]) -> bool:
    return any(isinstance(value, str) and _PASSWORD_HASH.match(value) for value in samples)


@lru_cache(maxsize=4_096)
def _compiled(pattern: str) -> re.Pattern[str]:
    parts = [re.escape(part) for part in pattern.split("*")]
    middle = "".join(f"(?>.*?{part})" for part in parts[1:-1])
    return re.compile(parts[0] + (f"{middle}.*{parts[-1]}" if len(parts) > 1 else ""), re.IGNORECASE | re.DOTALL)


def names_table(pattern: str, table: Table) -> bool:
    """`*` stands for any text."""
    return bool(_compiled(pattern).fullmatch(table.name))


def names_column(pattern: str, table: Table, column: Column) -> bool:
    # So that "log_*" is about tables only, and showing them again does not uncover their passwords.
    of_table, dot, of_column = pattern.rpartition(".")
    is_named = dot and _compiled(of_column).fullmatch(column.name) and names_table(of_table, table)
    return bool(is_named) or pattern.casefold() == f"{table.name}.{column.name}".casefold()


class _Rule(NamedTuple):
    place: int
    """Among the rules. What is hidden without any comes before them all."""
    hides: bool


_BY_DEFAULT, _NO_RULE = _Rule(-1, True), _Rule(-2, False)


def _last(hiding: Mapping[str, bool], fits: Callable[[str], bool]) -> _Rule | None:
    return max((_Rule(at, hides) for at, (pattern, hides) in enumerate(hiding.items()) if fits(pattern)), default=None)


def _is_secret(table: Table, column: Column) -> bool:
    """By its name, its comment or its values."""
    return column.name in table.hidden or _sounds_secret(column.name, column.kind, column.comment)


def hides_table(table: Table, hiding: Mapping[str, bool]) -> bool:
    return _of_table(table, hiding).hides


def hides_labels(table: Table, hiding: Mapping[str, bool]) -> bool:
    """Showing a column of a hidden dictionary table lets its labels apply, and still keeps it out of questions."""
    shown = [rule for column in table.columns if not (rule := _of_column(table, column, hiding)).hides]
    return max([_of_table(table, hiding), *shown]).hides


def _of_table(table: Table, hiding: Mapping[str, bool]) -> _Rule:
    return _last(hiding, lambda pattern: names_table(pattern, table)) or _NO_RULE


def _of_column(table: Table, column: Column, hiding: Mapping[str, bool]) -> _Rule:
    rule = _last(hiding, lambda pattern: names_column(pattern, table, column))
    return rule or (_BY_DEFAULT if _is_secret(table, column) else _NO_RULE)


def _rules_for(table: Table, column: Column, hiding: Mapping[str, bool], known: Mapping[str, Table]) -> Iterator[_Rule]:
    """Those that hide what it is made from, and its own."""
    yield _of_column(table, column, hiding)
    yield _NO_RULE if column.is_traced else _BY_DEFAULT
    for of, name in [*column.sources, *column.chosen_by]:
        holder, source = _source(table, of, name, known)
        rules = [_of_table(holder, hiding), _of_column(holder, source, hiding) if name else _NO_RULE]
        yield from (rule for rule in rules if rule.hides)


def _source(table: Table, of: str, name: str, known: Mapping[str, Table]) -> tuple[Table, Column]:
    """The login may lack the right to select it, and then only its name is known."""
    holder = table if of == table.name else known.get(of) or Table(of, None, [])
    return holder, next((each for each in holder.columns if each.name == name), Column(name, "", "text"))


def holds_hidden_column(table: Table, column: Column, hiding: Mapping[str, bool], known: Mapping[str, Table]) -> bool:
    """Whether it is, or takes its values from, a column that is hidden in its own right."""
    sources = [(table, column), *(_source(table, of, name, known) for of, name in column.sources if name)]
    return any(_of_column(holder, source, hiding).hides for holder, source in sources)


def free_columns(view: Table, hiding: Mapping[str, bool], known: Mapping[str, Table]) -> list[str]:
    """Those that nothing suggests to hold what is hidden. One that is not traced is judged by its name too."""
    names = {each.name.casefold() for each in view.columns if not each.is_traced}
    namesakes = [(table, each) for table in known.values() for each in table.columns if each.name.casefold() in names]
    hidden = {each.name.casefold() for table, each in namesakes if holds_hidden_column(table, each, hiding, known)}

    def is_doubtful(column: Column) -> bool:
        holders = (_source(view, of, name, known)[0] for of, name in column.sources)
        return view.awaits_tracing or column.name.casefold() in hidden or any(hides_table(t, hiding) for t in holders)

    return [
        each.name
        for each in view.columns
        if not holds_hidden_column(view, each, hiding, known) and (each.is_traced or not is_doubtful(each))
    ]


def visible_part(table: Table, hiding: Mapping[str, bool], known: Mapping[str, Table] | None = None) -> Table | None:
    """`hiding` says for each pattern whether it hides or shows. The last that fits decides.

    One that hides a column's source fits the column too. `known` has the tables that the sources are in.
    """
    if hides_table(table, hiding):
        return None
    hidden = [each.name for each in table.columns if max(_rules_for(table, each, hiding, known or {})).hides]
    if not (columns := [column for column in table.columns if column.name not in hidden]):
        return None
    return replace(table, columns=columns, hidden=hidden, key=[] if set(table.key) & set(hidden) else table.key)
