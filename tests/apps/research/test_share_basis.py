"""A split or an adjusted close never gives a wrong multiple."""

from datetime import date

import pytest

from surefoot.apps.research.report.valuation import value
from tests.apps.research.invented import findings_in, read_folder, write
from tests.apps.research.printed import WHOLE, annual_report

FLOAT = "The aggregate market value of the shares held by non-affiliates on June 30, 2023 was $24.5 billion."
SPLIT = "On February 12, 2024, the Board approved a four-for-one stock split."
DAYS = ("2023-06-30", "2024-05-01", "2024-05-02")


def multiple(folder, *columns, heads="Close", text="", as_of=None, name="ACME.csv"):
    prices = "\n".join([f"Date,{heads}", *(",".join(map(str, row)) for row in zip(DAYS, *columns, strict=True))])
    reading = read_folder(
        write(folder / "ACME", {"10-K.htm": annual_report(f"{text}\n\n{WHOLE}"), name: prices}), as_of
    )
    valuation = value(findings_in(reading), reading.intake.prices, {})
    return valuation.multiples.get("priceToEarnings") or valuation.assumptions[0]


def test_prices_that_fit_the_filing_give_the_multiple(tmp_path):
    assert multiple(tmp_path, (50.0, 51.5, 52.0), text=FLOAT) == 20


def test_the_close_as_traded_is_used_beside_an_adjusted_one(tmp_path):
    columns = (50.0, 52.0, 53.0), (48.1234, 50.9876, 51.9681)
    assert multiple(tmp_path, *columns, heads="Close,Adj Close", as_of=date(2024, 5, 1)) == 20


@pytest.mark.parametrize(
    ("columns", "options", "reason"),
    [
        ([(50.0, 52.0, 13.1)], {}, "moved as in a split on 2024-05-02"),
        ([(12.5, 13.0, 13.1)], {"text": FLOAT}, "does not fit the market value"),
        ([(12.5, 13.0, 13.1)], {"text": SPLIT}, "announces a split"),
        ([(12.5, 13.0, 13.1), (0, 4, 0)], {"heads": "Close,Stock Splits"}, "split on 2024-05-01"),
        ([(48.12, 50.98, 53.0)], {"heads": "Adj Close", "as_of": date(2024, 5, 1)}, "adjusted this close"),
        ([(48.1234, 50.9876, 51.9681)], {}, "adjusted this close"),
        ([(250.0, 260.0, 261.0)], {"name": "ACME_hfq.csv"}, "adjusted this close"),
    ],
)
def test_prices_of_other_shares_give_none_and_say_why(tmp_path, columns, options, reason):
    assert reason in multiple(tmp_path, *columns, **options)
