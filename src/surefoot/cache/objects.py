"""What a value is made of: a label, and the values inside it. Neither depends on the process or its hash seed."""

import contextlib
import contextvars
import dataclasses
import enum
import functools
import hashlib
import pickle
import re
import typing
from collections import ChainMap, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from types import MappingProxyType, MemberDescriptorType, SimpleNamespace
from typing import Any, NamedTuple

from surefoot.cache.cells import notes
from surefoot.cache.ownership import package_of

ATOMS = frozenset({str, bytes, int, float, complex, bool, type(None), type(...)})
# Their objects are values, and say all that they hold in their repr.
_BY_REPR = frozenset({"datetime", "decimal", "fractions", "uuid", "zoneinfo", "ipaddress", "operator", "array"})
# Data of more values than this is taken apart only when its fingerprint has changed, which is far quicker to tell.
LARGE = 2_000
_CLASS_FACTS = frozenset({"__doc__", "__annotations__", "__required_keys__", "__private_attributes__"})
_NO_FACTS = frozenset({"__module__", "__qualname__", "_abc_impl", "__hash__", "__signature__"})


class Parts(NamedTuple):
    label: str
    values: list[Any]
    is_unordered: bool = False


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def flat(mapping: Mapping[Any, Any]) -> list[Any]:
    return [each for pair in list(mapping.items()) for each in pair]


def is_record(kind: type) -> bool:
    """An object that is only data, whoever defined its class."""
    return kind is SimpleNamespace or dataclasses.is_dataclass(kind) or hasattr(kind, "__pydantic_fields_set__")


def fingerprint(value: Any) -> bytes | None:
    """A hash of the value's pickle, or None if it cannot be pickled."""
    digest = hashlib.sha256()
    try:
        pickle.Pickler(SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL).dump(value)
    except Exception:
        return None
    return digest.digest()


def contents(value: Any) -> Parts | None:
    """The parts of a built-in value, or of a library's text, table or type. None for any other value."""
    kind = type(value)
    package = package_of(kind.__module__)
    if issubclass(kind, enum.Enum):
        return Parts("member", [value._name_, value._value_])
    if issubclass(kind, dict):
        items = [each for pair in list(dict.items(value)) for each in pair] if kind is dict else flat(value)
        return Parts("dict", [*items, value.default_factory] if issubclass(kind, defaultdict) else items)
    if issubclass(kind, list | tuple | deque):
        return Parts("sequence", list(value))
    if issubclass(kind, set | frozenset):
        return Parts("set", sorted(value, key=_order), is_unordered=True)
    for atom, plain in ((str, str.__str__), (int, int.__index__), (float, float.__float__), (bytes, bytes)):
        if issubclass(kind, atom):
            return Parts("atom", [plain(value)])
    if kind in (MappingProxyType, ChainMap):
        return Parts("mapping", flat(value))
    if kind is re.Pattern:
        return Parts("pattern", [value.pattern, int(value.flags)])
    if issubclass(kind, PurePath):
        return Parts("path", [str(value)])
    if package in _BY_REPR or kind in (range, slice, bytearray):
        return Parts("repr", [_repr(value)])
    if kind in (property, staticmethod, classmethod):
        return Parts("method", [value.fget, value.fset] if kind is property else [value.__func__])
    if issubclass(kind, functools.cached_property):
        return Parts("method", [value.func])
    if kind is contextvars.ContextVar:
        # Asked in an empty context, it gives its default.
        with contextlib.suppress(LookupError):
            return Parts("default", [contextvars.Context().run(value.get)])
    if kind is dataclasses.Field:
        return Parts("field", [value.type, value.default, value.default_factory, value.metadata])
    if package in ("typing", "types", "typing_extensions") and kind is not SimpleNamespace:
        return _hint(value)
    return _of_library(value, package)


def _hint(value: Any) -> Parts | None:
    if (origin := typing.get_origin(value)) is not None:
        return Parts("hint", [origin, *typing.get_args(value)])
    names = ("__forward_arg__", "__supertype__", "__value__", "__bound__", "_name")
    found = [getattr(value, name, None) for name in names]
    return Parts("hint", found) if any(each is not None for each in found) else None


def _of_library(value: Any, package: str) -> Parts | None:
    name = type(value).__name__
    if package == "jinja2" and hasattr(value, "root_render_func"):
        # A template keeps no source, only what it was compiled to.
        compiled = [value.root_render_func, *value.blocks.values()]
        return Parts("template", [*(each.__code__ for each in compiled), value.environment])
    if package == "jinja2" and hasattr(value, "loader"):
        options = {name: each for name, each in vars(value).items() if name != "cache"}
        return Parts("templates", flat(options))
    if package == "pydantic" and name == "FieldInfo":
        return Parts("field", flat(dict(value.__repr_args__()) | {"annotation": value.annotation}))
    if package == "pydantic" and name == "TypeAdapter":
        return Parts("adapter", [value._type])
    if package == "pydantic_core" and name.endswith("Url"):
        return Parts("url", [str(value)])
    if package == "sqlalchemy":
        return _of_sqlalchemy(value)
    if package == "tqdm" and hasattr(value, "iterable"):
        return Parts("progress", [value.iterable])
    if (package == "numpy" and hasattr(value, "tobytes")) or (package == "pandas" and hasattr(value, "to_csv")):
        return _cells(value, _array if package == "numpy" else _table)
    return None


def _of_sqlalchemy(value: Any) -> Parts:
    """The parts of a SQLAlchemy object: its repr and its SQL, since its attributes are full of addresses."""
    if isinstance(value, Sequence):
        return Parts("row", list(value))
    element = value.expression if getattr(type(value), "is_attribute", False) else value
    if getattr(type(element), "is_clause_element", False) is not True:
        return Parts("repr", [_repr(value)])
    compiled = element.compile()
    return Parts("sql", [_repr(element), str(compiled), list((compiled.params or {}).values())])


def _repr(value: object) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _cells(value: Any, read: Callable[[Any], Parts]) -> Parts:
    if value.size <= LARGE:
        return read(value)
    is_read_only = read is _array and not value.flags.writeable
    known, mark = notes.about(value), b"read-only" if is_read_only else fingerprint(value)
    if mark is None or known.get("cells", (None,))[0] != mark:
        known["cells"] = mark, read(value)
    parts: Parts = known["cells"][1]
    return parts


def _array(array: Any) -> Parts:
    held = array.tolist() if array.dtype.hasobject else hashlib.sha256(array.tobytes()).digest()
    return Parts("array", [str(array.dtype), array.shape, held])


def _table(table: Any) -> Parts:
    frame = table.to_frame() if table.ndim == 1 else table
    digest = hashlib.sha256()
    for cells in (frame.index, frame.columns, *(column for _, column in frame.items())):
        array = cells.to_numpy()
        digest.update(ascii(list(map(_cell, array))).encode() if array.dtype.hasobject else array.tobytes())
    return Parts("table", [ascii([frame.index.names, frame.columns.names, *map(str, frame.dtypes)]), digest.digest()])


def _cell(value: Any) -> Any:
    """A table's cell, with an array expanded: the repr of a long one, such as an embedding, omits its middle."""
    return _array(value) if type(value).__name__ == "ndarray" else value


def _order(value: object) -> str:
    """A sort key that orders a set's members alike in every process, as far as they have names."""
    if type(value) in ATOMS:
        return hex(value) if type(value) is int else repr(value)
    name = value._name_ if isinstance(value, enum.Enum) else getattr(value, "__qualname__", "")
    return f"{type(value).__name__} {name}"


def attributes(value: Any) -> dict[str, Any]:
    """An object's own attributes, without those that it computes on first use."""
    kind: Any = type(value)
    found: dict[str, Any] = {}
    with contextlib.suppress(AttributeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for base in (base for base in kind.__mro__ if "__slots__" in vars(base)):
        for name, slot in vars(base).items():
            if type(slot) is MemberDescriptorType:
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(value)
    for name in ("__pydantic_extra__", "__pydantic_private__"):
        found.update(found.get(name) or {})
    is_member = issubclass(kind, enum.Enum)
    return {
        name: each
        for name, each in found.items()
        if name == "__wrapped__"
        or not (is_dunder(str(name)) or (is_member and name.endswith("_")) or name in computed_later(kind))
    }


@functools.lru_cache(maxsize=1024)
def computed_later(kind: type) -> frozenset[str]:
    members = (pair for base in kind.__mro__ for pair in vars(base).items())
    return frozenset(name for name, each in members if type(each).__name__ == "cached_property")


def class_members(kind: type) -> dict[str, Any]:
    """What the class's author wrote, without what Python and libraries keep there for themselves."""
    own, is_enum = dict(vars(kind)), issubclass(kind, enum.Enum)

    def is_written(name: str, value: object) -> bool:
        if name in _NO_FACTS or (is_enum and name.startswith("_") and name.endswith("_") and not callable(value)):
            return False
        if name in _CLASS_FACTS:
            return bool(value)
        is_code = type(value).__name__ in ("function", "classmethod", "staticmethod", "property")
        return not is_dunder(name) or is_code or type(value) is str

    members = {name: value for name, value in own.items() if is_written(name, value)}
    if "__dataclass_fields__" in own:
        members["fields"] = own["__dataclass_fields__"]
        # A dataclass with no docstring is given its signature, which names modules and addresses.
        if str(own.get("__doc__")).startswith(f"{kind.__name__}("):
            del members["__doc__"]
    if decorators := own.get("__pydantic_decorators__"):
        members["fields"] = kind.model_fields if hasattr(kind, "model_fields") else own.get("__pydantic_fields__")
        groups = [getattr(decorators, each.name) for each in dataclasses.fields(decorators)]
        members["validators"] = [(name, each.info) for group in groups for name, each in group.items()]
    if is_enum:
        members["members"] = {name: each._value_ for name, each in own["_member_map_"].items()}
    return members
