"""Random values of every type that the manual promises, each with a hint that fits it."""

import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import ipaddress
import operator
import pathlib
import uuid
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, NotRequired, TypedDict, TypeVar
from zoneinfo import ZoneInfo

import pydantic

T = TypeVar("T")
UserId = NewType("UserId", uuid.UUID)
Cents = Annotated[int, pydantic.AfterValidator(lambda dollars: dollars * 100)]
ZONES = [ZoneInfo(name) for name in ("Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "UTC")]


class Side(enum.Enum):
    BUY = "buy"
    PAIR = (1, 2)
    SINCE = datetime.date(2020, 1, 1)


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Colour(enum.StrEnum):
    RED = "red"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Accepted(pydantic.BaseModel):
    reason: str


class Refused(pydantic.BaseModel):
    reason: str


class Appealed(Refused):
    judge: str = pydantic.Field("nobody", alias="heardBy")


class Price(pydantic.BaseModel, frozen=True):
    cents: Cents

    @pydantic.computed_field
    def dollars(self) -> float:
        return self.cents / 100


class Tidied(pydantic.BaseModel, extra="allow"):
    words: list[str]
    _count: int = 0

    def model_post_init(self, _):
        self._count = len(self.words) if "end" not in self.words else len(self.words) - 1
        self.words.append("end")


class Stamped(pydantic.BaseModel):
    day: datetime.date

    @pydantic.field_serializer("day")
    def _write(self, day):
        return day.strftime("%d.%m.%Y")

    @pydantic.field_validator("day", mode="before")
    @classmethod
    def _read(cls, day):
        return datetime.datetime.strptime(day, "%d.%m.%Y").date() if isinstance(day, str) else day


class Days(pydantic.RootModel[set[datetime.date]]):
    pass


class Page(pydantic.BaseModel, Generic[T]):
    content: T
    anything: Any = None


class Options(TypedDict):
    since: datetime.date
    size: NotRequired[int]


@dataclasses.dataclass
class Request:
    options: Options
    anything: Any


@dataclasses.dataclass(frozen=True, slots=True)
class Doubled:
    n: int
    half: int = dataclasses.field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "half", self.n)
        object.__setattr__(self, "n", self.n * 2)


@dataclasses.dataclass
class Animal:
    name: str


@dataclasses.dataclass
class Goat(Animal):
    horns: int


class Point(NamedTuple):
    x: decimal.Decimal
    y: float


def text(rng):
    parts = ["a", "\0", "\ud800", "中", "\\", '"', "\n", "\x1e", "2025-01-31", "1", "red", "[secret X]"]
    return "".join(rng.choices(parts, k=rng.randrange(3)))


def day(rng):
    return datetime.date.fromordinal(rng.randint(1, 3_652_059))


def zone(rng):
    offset = datetime.timedelta(seconds=rng.choice([0, 3600, -16_200, 3208]))
    return rng.choice([None, datetime.UTC, datetime.timezone(offset), datetime.timezone(offset, "Mine"), *ZONES])


def moment(rng):
    # An hour that Berlin repeats, one that it skips, and a time before standard zones.
    special = [(2026, 10, 25, 2, 30), (2027, 3, 28, 2, 30), (1850, 1, 1, 0, 0)]
    wall = rng.choice([*special, (rng.randint(2, 9998), 6, 1, 23, 59, 59, rng.randrange(10**6))])
    return datetime.datetime(*wall, tzinfo=zone(rng), fold=rng.randrange(2))


HASHABLE = {
    str: text,
    int: lambda rng: rng.choice([0, 1, -(2**70)]),
    bool: lambda rng: rng.random() < 0.5,
    float: lambda rng: rng.choice([1.0, -0.0, rng.uniform(-1e300, 1e300)]),
    Cents: lambda rng: rng.randrange(1000),
    Literal["red", 1]: lambda rng: rng.choice(["red", 1]),
    datetime.date: day,
    datetime.datetime: moment,
    datetime.time: lambda rng: moment(rng).timetz(),
    datetime.timedelta: lambda rng: datetime.timedelta(rng.randint(-9999, 9999), 0, rng.randrange(10**11)),
    decimal.Decimal: lambda rng: decimal.Decimal(rng.choice(["0.10", "1E+3", "-0", "1", "12345678901234567890.12345"])),
    uuid.UUID: lambda rng: uuid.UUID(int=rng.getrandbits(128)),
    UserId: lambda rng: uuid.UUID(int=rng.getrandbits(128)),
    pathlib.PurePath: lambda rng: rng.choice([pathlib.Path, pathlib.PureWindowsPath])("a", "中 b"),
    ipaddress.IPv4Address: lambda rng: ipaddress.IPv4Address(rng.getrandbits(32)),
    Level: lambda rng: rng.choice(list(Level)),
    Colour: lambda rng: Colour.RED,
    Access: lambda rng: Access(rng.randrange(4)),
}
OTHERS = {
    Side: lambda rng: rng.choice(list(Side)),
    pydantic.AwareDatetime: lambda rng: moment(rng).replace(tzinfo=rng.choice(ZONES)),
    pydantic.HttpUrl: lambda rng: pydantic.HttpUrl("https://example.com/a?b=1"),
    Accepted: lambda rng: Accepted(reason="why"),
    Refused: lambda rng: rng.choice([Refused(reason="why"), Appealed(reason="why"), Appealed(reason="", heardBy="J")]),
    Price: lambda rng: Price(cents=rng.randrange(9)),
    Tidied: lambda rng: Tidied(words=["a"], extra=day(rng)),
    Stamped: lambda rng: Stamped(day=datetime.date(2025, rng.randint(1, 12), 2)),
    Days: lambda rng: Days({day(rng), day(rng)}),
    Page[Refused]: lambda rng: Page[Refused](content=Appealed(reason="why"), anything=sample(rng, 1)[1]),
    Options: lambda rng: {"since": day(rng), **rng.choice([{}, {"size": 2}])},
    Request: lambda rng: Request({"since": day(rng)}, sample(rng, 1)[1]),
    Doubled: lambda rng: Doubled(rng.randrange(9)),
    Animal: lambda rng: rng.choice([Animal("a"), Goat("g", 2)]),
    Point: lambda rng: Point(decimal.Decimal("1.50"), 2.5),
    fractions.Fraction: lambda rng: fractions.Fraction(1, 3),
    collections.deque[datetime.date]: lambda rng: collections.deque([day(rng)]),
    collections.Counter[str]: lambda rng: collections.Counter("goats"),
    collections.defaultdict[int, list[Price]]: lambda rng: collections.defaultdict(list, {1: [Price(cents=1)]}),
}


def kind(rng, depth):
    """A hint, and a function that makes a value of it."""
    shape = rng.randrange(9) if depth else 0
    if shape < 2:
        return rng.choice([*HASHABLE.items(), *OTHERS.items()])
    (one, make), (other, make_other) = kind(rng, depth - 1), kind(rng, depth - 1)
    key, make_key = rng.choice(list(HASHABLE.items()))

    def several(rng, maker):
        return [maker(rng) for _ in range(rng.randrange(4))]

    return {
        2: (list[one], lambda rng: several(rng, make)),
        3: (tuple[one, other], lambda rng: (make(rng), make_other(rng))),
        4: (
            rng.choice([dict, Mapping])[key, one],
            lambda rng: {each: make(rng) for each in several(rng, make_key)[:1]},
        ),
        5: (frozenset[key], lambda rng: frozenset(several(rng, make_key))),
        6: (Sequence[one], lambda rng: rng.choice([list, tuple])(several(rng, make))),
        7: (functools.reduce(operator.or_, [one, other, None]), lambda rng: rng.choice([make, make_other])(rng)),
        8: (Annotated[one | other, "either"], lambda rng: rng.choice([make, make_other])(rng)),
    }[shape]


def sample(rng, depth=3):
    hint, make = kind(rng, depth)
    return hint, make(rng)


def exactly(value):
    """Equal for two values only if their types, zones, digits and hidden parts are too."""
    if isinstance(value, pydantic.BaseModel):
        parts = [vars(value), value.model_extra, value.__pydantic_private__, sorted(value.model_fields_set)]
    elif dataclasses.is_dataclass(value):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, Mapping):
        parts = [*value, *value.values(), getattr(value, "default_factory", None)]
    elif isinstance(value, list | tuple | set | frozenset):
        parts = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
    else:
        return type(value), repr(value)
    return type(value), [exactly(each) for each in parts]
