"""Values with an annex, as the second format stores them. Never change the stored text."""

import collections
import datetime
import decimal
from zoneinfo import ZoneInfo

from surefoot.model import values
from surefoot.model.conversion import convert
from surefoot.model.settings import load_settings
from surefoot.worker.secrets import reveal
from tests.model.samples import Appealed, Level, Point, Price, Request, Stamped, Tidied, exactly

DAY = datetime.date(2025, 1, 31)
VALUE = Request(
    {"since": DAY},
    [
        datetime.datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
        (
            datetime.time(9, tzinfo=datetime.UTC),
            datetime.timedelta(1),
            {Level.LOW},
            Point(decimal.Decimal("1.50"), 2.0),
        ),
        collections.defaultdict(list, {1: [Price(cents=3), Stamped(day=DAY), Tidied(words=["a"])]}),
        Appealed(reason="a-long-enough-secret"),
    ],
)
STORED = (
    '{"options":{"since":"2025-01-31"},"anything":["2026-10-25T02:30:00+01:00",["09:00:00Z","P1D",[1],["1.50",'
    '2.0]],{"1":[{"cents":300},{"day":"31.01.2025"},{"words":["a","end"]}]},{"reason":"[secret TOKEN]","judge"'
    ':"nobody"}]}\x1e{"types":[[[["date"]],[],[]],[[],[1],[0]],[[["datetime",1,"Europe/Berlin",null,null]],[],[]]'
    ',[[["time",0,null,0.0,null]],[],[]],[[["timedelta"]],[],[]],[[["enum","tests.model.samples:Level"]],[],[]'
    '],[[["collection","builtins:set"]],[6],[]],[[["text","decimal:Decimal"]],[],[]],[[["namedtuple","tests.mo'
    'del.samples:Point"]],[8,0],[]],[[["collection","builtins:tuple"]],[4,5,7,9],[]],[[["instance","tests.mode'
    'l.samples:Price",2155647699,"bare"]],[0],[0]],[[["instance","tests.model.samples:Stamped",2326736009,"par'
    'sed"]],[0],[0]],[[["instance","tests.model.samples:Tidied",806925214,"initialized"]],[0],[0]],[[],[11,12,'
    '13],[]],[[["key"]],[],[]],[[["collection","collections:defaultdict","builtins:list"]],[14],[15]],[[["inst'
    'ance","tests.model.samples:Appealed",542822463,"bare","judge"]],[0],[0]],[[],[3,10,16,17],[]],[[["instanc'
    'e","tests.model.samples:Request",589082292,"bare"]],[2,18],[0]]],"masks":[["TOKEN","salt:0b10c6d1",[187]]'
    "]}"
)


def test_a_stored_value_comes_back_with_its_types_and_its_secret(monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", "a-long-enough-secret")
    whole, _ = reveal(STORED, load_settings(), "It")
    assert exactly(convert(values.unpack(whole), Request, "It")) == exactly(VALUE)
