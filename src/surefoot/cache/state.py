"""Tells a program's state from its constants. State is what the reached code itself changes: a counter, a log, a memo.

State enters the key as this process first saw it. So an edit to its first value still counts, and using it does not.
"""

import sys
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, TypeVar

from surefoot.cache.bytecode import ANY, MUTATING, Step, Write
from surefoot.cache.ownership import Ownership
from surefoot.cache.scope import MISSING, Scope, member

T = TypeVar("T")

CONTAINERS = (list, dict, set, deque, bytearray)
# What these set is the object's configuration.
CONSTRUCTORS = ("__init__", "__post_init__", "__new__", "model_post_init")
_LEAST_BEFORE_SWEEP = 1_000


class _FirstSights:
    def __init__(self) -> None:
        # An owner is kept, so that its id is not given to another object.
        self._seen: dict[int, tuple[object, dict[Hashable, Any]]] = {}
        self._sweep_at = _LEAST_BEFORE_SWEEP
        self._guard = threading.Lock()

    def __call__(self, owner: object, what: Hashable, look: Callable[[], T]) -> T:
        if what not in (known := self.about(owner)):
            known.setdefault(what, look())
        found: T = known[what]
        return found

    def about(self, owner: object) -> dict[Hashable, Any]:
        with self._guard:
            if len(self._seen) > self._sweep_at:
                # Two references are ours: the entry's, and the argument of getrefcount.
                self._seen = {key: entry for key, entry in self._seen.items() if sys.getrefcount(entry[0]) > 2}
                self._sweep_at = _LEAST_BEFORE_SWEEP + 2 * len(self._seen)
            return self._seen.setdefault(id(owner), (owner, {}))[1]

    def has_seen(self, owner: object) -> bool:
        return id(owner) in self._seen

    def peek(self, owner: object, what: Hashable) -> Any:
        return self._seen.get(id(owner), (None, {}))[1].get(what)


first_sight = _FirstSights()


class State:
    """Objects are known by id, which holds for one walk."""

    def __init__(self) -> None:
        self.containers: set[int] = set()
        self.slots: defaultdict[int, set[Hashable]] = defaultdict(set)  # by owner, the names or keys that are stored
        # Of an object that the bytecode does not reveal, such as `self`: these hold for every object.
        self.stored_attributes: set[str] = set()
        self.changed_attributes: set[str] = set()
        self._writes_to_arguments: set[Step] = set()
        self.lists_subclasses = False

    def learn(self, scopes: Sequence[Scope], handed_on: Sequence[Any], ownership: Ownership) -> None:
        """`handed_on` are objects that some function may get as an argument."""
        handed_on = list(handed_on)
        called = {name for scope in scopes for name in scope.usage.names}
        self.lists_subclasses = "__subclasses__" in called
        for scope in scopes:
            for root in scope.usage.rebound:
                self.slots[id(scope.cells[root.name] if root.kind == "free" else scope.fn.__globals__)].add(root.name)
            for callee, argument in scope.usage.arguments:
                if not (callee and _is_library(scope.find(callee), ownership)):
                    handed_on.append(scope.find(argument))
            if _may_run(scope, called):
                for write in scope.usage.writes:
                    self._note(scope, write)
        for value in handed_on:
            for how in self._writes_to_arguments if issubclass(type(value), CONTAINERS) else ():
                self._note_on(value, how)

    def note_bound_method(self, method: BuiltinFunctionType) -> None:
        """As in `log = calls.append`."""
        if method.__name__ in MUTATING:
            self.containers.add(id(method.__self__))

    def size(self) -> int:
        named = len(self.stored_attributes) + len(self.changed_attributes) + self.lists_subclasses
        return len(self.containers) + sum(map(len, self.slots.values())) + named

    def _note(self, scope: Scope, write: Write) -> None:
        (root, *steps), how = write
        value = scope.find((root,))
        while steps and (inner := member(value, steps[0])) is not MISSING and not _is_descriptor(inner):
            value, steps = inner, steps[1:]
        if value is not MISSING:
            self._note_on(value, steps[0] if steps else how)
        if root.kind != "parameter" or scope.fn.__code__.co_name in CONSTRUCTORS:
            return
        attributes = [step.name for step in write.target[1:] if step.kind == "attribute"]
        if how.kind == "attribute":
            self.stored_attributes.add(how.name)
            return
        self.changed_attributes.update(attributes[-1:])
        is_nested = len(write.target) > 1 and not attributes
        self._writes_to_arguments.add(write.target[1] if is_nested else how)

    def _note_on(self, value: Any, how: Step) -> None:
        kind = type(value)
        if how.kind == "attribute":
            self.slots[id(vars(value) if issubclass(kind, ModuleType) else value)].add(how.name)
        elif how.kind == "item" and how.name is not ANY and issubclass(kind, dict):
            self.slots[id(value)].add(how.name)
        elif (issubclass(kind, (*CONTAINERS, tuple)) and (how.kind == "item" or hasattr(kind, how.name))) or (
            how.kind == "item" and hasattr(kind, "__array__")
        ):
            self.containers.add(id(value))


def _is_descriptor(value: object) -> bool:
    return hasattr(type(value), "__set__")


def _is_library(callee: object, ownership: Ownership) -> bool:
    if type(callee) is FunctionType:
        return not ownership.owns_function(callee) and not hasattr(callee, "__wrapped__")
    return type(callee) is BuiltinFunctionType or hasattr(type(callee), "__objclass__")


def _may_run(scope: Scope, called: set[str]) -> bool:
    """A class is reached as a whole. A method of it that no reached code names, such as a setter, changes nothing."""
    *outer, name = scope.fn.__code__.co_qualname.split(".")
    is_method = bool(outer) and outer[-1] != "<locals>"
    return not is_method or name in called or name.startswith(("__", "<")) or scope.is_bound
