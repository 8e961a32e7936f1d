"""From the names in a function's bytecode to the objects that they stand for now."""

import builtins
import contextlib
import inspect
from types import CellType, FunctionType, ModuleType
from typing import Any

from surefoot.cache.bytecode import ANY, Import, Path, Step, usage_of
from surefoot.cache.ownership import Ownership, package_of

MISSING: Any = type("Missing", (), {"__module__": "builtins"})()


def content(cell: CellType) -> Any:
    with contextlib.suppress(ValueError):
        return cell.cell_contents
    return MISSING


class Scope:
    def __init__(self, fn: FunctionType, ownership: Ownership) -> None:
        code, self._ownership = fn.__code__, ownership
        self.fn, self.usage = fn, usage_of(code)
        self.is_bound = False  # a method that is held together with its object, and so is called under any name
        self.cells = dict(zip(code.co_freevars, fn.__closure__ or (), strict=True))
        positional = reversed(code.co_varnames[: code.co_argcount])
        self.defaults = dict(zip(positional, reversed(fn.__defaults__ or ()), strict=False)) | (fn.__kwdefaults__ or {})
        self.imported = {each: self.load(each) for each in self.usage.imports}

    def load(self, wanted: Import) -> Any:
        """The user's own module is imported now, or the key would depend on whether the step has run before.

        A library gives None, and a module that cannot be imported gives MISSING.
        """
        try:
            if wanted.level or (is_own := self._ownership.owns_package(package_of(wanted.name))):
                return builtins.__import__(wanted.name, self.fn.__globals__, None, wanted.members, wanted.level)
        except (Exception, SystemExit):
            return MISSING  # the step meets the same error, if it gets that far
        return MISSING if is_own is None else None

    def imported_by_name(self) -> set[str | None]:
        """The modules that the function gives to `import_module`, with None for a name that is computed."""
        names: set[str | None] = set()
        for callee, argument in self.usage.calls:
            if callee[-1].name in ("import_module", "__import__"):
                name = self.find(argument) if argument and argument[0].kind != "parameter" else None
                names.add(name if type(name) is str and not name.startswith(".") else None)
        return names

    def find(self, path: Path) -> Any:
        """The object, or MISSING. No property or other code of the user's is run to find it."""
        value = self._root(path[0])
        for step in path[1:]:
            value = member(value, step)
        return value

    def _root(self, root: Step) -> Any:
        match root.kind:
            case "global":
                return self.fn.__globals__.get(root.name, vars(builtins).get(root.name, MISSING))
            case "free":
                return content(self.cells[root.name])
            case "parameter":
                return self.defaults.get(root.name, MISSING)
            case "import":
                return self.imported[root.name]
        return root.name


def member(owner: Any, step: Step) -> Any:
    if owner is MISSING:
        return MISSING
    if step.kind == "attribute":
        if type(owner) is ModuleType:
            return vars(owner).get(step.name, MISSING)
        return inspect.getattr_static(owner, step.name, MISSING)
    if issubclass(type(owner), dict) and step.name is not ANY:
        return dict.get(owner, step.name, MISSING)
    return MISSING
