"""What one function, class, module or object reaches directly."""

import functools
import re
import secrets
import sys
from collections.abc import Callable, Collection, Hashable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, TypeVar

from surefoot.cache import environment, libraries, memos, objects
from surefoot.cache.bytecode import Import, Step, usage_of
from surefoot.cache.cells import Allowed, Change
from surefoot.cache.objects import ATOMS, Parts, flat, is_dunder
from surefoot.cache.ownership import Ownership, package_of
from surefoot.cache.scope import MISSING, Scope, content
from surefoot.cache.state import CONTAINERS, State

T = TypeVar("T")

# A decorator's wrapper may hold the user's function and options. Further in, closures hold the library's registries.
_CLOSURE_DEPTH = 3
# These differ between a script and the same file imported, and between folders.
_PLACES = ("__name__", "__file__", "__path__", "__package__", "__spec__")
# A library's object changes as it is used, and steps that are not cached may move its clocks.
_BY_USE = Allowed(Change.ANY, Change.TICK)
_FILLED_ONCE = Allowed(Change.FILLING | Change.GROWTH)
# Goes into the key in place of a value that cannot be read, so that no other process's entry matches.
_THIS_PROCESS = secrets.token_hex(16)


class Seen(NamedTuple):
    """A value, and how it is to be read."""

    value: Any
    is_in_use: bool = False  # it lies in a cell that any call may overwrite, so it needs no cells of its own
    depth: int = 0  # the libraries' objects that lie around it
    is_opened: bool = False  # it is a collection that is a cell itself, and its members are wanted

    @property
    def inner_depth(self) -> int:
        """The depth of the values inside. It is capped, or a cycle of objects would look new at each turn."""
        return min(self.depth, _CLOSURE_DEPTH) + 1


class Held(NamedTuple):
    """A value that is in a cell."""

    owner: object
    name: Hashable
    seen: Seen
    allowed: Allowed


class Members(NamedTuple):
    """Those of a module's members that a function names."""

    module: ModuleType
    scope: Scope


def _is_definition(value: object) -> bool:
    return issubclass(type(value), FunctionType | type | ModuleType | Members)


def _held(owner: object, name: Hashable, seen: Seen, allowed: Allowed) -> Seen | Held:
    if not allowed or seen.is_in_use:
        return seen
    return Held(owner, name, seen._replace(is_in_use=allowed.in_a_call == Change.ANY), allowed)


class Reach:
    def __init__(self, ownership: Ownership, state: State, now: dict[Hashable, Any]) -> None:
        """`now` keeps what has been read for this key, since it takes several walks."""
        self._ownership, self._state, self._now = ownership, state, now
        self.unreadable: list[str] = []
        self.has_flow = False
        self.libraries: set[str] = set()
        self.setting_names: set[str] = set()
        self.scopes: dict[FunctionType, Scope] = {}
        self.handed_on: list[Any] = []
        self.memos = memos.Memos()
        self._members: dict[tuple[int, int], Members] = {}

    def parts(self, seen: Seen) -> Parts:
        """The parts of one value, each of which is an atom, a `Seen` or a `Held`."""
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
            self.handed_on.append(value)
            return Parts("builtin", [value.__name__, seen._replace(value=value.__self__)])
        if issubclass(kind, functools.partial):
            self.handed_on += [*value.args, *value.keywords.values()]
            bound = [value.func, *value.args, *flat(value.keywords)]
            return Parts("partial", [len(value.args), *(seen._replace(value=each) for each in bound)])
        try:
            return self._object(seen)
        except Exception:  # such as a proxy that works only inside a request
            return Parts("unreadable", [_THIS_PROCESS, id(value)])

    def is_own_definition(self, value: Any) -> bool:
        kind, ownership = type(value), self._ownership
        if kind is FunctionType:
            return ownership.owns_function(value)
        if issubclass(kind, type):
            return ownership.owns_class(value)
        return kind is Members or (issubclass(kind, ModuleType) and ownership.owns_module(value))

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
        rebound = self._state.slots.get(id(owner), {}).get(root.name, Allowed())
        is_tally = issubclass(type(value), CONTAINERS) or (rebound and type(value) in ATOMS)
        if is_tally and type(value).__module__ in ("builtins", "collections") and scope.usage.only_records(root):
            return []
        return [root.name, _held(owner, root.name, self._narrowed(Seen(value), scope), rebound)]

    def _narrowed(self, seen: Seen, scope: Scope) -> Seen:
        """Narrow a user's module to the members that the function names, so that editing others keeps the key."""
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
        """Yield the modules that are used whole, as in getattr(prompts, name), where any member may be read."""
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
        """Resolve the names in hints that are only text, as they are under `from __future__ import annotations`."""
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
        """The parts of a library's function: its name and closure, which may hold the user's function and options."""
        fn = seen.value
        held = [*map(content, fn.__closure__ or ()), *flat(objects.attributes(fn))]
        depth = seen.inner_depth
        inside = [
            _held(fn, at, Seen(each, seen.is_in_use, depth), _BY_USE)
            for at, each in enumerate(held)
            if each is not MISSING and (depth <= _CLOSURE_DEPTH or _is_definition(each))
        ]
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
        self.setting_names |= environment.setting_names(kind)
        namespace = getattr(sys.modules.get(kind.__module__), "__dict__", {})
        hinted = self._named_in_hints(members.get("__annotations__", {}), namespace)
        bases = map(Seen, (type(kind), *kind.__bases__))
        return Parts("class", [kind.__name__, *bases, *self._named(Seen(kind), members), *hinted, *below])

    def _object(self, seen: Seen) -> Parts:
        value, kind = seen.value, type(seen.value)
        if not seen.is_in_use and (allowed := self._state.containers.get(id(value))) and not seen.is_opened:
            return Parts("same", [_held(value, None, seen._replace(is_opened=True), allowed)])
        seen, is_own = seen._replace(is_opened=False), self._ownership.owns_class(kind)
        if (known := self.now(value, objects.contents)) is not None:
            inside = known.values
            if issubclass(kind, dict) and id(value) in self._state.slots:
                inside = [*self._named(seen, dict(value)), *map(Seen, inside[2 * len(value) :])]
            elif not set(map(type, inside)) <= ATOMS:
                inside = [each if type(each) in ATOMS else Seen(each, *seen[1:]) for each in inside]
            own = self._attributes(seen) if is_own else []
            if known.is_unordered:
                return known._replace(label=f"set {kind.__name__}", values=inside)
            return known._replace(values=[Seen(kind), *own, *inside])
        if is_own or objects.is_record(kind):
            return Parts("object", [Seen(kind), *self._attributes(seen), *(self._properties(seen) if is_own else ())])
        if kind is memos.LRU_CACHE:
            results = Seen(memos.results(value, self._ownership), seen.is_in_use)
            allowed = Allowed(Change.GROWTH, Change.GROWTH) if memos.takes_arguments(value) else _FILLED_ONCE
            return Parts("memo", [Seen(value.__wrapped__), _held(value, "results", results, allowed)])
        if libraries.is_iterator(kind):
            held = Seen(libraries.iterated(value), seen.is_in_use, seen.depth)
            return Parts("iterator", [Seen(kind), _held(value, "iterated", held, Allowed(Change.ANY, Change.ANY))])
        if libraries.is_machinery(value, seen.depth):
            self.has_flow |= kind.__module__.startswith("surefoot.") and kind.__name__ in ("Flow", "Engine")
            wrapped = objects.attributes(value).get("__wrapped__")
            return Parts("machinery", [kind.__module__, kind.__name__, Seen(wrapped)])
        return self._library_object(seen)

    def _library_object(self, seen: Seen) -> Parts:
        """The parts of a library's object. Its settings are in the key, and the rest may change as it is used."""
        value, kind, inner = seen.value, type(seen.value), seen._replace(depth=seen.inner_depth)
        if libraries.is_native(value, seen.depth):
            if (content := self.now(value, objects.fingerprint)) is None and not seen.depth:
                self.unreadable.append(f"{kind.__module__}.{kind.__qualname__}")
            return Parts("native", [Seen(kind), _held(value, "content", inner._replace(value=content), _BY_USE)])
        named = self.now(value, libraries.attributes)
        settings = libraries.settings(kind, named)
        rest = inner._replace(value={name: each for name, each in named.items() if name not in settings})
        own = self._named(inner, {name: named[name] for name in named if name in settings}, is_object=True)
        return Parts("object", [Seen(kind), _held(value, None, rest, _BY_USE), *own])

    def _attributes(self, seen: Seen) -> list[Any]:
        return self._named(seen, self.now(seen.value, objects.attributes), is_object=True)

    def _properties(self, seen: Seen) -> list[Any]:
        """What its `cached_property`s hold."""
        kind: Any = type(seen.value)
        later, filled = objects.computed_later(kind), getattr(seen.value, "__dict__", {})
        cells = [(name, seen._replace(value=filled.get(name, MISSING))) for name in sorted(later)]
        return [each for name, inner in cells for each in (name, _held(seen.value, name, inner, _FILLED_ONCE))]

    def now(self, value: Any, look: Callable[[Any], T]) -> T:
        if (key := (id(value), look)) not in self._now:
            self._now[key] = value, look(value)
        found: T = self._now[key][1]
        return found

    def _named(
        self, owner: Seen, now: dict[Any, Any], among: Collection[Hashable] | None = None, *, is_object: bool = False
    ) -> list[Any]:
        """Names and their values in turn. Those that the code may change are in cells, even while they are absent."""
        cells = self._state.of_members(owner.value, is_object=is_object or issubclass(type(owner.value), type))
        absent = [] if owner.is_in_use else [each for each in cells if each not in now and (not among or each in among)]
        values: list[Any] = []
        for name in (*now, *sorted(absent, key=repr)):
            inner = Seen(now.get(name, MISSING), owner.is_in_use, owner.depth)
            values += [name if type(name) in ATOMS else Seen(name), _held(owner.value, name, inner, cells[name])]
        return values
