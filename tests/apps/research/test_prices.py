import json
from datetime import date

import pytest

from surefoot.apps.research.evidence import UnusableFile
from surefoot.apps.research.ingestion.recognition import recognise

CLEAN = "Date,Open,Close\n2024-01-12,1200.00,1234.50\n2024-01-15,1230.00,1240.25\n"
CLOSES = ((date(2024, 1, 12), 1234.5), (date(2024, 1, 15), 1240.25))


def table(first, second, header="Date;Close"):
    return f"{header}\n{first}\n{second}\n"


SPELLINGS = {
    "clean": CLEAN,
    "tabs-and-capitals": CLEAN.replace(",", "\t").upper(),
    "title-and-empty-rows": "Acme, daily prices\n\n" + CLEAN.replace("\n", "\r\n,,\r\n") + "Source: a vendor\n",
    "byte-order-mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "gb18030": table("2024年1月12日,1234.50", "2024年1月15日,1240.25", "日期,收盘价").encode("gb18030"),
    "newest-first": table("2024-01-15;1240.25", "2024-01-12;1234.50"),
    "day-first-with-decimal-commas": table("12.01.2024;1.234,50", "15.01.2024;1.240,25"),
    "month-first-with-dollars": table('1/12/24,"$1,234.50"', '1/15/24,"$1,240.25"', "Date,Close/Last"),
    "month-names": table("Jan 12, 2024;1234.5", "15-Jan-2024;1240.25"),
    "times-and-zones": table("2024-01-12 00:00:00-05:00;1234.5", "2024-01-15T16:00:00Z;1240.25"),
    "compact": table("20240112,1234.5", "20240115,1240.25", "<DATE>,<CLOSE>"),
    "spreadsheet-serials": table("45303;1234.5", "45306;1240.25"),
    "a-day-without-a-price": CLEAN + "2024-01-16,null,null\n",
    "adjusted-wins": table("2024-01-12;9.5;1234.5", "2024-01-15;9.5;1240.25", "Date;Close;Adj Close"),
    "yfinance-three-headers": CLEAN.replace("Date,Open,Close", "Price,Open,Close\nTicker,ACME,ACME\nDate,,"),
    "yahoo-chart": json.dumps(
        {
            "chart": {
                "result": [
                    {
                        "meta": {"gmtoffset": 13 * 3600},
                        "timestamp": [1705006800, 1705266000, 1705352400],
                        "indicators": {"quote": [{"close": [1234.5, 1240.25, None]}]},
                    }
                ]
            }
        }
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_prices_read_the_same_however_they_were_saved(spelling):
    data = SPELLINGS[spelling]
    assert recognise("any", data if isinstance(data, bytes) else data.encode()).prices.closes == CLOSES


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (table("01/02/2024;5.5", "01/03/2024;5.6"), 'line 2: "01/02/2024" could be day-first or month-first'),
        (table("13/02/2024;5.5", "02/14/2024;5.6"), "mix day-first and month-first"),
        (table("2024-01-12;1.234", "2024-01-15;1.240"), 'line 2: "1.234" could have a decimal mark'),
        (table("2024-01-12;5,5", "2024-01-15;5.6"), "mix decimal points and decimal commas"),
        (table("2024-01-12,5,5", "2024-01-15,5,6", "Date,Close"), "line 2 has more cells than the header"),
        (table("2024-01-12;5.5", "2024-02-30;5.6"), 'line 3: "2024-02-30" is not a date'),
        (table("2024-01-12;5.5", "2024-01-15;five"), 'line 3: "five" is not a price'),
        (table("2024-01-12;5.5", "2024-01-12;9.1"), "line 3: a second price for 2024-01-12"),
        ("Date,Close\n", "no dated price"),
        ('{"chart": {"result": null, "error": "delisted"}}', "delisted"),
    ],
)
def test_an_ambiguous_or_damaged_table_is_refused_with_the_reason(text, reason):
    with pytest.raises(UnusableFile, match=reason):
        recognise("any", text.encode())
