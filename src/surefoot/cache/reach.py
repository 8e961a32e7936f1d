"""What one function, class, module or object reaches directly."""

import functools
import re
import secrets
import sys
from collections.abc import Callable, Collection, Hashable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, TypeVar

from surefoot.cache import libraries, memos, objects
from surefoot.cache.bytecode import Import, Step, usage_of
from surefoot.cache.objects import ATOMS, Parts, flat, is_dunder
from surefoot.cache.ownership import Ownership, package_of
from surefoot.cache.scope import MISSING, Scope, content
from surefoot.cache.state import CONTAINERS, State, first_sight

T = TypeVar("T")

# A decorator's wrapper may hold the user's function and options. Further in, closures hold the library's registries.
_CLOSURE_DEPTH = 3
# These differ between a script and the same file imported, and between folders.
_PLACES = ("__name__", "__file__", "__path__", "__package__", "__spec__")
# Stands for what cannot be known, so that no other process's entry matches.
_THIS_PROCESS = secrets.token_hex(16)


class Seen(NamedTuple):
    """A value, and how it is to be read."""

    value: Any
    as_first_seen: bool = False
    depth: int = 0  # the libraries' objects that lie around it

    @property
    def inner_depth(self) -> int:
        """It stops growing, or objects that refer to each other would be new at each turn of the cycle."""
        return min(self.depth, _CLOSURE_DEPTH) + 1


class Members(NamedTuple):
    """Those of a module's members that a function names."""

    module: ModuleType
    scope: Scope


def is_definition(value: object) -> bool:
    return issubclass(type(value), FunctionType | type | ModuleType | Members)


class Reach:
    def __init__(self, ownership: Ownership, state: State, now: dict[Hashable, Any]) -> None:
        """`now` keeps what has been read for this key, since it takes several walks."""
        self._ownership, self._state, self._now = ownership, state, now
        self.unreadable: list[str] = []
        self.libraries: set[str] = set()
        self.scopes: dict[FunctionType, Scope] = {}
        self.handed_on: list[Any] = []
        self.memos = memos.Memos()
        self._members: dict[tuple[int, int], Members] = {}

    def parts(self, seen: Seen) -> Parts:
        """Its values are atoms, or `Seen`."""
        value, kind = seen.value, type(seen.value)
        self.memos.note(value)
        if not seen.depth and not self._ownership.owns_class(kind):
            self.libraries.add(package_of(kind.__module__))
        if kind is Members:
            return self._module_members(*value)
        if kind is FunctionType:
            return self._function(value) if self._ownership.owns_function(value) else self._library_function(seen)
        if issubclass(kind, type):
            return self._class(value)
        if issubclass(kind, ModuleType):
            if not self._ownership.owns_module(value):
                return Parts("library", [object.__getattribute__(value, "__dict__").get("__name__")])
            return self._namespace(vars(value))
        if kind is CodeType:
            return Parts("code", [usage_of(value).digest])
        if kind is MethodType:
            if type(value.__func__) is FunctionType and self._ownership.owns_function(value.__func__):
                self._scope(value.__func__).is_bound = True
            return Parts("bound", [seen._replace(value=each) for each in (value.__func__, value.__self__)])
        if issubclass(kind, BuiltinFunctionType):
            self._state.note_bound_method(value)
            return Parts("builtin", [value.__name__, seen._replace(value=value.__self__)])
        if issubclass(kind, functools.partial):
            self.handed_on += [*value.args, *value.keywords.values()]
            bound = [value.func, *value.args, *flat(value.keywords)]
            return Parts("partial", [len(value.args), *(seen._replace(value=each) for each in bound)])
        try:
            return self._object(seen)
        except Exception:  # such as a proxy that works only inside a request
            return Parts("unreadable", [_THIS_PROCESS, id(value)])

    def is_state(self, seen: Seen) -> bool:
        return seen.as_first_seen or id(seen.value) in self._state.containers

    def _scope(self, fn: FunctionType) -> Scope:
        return self.scopes.get(fn) or self.scopes.setdefault(fn, Scope(fn, self._ownership))

    def _function(self, fn: FunctionType) -> Parts:
        scope = self._scope(fn)
        usage, values = scope.usage, list[Any]()
        self.handed_on += scope.defaults.values()
        for name in (name for name in usage.globals if name not in _PLACES):
            values += self._variable(scope, Step("global", name), fn.__globals__, fn.__globals__.get(name, MISSING))
        for name, cell in scope.cells.items():
            if name != "__classdict__":  # which later Pythons give a class's hints
                values += self._variable(scope, Step("free", name), cell, content(cell))
        for module in scope.imported.values():
            # It may be found once the function has changed the search path, and its text is not known before then.
            is_unknown = module is MISSING and {"sys", "path"} <= usage.names
            values.append(_THIS_PROCESS if is_unknown else self._narrowed(Seen(module), scope))
        values += self._whole_modules(scope)
        values += self._looked_up_by_name(scope)
        try:
            hints = fn.__annotations__
        except NameError:  # later Pythons evaluate them only now
            hints = {}
        values += map(Seen, [*flat(scope.defaults), None, *flat(hints)])
        values += self._named_in_hints(hints, fn.__globals__)
        return Parts("function", [usage.digest, fn.__doc__, *values, *self._named(Seen(fn), objects.attributes(fn))])

    def _variable(self, scope: Scope, root: Step, owner: object, value: Any) -> list[Any]:
        is_rebound = root.name in self._state.slots.get(id(owner), ())
        is_tally = issubclass(type(value), CONTAINERS) or (is_rebound and type(value) in ATOMS)
        if is_tally and type(value).__module__ in ("builtins", "collections") and scope.usage.only_records(root):
            return []
        if is_rebound:
            return [root.name, Seen(first_sight(owner, ("slot", root.name), lambda: value), as_first_seen=True)]
        return [root.name, self._narrowed(Seen(value), scope)]

    def _narrowed(self, seen: Seen, scope: Scope) -> Seen:
        """An edit to one prompt in a module of prompts leaves the steps that use the others alone."""
        if not issubclass(type(seen.value), ModuleType) or not self._ownership.owns_module(seen.value):
            return seen
        return Seen(self._members.setdefault((id(seen.value), id(scope)), Members(seen.value, scope)))

    def _module_members(self, module: ModuleType, scope: Scope) -> Parts:
        namespace, names = vars(module), scope.usage.names
        if "__dict__" in names:
            return self._namespace(namespace)
        wanted = sorted(names.difference(_PLACES) | {"__getattr__"})
        found = self._named(Seen(namespace), {name: namespace[name] for name in wanted if name in namespace}, names)
        return Parts("members", [self._narrowed(each, scope) if type(each) is Seen else each for each in found])

    def _namespace(self, namespace: dict[str, Any]) -> Parts:
        named = {name: each for name, each in list(namespace.items()) if not is_dunder(name)}
        return Parts("module", self._named(Seen(namespace), named))

    def _whole_modules(self, scope: Scope) -> Iterator[Seen]:
        """Those that are passed on, as in getattr(prompts, name), so that any of their members may be used."""
        for path, count in scope.usage.loads.items():
            if count > scope.usage.selections[path] and issubclass(type(module := scope.find(path)), ModuleType):
                yield Seen(module)

    def _looked_up_by_name(self, scope: Scope) -> Iterator[Any]:
        usage = scope.usage
        if any(name in usage.globals and name not in scope.fn.__globals__ for name in ("globals", "eval", "exec")):
            yield from self._namespace(scope.fn.__globals__).values
        for path in usage.loads:
            if type(memo := scope.find(path)) is memos.LRU_CACHE and len(path) > 1:
                yield Seen(memo)
        for name in sorted(filter(None, scope.imported_by_name())):
            yield Seen(scope.load(Import(name, ("__name__",), 0)))

    def _named_in_hints(self, hints: dict[str, Any], namespace: dict[str, Any]) -> list[Any]:
        """Under `from __future__ import annotations`, a hint is only text."""
        texts = [getattr(hint, "__forward_arg__", hint) for hint in hints.values()]
        found = []
        for dotted in re.findall(r"[^\W\d][\w.]*", " ".join(text for text in texts if type(text) is str)):
            first, *rest = dotted.split(".")
            value = namespace.get(first)
            while rest and type(value) is ModuleType:
                value = vars(value).get(rest.pop(0))
            found.append(Seen(value))
        return found

    def _library_function(self, seen: Seen) -> Parts:
        """Its code is not read, but a decorator's wrapper holds the user's function and the options given for it."""
        fn = seen.value
        held = [*map(content, fn.__closure__ or ()), *flat(objects.attributes(fn))]
        depth = seen.inner_depth
        inside = [Seen(each, True, depth) for each in held if depth <= _CLOSURE_DEPTH or is_definition(each)]
        return Parts("library", [fn.__globals__.get("__name__"), fn.__code__.co_qualname, *inside])

    def _class(self, kind: type) -> Parts:
        subclasses: list[type] = (
            type.__subclasses__(kind) if self._state.lists_subclasses and kind is not object else []
        )
        below = [Seen(each) for each in subclasses if self._ownership.owns_class(each)]
        if not self._ownership.owns_class(kind):
            generic = vars(kind).get("__pydantic_generic_metadata__") or {}
            return Parts("library", [kind.__module__, kind.__qualname__, *map(Seen, generic.get("args", ())), *below])
        members = objects.class_members(kind)
        namespace = getattr(sys.modules.get(kind.__module__), "__dict__", {})
        hinted = self._named_in_hints(members.get("__annotations__", {}), namespace)
        bases = map(Seen, (type(kind), *kind.__bases__))
        return Parts("class", [kind.__name__, *bases, *self._named(Seen(kind), members), *hinted, *below])

    def _object(self, seen: Seen) -> Parts:
        value, kind = seen.value, type(seen.value)
        is_own = self._ownership.owns_class(kind)
        seen = seen._replace(as_first_seen=self.is_state(seen))
        known = self._look(seen, "contents", objects.contents)
        if known is not None:
            inside = known.values
            if issubclass(kind, dict) and id(value) in self._state.slots and not seen.as_first_seen:
                inside = self._named(seen, dict(value))
            elif not set(map(type, inside)) <= ATOMS:
                inside = [each if type(each) in ATOMS else Seen(each, *seen[1:]) for each in inside]
            own = self._attributes(seen) if is_own else []
            if known.is_unordered:
                return known._replace(label=f"set {kind.__name__}", values=inside)
            return known._replace(values=[Seen(kind), *own, *inside])
        if is_own or objects.is_record(kind):
            filled = flat(memos.filled_properties(value, self._ownership)) if is_own else []
            return Parts("object", [Seen(kind), *self._attributes(seen), *(Seen(each, True) for each in filled)])
        if kind is memos.LRU_CACHE and (held := memos.first_results(value, self._ownership)):
            return Parts("memo", [Seen(value.__wrapped__), Seen(held, as_first_seen=True)])
        if libraries.is_machinery(value, seen.depth):
            wrapped = objects.attributes(value).get("__wrapped__")
            return Parts("machinery", [kind.__module__, kind.__name__, Seen(wrapped)])
        return self._library_object(seen)

    def _library_object(self, seen: Seen) -> Parts:
        """It is read as it was first seen, since using it may change it. Its settings are read as they are now."""
        value, kind, inner = seen.value, type(seen.value), Seen(seen.value, True, seen.inner_depth)
        named = self._look(inner, "attributes", libraries.attributes)
        if libraries.is_native(value, seen.depth):
            content = self._look(inner, "fingerprint", objects.fingerprint)
            if content is None and not seen.depth:
                self.unreadable.append(f"{kind.__module__}.{kind.__qualname__}")
            return Parts("native", [Seen(kind), content])
        now = {} if seen.as_first_seen else libraries.settings(value)
        first = self._named(inner, {name: named[name] for name in named if name not in now}, of_object=True)
        current = self._named(inner._replace(as_first_seen=False), now, of_object=True)
        return Parts("object", [Seen(kind), *first, *current])

    def _attributes(self, seen: Seen) -> list[Any]:
        named = self._look(seen, "attributes", objects.attributes)
        return self._named(seen, named, of_object=True)

    def _look(self, seen: Seen, what: str, look: Callable[[Any], T]) -> T:
        return first_sight(seen.value, what, lambda: look(seen.value)) if seen.as_first_seen else self.now(seen, look)

    def now(self, seen: Seen, look: Callable[[Any], T]) -> T:
        if (key := (id(seen.value), look)) not in self._now:
            self._now[key] = seen.value, look(seen.value)
        found: T = self._now[key][1]
        return found

    def _named(
        self, owner: Seen, now: dict[Any, Any], among: Collection[Hashable] | None = None, *, of_object: bool = False
    ) -> list[Any]:
        """Names and their values in turn, with those that are state as they were first seen."""
        state = self._state
        stored, changed = set(state.slots.get(id(owner.value), ())), set[str]()
        if of_object or issubclass(type(owner.value), type):
            stored, changed = stored | state.stored_attributes, state.changed_attributes
        values: list[Any] = []
        for name, value in now.items():
            if name not in stored:
                values += [Seen(name), Seen(value, owner.as_first_seen or name in changed, owner.depth)]
        for name in sorted((name for name in stored if among is None or name in among), key=repr):
            first = first_sight(owner.value, ("slot", name), functools.partial(now.get, name, MISSING))
            if first is not MISSING:
                values += [name, Seen(first, True, owner.depth)]
        return values
