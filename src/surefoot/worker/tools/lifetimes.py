"""Telling the objects that a pass has made from those that outlive it."""

import contextlib
import functools
import sys
import types
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from surefoot.cache.objects import ATOMS
from surefoot.cache.ownership import Ownership
from surefoot.worker.tools.members import members_of

# By id, the objects that tools have worked on, each with the mark of the pass that met it first.
_met: dict[int, tuple[weakref.ref[Any], object]] = {}


class Lifetimes:
    """An object outlives the pass if a module or the step's function holds it, or if an earlier pass has met it."""

    def __init__(self, step: Callable[..., Any] | None) -> None:
        self._step, self._mark = step, object()
        self._held: dict[str, dict[int, object]] = {}  # The objects are kept, so that nothing else takes their ids.

    def outlives(self, value: object, owner: Ownership) -> bool:
        if (met := _met.get(key := id(value))) is None:
            with contextlib.suppress(TypeError):  # A plain dict or list takes no weak reference.
                _met[key] = weakref.ref(value, lambda _: _met.pop(key, None)), self._mark
        if owner.package not in self._held:
            self._held[owner.package] = self._search(owner)
        return (met is not None and met[1] is not self._mark) or key in self._held[owner.package]

    def _search(self, owner: Ownership) -> dict[int, object]:
        modules = (each for each in list(sys.modules.values()) if type(each) is types.ModuleType)
        own = [each for module in modules if owner.owns_module(module) for each in list(vars(module).values())]
        found, waiting = dict[int, object](), [self._step, *own]
        while waiting:
            if type(value := waiting.pop()) not in ATOMS and id(value) not in found:
                found[id(value)] = value
                waiting += _held_by(value)
        # An object's attributes last as long as it does. A container's items may have been put there by this pass.
        objects = [each for each in found.values() if not issubclass(type(each), dict | list | set | deque)]
        members = (members_of(each, owner) or () for each in objects)
        return found | {id(it): it for each in members for it in (each.values() if isinstance(each, dict) else each)}


def _held_by(value: Any) -> Iterable[Any]:
    if type(value) is types.FunctionType:
        return [*(value.__closure__ or ()), *(value.__defaults__ or ())]
    if type(value) is types.MethodType:
        return value.__self__, value.__func__
    if type(value) is functools.partial:
        return value.func, *value.args, *value.keywords.values()
    with contextlib.suppress(ValueError):  # The variable has no value yet.
        return [value.cell_contents] if type(value) is types.CellType else ()
    return ()
