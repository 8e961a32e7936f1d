"""A split or an adjusted close never gives a wrong multiple."""

from datetime import date, timedelta

import pytest

from surefoot.apps.research.report.valuation import value
from tests.apps.research.invented import chinese_report, company_facts, findings_in, read_folder, row, write
from tests.apps.research.printed import WHOLE, annual_report

FLOAT = "The aggregate market value of the shares held by non-affiliates on June 30, 2023 was $24.5 billion."
SPLIT = "On February 12, 2024, the Board approved a four-for-one stock split."
DAYS = ("2023-06-30", "2024-05-01", "2024-05-02")


def multiple(folder, *columns, heads="Close", text="", as_of=None, name="ACME.csv"):
    prices = "\n".join([f"Date,{heads}", *(",".join(map(str, row)) for row in zip(DAYS, *columns, strict=True))])
    return valued(folder / "ACME", {"10-K.htm": annual_report(f"{text}\n\n{WHOLE}"), name: prices}, as_of)


def daily(close, last=date(2024, 9, 30), heads="Close"):
    return f"Date,{heads}\n" + "".join(f"{last - timedelta(days=back)},{close}\n" for back in range(500))


def valued(folder, files, as_of=None):
    reading = read_folder(write(folder, files), as_of, "en")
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
        ([(12.5, 13.0, 13.1)], {"text": FLOAT}, "do not fit the market value"),
        ([(500.0, 520.0, 521.0)], {"text": FLOAT}, "do not fit the market value"),
        ([(12.5, 13.0, 13.1)], {"text": FLOAT.replace("June 30", "March 31")}, "do not fit the market value"),
        ([(12.5, 13.0, 13.1)], {"text": SPLIT}, "announces a split"),
        ([(12.5, 13.0, 13.1), (0, 4, 0)], {"heads": "Close,Stock Splits"}, "split on 2024-05-01"),
        ([(48.12, 50.98, 53.0)], {"heads": "Adj Close", "as_of": date(2024, 5, 1)}, "adjusted this close"),
        ([(48.1234, 50.9876, 51.9681)], {}, "adjusted this close"),
        ([(250.0, 260.0, 261.0)], {"name": "ACME_hfq.csv"}, "adjusted this close"),
    ],
)
def test_prices_of_other_shares_give_none_and_say_why(tmp_path, columns, options, reason):
    assert reason in multiple(tmp_path, *columns, **options)


@pytest.mark.parametrize(("close", "result"), [(52, "20.0"), (26, "paid for its own shares")])
def test_the_price_paid_for_its_own_shares_shows_a_split_that_a_large_holder_hides(tmp_path, close, result):
    bought = "|Shares Purchased|Average Price Paid per Share\nNovember 2023|1,200|$ 50.75\nDecember 2023|1,900|53.10"
    text = f"{FLOAT.replace('24.5', '12.5')}\n\n{bought}\n\n{WHOLE}"
    assert result in str(valued(tmp_path, {"10-K.htm": annual_report(text), "prices.csv": daily(close)}))


@pytest.mark.parametrize(("close", "result"), [(52, "20.0"), (5.2, "do not fit the market value")])
def test_company_facts_alone_show_it_by_their_public_float(tmp_path, close, result):
    rows = [
        row("Revenues", 9215e6),
        row("NetIncomeLoss", 1300e6),
        row("EarningsPerShareDiluted", 2.6, unit="USD/shares"),
    ]
    rows.append(row("dei:EntityPublicFloat", 24.5e9, start=None, end="2023-06-30"))
    assert result in str(valued(tmp_path, {"facts": company_facts(rows), "prices.csv": daily(close)}))


def a_share(plan="", year=2023, capital="1,000.00"):
    text = chinese_report(year=year).replace("资产总计 20,000.50", f"股本 {capital} 1,000.00\n\n资产总计 20,000.50")
    return (
        text.replace("2023年", "2024年").replace("2022年", "2023年")
        if year == 2024
        else text.replace("第三节", f"{plan}\n\n第三节")
    )


@pytest.mark.parametrize(
    ("plan", "result"),
    [
        ("每10股派发现金红利3元，送红股0股。", "20.0"),
        ("每股派发现金红利0.30元，以资本公积金向全体股东每股转增0.4股。", "announces a split"),
        (
            "每10股派发现金红利3.50元（含税），合计拟派发现金红利350,000,000.00元（含税），并以资本公积转增4股。",
            "announces a split",
        ),
    ],
)
def test_a_planned_bonus_issue_is_known_in_any_wording(tmp_path, plan, result):
    assert result in str(valued(tmp_path, {"report.txt": a_share(plan), "600999.csv": daily(20)}))


def test_a_plan_in_a_later_report_shows_that_earlier_prices_were_divided(tmp_path):
    later = a_share(year=2024).replace("第三节", "每10股转增10股。\n\n第三节")
    files = {"2023.txt": a_share(), "2024.txt": later, "600999.csv": daily(10, date(2025, 9, 30))}
    assert "adjusted this close" in valued(tmp_path, files, date(2024, 6, 3))


@pytest.mark.parametrize(("worth", "result"), [(2e8, "20.0"), (2e4, "20.0"), (7e9, "market value in their own file")])
def test_shares_issued_since_the_figures_show_in_the_vendors_market_value(tmp_path, worth, result):
    files = {"report.txt": a_share(), "600999.csv": daily(f"20,{worth:.0f}", heads="收盘价,总市值")}
    assert result in str(valued(tmp_path, files))


def test_an_a_shares_count_is_not_guessed_from_earnings_that_are_after_coupons(tmp_path):
    table = "报告期,20231231\n营业收入,600000000\n归母净利润,100000000\n基本每股收益,0.9\n"
    assert "number of shares is not known" in valued(tmp_path, {"key.csv": table, "prices.csv": daily(20)})
    assert valued(tmp_path, {"key.csv": f"{table}每股营业收入,6\n"}) == 20


@pytest.mark.parametrize(("capital", "result"), [(10**7, "20.0"), (2 * 10**7, "adjusted this close")])
def test_so_does_share_capital_that_an_export_shows_to_have_grown_later(tmp_path, capital, result):
    table = f"报告期,20241231,20231231\n股本,{capital},10000000\n资产总计,210000000,200005000\n"
    files = {"2023.txt": a_share(), "balance.csv": table, "600999.csv": daily(20, date(2025, 9, 30))}
    assert result in str(valued(tmp_path, files, date(2024, 6, 3)))
