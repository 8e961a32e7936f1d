"""Finds where a step may have a file's text from memory, and so does not open the file itself.

What a memo held when the process first saw it is in the key. The files that it reads later are watched for.
"""

import functools
import gc
import inspect
import re
from collections.abc import Sequence
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

from surefoot.cache.bytecode import ANY, Step, usage_of
from surefoot.cache.cells import notes
from surefoot.cache.objects import flat
from surefoot.cache.ownership import Ownership
from surefoot.cache.scope import Scope
from surefoot.cache.state import CONSTRUCTORS, running_scopes

LRU_CACHE = type(functools.cache(int))
_MEMOIZES = re.compile("cache|memo|lru", re.IGNORECASE)
# A memo with more results than this is taken to hold answers, and not a few clients or settings.
_MOST_EDITABLE = 16
_SELF = frozenset({"self", "cls"})
_READS_A_FILE = re.compile(r"open|read|load|(read|load)_\w+|\w+_file|get_template")


class Memos:
    """The memoized functions and template environments that one walk has met."""

    def __init__(self) -> None:
        # Jinja takes a while to import, and a flow with no cached step never gets here.
        import jinja2

        self._environment_type = jinja2.Environment
        self._memoized: list[Any] = []
        self._environments: list[jinja2.Environment] = []

    def note(self, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, self._environment_type):
            self._environments.append(value)
        elif issubclass(kind, functools.cached_property):
            self._memoized.append(value.func)
        elif _MEMOIZES.search(str(value.__globals__.get("__name__")) if kind is FunctionType else type.__repr__(kind)):
            self._memoized.append(inspect.getattr_static(value, "__wrapped__", None))

    def keepers(self, scopes: Sequence[Scope], ownership: Ownership) -> list[CodeType]:
        memoized = [inspect.unwrap(fn) for fn in self._memoized if type(fn) is FunctionType]
        roots = ((scope, path) for scope in scopes for path in scope.usage.loads if len(path) == 1)
        read = {id(scope.find(root)) for scope, root in roots if not scope.usage.only_records(root[0])}
        attributes = {name for scope in running_scopes(scopes) for name in scope.usage.attributes}
        found = [scope for scope in scopes if scope.fn in memoized or _stores(scope, read, attributes)]
        # A function that stores text without reading a file was given that text, so its callers' files count.
        given_text = [scope for scope in found if _stores_by_name(scope) and not may_read_a_file(scope.fn, ownership)]
        for callee in given_text:
            name, is_given = callee.fn.__code__.co_name, set(inspect.signature(callee.fn).parameters) - _SELF
            callers = [each for each in scopes if is_given and name in each.usage.names and each not in found]
            found += callers
            given_text += [each for each in callers if not may_read_a_file(each.fn, ownership)]
        return [scope.fn.__code__ for scope in found]

    def templates(self) -> dict[str, bool]:
        return {
            template.filename: not (environment.auto_reload or template.is_up_to_date)
            for environment in self._environments
            for template in list(environment.cache.values() if environment.cache else ())
            if template.filename
        }


def _stores(scope: Scope, read: set[int], attributes: set[str]) -> bool:
    """Whether a function stores something for later calls. `read` (ids) and `attributes` are what any code reads."""
    usage, is_constructor = scope.usage, scope.fn.__code__.co_name in CONSTRUCTORS
    for root in usage.stores:
        is_given = root.kind == "parameter" and root.name not in scope.defaults
        outlives_the_call = not is_given or (root.name in _SELF and not is_constructor)
        hows = [write.how for write in usage.writes if write.target[:1] == (root,) and not write.is_sum]
        if hows and root not in usage.rebound and all(h.kind == "attribute" and h.name not in attributes for h in hows):
            continue
        if outlives_the_call and (not usage.only_records(root) or id(scope.find((root,))) in read):
            return True
    return False


def _stores_by_name(scope: Scope) -> bool:
    """Whether a function stores under a name or key, as a memo does, and does not only append, as to a log."""
    hows = {write.how for write in scope.usage.writes}
    return bool(scope.usage.rebound) or any(
        how.kind != "method" or how.name in ("setdefault", "update") for how in hows
    )


def library_memoizes(frame: FrameType) -> bool:
    """Whether the library's function that runs in this frame keeps something for later calls."""
    code = frame.f_code
    if type(frame.f_globals.get(code.co_name)) is LRU_CACHE:
        return True
    usage = usage_of(code)
    if code.co_name in CONSTRUCTORS or not usage.stores:
        return False
    if usage.rebound & usage.stores or any(write.how == Step("item", ANY) for write in usage.writes):
        return True
    # Most objects of a library last for one call. One that a step reaches has lasted longer.
    return Step("parameter", "self") in usage.stores and notes.has_seen(frame.f_locals.get("self"))


def takes_arguments(memo: Any) -> bool:
    return type(fn := inspect.unwrap(memo)) is not FunctionType or bool(inspect.signature(fn).parameters)


def results(memo: Any, ownership: Ownership) -> list[Any]:
    """What a `functools.cache` holds, as far as that belongs in the key."""

    def held() -> list[Any]:
        # Only the garbage collector is shown the arguments and results, among the cache's own parts.
        parts = [each for each in gc.get_referents(memo) if each is not vars(memo) and not isinstance(each, type)]
        found = [
            each for each in parts if not _is_index(each) and each is not memo.__wrapped__ and type(each) is not object
        ]
        is_bounded = memo.cache_info().maxsize is not None
        return found if is_bounded else [each for part in found if type(part) is dict for each in flat(part)]

    if type(fn := inspect.unwrap(memo)) is not FunctionType:
        return []
    if ownership.owns_function(fn) and not takes_arguments(memo):
        return held()
    # Results for arguments depend on what the process has been asked so far. So they count only if they may be from
    # files that were read before any hook could see it, or if they are settings or objects that a program may edit.
    is_needed = memo.cache_info().currsize > 0
    first = notes.first_sight(memo, "results", lambda: held() if is_needed and may_read_a_file(fn, ownership) else [])
    editable = notes.first_sight(memo, "editable", dict[int, Any])
    if ownership.owns_function(fn) and max(memo.cache_info().currsize, len(editable)) <= _MOST_EDITABLE:
        editable.update((id(each), each) for each in held() if _is_editable(each))
    return [*first, *editable.values()]


def _is_editable(value: object) -> bool:
    kind = type(value)
    return kind in (dict, list, set) or (kind.__dictoffset__ != 0 and kind.__module__ != "functools")


def _is_index(value: object) -> bool:
    """A bounded cache has a dict of links beside its results."""
    return type(value) is dict and all(type(each).__name__ == "_lru_list_elem" for each in list(value.values()))


def may_read_a_file(fn: FunctionType, ownership: Ownership) -> bool:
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
