"""What tells equal calls of a tool apart: digests of the nearest values in the objects that they work on."""

import decimal
import dis
import enum
import functools
import inspect
import itertools
import types
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from surefoot.cache.ownership import Ownership
from surefoot.model import values
from surefoot.model.credentials import found_in
from surefoot.worker.tools.members import Path, dotted, holders_in, pairs_of

# These name things. A time or a measurement may rightly differ in each pass.
_NAMING = (str, int, type(None), enum.Enum, uuid.UUID, PurePath, decimal.Decimal)
_MOST_TRAITS, _MOST_HOLDERS, _LONGEST_TEXT = 64, 64, 2_000


def traits_of(
    function: Callable[..., Any], own: Mapping[str, object], surrounding: Mapping[str, object]
) -> tuple[dict[str, str], set[str]]:
    """Return the digests by path, and the paths that must not change. Those of `surrounding` only break ties."""
    if not own and not surrounding:
        return {}, set()
    owner, digests, fixed = Ownership(function), dict[str, str](), set[str]()
    by_the_tool = _assigned_in(getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None))
    for roots in (surrounding, own):
        for path, value, holder in itertools.islice(_names_in(roots, owner), _MOST_TRAITS):
            text = str(value)[:_LONGEST_TEXT]
            if not (isinstance(value, str) and found_in({str(path[-1]): text})):
                # It is short, so that it gives nothing away of a value that may be secret.
                digests[dotted(path)] = values.fingerprint(text)[:8]
                is_state = path[-1] in by_the_tool or path[-1] in _assigned_by_methods(holder.__class__)
                if roots is own and not is_state and all(type(each) is str for each in path):
                    fixed.add(dotted(path))
    return digests, fixed


def _names_in(roots: Mapping[str, object], owner: Ownership) -> Iterator[tuple[Path, object, Any]]:
    yield from (((name,), each, None) for name, each in roots.items() if isinstance(each, _NAMING))
    for holder in itertools.islice(holders_in(roots, owner), _MOST_HOLDERS):
        yield from (
            ((*holder.path, key), each, holder.value) for key, each in pairs_of(holder) if isinstance(each, _NAMING)
        )


@functools.lru_cache(maxsize=1024)
def _assigned_by_methods(kind: Any) -> frozenset[str]:
    """The attributes that an object changes once it is made, such as its count of requests."""
    members = (each for base in kind.__mro__ for name, each in vars(base).items() if not name.startswith("__"))
    functions = (inspect.unwrap(each) for each in members if isinstance(each, types.FunctionType))
    return frozenset().union(*(_assigned_in(each.__code__) for each in functions))


@functools.lru_cache(maxsize=4096)
def _assigned_in(code: types.CodeType | None) -> frozenset[str]:
    return frozenset(op.argval for op in (dis.get_instructions(code) if code else ()) if op.opname == "STORE_ATTR")
