"""Finds where a step may have a file's text from memory, and so does not open the file itself.

What a memo held when the process first saw it is in the key. The worker watches for the files that it reads later.
"""

import functools
import gc
import inspect
import re
from collections.abc import Sequence
from types import CodeType, FunctionType, MethodType
from typing import Any

from surefoot.cache.ownership import Ownership
from surefoot.cache.scope import Scope
from surefoot.cache.state import CONSTRUCTORS, first_sight

LRU_CACHE = type(functools.cache(int))
_MEMOIZES = re.compile("cache|memo|lru", re.IGNORECASE)
_READS_A_FILE = re.compile(r"open|read|load|(read|load)_\w+|\w+_file|get_template")


class Memos:
    """Those that one walk has met."""

    def __init__(self) -> None:
        # Jinja takes a while to import, and a flow with no cached step never gets here.
        import jinja2

        self._environment_type, self._file_reader = jinja2.Environment, jinja2.FileSystemLoader.get_source.__code__
        self._memoized: list[Any] = []
        self._environments: list[jinja2.Environment] = []

    def note(self, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, self._environment_type):
            self._environments.append(value)
        elif issubclass(kind, functools.cached_property):
            self._memoized.append(value.func)
        elif _MEMOIZES.search(str(value.__globals__.get("__name__")) if kind is FunctionType else kind.__name__):
            self._memoized.append(inspect.getattr_static(value, "__wrapped__", None))

    def keepers(self, scopes: Sequence[Scope]) -> list[CodeType]:
        memoized = [inspect.unwrap(fn) for fn in self._memoized if type(fn) is FunctionType]
        found = [scope.fn.__code__ for scope in scopes if scope.fn in memoized or _stores(scope)]
        # The environment may be made at first use, and then its templates are known only as they are loaded.
        if found and not self._environments and any("get_template" in scope.usage.names for scope in scopes):
            found.append(self._file_reader)
        return found

    def templates(self) -> dict[str, bool]:
        return {
            template.filename: not (environment.auto_reload or template.is_up_to_date)
            for environment in self._environments
            for template in list(environment.cache.values() if environment.cache else ())
            if template.filename
        }


def _stores(scope: Scope) -> bool:
    """Whether it leaves something for later calls to use. A counter or a log that it never reads is no such thing."""
    usage, is_constructor = scope.usage, scope.fn.__code__.co_name in CONSTRUCTORS
    for root in usage.stores:
        is_given = root.kind == "parameter" and root.name not in scope.defaults
        outlives_the_call = not is_given or (root.name in ("self", "cls") and not is_constructor)
        if outlives_the_call and not usage.only_records(root):
            return True
    return False


def first_results(memo: Any, ownership: Ownership) -> list[Any]:
    """What a `functools.cache` of the user's held when this process first saw it, if that may be from files."""

    def results() -> list[Any]:
        fn = inspect.unwrap(memo)
        if not (type(fn) is FunctionType and ownership.owns_function(fn) and memo.cache_info().currsize):
            return []
        # Results for arguments depend on what the process has been asked so far, so they count only when they must.
        if inspect.signature(fn).parameters and not _may_read_a_file(fn, ownership):
            return []
        # Only the garbage collector is shown the arguments and results, among the cache's own parts.
        held = [each for each in gc.get_referents(memo) if each is not vars(memo) and not isinstance(each, type)]
        return [each for each in held if not _is_index(each)]

    return first_sight(memo, "results", results)


def _is_index(value: object) -> bool:
    """A bounded cache has a dict of links beside its results."""
    return type(value) is dict and any(type(each).__name__ == "_lru_list_elem" for each in list(value.values()))


def _may_read_a_file(fn: FunctionType, ownership: Ownership) -> bool:
    found = [fn]
    for each in found:
        scope = Scope(each, ownership)
        if any(map(_READS_A_FILE.fullmatch, scope.usage.names)):
            return True
        for called in map(scope.find, scope.usage.loads):
            called = inspect.unwrap(called) if type(called) in (FunctionType, MethodType, LRU_CACHE) else None
            if type(called) is FunctionType and ownership.owns_function(called) and called not in found:
                found.append(called)
    return False
