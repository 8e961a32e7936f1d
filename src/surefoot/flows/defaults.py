"""Telling an optional input from a value that was bound into a step, as in `lambda to=person: ...`."""

import inspect
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from surefoot.flows.signatures import Signature


class Defaults:
    """The steps' default arguments. A name whose default differs between steps is not treated as an input."""

    def __init__(self, functions: Iterable[tuple[str, Signature]], declared: Collection[str]) -> None:
        self.differing: dict[str, tuple[str, str]] = {}  # by name, two steps that disagree
        self.bound_in_a_loop: set[str] = set()  # of those, the names on which one function's copies disagree
        first: dict[str, tuple[str, Any]] = {}
        first_in_code: dict[tuple[str, int], Any] = {}
        for step, signature in functions:
            for parameter in (each for each in signature.wanted if not each.required):
                name, default = parameter.name, parameter.default
                other, its_default = first.setdefault(name, (step, default))
                if other != step and not _are_same(default, its_default):
                    self.differing.setdefault(name, (other, step))
                if not _are_same(default, first_in_code.setdefault((name, _code_of(signature.fn)), default)):
                    self.bound_in_a_loop.add(name)
        # The flow says outright that these are inputs.
        for name in {*declared} - self.bound_in_a_loop:
            self.differing.pop(name, None)

    def faults(self, names: Collection[str]) -> Iterator[str]:
        """Yield a fault for each of these input names whose default differs, since the steps would not get it."""
        for name in sorted((self.differing.keys() - self.bound_in_a_loop) & {*names}):
            one, other = self.differing[name]
            yield (
                f'{name}: steps "{one}" and "{other}" have different defaults for it, so it is not an input. '
                "Give both the same default, rename one, or declare it in the flow's `input`."
            )


def _code_of(fn: Any) -> int:
    plain = inspect.unwrap(fn)
    return id(getattr(plain, "__code__", plain))


def _are_same(one: Any, other: Any) -> bool:
    try:
        return one is other or bool(one == other)
    except (TypeError, ValueError):  # as arrays do
        return False
