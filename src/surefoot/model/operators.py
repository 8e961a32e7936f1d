"""Arithmetic and comparisons on values that are text in JSON, so that a template does not add 1.10 and 2 as text."""

import datetime
import decimal
import operator
from collections.abc import Callable
from typing import Any


def _amount(value: object) -> decimal.Decimal | None:
    return decimal.Decimal(str(value)) if isinstance(value, DecimalText | int | float) else None


def _on_amounts(name: str, *, reflected: bool = False) -> Callable[..., Any]:
    apply, as_text = getattr(operator, name), getattr(str, f"__{name}__", None)

    def method(self: "DecimalText", other: object) -> Any:
        if (theirs := _amount(other)) is None:
            # Beside ordinary text, it is text.
            return as_text(self, other) if as_text and not reflected and isinstance(other, str) else NotImplemented
        made = apply(theirs, _amount(self)) if reflected else apply(_amount(self), theirs)
        return made if isinstance(made, bool) else self.like(made)

    return method


class DecimalText(str):
    __slots__ = ()
    __hash__ = str.__hash__

    def like(self, amount: decimal.Decimal) -> Any:
        made: Any = type(self)(amount)
        made._tags = self._tags  # type: ignore[attr-defined]
        return made

    def __bool__(self) -> bool:
        return bool(_amount(self))

    def __neg__(self) -> Any:
        return self.like(-decimal.Decimal(self))

    def __abs__(self) -> Any:
        return self.like(abs(decimal.Decimal(self)))

    def __round__(self, digits: int = 0) -> Any:
        return self.like(round(decimal.Decimal(self), digits))

    def lower(self) -> str:
        """Return itself. Jinja lowers text before it sorts, and a plain str would then sort as text."""
        return self


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod"):
    setattr(DecimalText, f"__{_name}__", _on_amounts(_name))
    setattr(DecimalText, f"__r{_name}__", _on_amounts(_name, reflected=True))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(DecimalText, f"__{_name}__", _on_amounts(_name))


def _on_times(name: str) -> Callable[..., Any]:
    def method(self: "TimeText", other: object) -> Any:
        if not isinstance(other, TimeText) and (name != "mul" or isinstance(other, str)):
            return getattr(str, f"__{name}__")(self, other) if isinstance(other, str) else NotImplemented
        try:
            return getattr(operator, name)(*map(datetime.datetime.fromisoformat, (self, str(other))))
        except (TypeError, ValueError):
            raise TypeError("a template can compare two dates or datetimes. Compute with times in a step") from None

    return method


class TimeText(str):
    """A datetime's text that compares by time. As plain text, 09:00+09:00 would come after 01:00Z."""

    __slots__ = ()

    def lower(self) -> str:
        return self


for _name in ("add", "mul", "lt", "le", "gt", "ge"):
    setattr(TimeText, f"__{_name}__", _on_times(_name))
