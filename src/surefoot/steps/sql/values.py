"""A database's values as JSON."""

import base64
import datetime
import decimal
import math
from typing import Any


def to_json(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(decimal.Decimal(value))
    if isinstance(value, decimal.Decimal):
        return _number(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    return str(value)


def _number(value: decimal.Decimal) -> int | float | str:
    """A decimal as a number, so that flows can compare and add it, or as text if that would change a digit."""
    if not value.is_finite():
        return str(value)
    if value.as_tuple().exponent == 0 and abs(value) < 2**63:
        return int(value)
    return float(value) if decimal.Decimal(repr(float(value))) == value else format(value, "f")


def size_of(value: Any) -> int:
    """Estimate a value's size as JSON, in bytes, without copying it."""
    if isinstance(value, str):
        return 3 + len(value) * (1 if value.isascii() else 3)
    if isinstance(value, bytes | bytearray | memoryview):
        return 3 + len(value) * 4 // 3
    if isinstance(value, list | tuple):
        return 2 + sum(map(size_of, value))
    if isinstance(value, dict):
        return sum(map(size_of, value.items()))
    return 1 + len(str(value))
