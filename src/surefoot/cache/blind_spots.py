"""Finds what a function does that no cache key can cover. Its step is then computed anew each time."""

import contextlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from types import ModuleType

from surefoot.cache.bytecode import Path
from surefoot.cache.ownership import Ownership, package_of
from surefoot.cache.scope import MISSING, Scope

VOUCH = 'To cache it all the same, give it cache={"version": 1}, and raise that number after such a change.'

_RUNS_UNSEEN = re.compile(
    r"subprocess\.(run|call|check_\w+|Popen|get\w*output)|(os|posix)\.(system|popen|\w*spawn\w*|fork)"
    r"|asyncio\..*create_subprocess_\w+|concurrent\..*ProcessPoolExecutor.*|ctypes\..*DLL.*"
    r"|multiprocessing\.(?!dummy).*\b(Pool|Process|get_context)\b.*"
)
_FINDS_CODE = re.compile(
    r"sys\.modules.*|(runpy|pkgutil)\.(run_\w+|resolve_name|iter_modules|walk_packages)"
    r"|.*\.(spec_from_file_location|SourceFileLoader|entry_points|import_string)"
)
_NAMED_LIKE_A_READER = re.compile(r"(im)?read|parse|iterparse|load|open|(read|load|scan)_\w+|from_(file|path)")


def blind_spots(scope: Scope, ownership: Ownership) -> Iterator[str]:
    """Yield the reasons not to cache this function. Each completes the sentence "Not cached, because ..."."""
    where = scope.fn.__qualname__
    if None in scope.imported_by_name():
        yield f"{where} imports a module by a computed name, and an edit to that module would go unnoticed"
    for path in scope.usage.loads:
        if (name := library_name(scope, path, ownership)) is None:
            continue
        if _RUNS_UNSEEN.fullmatch(name):
            yield f"{where} uses {name}, and the files that another program reads cannot be seen"
        elif _FINDS_CODE.fullmatch(name):
            yield f"{where} finds code through {name}, and an edit to that code would go unnoticed"
        elif _NAMED_LIKE_A_READER.fullmatch(name.rpartition(".")[2]) and _is_native(name):
            yield f"{where} calls {name}, and the files that native code reads cannot be seen"


def library_name(scope: Scope, path: Path, ownership: Ownership) -> str | None:
    """The library name that `path` stands for, such as "subprocess.run". None for the user's own code and data."""
    attributes = [step.name for step in path[1:] if step.kind == "attribute"]
    if path[0].kind == "import" and scope.find(path[:1]) is None:
        wanted = path[0].name
        return ".".join([wanted.name if wanted.members else package_of(wanted.name), *attributes])
    for length in range(1, len(path) + 1):
        if (value := scope.find(path[:length])) is MISSING:
            break
        if (name := _name_if_library(value, ownership)) is not None:
            return ".".join([name, *(step.name for step in path[length:] if step.kind == "attribute")])
    return None


def _name_if_library(value: object, ownership: Ownership) -> str | None:
    if isinstance(value, ModuleType):
        return None if ownership.owns_module(value) else object.__getattribute__(value, "__dict__").get("__name__")
    named = value if inspect.isroutine(value) or issubclass(type(value), type) else type(value)
    name = getattr(named, "__module__", None)
    module = sys.modules.get(name or "")
    if module is None or name == "builtins" or ownership.owns_module(module):
        return None
    return f"{name}.{getattr(named, '__qualname__', '')}"


def _is_native(name: str) -> bool:
    if package_of(name) not in sys.stdlib_module_names:
        with contextlib.suppress(Exception):
            found = pkgutil.resolve_name(name)
            return inspect.isroutine(found) and not (inspect.isfunction(found) or inspect.ismethod(found))
    return False
