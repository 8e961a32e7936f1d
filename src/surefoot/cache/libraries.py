"""Tells what a library's object says about a step's output from what only makes the object work."""

import functools
import gc
import io
import random
import re
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from surefoot.cache import objects
from surefoot.cache.bytecode import Step, usage_of
from surefoot.cache.ownership import package_of
from surefoot.cache.state import CONSTRUCTORS

# These packages' objects are locks, queues, files, connections, loggers, metrics and mocks.
_MACHINERY = re.compile(
    r"_?(builtins|thread(ing)?|queue|asyncio|concurrent|multiprocessing|subprocess|socket|ssl|select(ors)?|http|io|os"
    r"|tempfile|sqlite3|dbm|shelve|gzip|zipfile|logging|unittest|weakref(set)?|context(lib|vars)|abc|typing"
    r"|types|filelock|(frozen_)?importlib\w*|surefoot|prometheus_client|opentelemetry)"
)
# Deep inside a client, these hold sockets and clocks.
_CONNECTS = re.compile(r"Pool|Connection|Transport")
# Where a connection pool notes which process it belongs to.
_PROCESS_MARKS = frozenset({"pid", "_pid", "_pool_id"})


def is_machinery(value: object, depth: int) -> bool:
    """Whether a value is a lock, a connection or the like. `depth` counts the library objects that enclose it."""
    kind = type(value)
    if kind in (io.StringIO, io.BytesIO) and not depth:
        return False
    # The functions of `random` are methods of one generator, which is seeded anew in each process.
    if kind is random.SystemRandom or value is random.random.__self__:  # type: ignore[attr-defined]
        return True
    return bool(_MACHINERY.fullmatch(package_of(kind.__module__)) or (depth > 1 and _CONNECTS.search(kind.__name__)))


def is_native(value: object, depth: int) -> bool:
    """Whether an object's content is hidden from its attributes. Deep ones are caches or weights, and are ignored."""
    if isinstance(value, random.Random):
        return not depth
    kind = type(value)
    has_hidden_fields = kind.__basicsize__ > _Empty.__basicsize__ or not hasattr(value, "__dict__")
    is_in_python = all("__slots__" in vars(base) for base in kind.__mro__[:-1])
    return depth < 2 and has_hidden_fields and not is_in_python and not attributes(value)


class _Empty:
    pass


def attributes(value: Any) -> dict[str, Any]:
    named = objects.attributes(value).items()
    return {name: each for name, each in named if name not in _PROCESS_MARKS and not _is_lazy(type(value), name)}


def _is_lazy(kind: type, name: str) -> bool:
    """Whether an attribute is filled on first use, by `cached_property` or a library's own version of it."""
    found = type(next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None))
    return found is not FunctionType and hasattr(found, "__get__") and not hasattr(found, "__set__")


def settings(kind: Any, names: Iterable[str]) -> set[str]:
    """The attributes that a program may set on it, and that its own methods leave alone."""
    changed, settable = _written_by_methods(kind)
    return {name for name in names if (name in settable or not name.startswith("_")) and name not in changed}


def is_iterator(kind: type) -> bool:
    return kind.__module__ == "itertools" or (kind.__module__ == "builtins" and kind.__name__.endswith("iterator"))


def iterated(iterator: object) -> list[Any]:
    """What an iterator draws from, such as the list in `itertools.cycle(MODELS)`. Only `gc` can reveal that."""
    return [each for each in gc.get_referents(iterator) if not isinstance(each, type)]


@functools.lru_cache(maxsize=1024)
def _written_by_methods(kind: Any) -> tuple[set[str], set[str]]:
    """The attributes that its methods change, and those that its properties set."""
    members = [pair for base in kind.__mro__ for pair in vars(base).items() if pair[0] not in CONSTRUCTORS]
    methods = [getattr(each, "__wrapped__", each) if type(each) is FunctionType else each for _, each in members]
    properties = [each for _, each in members if type(each) is property]
    return _written([*methods, *(each.fget for each in properties)]), _written([each.fset for each in properties])


def _written(functions: list[Any]) -> set[str]:
    writes = (write for fn in functions if type(fn) is FunctionType for write in usage_of(fn.__code__).writes)
    paths = ((*write.target, write.how) for write in writes if write.target)
    return {path[1].name for path in paths if path[0] == Step("parameter", "self") and path[1].kind == "attribute"}
