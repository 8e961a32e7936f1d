"""Jinja with nothing to reach but JSON, and with bounds on what an expression may build."""

import contextvars
import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from jinja2 import StrictUndefined, Undefined, filters, pass_eval_context
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from surefoot.model import tags
from surefoot.model.errors import did_you_mean
from surefoot.model.limits import MAX_ITEMS, MAX_VALUE_BYTES

# The most loop iterations and calls in one template. This limit is the only way to stop one that runs away.
MAX_TURNS = 1_000_000
_MAX_NUMBER_BITS = 10_000
# These methods allocate as much as an argument asks for, before any limit on size could be checked.
_PADDING_METHODS = frozenset({"center", "ljust", "rjust", "zfill", "expandtabs", "to_bytes", "translate"})
_MAX_WIDTH_DIGITS = 4

turns_left: contextvars.ContextVar[list[int]] = contextvars.ContextVar("surefoot_turns_left")


def _spend(turns: int) -> None:
    left = turns_left.get()
    left[0] -= turns
    if left[0] < 0:
        raise SecurityError(f"it takes more than {MAX_TURNS:,} turns of loops. Use a step for this")


def _require_small(size: int) -> None:
    if size > MAX_VALUE_BYTES:
        raise SecurityError(f"it builds a value of more than {MAX_VALUE_BYTES // 2**20} MB")


def _require_narrow(pattern: str) -> None:
    if re.search(rf"(%|\{{[^{{}}]*:)[^\sa-zA-Z}}]*(\d{{{_MAX_WIDTH_DIGITS + 1}}}|[*{{])", pattern):
        raise SecurityError("a width in its format is too large, or is not written out")


def _size(value: Any) -> int:
    return len(value) * (1 if isinstance(value, str) else 8) if isinstance(value, str | list | tuple) else 0


def _require_small_call(name: str, subject: Any, args: tuple[Any, ...]) -> None:
    if name == "replace" and len(args) > 1:
        _require_small(len(subject) + subject.count(str(args[0])) * len(str(args[1])))
    elif name == "join" and args and isinstance(args[0], list | tuple):
        _require_small(len(subject) * len(args[0]) + sum(map(_size, args[0])))


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "+", "%"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A key wins over a method: `steps.a.items` is the value.
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        if isinstance(obj, Names) and attribute not in ("get", "items", "keys", "values"):
            return self.undefined(obj.missing(attribute))
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, Mapping) and not isinstance(argument, Undefined):
            if argument in obj:
                return obj[argument]
            hint = obj.missing(argument) if isinstance(obj, Names) else None
            return self.undefined(hint, obj=obj, name=argument)
        return super().getitem(obj, argument)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return attr not in _PADDING_METHODS and super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: Any) -> Any:
        if (wrapped := super().wrap_str_format(value)) is not None:
            _require_narrow(value.__self__)
        return wrapped

    def call(__self, __context: Context, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        _spend(1)
        if isinstance(subject := getattr(__obj, "__self__", None), str):
            _require_small_call(__obj.__name__, subject, args)
        return super().call(__context, __obj, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "+":
            _require_small(_size(left) + _size(right))
        elif operator == "%" and isinstance(left, str):
            _require_narrow(left)
        elif operator in ("*", "**") and isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if bits > _MAX_NUMBER_BITS:
                raise SecurityError("it builds a number of thousands of digits")
        elif operator == "*":
            many, times = (left, right) if isinstance(right, int) else (right, left)
            inner = sum(map(_size, many)) if isinstance(many, list | tuple) else 0
            _require_small((_size(many) + inner) * times if isinstance(times, int) else 0)
        return super().call_binop(context, operator, left, right)


class Names(Mapping[str, Any]):
    """`input`, `steps` and the like: each value is fetched when it is asked for. `has` spares listing them all."""

    def __init__(
        self,
        kind: str,
        known: Callable[[], Collection[str]],
        fetch: Callable[[str], Any],
        has: Callable[[object], bool] | None = None,
    ) -> None:
        self._kind, self._known, self._fetch, self._has = kind, known, fetch, has or (lambda name: name in known())
        self._fetched: dict[str, Any] = {}

    def missing(self, name: Any) -> str:
        return f'there is no {self._kind} "{name}".{did_you_mean(str(name), self._known())}'.rstrip("?")

    def __contains__(self, name: object) -> bool:
        return name in self._fetched or self._has(name)

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        if name not in self._fetched:
            self._fetched[name] = self._fetch(name)
        return self._fetched[name]

    def __iter__(self) -> Any:
        return iter(self._known())

    def __len__(self) -> int:
        return len(self._known())


def _counted(items: Any) -> Any:
    for item in items:
        _spend(1)
        yield item


def _range(*args: int) -> range:
    if len(numbers := range(*args)) > MAX_ITEMS:
        raise SecurityError(f"a range may have at most {MAX_ITEMS:,} numbers")
    return numbers


def _bounded(*parts: Any) -> str:
    texts = [str(as_text(part)) for part in parts]
    _require_small(sum(map(len, texts)))
    return "".join(texts)


def _replace(text: Any, old: Any, new: Any, count: int = -1) -> str:
    _require_small_call("replace", str(text), (old, new))
    return str(text).replace(str(old), str(new), count)


@pass_eval_context
def _join(context: Any, items: Any, d: str = "", attribute: Any = None) -> Any:
    _require_small_call("join", str(d), (items := list(items),))
    return filters.sync_do_join(context, items, d, attribute)


def _format(pattern: str, *args: Any, **kwargs: Any) -> str:
    _require_narrow(str(pattern))
    return filters.do_format(pattern, *args, **kwargs)


def _indent(value: Any, width: int = 4, first: bool = False, blank: bool = False) -> str:
    text = str(_finalize(value))  # Jinja's own would append to a list that it was given
    _require_small((text.count("\n") + 1) * width)
    return filters.do_indent(text, width, first, blank)


def _batch(items: Any, size: int) -> Any:
    return filters.do_batch(items, size)


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(plain(value), ensure_ascii=False, indent=indent and min(indent, 8))


def as_text(value: Any) -> Any:
    return to_json(value) if isinstance(value, Mapping | list | tuple) else value


def plain(value: Any) -> Any:
    """Copy a template's result into JSON's types, keeping tags, since what it read is shared with other steps."""
    if value is None or isinstance(value, int | float) or tags.json_type(value) is str:
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, Mapping):
        return tags.container({key: plain(each) for key, each in value.items()}, like=value)
    if hasattr(value, "__iter__") and not isinstance(value, bytes):
        return tags.container([plain(each) for each in value], like=value)
    if callable(value):
        raise TypeError(f'there is no key "{getattr(value, "__name__", "")}" here, only a method of that name')
    raise TypeError(f"it gives a {type(value).__name__}, which is not JSON")


def _finalize(value: Any) -> Any:
    return as_text(value if isinstance(value, str) else plain(value))


def _build() -> Sandbox:
    made = Sandbox(undefined=StrictUndefined, optimized=False, keep_trailing_newline=True, finalize=_finalize)
    made.globals = {"range": _range, "dict": dict, "namespace": made.globals["namespace"]}
    for name in ("center", "slice", "wordwrap", "urlize", "pprint"):
        del made.filters[name]
    made.filters |= {"tojson": to_json, "fromjson": json.loads, "replace": _replace, "join": _join, "format": _format}
    made.filters |= {"indent": _indent, "batch": _batch, "counted": _counted, "bounded": _bounded}
    return made


SANDBOX = _build()
