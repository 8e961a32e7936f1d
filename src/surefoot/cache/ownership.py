"""Tells the user's own code from the standard library, installed libraries and Surefoot."""

import functools
import importlib.util
import inspect
import os
import sys
import sysconfig
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

_LIBRARY_FOLDERS = frozenset({"site-packages", "dist-packages"})


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


@functools.lru_cache(maxsize=4096)
def _is_standard(file: str) -> bool:
    path = Path(file).resolve()
    return not _is_installed(file) and path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())


@functools.lru_cache(maxsize=4096)
def _is_installed(file: str) -> bool:
    return not _LIBRARY_FOLDERS.isdisjoint(Path(file).parts)


def is_library_file(file: str) -> bool:
    return file.startswith("<frozen") or _is_installed(file) or _is_standard(file)


def _file_of(namespace: dict[str, Any]) -> str | None:
    return namespace.get("__file__") or next(iter(namespace.get("__path__") or ()), None)


class Ownership:
    """Decides which code is the user's. The step's own package is, even if it is installed, as in an image."""

    def __init__(self, step: Any) -> None:
        while isinstance(step, functools.partial):
            step = step.func
        step = inspect.unwrap(step)
        module = getattr(step if inspect.isroutine(step) or inspect.isclass(step) else type(step), "__module__", "")
        self.package = package_of(module)
        namespace = getattr(step, "__globals__", None) or getattr(sys.modules.get(module), "__dict__", {})
        file, packages = namespace.get("__file__"), str(namespace.get("__package__") or "").split(".")
        # The folder that the step's module, or its outermost package, lies in.
        self.folder = file and os.path.normpath(
            Path(file).absolute().parent.joinpath(*(".." for each in packages if each))
        )

    def _owns(self, module: object, file: str | None) -> bool:
        package = package_of(module)
        if package == "surefoot":
            return False
        if file is None:
            return package not in sys.stdlib_module_names
        return not _is_standard(file) and (package == self.package or not _is_installed(file))

    def owns_function(self, fn: FunctionType) -> bool:
        # This goes by the function's globals, since a library's decorator copies __module__ from what it wraps.
        return self.owns_namespace(fn.__globals__)

    def owns_module(self, module: ModuleType) -> bool:
        return self.owns_namespace(object.__getattribute__(module, "__dict__"))  # a lazy module stays unloaded

    def owns_namespace(self, namespace: dict[str, Any]) -> bool:
        return self._owns(namespace.get("__name__"), _file_of(namespace))

    def owns_class(self, kind: type) -> bool:
        module = sys.modules.get(kind.__module__)
        if module is None or self.owns_module(module):
            return True
        # make_dataclass and its like leave their own module's name on what they make.
        return kind.__module__ in ("types", "abc", "pydantic.main") and kind.__name__ not in vars(module)

    def owns_package(self, name: str) -> bool | None:
        """Whether a package is the user's, or None if there is no such package. Nothing is imported to find out."""
        if (module := sys.modules.get(name)) is not None:
            return self.owns_module(module)
        if (spec := importlib.util.find_spec(name)) is None:
            return None
        file = spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None)
        return self._owns(name, file)
