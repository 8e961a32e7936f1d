import dataclasses
import datetime
import decimal
import enum
import json
import random

import pydantic
import pytest

from surefoot.model import values
from surefoot.model.conversion import convert
from surefoot.model.errors import ErrorInfo, UnstorableValue
from surefoot.model.ids import RunIds
from surefoot.model.limits import MAX_ERROR_CHARS, MAX_VALUE_DEPTH


class Side(enum.Enum):
    BUY = "buy"


@dataclasses.dataclass
class Lot:
    day: datetime.date
    price: decimal.Decimal
    side: Side


class Order(pydantic.BaseModel, strict=True):
    lots: list[Lot]
    by_day: dict[datetime.date, int]
    client_name: str = pydantic.Field(alias="clientName")


def random_value(rng, depth=0):
    text = "".join(rng.choices(["a", "\0", "\ud800 ", "\udfff", "中", "\\", '"', "\n", "@", "😀"], k=rng.randrange(5)))
    kind = rng.randrange(7 if depth < 4 else 5)
    if kind == 5:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == 6:
        return {text + str(i): random_value(rng, depth + 1) for i in range(rng.randrange(4))}
    return [text, rng.getrandbits(90) - 2**89, rng.uniform(-1e300, 1e300), None, True][kind]


def test_any_json_value_comes_back_from_text_that_every_database_takes():
    rng = random.Random(1)
    for _ in range(2000):
        value = random_value(rng)
        text = values.encode(value)
        assert b"\0" not in text.encode("utf-8")
        assert values.decode(text) == value


def test_models_dataclasses_dates_and_decimals_come_back_by_hint():
    day = datetime.date(2024, 2, 29)
    order = Order(lots=[Lot(day, decimal.Decimal("0.10"), Side.BUY)], by_day={day: 2}, clientName="\ud800")
    plain = json.loads(values.encode(order))
    assert plain["lots"] == [{"day": "2024-02-29", "price": "0.10", "side": "buy"}]
    assert convert(plain, Order, "it") == order


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def containing_itself():
    value = {}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ({"ratio": [1.0, float("nan")]}, r"at \['ratio'\]\[1\] is NaN"),
        (float("-inf"), "is infinite"),
        ({"blob": b"x"}, "of type bytes"),
        ({1: "a", "1": "b"}, "two keys"),
        ({(1, 2): "a"}, "tuple as a key"),
        ({"key": pydantic.SecretStr("hunter2")}, "secrets are never stored"),
        (nested(MAX_VALUE_DEPTH + 1), "nested more than"),
        (containing_itself(), "contains itself"),
        (["x" * 2**20] * 100_000, "The limit is 64 MB"),
    ],
)
def test_what_json_cannot_hold_is_refused_with_its_place(value, reason):
    with pytest.raises(UnstorableValue, match=reason):
        values.encode(value)


def test_the_deepest_allowed_value_is_stored():
    assert values.decode(values.encode(nested(MAX_VALUE_DEPTH))) == nested(MAX_VALUE_DEPTH)


def test_a_huge_error_keeps_both_ends():
    message = ErrorInfo.of(ValueError("start" + "x" * 10**6 + "end")).message
    assert message.startswith("start") and message.endswith("end") and len(message) < MAX_ERROR_CHARS + 100


def test_run_ids_keep_their_order_even_if_the_clock_steps_back():
    ids = RunIds(random.Random(1))
    made = [ids.next(now) for now in (1000.0, 1000.0, 1000.0004, 999.0, 1001.0)]
    assert made == sorted(set(made))
