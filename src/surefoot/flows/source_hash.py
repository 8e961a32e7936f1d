"""The part of a cache key that stands for a step's code."""

import functools
import hashlib
import inspect
import marshal
from typing import Any


def source_hash(fn: Any) -> str:
    """Of the function's own source and the plain values bound into it, not of the functions that it calls."""
    bound: list[object] = []
    while isinstance(fn, functools.partial):
        bound += [fn.args, fn.keywords]
        fn = fn.func
    owner = getattr(fn, "__self__", None if inspect.isroutine(fn) else fn)
    plain = inspect.unwrap(fn if inspect.isroutine(fn) else type(fn).__call__)
    cells = inspect.getclosurevars(plain).nonlocals if inspect.isfunction(plain) else {}
    # What can change, such as a list that counts calls, says nothing about the result.
    bound += [(name, each) for name, each in {**cells, **getattr(owner, "__dict__", {})}.items() if _is_constant(each)]
    bound.append([each for each in getattr(plain, "__defaults__", None) or () if _is_constant(each)])
    code = getattr(plain, "__code__", None)
    try:
        source = inspect.getsource(plain)
    except (OSError, TypeError):
        source = marshal.dumps(code, 2).hex() if code else repr(plain)
    if code is not None and code.co_name == "<lambda>":
        source += code.co_code.hex() + repr([code.co_names, *filter(_is_constant, code.co_consts)])  # several on a line
    return hashlib.sha256(f"{source}{bound!r}".encode(errors="backslashreplace")).hexdigest()


def _is_constant(value: object) -> bool:
    return all(map(_is_constant, value)) if type(value) is tuple else type(value) in (str, int, float, bool, type(None))
