import collections
import dataclasses
import datetime
import decimal
import enum
import json
import random
import re
import threading
from typing import Annotated, Any

import pydantic
import pytest
import pytz
from dateutil import tz

from surefoot import PermanentError
from surefoot.model import values
from surefoot.model.conversion import Unfaithful, check, convert
from surefoot.model.hints import NO_HINT
from tests.model.samples import Accepted, Appealed, Cents, Level, Page, Price, Refused, Request, exactly, sample

DAY = datetime.date(2025, 1, 31)


def arrives(value, hint):
    return convert(values.unpack(values.pack(value)), hint, "It")


def test_a_value_of_any_promised_type_arrives_as_it_was_returned():
    for seed in range(3000):
        hint, value = sample(random.Random(seed))
        assert exactly(arrives(value, hint)) == exactly(value), (seed, hint)


def test_types_change_nothing_in_the_json_that_is_shown_or_given_without_a_hint():
    for seed in range(500):
        _, value = sample(random.Random(seed))
        plain = exactly(json.loads(values.encode(value)))
        assert exactly(values.decode(values.pack(value))) == exactly(arrives(value, NO_HINT)) == plain, seed


def test_plain_json_is_stored_as_it_is_and_many_like_values_share_their_type():
    assert values.pack({"a": [1, "x", None]}) == '{"a":[1,"x",null]}'
    many = [Price(cents=n) for n in range(1000)]
    assert len(values.pack(many)) - len(values.encode(many)) < 200


class Summary(pydantic.BaseModel):
    day: str


class Parsing(pydantic.BaseModel):
    day: Annotated[datetime.date, pydantic.BeforeValidator(datetime.date.fromisoformat)]


@dataclasses.dataclass
class Visit:
    day: datetime.date
    pages: int


@pytest.mark.parametrize(
    ("value", "hint", "expected"),
    [
        ({"cents": 3}, Price, Price(cents=3)),
        ("2025-01-31", datetime.date, DAY),
        (DAY, str, "2025-01-31"),
        (decimal.Decimal("0.5"), float, 0.5),
        (Level.LOW, int, 1),
        (Visit(DAY, 2), Summary, Summary(day="2025-01-31")),
        (Visit(DAY, 2), dict[str, Any], {"day": "2025-01-31", "pages": 2}),
        ({2024: {1: DAY}}, dict, {2024: {1: "2025-01-31"}}),
        ({2024: 1}, dict[str, int], {"2024": 1}),
        ((1, 2), list[int], [1, 2]),
        (Page(content={"cents": 3}), Page[Price], Page[Price](content=Price(cents=3), anything=None)),
        ({"day": DAY}, Parsing, Parsing(day="2025-01-31")),
        ({"options": {"since": "2025-01-31"}, "anything": 1}, Request | None, Request({"since": DAY}, 1)),
        (pytz.timezone("Asia/Tokyo").localize(datetime.datetime(2025, 1, 1)), str, "2025-01-01T00:00:00+09:00"),
    ],
)
def test_a_value_of_another_type_is_converted_from_its_json(value, hint, expected):
    assert exactly(arrives(value, hint)) == exactly(expected)


def test_a_pytz_time_keeps_its_zone_and_its_side_of_a_clock_change():
    late = pytz.timezone("Europe/Berlin").localize(datetime.datetime(2026, 10, 25, 2, 30), is_dst=False)
    got = arrives(late, datetime.datetime)
    assert (got.tzinfo.key, got.isoformat()) == ("Europe/Berlin", "2026-10-25T02:30:00+01:00")


@pytest.mark.parametrize(
    ("value", "hint", "reason"),
    [
        (Refused(reason="no"), Accepted, "it is a Refused, not a Accepted"),
        ([Refused(reason="no")], list[Accepted | None], "0: it is a Refused"),
        ({"reason": "no"}, Accepted | Refused, "it fits both Accepted and Refused"),
        (-1, Annotated[int, pydantic.Field(gt=0)], "greater than 0"),
        (Page[Accepted](content=Accepted(reason="")), Page[Price], "content.cents: Field required"),
        (collections.defaultdict(lambda: 100), collections.defaultdict[str, int], "cannot be made again"),
        ([1, 2, 3], tuple[int, int], "should have 2 items"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(value, hint, reason):
    with pytest.raises(PermanentError, match=reason):
        arrives(value, hint)


def test_an_input_passes_its_validators_once_whether_or_not_it_was_already_built():
    given = [{"cents": 3}, Price(cents=3)]
    assert check(values.unpack(values.pack(given)), list[Price], "It") == ([Price(cents=3)] * 2, [])
    assert check([3], list[Cents], "It") == ([300], [])
    mixed, hint = values.unpack(values.pack(("3", DAY))), tuple[Cents, datetime.date]
    assert check(mixed, Annotated[hint, pydantic.Field(min_length=1)], "It") == ((300, DAY), [])


def test_an_input_that_is_a_plain_dataclass_is_checked():
    assert check(values.unpack(values.pack(Visit("2025-01-31", "2"))), Visit, "It") == (Visit(DAY, 2), [])
    assert "pages" in check(values.unpack(values.pack(Visit(DAY, "many"))), Visit, "It")[1][0]


def test_an_sdks_responses_and_messages_arrive_whole():
    from openai.types.chat import ChatCompletion, ChatCompletionMessageParam

    response = ChatCompletion.construct(id="c", choices=[{"index": 0, "message": {"role": "assistant"}}])
    response._request_id = "req"
    assert arrives(response, ChatCompletion).model_dump() == response.model_dump()
    messages = [{"role": "user", "content": [{"type": "text", "text": "hi"}]}]
    assert check(messages, list[ChatCompletionMessageParam], "It") == (messages, [])


def test_an_input_made_of_any_promised_type_arrives_as_it_was_given():
    for seed in range(1000):
        hint, value = sample(random.Random(seed))
        if "AfterValidator" not in repr(hint):
            made, faults = check(values.unpack(values.pack(value)), hint, "It")
            assert (exactly(made), faults) == (exactly(value), []), (seed, hint)


class Login(pydantic.BaseModel):
    token: str = pydantic.Field("", exclude=True)


@pydantic.dataclasses.dataclass
class Account:
    user: str
    password: str = pydantic.Field("", exclude=True)


class Scored(pydantic.BaseModel):
    _score: int = 0


class Redacted(pydantic.BaseModel):
    card: Annotated[str, pydantic.PlainSerializer(lambda card: "***")]


class Switch(enum.Enum):
    ON = True


@dataclasses.dataclass
class Matcher:
    pattern: str

    def __post_init__(self):
        self.compiled, self.lock = re.compile(self.pattern), threading.Lock()


@dataclasses.dataclass
class Lamp:
    switch: Switch


def changed(value, **attributes):
    for name, each in attributes.items():
        setattr(value, name, each)
    return value


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (Login(token="hunter2"), 'Login whose "token" is not stored'),
        (Account(user="ada", password="hunter2"), 'Account whose "password" is not stored'),
        (changed(Scored(), _score=5), 'Scored whose "_score" is not stored'),
        (changed(Visit(DAY, 1), guest="hunter2"), 'Visit whose "guest" is not stored'),
        (Redacted(card="hunter2"), 'Redacted whose validators do not give "card" back'),
        (datetime.datetime(2025, 1, 1, tzinfo=tz.tzstr("CET-1CEST,M3.5.0,M10.5.0/3")), "Use zoneinfo"),
    ],
)
def test_what_cannot_come_back_whole_is_refused_with_its_place_and_is_never_stored(value, reason):
    assert "hunter2" not in values.pack(value)
    with pytest.raises(Unfaithful, match=rf"It at \['a'\]\[0\] .*{reason}"):
        arrives({"a": [value]}, dict[str, list[type(value)]])
    assert arrives(value, NO_HINT) == json.loads(values.encode(value))


def test_what_a_class_sets_for_itself_comes_back():
    assert arrives(Matcher("a+"), Matcher).compiled.fullmatch("aa")
    for value in (Login(), Scored(), Lamp(Switch.ON), pydantic.RootModel[int | None](None)):
        assert exactly(arrives(value, type(value))) == exactly(value)


def deployed(source, module="deployed"):
    scope = {"__name__": module, "BaseModel": pydantic.BaseModel, "Cents": Cents, "date": datetime.date}
    exec(source, scope)
    return scope["Order"]


def test_a_stored_value_follows_its_class_through_a_deploy():
    first = "class Order(BaseModel):\n  cents: Cents\n  day: str\n"
    stored = values.unpack(values.pack(deployed(first, "__main__")(cents=3, day="2025-01-31")))
    assert convert(stored, moved := deployed(first), "It") == moved(cents=3, day="2025-01-31")
    later = deployed("class Order(BaseModel):\n  cents: Cents\n  day: date\n  note: str = 'none'", "__main__")
    assert dict(convert(stored, later, "It")) == {"cents": 300, "day": DAY, "note": "none"}
    with pytest.raises(Unfaithful, match='before Order had "owner"'):
        convert(stored, deployed(first + "  owner: str", "__main__"), "It")


def test_a_class_that_is_not_loaded_is_never_taken_for_one_that_would_change_it():
    def without_its_class(value):
        return values.unpack(values.pack(value).replace(type(value).__qualname__, "Gone"))

    assert convert(without_its_class(Refused(reason="no")), Refused, "It") == Refused(reason="no")
    for value, hint in ((Appealed(reason="no"), Refused), (Price(cents=3), Price)):
        with pytest.raises(Unfaithful, match=r"is a Gone from module tests\.model\.samples"):
            convert(without_its_class(value), hint, "It")


def test_a_tag_cannot_make_just_any_class(tmp_path):
    forged = values.pack(tmp_path / "made").replace(f"{type(tmp_path).__module__}:PosixPath", "logging:FileHandler")
    with pytest.raises(Unfaithful, match="no such class"):
        convert(values.unpack(values.pack(Request({"since": DAY}, values.unpack(forged)))), Request, "It")
    assert not (tmp_path / "made").exists()
