"""Tells from the bytecode what the reached code may itself change, and how: a counter, a log, a memo."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from surefoot.cache.bytecode import ANY, MUTATING, Path, Step, Write
from surefoot.cache.cells import Allowed, Change
from surefoot.cache.ownership import Ownership
from surefoot.cache.scope import MISSING, Scope, member

CONTAINERS = (list, dict, set, deque, bytearray)
# An attribute that one of these sets is the object's configuration, and not its state.
CONSTRUCTORS = ("__init__", "__post_init__", "__new__", "model_post_init")
# A method of the user's that has one of these names seems to be called by any code that uses a dict or a list.
_COMMON_METHODS = frozenset(name for kind in (*CONTAINERS, str) for name in dir(kind) if not name.startswith("_"))
_LENGTHENS = frozenset({"append", "appendleft", "extend", "insert"})
_UNREAD = Allowed(Change.ANY, Change.ANY)

_Table = defaultdict[Hashable, Allowed]


def _table() -> _Table:
    return defaultdict(Allowed)


@dataclass
class State:
    """The changes that the reached code may make to each object, by the object's id."""

    containers: _Table = field(default_factory=_table)
    slots: defaultdict[int, _Table] = field(default_factory=lambda: defaultdict(_table))  # by owner, then name or key
    # For objects that the bytecode does not reveal: by the class's name for `self`, and under None for any other.
    attributes: defaultdict[str | None, _Table] = field(default_factory=lambda: defaultdict(_table))
    lists_subclasses: bool = False
    is_vouched_for: bool = False  # the step has a version, so even a history is left out of its key

    def of_members(self, owner: object, *, is_object: bool) -> _Table:
        found = _table()
        kinds = (owner if isinstance(owner, type) else type(owner)).__mro__ if is_object else ()
        named = [self.attributes.get(each) for each in (None, *(kind.__name__ for kind in kinds))] if kinds else []
        for table in (self.slots.get(id(owner)), *named):
            for name, allowed in (table or {}).items():
                found[name] |= allowed
        return found

    def learn(self, scopes: Sequence[Scope], handed_on: Sequence[Any], ownership: Ownership) -> None:
        """Note what the code may change. `handed_on` holds possible arguments, and containers' bound methods."""
        running = list(running_scopes(scopes))
        read = {name for scope in running for name in scope.usage.attributes}
        self.lists_subclasses |= "__subclasses__" in read
        handed_on, on_arguments = list(handed_on), set[tuple[Step, Allowed]]()
        for scope in scopes:
            for callee, argument in scope.usage.arguments:
                if not (callee and _is_library(scope.find(callee), ownership)):
                    handed_on.append(scope.find(argument))
        used = {_name_of(path) for scope in running for path in scope.usage.used()} - {None}
        for scope in running:
            for write in scope.usage.writes:
                place = (
                    write.target if write.how.kind == "method" or write.how.name is ANY else (*write.target, write.how)
                )
                is_used = not self.is_vouched_for and (place in scope.usage.used() or _name_of(place) in used)
                self._note(scope, write, _allowed(scope, write, is_used, is_certain=True))
                if write.target[:1] and write.target[0].kind == "parameter":
                    on_arguments.update(self._note_on_parameter(scope, write, is_used, read))
        for value in handed_on:
            if type(value) is BuiltinFunctionType and value.__name__ in MUTATING:  # as in `log = calls.append`
                self.containers[id(value.__self__)] |= Allowed(Change.ANY, Change.GROWTH)
            for how, allowed in on_arguments if issubclass(type(value), CONTAINERS) else ():
                self._note_on(value, how, allowed)

    def _note(self, scope: Scope, write: Write, allowed: Allowed) -> None:
        if not write.target:
            root = write.how
            self.slots[id(scope.cells[root.name] if root.kind == "free" else scope.fn.__globals__)][root.name] |= (
                allowed
            )
            return
        root, *steps = write.target
        value = scope.find((root,))
        while steps and (inner := member(value, steps[0])) is not MISSING and not _is_descriptor(inner):
            value, steps = inner, steps[1:]
        if value is not MISSING:
            # Where the write is to something further in, a new member of this value is no part of it.
            inside = allowed._replace(between_calls=Change.NONE)
            self._note_on(value, steps[0] if steps else write.how, inside if steps else allowed)

    def _note_on_parameter(
        self, scope: Scope, write: Write, is_used: bool, read: set[str]
    ) -> Iterable[tuple[Step, Allowed]]:
        """Note a write through a parameter, and return what it may do to a collection that is passed in."""
        if scope.fn.__code__.co_name in CONSTRUCTORS:
            return []
        path, possible = (*write.target, write.how), _allowed(scope, write, is_used, is_certain=False)
        if attributes := [step.name for step in path[1:] if step.kind == "attribute"]:
            *outer, method = scope.fn.__code__.co_qualname.split(".")
            is_own = bool(outer) and path[0].name == "self" and len(attributes) == 1 and method not in _COMMON_METHODS
            allowed = _allowed(scope, write, is_used, is_certain=is_own)
            if attributes[-1] not in read:
                allowed = _UNREAD if is_own else Allowed(Change.ANY)
            self.attributes[outer[-1] if is_own else None][attributes[-1]] |= allowed
        return [] if write.how.kind == "attribute" else [(write.how if attributes else path[1], possible)]

    def _note_on(self, value: Any, how: Step, allowed: Allowed) -> None:
        kind = type(value)
        if how.kind == "attribute":
            self.slots[id(vars(value) if issubclass(kind, ModuleType) else value)][how.name] |= allowed
        elif how.kind == "item" and how.name is not ANY and issubclass(kind, dict):
            self.slots[id(value)][how.name] |= allowed
        elif (issubclass(kind, (*CONTAINERS, tuple)) and (how.kind == "item" or hasattr(kind, how.name))) or (
            how.kind == "item" and hasattr(kind, "__array__")
        ):
            self.containers[id(value)] |= allowed


def _name_of(path: Path) -> Step | None:
    """The global, closure or attribute name by which other functions would know the same value."""
    return path[-1] if path[-1].kind in ("attribute", "global", "free") else None


def _allowed(scope: Scope, write: Write, is_used: bool, *, is_certain: bool) -> Allowed:
    """The changes that a write may make. `is_certain` says that it is to this cell, and not just a similar one."""
    how, tested = write.how, scope.usage.tested
    in_a_call = Change.TICK | Change.FILLING | Change.GROWTH
    if write.is_sum or is_certain:
        in_a_call |= Change.RISE | Change.FALL
    # Code that sets something only if it is not yet set does not replace it.
    if is_certain and (*write.target, how) not in tested:
        in_a_call = Change.ANY
    between_calls = Change.TICK if is_certain else Change.NONE
    if is_certain and not is_used:
        between_calls |= Change.RISE if write.is_sum else Change.NONE
        between_calls |= Change.GROWTH if write.is_sum or how.kind == "method" or how.name is ANY else Change.NONE
    lengthens = how.name in _LENGTHENS if how.kind == "method" else write.is_sum and how.kind != "item"
    is_loaded_once = how.name == "extend" and write.target in tested
    return Allowed(in_a_call, between_calls, is_used and lengthens and not is_loaded_once, write.is_reset)


def running_scopes(scopes: Sequence[Scope]) -> Iterable[Scope]:
    """Yield the functions that may run. That leaves out a class's methods which no reached code names."""
    called = {name for scope in scopes for name in scope.usage.names}
    for scope in scopes:
        *outer, name = scope.fn.__code__.co_qualname.split(".")
        is_method = bool(outer) and outer[-1] != "<locals>"
        if not is_method or name in called or name.startswith(("__", "<")) or scope.is_bound:
            yield scope


def _is_descriptor(value: object) -> bool:
    return hasattr(type(value), "__set__")


def _is_library(callee: object, ownership: Ownership) -> bool:
    if type(callee) is FunctionType:
        return not ownership.owns_function(callee) and not hasattr(callee, "__wrapped__")
    return type(callee) is BuiltinFunctionType or hasattr(type(callee), "__objclass__")
