"""The environment as a cached step depends on it. What the step sets by itself, as `load_dotenv` does, is no input."""

import itertools
import os
import re
from typing import Any

from surefoot.cache.blind_spots import library_name
from surefoot.cache.bytecode import Path
from surefoot.cache.cells import notes
from surefoot.cache.ownership import Ownership, package_of
from surefoot.cache.scope import Scope

# Libraries ask for these to find folders and to draw on a terminal, and they differ from one shell to the next.
ABOUT_THE_SHELL = re.compile(r".*(TERM|COLOR|PATH|HOME|DIR|PWD).*|COLUMNS|LINES|TE?MP|USER|SHELL|SHLVL|_|XDG_.*")


def set_by(step: object) -> dict[str, tuple[str | None, str]]:
    """The variables that the step's calls have set, each with its value before and after."""
    return notes.first_sight(step, "environment", dict)


def note_set(step: object, name: str, text: str) -> None:
    set_by(step)[name] = value(step, name), text


def value(step: object, name: str) -> str | None:
    now = os.environ.get(name)
    before, after = set_by(step).get(name, (now, now))
    return before if now == after else now


def in_the_key(step: object, scopes: list[Scope], ownership: Ownership, settings: set[str]) -> dict[str, str]:
    """The variables that the code names, that may fill its `settings`, or that it may find by listing them all."""
    names = {name for scope in scopes for name in scope.usage.names}
    if not (settings or names & {"environ", "getenv"}):
        return {}
    named, prefixes = set[str](), set[str]()
    for scope in scopes:
        texts = {each for each in _texts(scope) if type(each) is str}
        named |= texts
        if any(_is_environ(scope, path, ownership) for path in scope.usage.wholes):
            prefixes |= (set(filter(str.isupper, texts)) if "startswith" in scope.usage.names else set()) or {""}

    def counts(name: str) -> bool:
        is_listed = name.startswith(tuple(prefixes)) and not ("" in prefixes and ABOUT_THE_SHELL.fullmatch(name))
        return is_listed or name in named or name.lower().partition("__")[0] in settings

    found = ((name, value(step, name)) for name in sorted(os.environ) if counts(name))
    return {name: text for name, text in found if text is not None}


def _texts(scope: Scope) -> list[Any]:
    paths = (*scope.usage.loads, *(path for _, path in scope.usage.arguments))
    return [each for path in paths for each in (scope.find(path), path[-1].name if path[-1].kind == "item" else 0)]


def _is_environ(scope: Scope, path: Path, ownership: Ownership) -> bool:
    is_named = path[-1].kind != "item" and library_name(scope, path, ownership) == "os.environ"
    return is_named or scope.find(path) is os.environ


def setting_names(kind: Any) -> set[str]:
    """In lower case, the variables that fill a pydantic-settings class."""
    if not any(
        (package_of(base.__module__), base.__name__) == ("pydantic_settings", "BaseSettings") for base in kind.__mro__
    ):
        return set()
    prefix, fields = kind.model_config.get("env_prefix", ""), kind.model_fields
    aliases = [getattr(each.validation_alias, "choices", [each.validation_alias]) for each in fields.values()]
    return {str(name).lower() for name in (*(prefix + name for name in fields), *itertools.chain(*aliases))}
